"""A few of MySQL's rows, which show whether the target still equals a table that was altered and is not read again."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.errors import DataError
from rowferry.extract.convert import Converter
from rowferry.extract.keys import Key
from rowferry.load.merge import can_bound
from rowferry.model import checksum
from rowferry.model.layout import Column
from rowferry.model.types import Form
from rowferry.mysql import queries
from rowferry.mysql.session import RawColumn, Source, all_of
from rowferry.planning.plan import Plan
from rowferry.redshift import checksum as in_redshift
from rowferry.redshift.session import Warehouse, quote

ROWS = 100
_KEYS_IN_A_BUCKET = 20  # the SQL names buckets, since rows' values must not reach Redshift's query log


def may_be_among(rows: pa.Table, others: pa.Table) -> pa.Array:
    """A mask of the rows that have, in each of the others' columns, the value of one of them."""
    mask = pa.repeat(True, len(rows))
    for name in others.schema.names:
        mask = pc.and_(mask, pc.is_in(rows[name], others[name].combine_chunks()))
    return mask


class Sample:
    """Take it before the log is read. Then the target must have those of its rows that the log does not show."""

    def __init__(self, source: Source, plan: Plan, added: Collection[str]) -> None:
        """Raises DataError for a value that Redshift cannot hold."""
        self._plan, described, self._added = plan, plan.described, added
        columns = (each for each in described.layout.columns if each.type.form is not Form.BINARY or each.name in added)
        self._layout = layout = replace(described.layout, columns=tuple(columns))
        self._compared = tuple(each for each in layout.columns if each.name not in added)
        self._identity = layout.key or self._compared
        converter = Converter(layout, lambda *_: "", described.mask_key)
        select = f"{queries.select(layout, described.relation, all_of(described.table.where))} LIMIT {ROWS}"
        with closing(source.stream([select])) as chunks:
            converted = list(map(converter.convert, list(chunks)))
        self.rows = pa.concat_tables([converter.schema.empty_table(), *(rows for rows, _ in converted)])
        self.has_set_aside = any(statistics.set_aside for _, statistics in converted)
        self._buckets = queries.estimate_rows(source, described.relation) // _KEYS_IN_A_BUCKET + 1

    def leave_out(self, logged: Sequence[RawColumn]) -> None:
        """Takes all columns of some changes. Unless the key is one column, it may leave out more."""
        layout = replace(self._layout, columns=self._identity, set_aside=False, origin=None)
        raw = dict(zip(self._plan.described.layout.columns, logged, strict=False))
        try:
            converter = Converter(layout, mask_key=self._plan.described.mask_key)
            changed = converter.convert([raw[each] for each in self._identity])[0] if self._identity else pa.table({})
        except DataError:  # one that cannot be held
            self.rows = self.rows.slice(0, 0)
            return
        self.rows = self.rows.filter(pc.invert(may_be_among(self.rows, changed)))

    def leave_out_known(self, keys: Collection[Key]) -> None:
        own = zip(*(self.rows[column.name].to_pylist() for column in self._layout.key), strict=True)
        self.rows = self.rows.filter(pa.array([key not in keys for key in own], pa.bool_()))

    @property
    def agrees_on_added(self) -> bool:
        return all(len(pc.unique(self.rows[name])) <= 1 for name in self._added)

    def is_in_target(self, warehouse: Warehouse, earlier_names: Mapping[str, str]) -> bool:
        if not (rows := self.rows.to_pylist()):
            return True
        state, key, compared = self._plan.state, self._identity, self._compared

        def in_target(columns: Collection[Column]) -> str:
            held = [replace(each, name=earlier_names.get(each.name, each.name)) for each in columns]
            return in_redshift.digest_as_in_source(held, state.columns)

        def in_source(columns: Collection[Column]) -> set[str]:
            return {checksum.identity_of(list(columns), [row[each.name] for each in columns]) for row in rows}

        buckets = sorted({checksum.bucket_of(each, self._buckets) for each in in_source(key)})
        among = f"MOD({in_redshift.number(in_target(key))}, {self._buckets}) IN ({', '.join(map(str, buckets))})"
        if self._layout.key:
            leading, values = earlier_names.get(key[0].name, key[0].name), [row[key[0].name] for row in rows]
            if can_bound(state.columns[leading]) and all(isinstance(each, int | Decimal) for each in values):
                among = f"{quote(leading)} BETWEEN {Decimal(min(values)):f} AND {Decimal(max(values)):f} AND {among}"
        found = warehouse.rows(f"SELECT {in_target(compared)} FROM {state.target.sql} WHERE {state.own(among)}")
        return in_source(compared) <= {each for (each,) in found}
