"""Puts a target's status into the figures and words that `rowferry status` and the page in Airflow both show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import zip_longest
from typing import NamedTuple
from zoneinfo import ZoneInfo

from rowferry.folding import by_target, notes_on
from rowferry.load.result import no_longer_copied
from rowferry.status.lag import LogStatus
from rowferry.status.status import DagState, Status, TableStatus
from rowferry.waiting import in_words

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


def log_troubles(log: LogStatus) -> list[str]:
    problem = None if log.lacks_changes else log.problem  # that one is shown as the table's failure
    return [*filter(None, (problem and f"lag unknown. {problem}", log.warning))]


def paused_verifiers(status: Status) -> list[Note]:
    paused = (dag for dag in status.verify_dags if dag.unpause_command)
    return [Note(f"{dag.dag_id} is paused, so deleted rows are not found; ", dag.unpause_command) for dag in paused]


def in_zone(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def in_short(age: timedelta) -> str:
    minutes = max(age // timedelta(minutes=1), 0)
    return f"{minutes}m" if minutes < 100 else f"{minutes // 60}h" if minutes < 48 * 60 else f"{age.days}d"


def _lag(log: LogStatus) -> str:
    if log.lag_seconds is None:
        return "gap" if log.has_gap else "?"
    return f"{log.lag_seconds}s" if log.lag_seconds < 100 else in_short(timedelta(seconds=log.lag_seconds))


def _notes(each: TableStatus, zone: ZoneInfo) -> Iterator[str]:
    if each.failure:
        yield f"failed at {in_zone(each.failure.failed_at, zone)}. {each.failure.cause}"
    elif each.state == "never loaded" and not each.copy:
        yield "never loaded. A run of its DAG loads it, and so does `rowferry run`."
    elif each.state == "overdue" and each.max_lag_seconds:
        max_lag = in_words(timedelta(seconds=each.max_lag_seconds))
        yield f"overdue; it is further behind than its `max_lag` of {max_lag}. Check that `rowferry follow` is running."
    elif each.state == "overdue" and each.due_at:
        yield f"overdue; the load of {in_zone(each.due_at, zone)} has not arrived."
    elif each.reason:
        yield each.reason
    if each.copy and each.copy.updated_at:
        yield f"its copy had {each.copy}, at {in_zone(each.copy.updated_at, zone)}."
    yield from map(no_longer_copied, each.dropped_columns)
    if each.state == "differs" and each.verification:
        yield f"differences: {each.verification.differences:,}. See `rowferry verify --repair`."
