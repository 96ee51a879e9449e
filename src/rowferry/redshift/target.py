"""The state of a target at one moment: its columns, its ledger entry, and the head of its control table.

Each target has a control table that analysts may not read, so that loads can lock it. Its `head` is a token that every
commit changes. A load first inspects the target, then locks it, and starts again if the head has changed in between.
So it never reads the shared ledger inside its transaction, and loads of different tables cannot conflict.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from rowferry.errors import ConflictError
from rowferry.names import COMPANIONS, ENDED_AT, READ_AT, Companion, companion_name, slug, without_ours
from rowferry.plan.schema import Columns
from rowferry.plan.state import RecordedState
from rowferry.plan.types import WarehouseType
from rowferry.redshift import catalog, ledger
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, quote


class TargetChangedError(ConflictError):
    """Another load of the same table committed after we inspected it."""

    def __init__(self, target: Target) -> None:
        super().__init__(f"Other loads of {target} kept committing first. Run it again.")


@dataclass(frozen=True)
class TargetState:
    target: Target
    columns: dict[str, WarehouseType]  # empty if the table does not exist
    recorded: RecordedState  # from the ledger, corrected for dropped columns and an emptied table
    sequence: int
    head: str | None
    has_rows: bool
    has_our_rows: bool
    has_ledger: bool
    has_control: bool
    now: datetime  # the later of the warehouse's clock and ours, so one slow clock cannot make reads look future
    copied_columns: frozenset[str]  # those that a config's loads fill, or once did
    was_emptied: bool  # by hand, since the last load
    misdated_after: datetime | None  # set if a wrong clock recorded future times, which are then capped at this
    format_version: int  # of the last entry
    companions: dict[Companion, dict[str, WarehouseType]]  # the columns of those that exist
    taken_names: frozenset[Companion]  # another table has their name

    @property
    def tables(self) -> dict[Target, Columns]:
        """The target and its companions."""
        beside = {companion_of(self.target, each): columns for each, columns in self.companions.items()}
        return {self.target: self.columns, **beside}

    def columns_besides(self, filled: Collection[str]) -> list[str]:
        return [name for name in without_ours(self.columns) if name not in filled]

    def dropped_columns(self, filled: Collection[str], hidden: Collection[str]) -> tuple[str, ...]:
        """Returns the columns that used to be copied and no longer are, so that their values grow stale."""
        return tuple(n for n in self.columns_besides(filled) if n in self.copied_columns and n not in hidden)


def control_of(target: Target) -> Target:
    return Target(target.schema, f"_rowferry_lock_{slug(target.table).lower()}")


def companion_of(target: Target, companion: Companion) -> Target:
    return Target(target.schema, companion_name(target.table, companion))


def is_companion(companion: Companion, columns: Collection[str]) -> bool:
    """Tells by its own columns, since the ledger cannot know that a table was dropped and made again."""
    return READ_AT not in columns and ENDED_AT[companion] in columns


def read_head(warehouse: Warehouse, target: Target) -> str | None:
    return warehouse.rows(f"SELECT MAX(head) FROM {control_of(target).sql}")[0][0]


def inspect(warehouse: Warehouse, target: Target, origin: str | None = None) -> TargetState:
    """Reads the target's current state, without changing anything."""
    own_tables = catalog.columns_of(warehouse, target.schema, control_of(target).table, LEDGER)
    has_control, has_ledger = control_of(target).table in own_tables, LEDGER in own_tables
    head = read_head(warehouse, target) if has_control else None  # read first, so any later commit is detected
    names = {each: companion_name(target.table, each) for each in COMPANIONS}
    found = catalog.columns_of(warehouse, target.schema, target.table, *names.values())
    columns, beside = found.get(target.table, {}), {each: found[name] for each, name in names.items() if name in found}
    latest = ledger.read_latest(warehouse, target, origin) if has_ledger else ledger.Latest()
    has_our_rows = READ_AT in columns and warehouse.has_rows(target.sql, f"{quote(READ_AT)} IS NOT NULL")
    now = max(warehouse.clock(), datetime.now(UTC))
    recorded, misdated_after = latest.recorded.but(origin=origin), None
    if recorded.has_later_than(now):
        misdated_after = min(latest.written_at or now, now)
        recorded = recorded.redated(misdated_after)
    is_rightly_empty = READ_AT in columns and recorded.checkpoint and recorded.is_empty
    recorded = recorded if has_our_rows or is_rightly_empty else recorded.emptied(latest.sequence)
    history = recorded.history if "history" in beside else None
    recorded = recorded.but(signature=recorded.signature.limited_to(columns), history=history)
    ever_loaded = without_ours(columns) if READ_AT in columns else []
    return TargetState(
        target=target,
        columns=columns,
        recorded=recorded if READ_AT in columns else recorded.but(owner=None),  # a dropped table has no owner
        sequence=latest.sequence,
        head=head,
        has_rows=has_our_rows or (bool(columns) and warehouse.has_rows(target.sql)),
        has_our_rows=has_our_rows,
        has_ledger=has_ledger,
        has_control=has_control,
        now=now,
        copied_columns=ledger.copied_columns(warehouse, target, ever_loaded, latest.recorded.signature),
        was_emptied=bool(latest.recorded.mark or latest.recorded.id_mark) and not has_our_rows,
        misdated_after=misdated_after,
        format_version=latest.format_version,
        companions={each: held for each, held in beside.items() if is_companion(each, held)},
        taken_names=frozenset(each for each, held in beside.items() if not is_companion(each, held)),
    )
