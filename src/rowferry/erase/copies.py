"""Finds in the ledger every copy that a config has loaded, whether or not it still lists it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from more_itertools import chunked, map_reduce

from rowferry.config import Config, Table
from rowferry.erase.ids import Ids
from rowferry.erase.lineage import Lineage, Verdict
from rowferry.extract.table import DescribedTable
from rowferry.model.old_table import OldColumn, OldTable
from rowferry.model.schema import Columns
from rowferry.model.tool_layouts import letters_of
from rowferry.model.types import MAX_TEXT_BYTES, Form
from rowferry.names import SOURCE, TableName, former_names
from rowferry.redshift import catalog, ledger_format
from rowferry.redshift.declared_renames import last_names
from rowferry.redshift.in_place import records
from rowferry.redshift.in_place.casts import Casts, HexText
from rowferry.redshift.in_place.view import set_aside_of
from rowferry.redshift.inspection import inspect_all
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.shapes import Place, read_shapes
from rowferry.redshift.target import TargetState

_TARGETS_AT_ONCE = 100


@dataclass(frozen=True)
class Loaded:
    """A target, with the table that one source last loaded into it."""

    target: Target
    origin: str | None
    table: TableName
    names: frozenset[str]  # by which --table may ask for it, in lower case
    first_at: datetime
    last_at: datetime
    is_ours: bool  # this config has loaded it

    @property
    def place(self) -> Place:
        return self.target, self.origin

    @property
    def conn_id(self) -> str | None:
        return self.origin and self.origin.partition("/")[0]


@dataclass(frozen=True)
class SetAside:
    """The table of another tool that this copy has taken over from."""

    old: OldTable
    columns: Columns  # none once it has been dropped

    @classmethod
    def of(cls, warehouse: Warehouse, state: TargetState) -> "SetAside | None":
        old = records.old_table_of(warehouse, state)
        return cls(old, catalog.columns(warehouse, set_aside_of(old))) if old else None

    @cached_property
    def holders(self) -> list[tuple[OldColumn, str]]:
        """Its columns that have a partner, each with the name that this had when the old tool copied it."""

        def name_then(column: OldColumn) -> str:
            names = (str(column.ours), *(each.name for each in self.old.earlier_names_of(column)))
            return next((name for name in names if letters_of(name) == letters_of(column.name)), names[0])

        paired = (each for each in self.old.columns if each.ours and not each.is_new and each.name in self.columns)
        return [(each, name_then(each)) for each in sorted(paired, key=lambda each: each.is_spare)]

    def has_lossy_key(self, table: Target) -> bool:
        return table == set_aside_of(self.old) and self.old.has_lossy_key

    def as_hex(self, table: Target, name: str) -> str | None:
        """Returns SQL for a column in which the old tool wrote bytes as text."""
        is_binary = table == set_aside_of(self.old) and any(e.is_binary and e.name == name for e in self.old.columns)
        if not (is_binary and self.columns[name].form is Form.TEXT):
            return None
        return Casts(self.old.tool)(table.column(name), self.columns[name], HexText("VARCHAR", MAX_TEXT_BYTES))


@dataclass(eq=False)
class Copy:
    loaded: Loaded
    lineage: Lineage
    described: DescribedTable | None = None  # set if runs still keep it current
    entry: Table | None = None  # the config's for its source, whatever target that has now
    is_anothers: bool = False  # another config loads it, so it loses only rows that MySQL lacks
    set_aside: SetAside | None = None
    ids: Ids = field(default_factory=Ids)
    _names: dict[str, dict[str, Verdict]] = field(default_factory=dict)

    @property
    def state(self) -> TargetState:
        return self.lineage.state

    @property
    def follows_log(self) -> bool:
        return bool(self.described and self.described.table.follows_log)

    def update(self, state: TargetState) -> None:
        self.lineage = Lineage(state, [*self.lineage.shapes, self.state.recorded])
        self._names.clear()

    def use(self, ids: Ids) -> None:
        self.ids = ids
        self._names.clear()

    @property
    def tables(self) -> dict[Target, Columns]:
        """The target and its companions. One that has no room for this source's name has none of its rows."""
        is_shared = bool(self.loaded.origin)
        own = {table: held for table, held in self.state.tables.items() if held and (SOURCE in held) == is_shared}
        aside = self.set_aside
        return own | ({set_aside_of(aside.old): aside.columns} if aside and aside.columns else {})

    def names_of(self, warehouse: Warehouse, column: str) -> list[str]:
        """Returns the column's name, and then those that it had before, or is moving to."""
        if column not in self._names:
            known = {name: self._check(warehouse, name, column) for name in self._known_names_of(column)}
            guessed = dict(self.lineage.earlier_names(warehouse, column))
            if "same" in (guessed | known).values():  # then no other column has merely lost its place to it
                guessed = {name: verdict for name, verdict in guessed.items() if verdict == "same"}
            self._names[column] = guessed | known
        return [column, *(name for name, verdict in self._names[column].items() if verdict == "same")]

    def _check(self, warehouse: Warehouse, old: str, new: str) -> Verdict:
        """The table that was set aside may have rows that our copy lacks, and those only under the old name."""
        verdict = self.lineage.check_declared(warehouse, old, new, self.ids)
        theirs = {name for _, name in self.set_aside.holders} if self.set_aside else ()
        return "doubt" if verdict == "other" and old in theirs and new not in theirs else verdict

    def _known_names_of(self, column: str) -> list[str]:
        """Those that `renamed` gives it, or under which a view from `takeover` reads past rows."""
        recorded = self.state.recorded
        later = self.set_aside.old.following(recorded).later_names if self.set_aside else {}
        declared = last_names(self.state, self.entry) if self.entry else {}
        # During a move in steps, MySQL has both names. After a logged rename, the old one is another column's.
        beside = declared.keys() - {each.old for each in recorded.renames}
        names = (name for name in self.lineage.held if name in beside or not self.lineage.is_filled(name))
        found = [name for name in names if declared.get(name, later.get(name)) == column]
        new = declared[column] if column in beside and self.lineage.is_filled(column) else None
        return [*found, new] if new and self.lineage.is_filled(new) and not self.lineage.was_emptied(new) else found

    def doubtful_names_of(self, column: str) -> list[str]:
        return [name for name, verdict in self._names.get(column, {}).items() if verdict == "doubt"]

    def holders_of(self, warehouse: Warehouse, table: Target, column: str) -> list[tuple[str, str]]:
        """Returns each column of the table that may have the value, with the name under which it was loaded."""
        held = self.tables[table]
        names = self.names_of(warehouse, column)
        if self.set_aside and table == set_aside_of(self.set_aside.old):
            theirs, others = self.set_aside.holders, self._names[column].keys() - names
            found = [(e.name, then) for name in names for e, then in theirs if e.ours == name and then not in others]
            is_former = not (found or self.lineage.is_filled(column))
            return [(each.name, then) for each, then in theirs if then == column] if is_former else found
        return [(each, name) for name in names for each in (name, *former_names(name, held)) if each in held]

    def may_be_hashed(self, name: str) -> bool:
        is_masked = self.described and self.described.table.hidden.get(name) == "hash"
        return bool(is_masked or self.lineage.was_hashed(name))


