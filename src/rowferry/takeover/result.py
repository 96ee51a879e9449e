"""What a takeover reports."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from rowferry.errors import RowferryError
from rowferry.model.frozen import Frozen
from rowferry.verify.report import Report

Kind = Literal["lag", "kept row", "lossy type", "missed delete", "missing row", "repeated row", "wrong value"]
Side = Literal["old", "ours", "both", "unknown"]


class Difference(Frozen):
    """Holds no value but the key's."""

    kind: Kind
    wrong: Side
    key: dict[str, str] | None = None  # None if it is hidden, or the table has none
    column: str | None = None  # None if the whole row differs


class TakenTable(Frozen):
    source: str
    target: str
    old_table: str
    tool: str
    state: Literal["beside", "switched", "put back"] = "beside"
    rows_compared: int = 0
    rows_differing: int = 0  # in more than a lossy type
    lossy_values: dict[str, int] = Field(default_factory=dict)  # by the old column
    repeated_rows: int = 0  # earlier rows of one key, as a tool leaves them that only appends
    differences: tuple[Difference, ...] = ()  # those of the first rows
    deleted_rows: int = 0  # only the old table has these, and the switch carries them over, like the next
    past_versions: int = 0
    only_in_old: tuple[str, ...] = ()  # columns, like the next two
    only_in_ours: tuple[str, ...] = ()
    not_compared: tuple[str, ...] = ()
    changed_types: dict[str, str] = Field(default_factory=dict)  # in the view
    readers: tuple[str, ...] = ()
    last_written_at: datetime | None = None
    notes: tuple[str, ...] = ()
    verification: Report | None = None  # of our copy against MySQL
    error: str | None = None

    @property
    def is_ours_right(self) -> bool:
        is_wrong = any(each.wrong != "old" and each.kind not in ("lag", "kept row") for each in self.differences)
        return not (self.error or is_wrong or (self.verification and not self.verification.passes))


class Dependent(Frozen):
    name: str
    kind: Literal["view", "late-binding view", "materialized view", "foreign key", "policy"]
    reads: tuple[str, ...]  # the old tables
    fate: str


class Takeover(Frozen):
    old_schema: str
    outcome: Literal["reported", "refused", "switched", "undone"] = "reported"
    tables: tuple[TakenTable, ...] = ()
    only_in_old: tuple[str, ...] = ()  # tables, like the next
    only_in_ours: tuple[str, ...] = ()
    ambiguous: tuple[str, ...] = ()  # in words
    dependents: tuple[Dependent, ...] = ()
    refusals: tuple[str, ...] = ()  # why it may not switch, and the cure


class TakeoverRefusedError(RowferryError):
    def __init__(self, takeover: Takeover) -> None:
        super().__init__("\n".join(takeover.refusals))
        self.takeover = takeover
