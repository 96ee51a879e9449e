"""Releases up to 0.2.0 unmasked a column without listing its hashes. Only the rows' times and looks tell those."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self

from rowferry.model.signature import Signature
from rowferry.model.types import Form
from rowferry.model.window import TICK
from rowferry.names import DELETED_AT, READ_AT, VALID_FROM
from rowferry.redshift.known_hashes import looks_like_one
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState


@dataclass(frozen=True)
class UnlistedHashes:
    until: datetime  # the last read that was loaded with the column hashed
    may_have_lookalikes: bool  # the source's own values may look like hashes

    @classmethod
    def of(cls, warehouse: Warehouse, state: TargetState, column: str) -> Self | None:
        """None unless such a release was the last to hash the column."""
        if not (state.has_ledger and (until := _last_hashed_at(warehouse, state, column))):
            return None
        if column not in state.columns or state.columns[column].form is not Form.TEXT:
            return cls(until, may_have_lookalikes=False)
        is_later = f"{quote(READ_AT)} > {literal(until + TICK)} AND {quote(DELETED_AT)} IS NULL"
        has_live = partial(warehouse.has_rows, state.target.sql)
        is_unknown = not has_live(f"{is_later} AND {quote(column)} <> ''")
        return cls(until, is_unknown or has_live(f"{is_later} AND {looks_like_one(quote(column))}"))

    def may_be_in(self, table: Target, columns: Collection[str]) -> str:
        """Returns an SQL condition for the rows. One that was found deleted after the unmasking still had its hash."""
        written_at = next((each for each in (READ_AT, VALID_FROM, DELETED_AT) if each in columns), None)
        if not (written_at and self.may_have_lookalikes):
            return "TRUE"
        return f"COALESCE({table.column(written_at)} <= {literal(self.until + TICK)}, TRUE)"


def _last_hashed_at(warehouse: Warehouse, state: TargetState, column: str) -> datetime | None:
    trace, unkeyed = literal(f'{Signature.trace_of(column)}"'), sorted(Signature.unkeyed_kinds())
    kind = f"SUBSTRING(state, STRPOS(state, {trace}) + LENGTH({trace}), {len(unkeyed[0])})"
    is_hashed = f"STRPOS(state, {trace}) > 0 AND {kind} NOT IN ({', '.join(map(literal, unkeyed))})"
    own = "origin" if state.origin else "table_name"  # another source may already have loaded it in clear
    entries = (
        f"SELECT sequence, read_at, format_version, MAX(CASE WHEN {is_hashed} THEN sequence END) "
        f"OVER (PARTITION BY {own}) AS hashed FROM {quote(state.target.schema, LEDGER)} "
        "WHERE table_name = %s AND state IS NOT NULL"
    )
    sql = f"SELECT MAX(read_at), MAX(format_version) FROM ({entries}) AS entries WHERE sequence <= hashed"
    ((read_at, version),) = warehouse.rows(sql, [state.target.table])
    return read_at.replace(tzinfo=UTC) if read_at and version < 8 else None
