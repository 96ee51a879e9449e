"""Asks a server where its binary log ends, and how much of it a SELECT can see."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

from rowferry import waiting
from rowferry.binlog import gtids
from rowferry.errors import AccessError, ConfigError, TransientError
from rowferry.model.log_position import LogPosition, Place
from rowferry.mysql import replica
from rowferry.mysql.identity import identity_of, is_mariadb, release_of
from rowferry.mysql.session import Source
from rowferry.names import digest

FIRST_OFFSET = 4  # after a file's magic number
LONGEST_COMMIT = timedelta(minutes=1)  # from the log to the storage engine
LOGS_RECEIVED = "logged"
_SECONDS_AFTER_ACKNOWLEDGEMENT = 1
_SECONDS_BETWEEN_LOOKS = 0.005
_SETTINGS = (
    *("log_bin", "gtid_mode", "log_slave_updates", "log_replica_updates", "read_only", "wsrep_on", "wsrep_provider"),
    *("rpl_semi_sync_master_enabled", "rpl_semi_sync_master_wait_point", "binlog_format"),
    *("aurora_version", "innodb_read_only", "binlog_storage_engine"),
)
_OLDEST_MYSQL, _OLDEST_MARIADB = (8, 0), (10, 2)  # the first that know WITH


class IncompleteLogError(ConfigError):
    """The server is changing rows, or may be, that its log will never show."""


class AuroraReaderError(ConfigError):
    """During a failover, the writer's endpoint too leads to a reader. The writer's log misses nothing meanwhile."""

    retryable = True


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
    unlogged: str  # a digest of the transactions that it has received as a replica; "" for none, or LOGS_RECEIVED
    logs_rows: bool  # by default

    @classmethod
    def of(cls, source: Source) -> Self:
        """Refuses a server whose log would lack changes."""
        settings, mariadb = variables(source, *_SETTINGS), is_mariadb(source)
        who = f"The server of MySQL connection '{source.conn_id}'"
        _check_kind(source, settings, who)
        if settings["log_bin"] != "ON":
            raise IncompleteLogError(
                f"{who} writes no binary log. Turn on `log_bin` (on RDS, automated backups; on Aurora, set "
                "`binlog_format` to ROW and connect to the writer), or choose another `mode`."
            )
        identity, unlogged = identity_of(source), LOGS_RECEIVED
        if "ON" not in (settings.get("log_slave_updates"), settings.get("log_replica_updates")):
            _check_receives_nothing(source, settings, who)
            received = _received_gtids(source, identity)
            unlogged = received and digest(received, length=16)
        semi_sync = settings.get("rpl_semi_sync_master_enabled"), settings.get("rpl_semi_sync_master_wait_point")
        has_gtids = mariadb or settings["gtid_mode"] == "ON"
        places_snapshots = mariadb and semi_sync != ("ON", "AFTER_SYNC")
        return cls(source, identity, mariadb, has_gtids, places_snapshots, unlogged, settings["binlog_format"] == "ROW")

    def check_has_no_filter(self) -> None:
        """Statements are filtered by the session's default database, so any filter can drop a TRUNCATE of any table."""
        if any(self._first_status[2:4]):
            raise IncompleteLogError(
                f"The server of MySQL connection '{self.source.conn_id}' leaves some databases out of its binary log, "
                "and with them whatever a session that uses one does to other tables. Remove `binlog-do-db` and "
                "`binlog-ignore-db` from its settings, or choose another `mode`."
            )

    @property
    def fingerprint(self) -> tuple[str, str]:
        return self.identity, self.unlogged

    @property
    def first_end(self) -> Place:
        """As when it was first asked for; `end` asks again."""
        return Place(*self._first_status[:2])

    @property
    def newest_file(self) -> str:
        return self.first_end.file

    @cached_property
    def uptime(self) -> timedelta:
        """Zero if the server's clock has been set back beyond its start, which makes the unsigned figure wrap round."""
        seconds = int(self.source.rows("SHOW GLOBAL STATUS LIKE 'Uptime'")[0][1])
        return timedelta(seconds=seconds if seconds < 2**63 else 0)

    def end(self) -> Place:
        return Place(*self._status()[:2])

    def files(self) -> list[str]:
        return [row[0] for row in self.source.rows("SHOW BINARY LOGS")]

    def safe_start(self) -> LogPosition:
        """Returns a position before which every snapshot sees everything. The log's end is none: it runs ahead."""
        if self.has_gtids and not self.is_mariadb:
            return LogPosition(self.identity, gtids=self._executed())
        place = self._snapshot_place() if self.places_snapshots else self.end()
        if not self.places_snapshots:
            self.wait_until_visible(LogPosition(self.identity, place))
        if not self.is_mariadb:
            return LogPosition(self.identity, place)
        ((state,),) = self.source.rows("SELECT BINLOG_GTID_POS(%s, %s)", [place.file, place.offset])
        return LogPosition(self.identity, place, gtids=state)

    def resumed(self, stored: LogPosition, end: Place) -> LogPosition | None:
        """Returns where a stored position lies in this server's log, or None if the log does not go on from it."""
        knows_gtids = self.has_gtids and stored.gtids
        if knows_gtids and not self._has_logged(str(stored.gtids)):
            # DELETE_DOMAIN_ID works only once no file has that domain. The read checks that the file is the same.
            is_own = self.is_mariadb and stored.server == self.identity and stored.place and stored.file_created
            stored = replace(stored, gtids=gtids.within_domains(str(stored.gtids), self._executed()) if is_own else "")
            if not (stored.gtids and self._has_logged(stored.gtids)):
                return None
        if stored.server == self.identity and stored.place:
            return stored if stored.place <= end else None
        return LogPosition(self.identity, gtids=stored.gtids) if knows_gtids else None

    def open_snapshot(self) -> Place:
        """Starts a snapshot, and returns a place after which it sees nothing."""
        self.source.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        if identity_of(self.source) != self.identity:
            raise TransientError(f"MySQL connection '{self.source.conn_id}' now leads to another server. Run it again.")
        return self._snapshot_place() if self.places_snapshots else self.end()

    def wait_until_visible(self, position: LogPosition) -> None:
        """Waits until a new snapshot would see all that is logged before the position."""
        self.source.rows("COMMIT")
        if self.is_mariadb:
            self._wait_until(lambda: bool(position.place and position.place <= self._snapshot_place()))
            if not self.places_snapshots:
                self._wait_for_acknowledgement()
        elif self.has_gtids and position.gtids:
            self._wait_until(lambda: gtids.contains(self._executed(), str(position.gtids)))
        else:
            self._wait_for_commits_under_way()

    def _wait_for_acknowledgement(self) -> None:
        acknowledged = self._semi_sync("yes_tx")
        self._wait_until(lambda: not self._semi_sync("wait_sessions") or self._semi_sync("yes_tx") > acknowledged)
        waiting.sleep(_SECONDS_AFTER_ACKNOWLEDGEMENT)

    def _wait_for_commits_under_way(self) -> None:
        """A busy server always has some. But they end in order, so each fall in their number is an oldest one."""
        is_ordered = variables(self.source, "binlog_order_commits").get("binlog_order_commits") == "ON"
        awaited = under_way = self._commits_under_way()

        def have_ended() -> bool:
            nonlocal awaited, under_way
            before, under_way = under_way, self._commits_under_way()
            awaited -= max(before - under_way, 0)
            return not under_way or (is_ordered and awaited <= 0)

        self._wait_until(have_ended)

    def _commits_under_way(self) -> int:
        """MySQL counts a transaction from just before it is logged until it is visible, by GTID or as anonymous."""
        ((_, anonymous),) = self.source.rows("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
        return int(anonymous) + self._owned().count("#")

    def _wait_until(self, is_true: Callable[[], bool]) -> None:
        def has_come(_: float) -> bool:
            if not (found := is_true()):
                waiting.sleep(_SECONDS_BETWEEN_LOOKS)
            return found

        awaited = "finish a commit that is already in its log (semi-synchronous replication may lack a replica)"
        waiting.until(f"MySQL connection '{self.source.conn_id}' to {awaited}", has_come, LONGEST_COMMIT)

    @cached_property
    def _first_status(self) -> tuple[Any, ...]:
        return self._status()

    def _status(self) -> tuple[Any, ...]:
        is_renamed = not self.is_mariadb and release_of(self.source) >= (8, 2)
        return self.source.rows("SHOW BINARY LOG STATUS" if is_renamed else "SHOW MASTER STATUS")[0]

    def _executed(self) -> str:
        return self.source.rows(f"SELECT @@global.gtid_{'binlog_state' if self.is_mariadb else 'executed'}")[0][0]

    def _owned(self) -> str:
        return self.source.rows("SELECT @@global.gtid_owned")[0][0]

    def _has_logged(self, wanted: str) -> bool:
        # MySQL lists a GTID as owned, by the session after the #, until its commit is visible.
        owned = "" if self.is_mariadb else re.sub(r"#\d+", "", self._owned())
        return gtids.contains(f"{owned},{self._executed()}", wanted)

    def _snapshot_place(self) -> Place:
        status = dict(self.source.rows("SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'"))
        return Place(status["Binlog_snapshot_file"], int(status["Binlog_snapshot_position"]))

    def _semi_sync(self, counter: str) -> int:
        return sum(int(n) for _, n in self.source.rows("SHOW GLOBAL STATUS LIKE %s", [f"Rpl_semi_sync_%_{counter}"]))


def _check_kind(source: Source, settings: dict[str, str], who: str) -> None:
    if release_of(source) < (_OLDEST_MARIADB if is_mariadb(source) else _OLDEST_MYSQL):
        raise IncompleteLogError(
            f"{who} has version {source.version}, and mode `binlog` needs MySQL 8.0, Aurora 3 or MariaDB 10.2. "
            "Upgrade it, or choose another `mode`."
        )
    if "aurora_version" in settings and settings["innodb_read_only"] == "ON":
        raise AuroraReaderError(
            f"MySQL connection '{source.conn_id}' leads to an Aurora reader, and only the writer has the binary log. "
            "Unless the cluster is failing over, give the connection its writer endpoint as the host."
        )
    if settings.get("binlog_storage_engine"):
        raise IncompleteLogError(
            f"{who} keeps its binary log in InnoDB's .ibb files, which rowferry cannot read. Take "
            "`binlog_storage_engine` out of its settings, or choose another `mode`."
        )


def _check_receives_nothing(source: Source, settings: dict[str, str], who: str) -> None:
    """MariaDB by default does not log the changes that it receives, so that setting cannot be refused outright.

    A server that says it is receiving is refused. One that has received some between two runs shows it in its GTIDs,
    whatever it is by then.
    """
    option = "`log_slave_updates`" + (" (`log_replica_updates`)" if "log_replica_updates" in settings else "")
    if settings.get("wsrep_on") == "ON" and settings.get("wsrep_provider", "").lower() not in ("", "none"):
        raise IncompleteLogError(
            f"{who} is a Galera node that does not log what it receives from the others. Turn on {option} and "
            "restart it, or choose another `mode`."
        )
    if _is_replica(source, is_read_only=settings["read_only"] != "OFF"):
        raise IncompleteLogError(
            f"{who} is a replica that does not log what it receives. Turn on {option} and restart it, or connect to "
            "the primary. If it has been promoted for good, RESET REPLICA ALL makes it forget its former primary and "
            "whatever it has not applied yet."
        )


def _is_replica(source: Source, *, is_read_only: bool) -> bool:
    if not is_mariadb(source):
        return bool(replica.channels(source))
    if any(int(count) for _, count in source.rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")):
        return True
    try:
        return bool(replica.channels(source))
    except AccessError:  # MariaDB has a further privilege for this
        return is_read_only and bool(_received_gtids(source, ""))


def _received_gtids(source: Source, identity: str) -> str:
    """Returns the transactions that the server has applied as a replica."""
    if is_mariadb(source):
        return source.rows("SELECT @@global.gtid_slave_pos")[0][0]
    executed = "".join(source.rows("SELECT @@global.gtid_executed")[0][0].split())
    return ",".join(each for each in executed.split(",") if not each.startswith(identity))
