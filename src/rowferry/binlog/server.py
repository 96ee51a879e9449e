"""Asks a server where its binary log ends, and how much of it a SELECT can see."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from rowferry import waiting
from rowferry.binlog import gtids
from rowferry.errors import ConfigError, TransientError
from rowferry.mysql.session import Source
from rowferry.plan.log_position import LogPosition, Place

FIRST_OFFSET = 4  # after a file's magic number
SECONDS_TO_BECOME_VISIBLE = 5
_SECONDS_FOR_A_COMMIT = 1  # from the log to the storage engine, where nothing holds it up
_SETTINGS = (
    *("log_bin", "gtid_mode", "log_slave_updates", "log_replica_updates", "read_only"),
    *("rpl_semi_sync_master_enabled", "rpl_semi_sync_master_wait_point"),
)


def _version_of(source: Source) -> str:
    return source.call(lambda connection: connection.get_server_info())


def is_mariadb(source: Source) -> bool:
    return "mariadb" in _version_of(source).lower()


def identity_of(source: Source) -> str:
    return str(source.rows(f"SELECT @@{'server_id' if is_mariadb(source) else 'server_uuid'}")[0][0])


def variables(source: Source, *names: str) -> dict[str, str]:
    """Returns the global settings, leaving out those that this server does not have."""
    return dict(source.rows("SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [names]))


@dataclass(frozen=True)
class LogServer:
    source: Source
    identity: str
    is_mariadb: bool
    has_gtids: bool
    # MariaDB says where in the log a snapshot lies. But while semi-synchronous replication holds a commit, a new log
    # file or its checkpoint moves that place past the commit.
    places_snapshots: bool

    @classmethod
    def of(cls, source: Source) -> Self:
        """Refuses a server whose log would lack changes."""
        settings, mariadb = variables(source, *_SETTINGS), is_mariadb(source)
        who = f"The server of MySQL connection '{source.conn_id}'"
        if settings["log_bin"] != "ON":
            raise ConfigError(
                f"{who} writes no binary log. Turn on `log_bin` (on RDS, automated backups; on Aurora, set "
                "`binlog_format` to ROW and connect to the writer), or choose another `mode`."
            )
        logs_replicated = "ON" in (settings.get("log_slave_updates"), settings.get("log_replica_updates"))
        if not logs_replicated and _is_replica(source, settings, mariadb):
            raise ConfigError(
                f"{who} is a replica that does not log what it receives. Turn on `log_slave_updates`, or connect to "
                "the primary."
            )
        semi_sync = settings.get("rpl_semi_sync_master_enabled"), settings.get("rpl_semi_sync_master_wait_point")
        has_gtids = mariadb or settings["gtid_mode"] == "ON"
        return cls(source, identity_of(source), mariadb, has_gtids, mariadb and semi_sync != ("ON", "AFTER_SYNC"))

    @property
    def tells_what_is_visible(self) -> bool:
        return self.places_snapshots if self.is_mariadb else self.has_gtids

    def check_logs(self, database: str) -> None:
        only, ignored = (set(filter(None, names.split(","))) for names in self._status()[2:4])
        if database not in only if only else database in ignored:
            raise ConfigError(
                f"The server's binary log leaves out the database '{database}'. Remove `binlog-do-db` and "
                "`binlog-ignore-db` from its settings, or choose another `mode`."
            )

    def end(self) -> Place:
        return Place(*self._status()[:2])

    def files(self) -> list[str]:
        return [row[0] for row in self.source.rows("SHOW BINARY LOGS")]

    def safe_start(self) -> LogPosition:
        """Returns a position before which every snapshot sees everything. The log's end is none: it runs ahead."""
        if self.is_mariadb:
            place = self._snapshot_place()
            if not (self.places_snapshots or self._held_commit_is_released()):
                return LogPosition(self.identity, Place(self.files()[-2:][0], FIRST_OFFSET))
            ((state,),) = self.source.rows("SELECT BINLOG_GTID_POS(%s, %s)", [place.file, place.offset])
            return LogPosition(self.identity, place, gtids=state)
        if self.has_gtids:
            return LogPosition(self.identity, gtids=self._executed())
        return LogPosition(self.identity, Place(self.end().file, FIRST_OFFSET))

    def resumed(self, stored: LogPosition) -> LogPosition | None:
        """Returns where a stored position lies in this server's log, or None if the log does not go on from it."""
        knows_gtids = self.has_gtids and stored.gtids
        if knows_gtids and not self._has_executed(str(stored.gtids)):
            return None
        if stored.server == self.identity and stored.place:
            return stored if stored.place <= self.end() else None
        return LogPosition(self.identity, gtids=stored.gtids) if knows_gtids else None

    def open_snapshot(self) -> Place:
        """Starts a snapshot, and returns a place after which it sees nothing."""
        self.source.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        if identity_of(self.source) != self.identity:
            raise TransientError(f"MySQL connection '{self.source.conn_id}' now leads to another server. Run it again.")
        return self._snapshot_place() if self.is_mariadb else self.end()

    def wait_until_visible(self, position: LogPosition) -> bool:
        """Whether a new snapshot would see all that is logged before the position. Waits a few seconds for that."""
        self.source.rows("COMMIT")
        if self.is_mariadb:
            has_passed = _soon(lambda: bool(position.place and position.place <= self._snapshot_place()))
            return has_passed and (self.places_snapshots or self._held_commit_is_released())
        if self.has_gtids and position.gtids:
            return _soon(lambda: self._has_executed(str(position.gtids)))
        return self._held_commit_is_released()

    def _held_commit_is_released(self) -> bool:
        """For a server that does not say what is visible. Only semi-synchronous replication holds a commit for long."""
        acknowledged = self._semi_sync("yes_tx")
        is_free = _soon(lambda: not self._semi_sync("wait_sessions") or self._semi_sync("yes_tx") > acknowledged)
        waiting.sleep(_SECONDS_FOR_A_COMMIT)
        return is_free

    def _status(self) -> tuple[Any, ...]:
        version = tuple(map(int, _version_of(self.source).split(".")[:2]))
        is_renamed = not self.is_mariadb and version >= (8, 2)
        return self.source.rows("SHOW BINARY LOG STATUS" if is_renamed else "SHOW MASTER STATUS")[0]

    def _executed(self) -> str:
        return self.source.rows(f"SELECT @@global.gtid_{'binlog_state' if self.is_mariadb else 'executed'}")[0][0]

    def _has_executed(self, wanted: str) -> bool:
        if not self.is_mariadb:
            return gtids.contains(self._executed(), wanted)
        # By server as well as by domain: a promoted replica uses again the numbers that it never received.
        latest = dict(each.rpartition("-")[::2] for each in self._executed().split(","))
        needed = (each.rpartition("-") for each in wanted.split(","))
        return gtids.has_form_of(wanted, True) and all(int(latest.get(by, -1)) >= int(n) for by, _, n in needed)

    def _snapshot_place(self) -> Place:
        status = dict(self.source.rows("SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'"))
        return Place(status["Binlog_snapshot_file"], int(status["Binlog_snapshot_position"]))

    def _semi_sync(self, counter: str) -> int:
        return sum(int(n) for _, n in self.source.rows("SHOW GLOBAL STATUS LIKE %s", [f"Rpl_semi_sync_%_{counter}"]))


def _is_replica(source: Source, settings: dict[str, str], mariadb: bool) -> bool:
    """Goes by signs that need no privilege."""
    if not mariadb:
        return settings["read_only"] != "OFF"
    running = source.rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")[0][1] != "0"
    return running or (settings["read_only"] != "OFF" and bool(source.rows("SELECT @@gtid_slave_pos")[0][0]))


def _soon(is_true: Callable[[], bool]) -> bool:
    give_up_at = time.monotonic() + SECONDS_TO_BECOME_VISIBLE
    while not is_true():
        if time.monotonic() > give_up_at:
            return False
        waiting.sleep(0.01)
    return True
