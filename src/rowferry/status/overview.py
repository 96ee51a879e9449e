"""Puts a target's status into the figures and words that `rowferry status` and the page in Airflow both show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import zip_longest
from typing import NamedTuple
from zoneinfo import ZoneInfo

from rowferry.folding import by_target, notes_on, some_of
from rowferry.load.result import no_longer_copied
from rowferry.model.schedule import Due
from rowferry.redshift.summaries import Run
from rowferry.status.copies import StaleCopy
from rowferry.status.lag import LogStatus
from rowferry.status.state import in_zone, why_overdue
from rowferry.status.status import DagState, Status, TableStatus

_SOUND_VERDICTS = ("match", "repaired")


class Note(NamedTuple):
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Overview:
    """Of many sources, it shows the one that is furthest behind, and the sums of all."""

    sources: Sequence[TableStatus]
    zone: ZoneInfo
    now: datetime

    @classmethod
    def of_all(cls, statuses: Sequence[TableStatus], zone: ZoneInfo, now: datetime) -> list["Overview"]:
        return [cls(own, zone, now) for own in by_target(statuses)]

    @property
    def target(self) -> str:
        return self.sources[0].target

    @property
    def dag(self) -> DagState | None:
        return self.sources[0].dag

    @property
    def states(self) -> list[str]:
        return ["stuck" if self.dag and self.dag.stuck_behind else each.state for each in self.sources]

    @property
    def stalest(self) -> TableStatus:
        return min(self._present, key=lambda each: each.fresh_as_of or datetime.min.replace(tzinfo=UTC))

    @property
    def age(self) -> str:
        each = self.stalest
        return _lag(each.log) if each.log else in_short(self.now - each.fresh_as_of) if each.fresh_as_of else ""

    @property
    def rows_read(self) -> list[int]:
        """By each of the last runs, oldest first."""
        newest_first = ([run.rows_read for run in reversed(each.runs)] for each in self._present)
        return [*map(sum, zip_longest(*newest_first, fillvalue=0))][::-1]

    @property
    def loads(self) -> list[str]:
        """Says what each of those did."""
        newest_first = zip_longest(*(reversed(each.runs) for each in self._present))
        return [_effect_of([run for run in runs if run]) for runs in newest_first][::-1]

    @property
    def unpause_command(self) -> str | None:
        """A followed table needs no DAG."""
        is_needed = not (self.stalest.is_followed or self.stalest.state == "paused")
        return self.dag.unpause_command if self.dag and is_needed else None

    @property
    def rows(self) -> int | None:
        return sum(each.rows for each in self.sources) if any(each.fresh_as_of for each in self.sources) else None

    @property
    def set_aside_rows(self) -> int:
        return sum(each.set_aside_rows for each in self.sources)

    @property
    def verdict(self) -> tuple[str, str]:
        """The worst outcome of a verification, and of equal ones the oldest, with its age."""
        if len(checks := [each.verification for each in self._present if each.verification]) < len(self._present):
            return "partly" if checks else "never", ""
        check = min(checks, key=lambda each: (each.outcome in _SOUND_VERDICTS, each.finished_at))
        return check.outcome, in_short(self.now - check.finished_at)

    def notes(self) -> Iterator[Note]:
        """Each begins with the target's name."""
        yield from map(Note, notes_on(self.sources, partial(_notes, zone=self.zone)))
        if self.dag and (failed := self.dag.stuck_behind):
            tasks = f" in {', '.join(failed.failed_tasks)}" if failed.failed_tasks else ""
            count = failed.runs_waiting
            waiting = f"Runs waiting for it: {count}" if count else "The next will wait for it"
            yield Note(
                f"{self.target}: the run of {in_zone(failed.logical_date, self.zone)} failed{tasks}.\n"
                f"  {waiting}. Fix the cause in its log, then run:\n    ",
                failed.command,
            )

    @property
    def _present(self) -> Sequence[TableStatus]:
        return [each for each in self.sources if each.state != "vanished"] or self.sources


def log_troubles(status: TableStatus) -> list[str]:
    if not (log := status.log):
        return []
    problem = None if status.failure and status.failure.cause == log.problem else log.problem
    return [*filter(None, (problem and f"lag unknown. {problem}", log.warning))]


def paused_verifiers(status: Status) -> list[Note]:
    """`follow` verifies too."""
    is_followed = any(each.is_followed for each in status.tables)
    effects = {True: "deleted rows are not found", False: "Airflow verifies nothing"}
    return [
        Note(f"{dag.dag_id} is paused, so {effects[dag.finds_deletes and not is_followed]}; ", dag.unpause_command)
        for dag in status.verify_dags
        if dag.unpause_command
    ]


def notes_on_stale(copies: Sequence[StaleCopy]) -> Iterator[Note]:
    for own in by_target(copies):
        sources, rows = some_of([each.source for each in own]), sum(each.rows for each in own)
        note = f"{rows:,} rows of {sources} are not kept current, since the config no longer copies them."
        if view := own[0].view:
            note += f" The view {view} still shows them. Run `rowferry takeover --undo`, and switch again."
        elif not own[0].origin:
            note += " `rowferry retire` drops the copy."
        yield Note(f"{own[0].target}: {note}")


def in_short(age: timedelta) -> str:
    minutes = max(age // timedelta(minutes=1), 0)
    return f"{minutes}m" if minutes < 100 else f"{minutes // 60}h" if minutes < 48 * 60 else f"{age.days}d"


def _effect_of(runs: Sequence[Run]) -> str:
    def total(name: str) -> int:
        return sum(getattr(run, name) or 0 for run in runs)

    if any(run.rows_new is None and (run.rows_written or run.rows_gone) for run in runs):
        return f"{total('rows_written'):,} written, {total('rows_gone'):,} deleted"
    return f"{total('rows_new'):,} new, {total('rows_changed'):,} changed, {total('rows_deleted'):,} deleted"


def _lag(log: LogStatus) -> str:
    if log.lag_seconds is None:
        return "gap" if log.has_gap else "?"
    return f"{log.lag_seconds}s" if log.lag_seconds < 100 else in_short(timedelta(seconds=log.lag_seconds))


def _notes(each: TableStatus, zone: ZoneInfo) -> Iterator[str]:
    if each.failure:
        yield f"failed at {in_zone(each.failure.failed_at, zone)}. {each.failure.cause}"
    elif each.state == "never loaded" and not each.copy:
        yield "never loaded. A run of its DAG loads it, and so does `rowferry run`."
    elif each.state == "overdue":
        max_lag = timedelta(seconds=each.max_lag_seconds) if each.max_lag_seconds else None
        cure = " Check that `rowferry follow` is running." if max_lag else ""
        yield f"overdue; {why_overdue(Due(each.due_at), max_lag, zone)}{cure}"
    elif each.state == "unknown":
        yield "unknown, since the last reading is too old to show that it is current."
    elif each.reason:
        yield each.reason
    if each.copy and each.copy.updated_at:
        yield f"its copy had {each.copy}, at {in_zone(each.copy.updated_at, zone)}."
    yield from map(no_longer_copied, each.dropped_columns)
    if each.state == "differs" and each.verification:
        yield f"differences: {each.verification.differences:,}. See `rowferry verify --repair`."
