"""What a read selects, in digests, so that a later one can tell what has changed."""

from collections.abc import Collection, Mapping

from pydantic import Field

from rowferry.config.tables import Table
from rowferry.model.frozen import Frozen
from rowferry.model.layout import Column, Layout
from rowferry.model.types import TIMESTAMPTZ, Form, WarehouseType
from rowferry.model.withheld import How
from rowferry.names import column_digest, digest

_MARKERS = {None: "", "hex": "x", "text": "t"}  # how a signature notes that bytes became text


class Signature(Frozen):
    """Digests are short, so that 1,600 columns fit one ledger field."""

    rows: str = ""  # a digest of the source, mode, cursor and `where`
    # name digest -> (digest of the form and mask, digest of the exact type)
    columns: dict[str, tuple[str, str]] = Field(default_factory=dict)
    hidden: tuple[str, ...] = ()  # name digests of the source's excluded or masked columns
    places: dict[str, str] = Field(default_factory=dict)  # for some of those, the digest of the column before it

    @classmethod
    def of(cls, table: Table, layout: Layout, source_conn_id: str, mask_key_id: str) -> "Signature":
        cursor = layout.cursor and [layout.cursor.timezone, *((c.target, c.kind) for c in layout.cursor.columns)]
        by_id = layout.id_cursor and layout.id_cursor.name
        return cls(
            rows=digest(
                source_conn_id, f"{table.database}.{table.name}", table.mode, cursor or by_id, table.where, length=16
            ),
            columns={column_digest(c.name): _of_column(c, mask_key_id, c in layout.key) for c in layout.columns},
            hidden=tuple(sorted({each for name in layout.hidden for each in _both_digests(name)})),
            places={column_digest(name): before and column_digest(before) for name, before in layout.hidden_after},
        )

    def hides(self, column: str) -> bool:
        """Whether the column is excluded or masked. Accepts its MySQL name or its Redshift name."""
        return not _both_digests(column).isdisjoint(self.hidden)

    @property
    def hiding(self) -> dict[str, How]:
        """How each of the hidden columns was hidden, by the digest of its name."""
        nulled = _kinds("null")

        def how(name: str) -> How:
            if name not in self.columns:
                return "exclude"
            return "null" if self.columns[name][0].rstrip("".join(_MARKERS.values())) in nulled else "hash"

        return {name: how(name) for name in self.hidden}

    def of_column(self, column: str) -> tuple[str, str] | None:
        return self.columns.get(column_digest(column))

    def has_in_clear(self, column: str) -> bool:
        return bool(self.of_column(column)) and not self.hides(column)

    def has_as_hex(self, column: str) -> bool:
        """Whether a binary column that is not in the key was loaded as hex."""
        return (self.of_column(column) or ("",))[0].endswith(_MARKERS["hex"])

    def with_hidden(self, columns: Collection[str], like: "Signature") -> "Signature":
        """Returns the signature after these columns are hidden in the target, taking their entries from `like`."""
        names = set(map(column_digest, columns))
        kept = {name: each for name, each in self.columns.items() if name not in names}
        changed = {name: each for name, each in like.columns.items() if name in names}
        return self.but(columns=kept | changed, hidden=tuple(sorted({*self.hidden, *like.hidden, *names})))

    def renamed(self, renames: Mapping[str, str]) -> "Signature":
        new = {column_digest(old): column_digest(name) for old, name in renames.items()}
        hidden = set(self.hidden)
        for old in filter(self.hides, renames):
            hidden = hidden - _both_digests(old) | _both_digests(renames[old])
        return self.but(
            columns={new.get(name, name): each for name, each in self.columns.items()},
            hidden=tuple(sorted(hidden)),
            places={new.get(name, name): new.get(before, before) for name, before in self.places.items()},
        )

    def without(self, columns: Collection[str]) -> "Signature":
        names = set(map(column_digest, columns))
        return self.but(columns={name: each for name, each in self.columns.items() if name not in names})

    def after_repair(self, columns: Mapping[str, WarehouseType], hidden: Collection[str]) -> "Signature":
        """A repair writes some rows of a newly unhidden column in clear, and the next run has to read them all."""
        shown = {name: type for name, type in columns.items() if name not in hidden and self.hides(name)}
        if not shown:
            return self
        in_clear = {column_digest(name): (self.kind_of(type), _of_type(type)) for name, type in shown.items()}
        still_hidden = set[str]().union(*map(_both_digests, hidden)).intersection(self.hidden)
        return self.but(rows="", columns=self.columns | in_clear, hidden=tuple(sorted(still_hidden)))

    def has_same_values(self, other: "Signature", column: str) -> bool:
        ours, theirs = self.of_column(column), other.of_column(column)
        return bool(ours and theirs and ours[0] == theirs[0])

    def includes(self, other: "Signature") -> bool:
        """Whether rows loaded under this signature are also valid under `other`, without being read again."""
        return self.rows == other.rows and self.has_columns_of(other)

    def has_columns_of(self, other: "Signature") -> bool:
        return all(
            name in self.columns and self.columns[name][0] == values for name, (values, _) in other.columns.items()
        )

    def limited_to(self, columns: Collection[str]) -> "Signature":
        present = set(map(column_digest, columns))
        return self.but(columns={name: each for name, each in self.columns.items() if name in present})

    @staticmethod
    def kind_of(type: WarehouseType) -> str:
        """What a signature notes of the values of an unmasked column of this type."""
        return digest(type.form.value, type == TIMESTAMPTZ, None)

    @staticmethod
    def unkeyed_kinds() -> set[str]:
        """All that it may note of a column that is not hashed."""
        return _kinds(None) | _kinds("null")

    @staticmethod
    def trace_of(column: str) -> str:
        """Returns a substring that appears in a signature's JSON if the signature has this column."""
        return f'"{column_digest(column)}":['

    @classmethod
    def trace_of_hash(cls, column: str, mask_key_id: str) -> str:
        """The same, if the column is hashed with this key."""
        return f'{cls.trace_of(column)}"{digest(Form.TEXT.value, False, mask_key_id)}'


def _kinds(mask: str | None) -> set[str]:
    return {digest(form.value, is_instant, mask) for form in Form for is_instant in (False, True)}


def _both_digests(name: str) -> set[str]:
    return {digest(name.lower(), length=10), column_digest(name)}


def _of_column(column: Column, mask_key_id: str, in_key: bool) -> tuple[str, str]:
    mask, bytes_as = mask_key_id if column.mask == "hash" else column.mask, column.rule.bytes_as
    marker = "" if in_key and bytes_as == "hex" else _MARKERS[bytes_as]
    values = digest(column.type.form.value, column.type == TIMESTAMPTZ, mask) + marker
    return values, _of_type(column.type)


def _of_type(type: WarehouseType) -> str:
    return digest(str(type), length=6)
