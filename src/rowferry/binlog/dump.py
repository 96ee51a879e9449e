"""One request for a server's binary log, on a connection of its own."""

from datetime import UTC, datetime
from typing import Any

from rowferry.binlog import _decoder, gtids
from rowferry.binlog.decoder import Report, microseconds_of
from rowferry.binlog.server import FIRST_OFFSET
from rowferry.errors import AccessError, ConfigError, DamagedLogError, LogGapError, RowferryError, TransientError
from rowferry.model import advice
from rowferry.model.log_position import LogPosition, Place
from rowferry.model.window import MAX_SKEW
from rowferry.mysql.errors import MISSING_LOG_FILE, translate
from rowferry.mysql.identity import identity_of, is_mariadb
from rowferry.mysql.link import native
from rowferry.mysql.session import CHUNK_BYTES, Source

_LAST_OFFSET = 2**32 - 1  # that a request can name
_CANNOT_SEND_LOG = 1236
_DENIED = (1045, 1227)
# A replica declares what it understands in user variables, whose names MySQL 8.0.26 changed. With no heartbeat
# period, MySQL would send a heartbeat for each event that it skips.
_SETTINGS = """
    SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4,
        @master_heartbeat_period = 86400000000000, @source_heartbeat_period = 86400000000000
"""


class Dump:
    def __init__(self, source: Source, start: LogPosition) -> None:
        """Starts by GTID if `start` has no place."""
        self._source, self._start = source, start
        if (server := identity_of(source)) != start.server:
            raise TransientError(
                f"MySQL connection '{source.conn_id}' now leads to server {server}, not {start.server}, as after a "
                "failover. Nothing was published; run it again."
            )
        self.is_mariadb = is_mariadb(source)
        gtid_mode = "'ON'" if self.is_mariadb else "@@gtid_mode"
        asked = f"SELECT @@lower_case_table_names > 0, {gtid_mode} = 'ON', UTC_TIMESTAMP(6)"
        [(self.ignores_case, self._has_gtids, server_time)] = source.rows(asked)
        self._clocks = server_time.replace(tzinfo=UTC), datetime.now(UTC)

    def begin(self, decoder: object, until: Place | None, clock: datetime | None) -> None:
        """With no `until`, the dump ends after one transaction. All transactions are dated after `clock`."""
        start, request = self._start, self._request()
        goal = (
            int(until.file.rpartition(".")[2]) if until else 0,
            until.offset if until else 0,
            until is None,
            start.place is None,
            -1 if start.place is None or start.file_created is None else start.file_created,
            start.gtids is not None,
            bool(self._has_gtids),
            microseconds_of(clock) if clock else 0,
            *(microseconds_of(each + MAX_SKEW) for each in self._clocks),
        )

        def send(connection: Any) -> None:
            is_sent = _decoder.begin(decoder, native(connection), request, goal)
            if is_sent is None:
                raise ConfigError(
                    "The client library that mysqlclient uses cannot read a binary log. Rebuild mysqlclient against "
                    "a shared, 64-bit MariaDB Connector/C 3 or libmysqlclient 8 or later."
                )
            if not is_sent:
                raise translate(self._source.conn_id, connection.errno(), connection.error())

        self._source.rows(_SETTINGS)
        self._source.call(send, "send its binary log")

    def next_report(self, decoder: object, sequence: int) -> Report:
        """Its outcome is "full", "reached" or "ended"; the others are raised."""

        def fill(connection: Any) -> Report:
            report = Report(*_decoder.fill(decoder, native(connection), sequence, CHUNK_BYTES))
            if report.outcome == "failed":
                raise self._failure(report, connection.errno(), connection.error())
            return report

        report = self._source.call(fill, "send its binary log")
        if report.outcome == "misplaced":
            raise self.gap("no transaction begins there")
        if report.outcome == "other_file":
            raise self.gap("the file of that name is another one, as after RESET MASTER")
        if report.outcome == "refused":
            raise self.damage(report, f"The event there {report.problem}.")
        return report

    def gap(self, reason: str) -> LogGapError:
        return LogGapError(
            f"MySQL connection '{self._source.conn_id}' cannot send its binary log from {self._start}: {reason}."
        )

    def damage(self, report: Report, finding: str) -> DamagedLogError:
        where = Place(report.file.decode(errors="replace"), report.event_offset) if report.file else self._start
        return DamagedLogError(
            f"The binary log of MySQL connection '{self._source.conn_id}' cannot be read at {where}. {finding} "
            "Nothing was published. Run it again, in case the network did the damage. If it repeats, upgrade "
            f"rowferry. Or, for each table to start from the log's end, {advice.RELOAD}"
        )

    def _request(self) -> tuple[bytes, int, bytes]:
        place, executed = self._start.place, self._start.gtids
        if executed is not None and not gtids.has_form_of(executed, self.is_mariadb):
            raise self.gap("the position's GTIDs are from another kind of server")
        if place:
            if not FIRST_OFFSET <= place.offset <= _LAST_OFFSET:
                raise self.gap("a server can start only within the first 4 GB of a file")
            return place.file.encode(), place.offset, b""
        if executed is None:
            raise self.gap("the position has neither a file nor GTIDs")
        if not self.is_mariadb:
            return b"", FIRST_OFFSET, gtids.encode(executed)
        self._source.rows("SET @slave_connect_state = %s", [executed])
        return b"", FIRST_OFFSET, b""

    def _failure(self, report: Report, code: int, text: str) -> RowferryError:
        said = f"{text.rstrip('.')} (error {code})"
        if code in _DENIED:
            return AccessError(
                f"MySQL connection '{self._source.conn_id}' may not read the binary log: {said}. Grant REPLICATION "
                "SLAVE, REPLICATION CLIENT ON *.* to the connection's user."
            )
        if code in MISSING_LOG_FILE:
            return self.gap(said)
        if code != _CANNOT_SEND_LOG:
            return translate(self._source.conn_id, code, text)
        return self.damage(report, f"The server says: {said}.") if report.has_read_transaction else self.gap(said)
