"""The server settings that mode `binlog` depends on, and how to change them on RDS, on Aurora and elsewhere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal, Self

from croniter import croniter

from rowferry.binlog.reader import LogReader
from rowferry.binlog.server import FIRST_OFFSET, LogServer, variables
from rowferry.connections import Connections
from rowferry.errors import RowferryError
from rowferry.model.log_position import LogPosition, Place
from rowferry.mysql.session import Source, quote

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_ADVISED_RETENTION = _MOST_ON_RDS = 7 * _DAY
_MOST_ON_AURORA = 90 * _DAY
_RUNS_SAMPLED = 200  # so that an hourly schedule's weekend is among them
_VARIABLES = (
    *("basedir", "aurora_version"),
    *("binlog_format", "binlog_row_image", "binlog_row_value_options"),
    *("binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge", "binlog_space_limit"),
)
_RDS_RETENTION = "binlog retention hours"
_RDS_CONFIGURATION = ("SELECT name, value FROM mysql.rds_configuration", "CALL mysql.rds_show_configuration()")
# Each setting's right value, and what another one costs.
_WANTED = {
    "binlog_format": ("ROW", "each write that is logged as a statement costs a checksum of every table"),
    "binlog_row_image": ("FULL", "changed rows have to be selected again"),
    "binlog_row_value_options": ("", "rows with a changed JSON value have to be selected again"),
}


@dataclass(frozen=True)
class Advice:
    message: str  # the cause, then the cure
    statements: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join((self.message, *self.statements))


@dataclass(frozen=True)
class Retention:
    is_known: bool = True
    age: timedelta | None = None  # a file goes this long after its last write; None for never
    size: int | None = None  # the oldest files go when all have more bytes than this

    def __str__(self) -> str:
        limits = [f"for {_in_words(self.age)}"] if self.age is not None else []
        limits += [f"up to {self.size:,} bytes"] if self.size else []
        return f"the log is kept {' and '.join(limits) or 'until it is purged by hand'}"


@dataclass(frozen=True)
class LogSettings:
    source: Source
    values: dict[str, str]

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(source, variables(source, *_VARIABLES))

    @property
    def service(self) -> Literal["RDS", "Aurora"] | None:
        if "aurora_version" in self.values:
            return "Aurora"
        return "RDS" if self.values["basedir"].startswith("/rdsdbbin/") else None

    @property
    def where_to_set(self) -> str:
        """Where a setting is changed for good."""
        match self.service:
            case "Aurora":
                return "in the DB cluster parameter group, and reboot the writer"
            case "RDS":
                return "in the DB parameter group"
            case None:
                return "in the server's option file"

    def on_rows(self, *names: str) -> Iterator[Advice]:
        """Yields advice on each of these settings, by default all, that keeps whole rows out of the log."""
        for name in names or _WANTED:
            wanted, cost = _WANTED[name]
            if (value := self.values.get(name, wanted)) != wanted:
                advice = f"`{name}` is {value}, so {cost}. Set it to '{wanted}' {self.where_to_set}"
                if self.service:
                    yield Advice(f"{advice}.")
                else:
                    yield Advice(f"{advice}, and for new sessions run:", (f"SET GLOBAL {name} = '{wanted}';",))

    def retention(self) -> Retention:
        if self.service:
            return self._retention_on_aws()
        seconds, days = (float(self.values.get(n, 0)) for n in ("binlog_expire_logs_seconds", "expire_logs_days"))
        age = timedelta(seconds=seconds) or timedelta(days=days)
        expires = age and self.values.get("binlog_expire_logs_auto_purge") != "OFF"
        return Retention(age=age if expires else None, size=int(self.values.get("binlog_space_limit", 0)) or None)

    def on_retention(self, retention: Retention, *schedules: str | None) -> Advice | None:
        """The log should outlast one missed run, and an outage of a day."""
        if not retention.is_known:
            return Advice(
                f"The connection's user may not see how long {self.service} keeps the log, which by default is not "
                f"long enough. Set `{_RDS_RETENTION}`, and let the user read it:",
                (self._keeping(_ADVISED_RETENTION), granting(self.source, "SELECT ON mysql.rds_configuration")),
            )
        needed = max([_DAY, *(2 * _longest_gap(each) for each in schedules)])
        if retention.age is None or retention.age >= needed:
            return None
        most = {"RDS": _MOST_ON_RDS, "Aurora": _MOST_ON_AURORA, None: timedelta.max}[self.service]
        cure = "Keep it longer" if self.service else f"Keep it longer, also {self.where_to_set}"
        if needed > most:
            cure = f"{self.service} keeps it for at most {_in_words(most)}, so choose a shorter `schedule` too"
        return Advice(
            f"The log is kept for {_in_words(retention.age)}, and needs {_in_words(needed)} to outlast a missed run "
            f"or an outage. A purged position costs a checksum of every table. {cure}:",
            (self._keeping(min(max(needed, _ADVISED_RETENTION), most)),),
        )

    def _keeping(self, age: timedelta) -> str:
        if self.service:
            return f"CALL mysql.rds_set_configuration('{_RDS_RETENTION}', {math.ceil(age / _HOUR)});"
        if "binlog_expire_logs_seconds" in self.values:
            return f"SET GLOBAL binlog_expire_logs_seconds = {age.total_seconds():.0f};"
        return f"SET GLOBAL expire_logs_days = {math.ceil(age / _DAY)};"

    def _retention_on_aws(self) -> Retention:
        """RDS and Aurora purge by a setting of their own. While it is NULL, they may do so at once."""
        for query in _RDS_CONFIGURATION:
            try:
                hours = {name: value for name, value, *_ in self.source.rows(query)}.get(_RDS_RETENTION)
            except RowferryError as error:
                if error.retryable:
                    raise
            else:
                return Retention(age=int(hours or 0) * _HOUR)
        return Retention(is_known=False)


def cost_of_format(server: LogServer) -> list[str]:
    """Returns what it costs that sessions log statements by default, and the cure; or nothing."""
    return [] if server.logs_rows else list(map(str, LogSettings.of(server.source).on_rows("binlog_format")))


def granting(source: Source, privileges: str) -> str:
    user, _, host = source.rows("SELECT CURRENT_USER()")[0][0].rpartition("@")
    return f"GRANT {privileges} TO {quote(user)}@{quote(host)};"


def try_dump(connections: Connections, server: LogServer) -> None:
    """Needs both replication grants."""
    created_at(connections, server, server.end().file)


def created_at(connections: Connections, server: LogServer, file: str) -> datetime:
    """Has the server send the head of a log file, which dates it."""
    head = Place(file, FIRST_OFFSET)
    reader = LogReader(connections, server.source.conn_id, [], [], LogPosition(server.identity, head))
    list(reader.read(Place(file, FIRST_OFFSET + 1)))
    assert reader.position.file_created is not None
    return datetime.fromtimestamp(reader.position.file_created, UTC)


def _longest_gap(schedule: str | None) -> timedelta:
    if schedule is None:
        return timedelta(0)
    runs = croniter(schedule, datetime.now(UTC))
    return max(later - earlier for earlier, later in pairwise(runs.get_next(datetime) for _ in range(_RUNS_SAMPLED)))


def _in_words(age: timedelta) -> str:
    amount, unit = (age / _DAY, "day") if age >= 2 * _DAY else (age / _HOUR, "hour")
    return f"{round(amount, 2):g} {unit}{'' if amount == 1 else 's'}"