class Ledger:
    def __init__(self, warehouse: Warehouse, config: Config, schema: str | None = None) -> None:
        self._warehouse, self._config, self._schema = warehouse, config, schema or config.target.schema_name
        self._columns = catalog.columns(warehouse, Target(self._schema, LEDGER))

    @cached_property
    def loaded(self) -> list[Loaded]:
        """Has what other configs have loaded too."""
        if not self._columns:
            return []
        found = self._warehouse.rows(
            "SELECT table_name, origin, source, MIN(finished_at), MAX(finished_at), "
            "MAX(STRPOS(state, %s) + STRPOS(state, %s)), MIN(format_version) "
            f"FROM {ledger_format.entries(self._schema, 'origin' in self._columns)} "
            "WHERE outcome = 'loaded' AND kind <> 'query' AND source IS NOT NULL GROUP BY 1, 2, 3 "
            "ORDER BY MAX(sequence), 1, 2",
            [f'"writer":{json.dumps(self._config.writer, ensure_ascii=False)}', '"packed":'],
        )
        places = []
        for (target, origin), rows in map_reduce(found, lambda row: row[:2]).items():
            tables = [self._table_of(source, origin) for _, _, source, *_ in rows]
            names = {target, *(name.lower() for table in tables for name in (table[1], ".".join(table)))}
            # Format version 1 did not record who wrote, and a packed state does not show it.
            is_ours = any(row[5] or (row[6] == 1 and self._config.reads_from(tables[-1][0])) for row in rows)
            first_at, last_at = rows[-1][3:5]
            places.append(
                Loaded(Target(self._schema, target), origin, tables[-1], frozenset(names), first_at, last_at, is_ours)
            )
        return places

    def open(self, some: Sequence[Loaded]) -> Iterator[Copy]:
        places = [each.place for each in some]
        shapes = read_shapes(self._warehouse, places, "origin" in self._columns) if some else {}
        states = states_of(self._warehouse, places)
        for each in some:
            state = states[each.place]
            yield Copy(each, Lineage(state, shapes.get(each.place, [])), set_aside=SetAside.of(self._warehouse, state))

    def _table_of(self, source: str, origin: str | None) -> TableName:
        if origin:
            return origin.partition("/")[2], source.removeprefix(f"{origin}.")
        known = (each.database for each in self._config.entries if source.startswith(f"{each.database}."))
        database = next(known, source.partition(".")[0])
        return database, source.removeprefix(f"{database}.")


def states_of(warehouse: Warehouse, places: Sequence[Place]) -> dict[Place, TargetState]:
    origins = map_reduce(places, lambda place: place[0], lambda place: place[1])
    return {
        (target, state.origin): state
        for some in chunked(origins.items(), _TARGETS_AT_ONCE)
        for target, states in inspect_all(warehouse, dict(some)).items()
        for state in states
    }
