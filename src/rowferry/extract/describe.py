"""Checks a table's config against MySQL, and settles what only its rows or its target can tell."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from rowferry.config import Table
from rowferry.connections import Connections
from rowferry.discover.source_columns import SourceColumns
from rowferry.errors import ConfigError
from rowferry.extract.hidden import Hiding, decide_hiding, once_known
from rowferry.extract.masking import MaskKey
from rowferry.extract.past import Past
from rowferry.extract.renamed import former_names_among
from rowferry.extract.table import DescribedTable
from rowferry.model.cursor import Cursor, CursorColumn, decoded
from rowferry.model.cursor_kinds import EPOCH_KINDS, KindName, cursor_kind
from rowferry.model.layout import Column, Layout, Observed, SourceTable, table_layout
from rowferry.model.types import MAX_TEXT_BYTES, Form
from rowferry.model.window import DAY
from rowferry.mysql import catalog, queries
from rowferry.mysql.session import Source, quote
from rowferry.names import column_name
from rowferry.redshift.target import TargetState

_EARLIEST_EPOCH_TIME = datetime(1980, 1, 1, tzinfo=UTC)  # a lower number more likely counts something else


def describe(
    source: Source,
    connections: Connections,
    table: Table,
    siblings: Sequence[Table],
    timezone: str,
    mask_secret: str,
    past: Past | None = None,
    others: SourceColumns | None = None,
    *,
    reads_values: bool = True,
) -> DescribedTable:
    """`siblings` are all the tables that share its defaults. An export has no `past`, and one source no `others`.

    Unless it `reads_values`, it hides only what the config says, and seldom has to look at the target.
    """

    def is_in_target(name: str) -> bool:
        return bool(past and any(column_name(name) in columns for columns in past.state.tables.values()))

    if table.shares_snapshot:
        _check_has_snapshots(source, table)
    described = catalog.describe_table(source, table.database, table.name)
    present = frozenset(column.name.lower() for column in described.columns)
    table = others.allowing_absent(table, present) if others else table
    absent = {name for name in table.named_columns if name.lower() not in present}
    unshared = absent - table.shared_columns
    excused = once_known(table, unshared, past) if past and unshared else set()
    if past and (stale := {column_name(name): name for name in absent.intersection(table.exclude) - excused}):
        loaded = {name for name in stale if is_in_target(name)}
        excused |= {stale[name] for name in former_names_among(loaded, table, described, past)}
    if described.may_have_unseen_columns:  # an excluded column that was copied before is no misspelling
        excused |= {name for name in absent.intersection(table.exclude) if is_in_target(name)}
    _check_spelling(source, table, siblings, others, past, sorted(absent.intersection(table.shared_columns) - excused))
    hiding = Hiding(table.without_unlisted(column.name for column in described.columns))
    if past and reads_values:
        hiding = decide_hiding(table, described, past, _hidden_in_originals(source, table, siblings, present))
    table, held_back = hiding.table, hiding.held_back
    lenient = table.model_copy(update={"shared_columns": table.shared_columns | excused})
    plain = table_layout(lenient, described, timezone)
    extremes = _cursor_extremes(source, table, plain.cursor)
    kinds = {column: _kind_of(table, plain, column, values, past) for column, values in extremes.items()}
    observed = Observed(
        as_hex=_joined_bytes(described, plain, past) if past else (),
        held_back={name.lower() for name in held_back},
        cursor_kinds={column.source.lower(): kind for column, kind in kinds.items() if kind},
    )
    layout = table_layout(lenient, described, timezone, observed)
    # A column that has left the source may still have values to hash in the target.
    hashes = layout.hashed or any(how == "hash" and is_in_target(name) for name, how in table.mask.items())
    pairs = zip(plain.cursor.columns, layout.cursor.columns, strict=True) if plain.cursor and layout.cursor else ()
    return DescribedTable(
        table,
        described,
        layout,
        MaskKey.read(connections, mask_secret) if hashes else MaskKey(),
        held_back,
        hiding.withheld,
        hiding.inherited,
        may_match_no_row=bool(table.where) and catalog.has_rows(source, table.database, table.name),
        warnings=hiding.warnings,
        unloaded=_unloaded(layout, past.state) if past and reads_values else frozenset(),
        highest_cursors={settled: extremes[column][1] for column, settled in pairs if column in extremes},
        unclear_cursors=tuple(column.source for column, kind in kinds.items() if not kind),
    )


def _check_has_snapshots(source: Source, table: Table) -> None:
    for _, engine, transactions in catalog.storage_of(source, table.database, table.name):
        if engine and transactions != "YES":  # a view has no engine
            raise ConfigError(
                f"tables.{table.label}: {table.source} is a {engine} table, which cannot be read at the same "
                "instant as others. Convert it to InnoDB, or move it to a config without `consistent: true`."
            )


def _unloaded(layout: Layout, state: TargetState) -> frozenset[str]:
    signature = state.recorded.signature

    def is_loaded(column: Column) -> bool:
        name = column.source.name
        return bool(signature.of_column(name)) if column.mask else signature.has_in_clear(name)

    return frozenset(each.name for each in layout.columns if signature.columns and not is_loaded(each))


def _check_spelling(
    source: Source,
    table: Table,
    siblings: Sequence[Table],
    others: SourceColumns | None,
    past: Past | None,
    absent: Sequence[str],
) -> None:
    if not absent:
        return
    if others:
        unknown = others.in_none([table.name, *(each.name for each in siblings)], absent)
    else:
        unknown = catalog.columns_of_none(source, {(each.database, each.name) for each in siblings}, absent)
    if past and unknown:
        unknown = sorted(set(unknown) - once_known(table, unknown, past))
        # One that has left another table is for that table to judge, unless a first load would leak meanwhile.
        risky = () if past.state.columns else (*table.exclude, *table.mask)
        unknown = [name for name in unknown if name in risky or not past.is_only_in_other_copies(name)]
    if unknown:
        where = f"defaults or tables.{table.pattern}" if table.pattern else "defaults"
        raise ConfigError(f"{where}: no table of this config has a column '{unknown[0]}'. Correct its spelling.")


def _cursor_extremes(source: Source, table: Table, cursor: Cursor | None) -> Mapping[CursorColumn, tuple[Any, ...]]:
    if not cursor:
        return {}
    relation = quote(table.database, table.name)
    doubtful = (column for column in cursor.columns if cursor.kind_of(column).may_be_no_date)
    return {column: queries.extremes(source, relation, cursor, column, table.where) for column in doubtful}


def _kind_of(
    table: Table, layout: Layout, column: CursorColumn, extremes: tuple[Any, ...], past: Past | None
) -> KindName | None:
    """Tells by its values what a text or an integer holds. None if that is unclear."""
    assert layout.cursor
    lowest, highest = extremes
    if column.kind != "day_text" and table.cursor_unit:
        return column.kind
    if highest is None:  # in `window` mode, the target may still have purged rows
        loaded = past.state.recorded.window_cursor if past and layout.window_cursor else None
        family = ("day_text", "digits") if column.kind == "day_text" else tuple(EPOCH_KINDS.values())
        earlier = (each.kind for each in (loaded.columns if loaded else ()) if each.target == column.target)
        return next((kind for kind in earlier if kind in family), column.kind)
    if column.kind == "day_text":
        return "digits" if re.fullmatch(r"[0-9]{14}", decoded(lowest)) else column.kind
    for name in EPOCH_KINDS.values():
        with suppress(ValueError):  # too large for this unit
            first, last = map(cursor_kind(name, layout.cursor.zone).instant, extremes)
            assert first and last
            # Among finer units, a low value may be a time in seconds, whose row would never seem recent.
            is_likely = (last if name == "epoch" else first) >= _EARLIEST_EPOCH_TIME
            return name if is_likely and first <= datetime.now(UTC) + DAY else None
    return None


def _hidden_in_originals(source: Source, table: Table, siblings: Sequence[Table], present: Collection[str]) -> set[str]:
    """A pattern's table may be a copy of a named one, as users_old is, or a named one under a new name."""
    columns, found = set(map(column_name, present)), set[str]()
    for named in (each for each in siblings if table.pattern and not each.pattern):
        hidden = columns & named.hidden.keys()
        if hidden and (named.name in table.name or not catalog.storage_of(source, named.database, named.name)):
            found |= hidden
    return found


def _joined_bytes(table: SourceTable, layout: Layout, past: Past) -> set[str]:
    """Finds the binary columns that may refer to a key, and so have to be hex too. A loaded one stays as it is."""
    indexed, found = {name for index in table.indexes for name in index.columns}, set()
    for column in layout.columns:
        type, name = column.rule.type, column.source.name
        if type.form is Form.BINARY and "binary" in column.source.data_type and 2 * type.size <= MAX_TEXT_BYTES:
            held, signature = past.state.columns.get(column.name), past.state.recorded.signature
            was_bytes = (held and held.form is Form.BINARY) or (column.mask == "hash" and signature.of_column(name))
            if signature.has_as_hex(name) or (name in indexed and not was_bytes):
                found.add(name.lower())
    return found
