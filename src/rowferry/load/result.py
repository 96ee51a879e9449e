"""The outcome of one table's run. It is small and has no row values, so it is safe for logs and XCom."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from operator import add
from typing import Literal

from pydantic import Field, InstanceOf

from rowferry.load.batch import Batch
from rowferry.model.frozen import Frozen
from rowferry.redshift.ledger import Effect, Entry
from rowferry.redshift.target import TargetState


class Result(Frozen):
    source: str
    target: str
    mode: str
    outcome: Literal["loaded", "superseded", "already loaded", "failed", "vanished", "absent", "waiting", "paused"]
    is_unchanged: bool = False  # the target had all that was read, so there was no batch
    read_from: datetime | None = None
    read_until: datetime | None = None
    read_above_id: int | None = None
    rows_read: int = 0
    rows_written: int = 0
    rows_gone: int = 0
    bytes_staged: int = 0
    zero_dates: int = 0
    values_set_aside: int = 0
    mark: datetime | None = None
    position: str | None = None  # in the binary log
    schema_changes: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()
    unfilled_columns: tuple[str, ...] = ()  # of an adopted table, or another tool's
    warnings: tuple[str, ...] = ()
    seconds: float = 0
    error: str | None = None
    read_at: datetime | None = Field(default=None, exclude=True)
    is_resumed: bool = Field(default=False, exclude=True)
    effect: Effect | None = Field(default=None, exclude=True)  # if the batch asked for it
    left_as: InstanceOf[TargetState] | None = Field(default=None, exclude=True, repr=False)  # the target, by a load

    @classmethod
    def of(cls, batch: Batch, after: TargetState, entry: Entry, changes: Iterable[str] = ()) -> "Result":
        dropped = after.dropped_columns(batch.columns, batch.hidden_by("exclude")) if batch.kind != "query" else ()
        unfilled = after.unfilled_columns(batch.columns, batch.hidden) if batch.kind != "query" else ()
        warnings = entry.note, *map(no_longer_copied, dropped), *not_filled(unfilled), *map(held_back, batch.held_back)
        if dropped and after.recorded.view_shape:
            warnings += ("If you drop a column, run again at once: the view from `takeover` fails until then.",)
        return cls(
            **{name: value for name, value in asdict(entry).items() if name in cls.model_fields},
            target=str(after.target),
            left_as=after,
            is_resumed=batch.is_resumed,
            read_above_id=batch.coverage.above_id if batch.coverage else None,
            mark=after.recorded.mark,
            position=str(after.recorded.checkpoint.position) if after.recorded.checkpoint else None,
            schema_changes=(*batch.hidden_now, *changes),
            dropped_columns=dropped,
            unfilled_columns=unfilled,
            warnings=tuple(filter(None, (*warnings, entry.warning, *batch.warnings))),
        )

    def followed_by(self, later: "Result") -> "Result":
        """Joins two loads of one run."""
        summed = "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "seconds"
        if later.is_unchanged:
            return self
        return later.but(
            **{name: getattr(self, name) + getattr(later, name) for name in summed},
            outcome="loaded" if self.outcome == "loaded" else later.outcome,
            read_from=self.read_from,
            read_above_id=self.read_above_id,
            schema_changes=(*self.schema_changes, *later.schema_changes),
            warnings=tuple(dict.fromkeys((*self.warnings, *later.warnings))),
            effect=self.effect and later.effect and Effect(*map(add, self.effect, later.effect)),
        )

    def warning_of(self, problems: Iterable[str]) -> "Result":
        return self.but(warnings=(*self.warnings, *problems))


def no_longer_copied(column: str) -> str:
    return f"column '{column}' has left the source and is no longer copied. It keeps its old values until you drop it."


def not_filled(columns: Sequence[str]) -> list[str]:
    """Returns one warning for them all, or none."""
    if not columns:
        return []
    named = f"columns {', '.join(columns)}" if columns[1:] else f"column {columns[0]}"
    return [
        f"the source does not fill the {named}. Old values there go stale, new rows get NULL or the default, and "
        "`verify` compares neither. Move queries off such a column, and then drop it, which discards its values."
    ]


def held_back(column: str) -> str:
    return (
        f"the new column '{column}' is not copied, since it looks like a credential or like a hidden column. Add it to "
        "`exclude`, or to `include` to copy it."
    )
