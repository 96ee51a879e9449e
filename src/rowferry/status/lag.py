"""Asks the binary log how far each `binlog` table is behind.

The ledger cannot tell, since `follow` writes nothing for a table that does not change.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from rowferry import waiting
from rowferry.binlog.changes import Changes
from rowferry.binlog.doubts import RESTARTED, doubt_about
from rowferry.binlog.server import IncompleteLogError, LogServer
from rowferry.binlog.stream import read_from_checkpoints
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError, StoppedError
from rowferry.extract.log_source import LogSource
from rowferry.model.state import Checkpoint, RecordedState
from rowferry.mysql.session import Source
from rowferry.planning.past import describe_table
from rowferry.run.log.requests import noting_incomplete_log
from rowferry.status.expiry import expiries

LONGEST_STEP = timedelta(seconds=20)


@dataclass(frozen=True)
class LogStatus:
    position: str
    lag_seconds: int | None = None  # the age of the first change that is not loaded; 0 if there is none
    problem: str | None = None  # why the lag is unknown
    has_gap: bool = False
    expires_at: datetime | None = None  # when the server may purge the position's file
    warning: str | None = None  # that it will soon
    lacks_changes: bool = False  # the log does not show all of the table's, so the time of a load proves nothing
    is_out_of_reach: bool = False  # MySQL did not answer


class _FirstChange(Subscriber):
    def __init__(self, source: LogSource) -> None:
        super().__init__(source.logged, source.cascades)
        self.logged_at: datetime | None = None
        self._last_logged = self._undecided_up_to = 0

    def receive(self, changes: Changes) -> None:
        self._last_logged = changes.sequence[-1].as_py()
        self._note(changes.first_logged_at)

    def note_carried(self) -> None:
        self.logged_at, self._undecided_up_to = None, self._last_logged

    def redate(self, start: int, end: int, sequence: int, committed_at: datetime) -> None:
        if start <= self._undecided_up_to:
            self._note(committed_at)

    def discard(self, start: int, end: int) -> None:
        """Such changes count too, since they also lead to a load."""

    def require_resync(self, cause: Cause, sequence: int, logged_at: datetime | None) -> None:
        self._last_logged = max(self._last_logged, sequence)
        self._note(logged_at)

    def _note(self, logged_at: datetime | None) -> None:
        self.logged_at = min(filter(None, (self.logged_at, logged_at)), default=None)


def log_statuses(catalog: Catalog, conn_id: str, recorded: Mapping[str, RecordedState]) -> dict[str, LogStatus]:
    """Takes and returns them by the table's id. A fault on MySQL's side leaves the lag unknown."""
    checkpoints = {name: each.checkpoint for name, each in recorded.items() if each.checkpoint}
    statuses = {name: LogStatus(str(checkpoint.position)) for name, checkpoint in checkpoints.items()}
    if not statuses:
        return {}
    doubts = None  # until the server has answered
    try:
        with noting_incomplete_log(catalog, conn_id), Source(catalog.servers.connections, conn_id) as source:
            with _briefly():
                server = LogServer.of(source)
                server.check_has_no_filter()
                for name, each in expiries(catalog.servers.connections, server, checkpoints).items():
                    warning = None if each.is_purged else each.warning  # that shows as a gap
                    statuses[name] = replace(statuses[name], expires_at=each.expires_at, warning=warning)
                doubts = {name: doubt_about(server, recorded[name], datetime.now(UTC)) for name in checkpoints}
            statuses |= {name: _in_doubt(checkpoints[name], doubt) for name, doubt in doubts.items() if doubt}
            trusted = {name: each for name, each in checkpoints.items() if not doubts[name]}
            _note_lags(catalog, server, trusted, statuses)
    except IncompleteLogError as error:
        return {name: replace(each, problem=error.shareable, lacks_changes=True) for name, each in statuses.items()}
    except RowferryError as error:
        problem = error.shareable
        if isinstance(error, StoppedError):
            problem = f"MySQL did not answer, or send all of its log, within {waiting.in_words(LONGEST_STEP)}."
        unknown = (name for name, each in statuses.items() if each.lag_seconds is None and not each.problem)
        statuses |= {name: replace(statuses[name], problem=problem, is_out_of_reach=doubts is None) for name in unknown}
    return statuses


def _briefly() -> AbstractContextManager[None]:
    return waiting.deadline(LONGEST_STEP, "the binary log")


def _note_lags(
    catalog: Catalog, server: LogServer, checkpoints: Mapping[str, Checkpoint], statuses: dict[str, LogStatus]
) -> None:
    firsts: dict[str, _FirstChange] = {}
    for table in (each for each in catalog.tables if each.id in checkpoints):
        try:
            with _briefly():
                described = describe_table(catalog, table, reads_values=False)
                firsts[table.id] = _FirstChange(LogSource.of(server, described, key_only=True))
        except RowferryError as error:
            if error.retryable:
                raise
            statuses[table.id] = replace(statuses[table.id], problem=error.shareable, lacks_changes=True)
    with _briefly():
        # With no clock to date them after, changes keep the times that the log gives them.
        subscribers = [(first, checkpoints[name].but(clock=None)) for name, first in firsts.items()]
        now = server.source.clock()
        try:
            _, lost = read_from_checkpoints(
                catalog.servers.connections, server, subscribers, lambda: all(f.logged_at for f in firsts.values())
            )
        finally:  # a change that was found in time gives its table's lag
            for name, first in firsts.items():
                if first.logged_at:
                    # A session's clock may be ahead. Its change then counts from the last time that is known.
                    since = checkpoints[name].clock if first.logged_at > now + LONGEST_STEP else None
                    seconds = max(round((now - (since or first.logged_at)).total_seconds()), 1)
                    statuses[name] = replace(statuses[name], lag_seconds=seconds)
    for name, first in firsts.items():
        if first in lost:
            statuses[name] = _gap(server, checkpoints[name])
        elif not first.logged_at:
            statuses[name] = replace(statuses[name], lag_seconds=0)


def _in_doubt(checkpoint: Checkpoint, doubt: Cause) -> LogStatus:
    problem = f"The log may lack changes, because {doubt.text}. The next run resyncs the table by checksum."
    return LogStatus(str(checkpoint.position), problem=problem, has_gap=True, lacks_changes=doubt is not RESTARTED)


def _gap(server: LogServer, checkpoint: Checkpoint) -> LogStatus:
    position = checkpoint.position
    cause = "was purged or reset" if position.server == server.identity else "is another server's"
    problem = f"The log does not go on from {position}, which {cause}. The next run resyncs the table by checksum."
    return LogStatus(str(position), problem=problem, has_gap=True)
