"""What a verification found."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from pydantic import computed_field

from rowferry.compare.differences import Example
from rowferry.load.result import Result
from rowferry.model.frozen import Frozen
from rowferry.verify.omissions import Omission
from rowferry.waiting import in_words

MAX_LAG_OF_A_MATCH = timedelta(hours=1)


class Report(Frozen):
    source: str
    target: str
    slice: str | None = None  # such as "3/7", if only those rows were compared
    position: str | None = None  # of a `binlog` copy
    compared_at: datetime | None = None
    rows_compared: int = 0
    pending: int = 0  # source rows written since the last run, which a later run will load
    seconds_behind: int = 0  # the age of the oldest of them
    overdue: bool = False  # a scheduled run, or `follow`, should already have loaded pending rows
    awaited_mend: str | None = None  # why the next run has to find the pending rows by checksum
    kept: int = 0  # rows that have left the source and stay: under `deletes: keep`, or because MySQL has purged them
    has_vanished: bool = False  # the source has left MySQL, and all of its rows stay
    is_waiting: bool = False  # runs do not read the table until the config names it
    missing: int = 0
    extra: int = 0
    changed: int = 0
    stale_versions: int = 0  # keys whose current version in the history is not their row in the target
    overlapping_versions: int = 0
    not_compared: tuple[Omission, ...] = ()
    examples: tuple[Example, ...] = ()
    repair: Result | None = None
    left_after_repair: int = 0
    dropped_columns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    seconds: float = 0
    error: str | None = None

    @property
    def differences(self) -> int:
        return self.missing + self.extra + self.changed + self.stale_versions + self.overlapping_versions

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Literal["match", "behind", "nothing compared", "differs", "repaired", "failed"]:
        if self.error:
            return "failed"
        if self.differences and (self.left_after_repair or not self.repair):
            return "differs"
        if self.differences and not self.overdue:
            return "repaired"
        if self.overdue or self.is_behind:
            return "behind"
        if not self.rows_compared and (self.kept or self.pending or self.has_vanished or self.is_waiting):
            return "nothing compared"
        return "match"

    @property
    def is_behind(self) -> bool:
        return bool(self.awaited_mend) or self.seconds_behind > MAX_LAG_OF_A_MATCH.total_seconds()

    @property
    def passes(self) -> bool:
        return not (self.outcome in ("failed", "differs") or self.overdue)

    @property
    def lag(self) -> str | None:
        """In words, how far the copy is behind."""
        if not (self.overdue or self.is_behind):
            return None
        if self.awaited_mend and not self.overdue:
            return f"the copy is behind: {self.pending:,} rows differ, and {self.awaited_mend}. A run corrects them"
        hours = self.seconds_behind / 3600
        age = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:.0f} days"
        age = in_words(timedelta(seconds=self.seconds_behind)) if hours < 1 else age
        verdict = "behind and overdue" if self.overdue else "behind"
        return f"the copy is {verdict}: it lacks {self.pending:,} rows or updates, up to {age} old. A run loads them"

    @property
    def history_fault(self) -> str | None:
        if not (self.stale_versions or self.overlapping_versions):
            return None
        return (
            f"its history has {self.stale_versions:,} keys whose current version is not their row, and "
            f"{self.overlapping_versions:,} versions that overlap the next"
        )

    @property
    def omitted(self) -> str | None:
        return f"not compared: {'; '.join(map(str, self.not_compared))}" if self.not_compared else None

    @property
    def summary(self) -> str:
        """Counts and the names of columns only, so that it may go into logs, mail and chat."""
        counts = ", ".join(f"{getattr(self, name):,} {name}" for name in ("missing", "extra", "changed", "pending"))
        name = f"{self.target}, slice {self.slice}" if self.slice else self.target
        summary = f"{name}: {self.outcome} ({self.rows_compared:,} rows compared; {counts})"
        return "; ".join(filter(None, (summary, self.history_fault, self.lag, self.omitted)))


def summary_of(report: Report, *, has_many: bool) -> str:
    return f"{report.source} in {report.summary}" if has_many else report.summary


def repairs_in_words(reports: Iterable[Report], *, has_many: bool) -> str:
    """For an alert. Empty if nothing was repaired."""
    repaired = [summary_of(each, has_many=has_many) for each in reports if each.outcome == "repaired"]
    return ". ".join([f"{len(repaired):,} tables", *repaired] if repaired[1:] else repaired)
