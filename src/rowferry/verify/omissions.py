"""Says what a verification did not compare, so that a match claims no more than was checked."""

from collections.abc import Iterator, Mapping
from typing import Literal

from more_itertools import map_reduce

from rowferry.folding import some_of
from rowferry.model.frozen import Frozen
from rowferry.names import column_name, super_name
from rowferry.planning.plan import Plan

Reason = Literal[
    "excluded",
    "held back",
    "masked",
    "hashed",
    "not granted",
    "stale",
    "super",
    "truncated",
    "set aside",
    "where",
    "kept",
]

_COLUMNS_NAMED = 10
_IN_WORDS: dict[Reason, str] = {
    "excluded": "{columns} (excluded)",
    "held back": "{columns} (held back)",
    "masked": "{columns} (masked to NULL)",
    "hashed": "{columns} (masked: only the hashes were compared)",
    "not granted": "any columns that the connection's user may not see",
    "stale": "{columns} (only in Redshift)",
    "super": "{columns} (SUPER: only the text was compared)",
    "truncated": "what was truncated or set aside of {columns}, in {rows}",
    "set aside": "the values of {columns} that were set aside, in {rows}",
    "where": "MySQL's rows that do not match `where`",
    "kept": "{rows} kept after leaving the source",
}


class Omission(Frozen):
    """Holds names and counts, and no values."""

    reason: Reason
    columns: tuple[str, ...] = ()
    rows: int | None = None  # None if it is all of them, or unknown

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows or 0:,} rows"
        return _IN_WORDS[self.reason].format(columns=some_of(self.columns, _COLUMNS_NAMED), rows=rows)


def omissions(plan: Plan, unfit_rows: Mapping[str, int], kept: int) -> Iterator[Omission]:
    """`unfit_rows` counts, for each of the target's columns, the rows whose value it does not hold in full."""
    for reason, names in map_reduce(_columns(plan), lambda each: each[0], lambda each: each[1]).items():
        yield Omission(reason=reason, columns=tuple(names))
    if plan.described.catalog.may_have_unseen_columns:
        yield Omission(reason="not granted")
    for column in plan.described.layout.columns:
        if rows := unfit_rows.get(column.name):
            yield Omission(
                reason="truncated" if column.truncates else "set aside", columns=(column.source.name,), rows=rows
            )
    if plan.described.table.filters_rows:
        yield Omission(reason="where")
    if kept:
        yield Omission(reason="kept", rows=kept)


def _columns(plan: Plan) -> Iterator[tuple[Reason, str]]:
    described, layout = plan.described, plan.described.layout
    copied = {column.source.name: column for column in layout.columns}
    left_out = [column.name for column in described.catalog.columns if column.name not in copied]
    for name in left_out:
        yield "held back" if name in described.held_back else "excluded", name
    for name, column in copied.items():
        if column.mask:
            yield "hashed" if column.mask == "hash" else "masked", name
        if column.has_super:
            yield "super", super_name(column.name)
    for name in plan.state.columns_besides([*layout.staged_columns, *map(column_name, left_out)]):
        yield "stale", name
