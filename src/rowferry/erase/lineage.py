"""What the ledger remembers of a copy's past: its keys, its columns' earlier names, and how they were hidden."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rowferry.erase.ids import Ids
from rowferry.model.signature import Signature
from rowferry.model.state import RecordedState
from rowferry.model.types import WarehouseType
from rowferry.model.withheld import How
from rowferry.names import SOURCE, column_digest, without_ours
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState

Verdict = Literal["same", "doubt", "other"]  # on whether a column is another under a former name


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

    def earlier_names(self, warehouse: Warehouse, column: str) -> Iterator[tuple[str, Verdict]]:
        """Yields each column that this one may have replaced."""
        if not (self.is_filled(column) and self.came_later(column) and column in self.held):
            return
        for old in (name for name in without_ours(self.held) if not self.is_filled(name)):
            compared, equal, _ = self._compare(warehouse, old, column)
            succession = self._succession(old, column)
            if 2 * equal > compared:
                yield old, "same"
            elif succession and not compared:
                yield old, "same" if succession == "in its place" else "doubt"

    def check_declared(self, warehouse: Warehouse, other: str, column: str, ids: Ids) -> Verdict:
        """Tests a known rename against the rows. Unless some have only `other`, a failure leaves no doubt."""
        are_ids = column in ids.columns
        # A line under `defaults` also reaches the tables that have always had two columns of those names.
        always_had_both = not (self.came_later(other) or self.came_later(column))
        if not (are_ids or always_had_both):
            return "same"
        found = self._compare(warehouse, other, column, ids.is_set if are_ids else None)
        # After a renumbering, an old id is somebody else's.
        if 2 * found.equal > found.under_both if always_had_both else 10 * found.equal >= found.under_both:
            return "same"
        return "doubt" if found.under_old_only else "other"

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

    def _compare(
        self, warehouse: Warehouse, old: str, new: str, is_set: Callable[[str, WarehouseType], str] | None = None
    ) -> _Comparison:
        key = next(iter(self.keys), ())
        lasting = [name for name in without_ours(self.held) if self.is_filled(name) and not self.came_later(name)]
        row = key if key and set(key) <= set(lasting) else lasting
        sides = []
        for table, columns in self.state.tables.items():
            for side, name in enumerate((old, new)):
                with suppress(KeyError):  # this table lacks one of the columns
                    identity = checksum.digest(checksum.CHECKSUM, {each: columns[each] for each in row}, quote)
                    content = checksum.of_renamed(name, columns[name])
                    has_value = is_set(quote(name), columns[name]) if is_set else f"{quote(name)} IS NOT NULL"
                    sides.append(
                        f"SELECT {identity} AS row_identity, {content} AS content, {side} AS side "
                        f"FROM {table.sql} WHERE {self.state.own(has_value, table)}"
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
