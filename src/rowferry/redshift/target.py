"""The state of a target at one moment, as one source sees it: columns, ledger entry and the control table's head.

Each target has a control table that analysts may not read, so that loads can lock it. Its `head` is a token that every
commit changes. A load first inspects the target, then locks it, and starts again if the head has changed in between.
So it never reads the shared ledger inside its transaction, and loads of different tables cannot conflict.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from rowferry.errors import ConflictError
from rowferry.names import COMPANIONS, ENDED_AT, READ_AT, SOURCE, Companion, companion_name, slug, without_ours
from rowferry.plan.schema import Columns
from rowferry.plan.state import RecordedState, SourceState
from rowferry.plan.types import WarehouseType
from rowferry.redshift import catalog, ledger
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, literal, quote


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
    has_rows: bool  # this and the next count only the source's own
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
        return tuple(n for n in self.columns_besides(filled) if n in self.copied_columns and n not in hidden)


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


def read_head(warehouse: Warehouse, target: Target) -> str | None:
    return warehouse.rows(f"SELECT MAX(head) FROM {control_of(target).sql}")[0][0]


def inspect(warehouse: Warehouse, target: Target, origin: str | None = None) -> TargetState:
    """Reads the target's current state, without changing anything."""
    return inspect_sources(warehouse, target, [origin])[0]


def inspect_sources(warehouse: Warehouse, target: Target, origins: Sequence[str | None]) -> list[TargetState]:
    """Does the same for each of these sources, with the same few queries however many they are."""
    own_tables = catalog.columns_of(warehouse, target.schema, control_of(target).table, LEDGER)
    has_control, has_ledger = control_of(target).table in own_tables, LEDGER in own_tables
    head = read_head(warehouse, target) if has_control else None  # read first, so any later commit is detected
    names = {each: companion_name(target.table, each) for each in COMPANIONS}
    found = catalog.columns_of(warehouse, target.schema, target.table, *names.values())
    columns, beside = found.get(target.table, {}), {each: found[name] for each, name in names.items() if name in found}
    latest = ledger.read_latest(warehouse, target) if has_ledger else ledger.Latest()
    stored, held = _stored_states(warehouse, target, latest, origins), _held_rows(warehouse, target, columns, origins)
    now = max(warehouse.clock(), datetime.now(UTC))
    is_misdated = any(each.has_later_than(now) for each in stored.values())
    misdated_after = min(latest.written_at or now, now) if is_misdated else None
    ever_loaded = without_ours(columns) if READ_AT in columns else []
    copied = ledger.copied_columns(warehouse, target, ever_loaded, {n: each.signature for n, each in stored.items()})

    def corrected(recorded: RecordedState) -> RecordedState:
        recorded = recorded.redated(misdated_after) if misdated_after else recorded
        is_rightly_empty = READ_AT in columns and recorded.checkpoint and recorded.is_empty
        recorded = recorded if held.get(recorded.origin) or is_rightly_empty else recorded.emptied()
        recorded = recorded.limited_to(columns, has_history="history" in beside)
        return recorded if READ_AT in columns else recorded.but(owner=None, hiding=None)  # it has been dropped

    return [
        TargetState(
            target=target,
            columns=columns,
            recorded=corrected(recorded),
            sequence=latest.sequence,
            head=head,
            has_rows=origin in held,
            has_our_rows=held.get(origin, False),
            has_ledger=has_ledger,
            has_control=has_control,
            now=now,
            copied_columns=copied[origin],
            was_emptied=bool(recorded.mark or recorded.id_mark) and not held.get(origin),
            misdated_after=misdated_after,
            format_version=latest.format_version,
            companions={each: held for each, held in beside.items() if is_companion(each, held)},
            taken_names=frozenset(each for each, held in beside.items() if not is_companion(each, held)),
        )
        for origin, recorded in stored.items()
    ]


def other_sources(warehouse: Warehouse, state: TargetState) -> list[RecordedState]:
    """Returns what the ledger has for the other sources of a shared target."""
    stored = ledger.read_sources(warehouse, state.target) if state.origin and state.recorded.owner else {}
    return [each for origin, each in stored.items() if origin != state.origin]


def origins_in(warehouse: Warehouse, target: Target) -> list[str]:
    return [origin for (origin,) in warehouse.rows(f"SELECT DISTINCT {quote(SOURCE)} FROM {target.sql}") if origin]


def without_rows(warehouse: Warehouse, target: Target, origins: Sequence[str | None]) -> set[str | None]:
    return set(origins).difference(_held_rows(warehouse, target, [SOURCE], origins)) if origins else set()


def _stored_states(
    warehouse: Warehouse, target: Target, latest: ledger.Latest, origins: Sequence[str | None]
) -> dict[str | None, RecordedState]:
    """Each entry has one source's state. What the sources share is as the newest has it."""
    shared = latest.recorded
    own: dict[str | None, SourceState] = {shared.origin: shared}
    if shared.origin and (others := [origin for origin in origins if origin and origin != shared.origin]):
        own.update(ledger.read_sources(warehouse, target, others).items())
    return {origin: shared.with_source(own.get(origin) or SourceState(origin=origin)) for origin in origins}


def _held_rows(
    warehouse: Warehouse, target: Target, columns: Collection[str], origins: Sequence[str | None]
) -> dict[str | None, bool]:
    """Maps each origin that has rows in the target to whether rowferry has loaded any of them."""
    if not columns or (origins[0] and SOURCE not in columns):
        return {}
    is_ours, among = f"{quote(READ_AT)} IS NOT NULL" if READ_AT in columns else "", partial(of_sources, target, origins)
    if origins[1:]:
        counted = f"COUNT({quote(READ_AT)})" if is_ours else "0"
        found = warehouse.rows(f"SELECT {quote(SOURCE)}, {counted} FROM {target.sql} WHERE {among()} GROUP BY 1")
        return {origin: bool(count) for origin, count in found}
    if is_ours and warehouse.has_rows(target.sql, among(is_ours)):
        return {origins[0]: True}
    return {origins[0]: False} if warehouse.has_rows(target.sql, among()) else {}
