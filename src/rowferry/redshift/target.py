"""The state of a target at one moment, as one source sees it: its columns, its rows and its newest ledger entry."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rowferry.errors import ConflictError
from rowferry.model.other_tools import tool_of
from rowferry.model.schema import Columns
from rowferry.model.state import RecordedState
from rowferry.model.types import WarehouseType
from rowferry.names import ENDED_AT, READ_AT, SOURCE, Companion, companion_name, slug, without_ours
from rowferry.redshift.catalog import Grant
from rowferry.redshift.session import Target, literal


class TargetChangedError(ConflictError):
    """Another load of the same table committed after we inspected it."""

    def __init__(self, target: Target) -> None:
        super().__init__(f"Other loads of {target} kept committing first. Run it again.")


@dataclass(frozen=True)
class TargetState:
    target: Target
    columns: dict[str, WarehouseType]  # empty if the table does not exist
    recorded: RecordedState  # from the ledger, corrected for dropped columns and an emptied table
    sequence: int  # of the target's newest ledger entry; every commit raises it
    has_rows: bool  # this and the next count only the source's own
    has_our_rows: bool
    has_ledger: bool
    ledger_version: int  # up to which its table and view have been migrated
    ledger_takes_effects: bool  # only its owner may add those columns
    has_control: bool
    clock: datetime  # the warehouse's
    now: datetime  # the later of the warehouse's clock and ours, so one slow clock cannot make reads look future
    copied_columns: frozenset[str]  # those that a config's loads fill, or once did
    was_adopted: bool  # something else made the table; known only if it has columns that were never copied
    was_emptied: bool  # by hand, since the last load
    misdated_after: datetime | None  # set if a wrong clock recorded future times, which are then capped at this
    format_version: int  # of the last entry
    companions: dict[Companion, dict[str, WarehouseType]]  # the columns of those that exist
    taken_names: frozenset[Companion]  # another table has their name
    oldest_tombstone: datetime | None
    has_failed: bool  # a run has, since the last load
    grants: Mapping[Target, Sequence[Grant]]  # who may read the target, its companions and its control table

    @property
    def tables(self) -> dict[Target, Columns]:
        """The target and its companions."""
        beside = {companion_of(self.target, each): columns for each, columns in self.companions.items()}
        return {self.target: self.columns, **beside}

    @property
    def predates_withheld(self) -> bool:
        """The last load did not know of a column's former names, which may still show it."""
        return self.format_version < 8

    @property
    def origin(self) -> str | None:
        return self.recorded.origin

    def own(self, condition: str = "TRUE", table: Target | None = None) -> str:
        """Limits a condition on the target, or on a companion, to the source's rows."""
        return of_sources(table or self.target, [self.origin], condition)

    def seen_by(self, source: "TargetState") -> "TargetState":
        """Returns this state for another source of the target, whose own part is as in `source`."""
        return replace(
            self,
            recorded=self.recorded.with_source(source.recorded),
            has_rows=source.has_rows,
            has_our_rows=source.has_our_rows,
            copied_columns=source.copied_columns,
            was_emptied=source.was_emptied,
        )

    def columns_besides(self, filled: Collection[str]) -> list[str]:
        return [name for name in without_ours(self.columns) if name not in filled]

    def dropped_columns(self, filled: Collection[str], hidden: Collection[str]) -> tuple[str, ...]:
        """Returns the columns that used to be copied and no longer are, so that their values grow stale."""
        return tuple(name for name in self.columns_besides({*filled, *hidden}) if name in self.copied_columns)

    def unfilled_columns(self, filled: Collection[str], hidden: Collection[str]) -> tuple[str, ...]:
        """Returns the columns that were never copied. Those that a user adds to a table of ours are the user's care."""
        others = self.columns_besides({*filled, *hidden, *self.copied_columns})
        return tuple(name for name in others if self.was_adopted or tool_of(name))


def of_sources(table: Target, origins: Iterable[str | None], condition: str = "TRUE") -> str:
    if not (named := list(filter(None, origins))):
        return condition
    among = f"{table.column(SOURCE)} IN ({', '.join(map(literal, named))})"
    return among if condition == "TRUE" else f"{among} AND ({condition})"


def control_of(target: Target) -> Target:
    return Target(target.schema, f"_rowferry_lock_{slug(target.table).lower()}")


def companion_of(target: Target, companion: Companion) -> Target:
    return Target(target.schema, companion_name(target.table, companion))


def is_companion(companion: Companion, columns: Collection[str]) -> bool:
    """Tells by its own columns, since the ledger cannot know that a table was dropped and made again."""
    return READ_AT not in columns and ENDED_AT[companion] in columns
