"""What the ledger remembers of a copy's past: its keys, its columns' earlier names, and how they were hidden."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rowferry.model.signature import Signature
from rowferry.model.state import RecordedState
from rowferry.model.types import BOOLEAN, Form, WarehouseType
from rowferry.model.withheld import How
from rowferry.names import SOURCE, column_digest, without_ours
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState


class _Comparison(NamedTuple):
    """Counts rows, each with all its versions."""

    under_both: int = 0
    equal: int = 0
    under_old_only: int = 0


@dataclass(frozen=True)
class Lineage:
    state: TargetState
    shapes: Sequence[RecordedState]

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """Each key that the copy was loaded by, the newest first."""
        keys = (tuple(name for name in each.key if name != SOURCE) for each in (*self.shapes, self.state.recorded))
        return list(dict.fromkeys(filter(None, reversed(list(keys)))))

    @property
    def held(self) -> dict[str, WarehouseType]:
        return {name: type for columns in reversed(self.state.tables.values()) for name, type in columns.items()}

    def is_filled(self, column: str) -> bool:
        return any(each.of_column(column) for each in self._signatures[-1:])

    def came_later(self, column: str) -> bool:
        return not all(each.of_column(column) for each in self._signatures)

    def was_emptied(self, column: str) -> bool:
        """Whether it was ever excluded, or masked to NULL."""
        return any(how != "hash" for _, how in self._hidings(column))

    def was_hashed(self, column: str) -> bool:
        return any(how == "hash" for _, how in self._hidings(column))

    def was_hashed_otherwise(self, column: str, mask_key_id: str) -> bool:
        trace = Signature.trace_of_hash(column, mask_key_id)
        return any(how == "hash" and trace not in each.model_dump_json() for each, how in self._hidings(column))

    def earlier_names(self, warehouse: Warehouse, column: str) -> Iterator[tuple[str, bool]]:
        """Yields each column that this one may have replaced, and whether that is certain enough to search it."""
        if not (self.is_filled(column) and self.came_later(column) and column in self.held):
            return
        for old in (name for name in without_ours(self.held) if not self.is_filled(name)):
            compared, equal, _ = self._compare(warehouse, old, column)
            succession = self._succession(old, column)
            if 2 * equal > compared:
                yield old, True
            elif succession and not compared:
                yield old, succession == "in its place"

    def declared_names(self, warehouse: Warehouse, column: str, names: Iterable[str]) -> Iterator[tuple[str, bool]]:
        """The same, of those that it is known to have replaced. After a renumbering, an old id is somebody else's."""
        for old in names:
            are_ids = all(_is_number(self.held.get(each)) for each in (old, column))
            found = self._compare(warehouse, old, column, unset="0") if are_ids else _Comparison()
            if 10 * found.equal >= found.under_both:
                yield old, True
            elif found.under_old_only:
                yield old, False

    @property
    def _signatures(self) -> list[Signature]:
        return [each.signature for each in (*self.shapes, self.state.recorded) if each.signature.columns]

    def _hidings(self, column: str) -> Iterator[tuple[Signature, How]]:
        hiding = (each for each in self._signatures if each.hides(column))
        return ((each, each.hiding.get(column_digest(column), "exclude")) for each in hiding)

    def _succession(self, old: str, new: str) -> Literal["in its place", "elsewhere"] | None:
        """Tells whether one load lost the old column and gained the new. MySQL renames a column where it stands."""

        def place(signature: Signature, name: str, other: Signature) -> tuple[int, object]:
            own = column_digest(name)
            names = [each for each in signature.columns if each in other.columns or each == own]
            return names.index(own), signature.columns[own]

        for before, after in zip(self._signatures, self._signatures[1:], strict=False):
            if before.of_column(old) and after.of_column(new) and not (before.of_column(new) or after.of_column(old)):
                return "in its place" if place(before, old, after) == place(after, new, before) else "elsewhere"
        return None

    def _compare(self, warehouse: Warehouse, old: str, new: str, unset: str | None = None) -> _Comparison:
        """`unset` is a value that counts as none."""
        key = next(iter(self.keys), ())
        lasting = [name for name in without_ours(self.held) if self.is_filled(name) and not self.came_later(name)]
        row = key if key and set(key) <= set(lasting) else lasting
        sides = []
        for table, columns in self.state.tables.items():
            for side, name in enumerate((old, new)):
                with suppress(KeyError):  # this table lacks one of the columns
                    identity = checksum.digest(checksum.CHECKSUM, {each: columns[each] for each in row}, quote)
                    content = checksum.of_renamed(name, columns[name])
                    is_set = f"{quote(name)} IS NOT NULL"
                    is_set += f" AND {quote(name)} <> {unset}" if unset and _is_number(columns[name]) else ""
                    sides.append(
                        f"SELECT {identity} AS row_identity, {content} AS content, {side} AS side "
                        f"FROM {table.sql} WHERE {self.state.own(is_set, table)}"
                    )
        if not (row and sides):
            return _Comparison()
        values = (
            "SELECT row_identity, MIN(side) AS low, MAX(side) AS high "
            f"FROM ({' UNION ALL '.join(sides)}) AS sides GROUP BY row_identity, content"
        )
        rows = (
            f"SELECT MAX(high) AS has_new, MAX(high - low) AS is_equal FROM ({values}) AS seen "
            "GROUP BY row_identity HAVING MIN(low) = 0"
        )
        (counts,) = warehouse.rows(f"SELECT SUM(has_new), SUM(is_equal), SUM(1 - has_new) FROM ({rows}) AS compared")
        return _Comparison(*(int(each or 0) for each in counts))


def _is_number(type: WarehouseType | None) -> bool:
    return type is not None and type.form is Form.NUMBER and type != BOOLEAN
