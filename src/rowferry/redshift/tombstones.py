"""Tombstones keep a batch that loads late from bringing back rows that a later read has removed.

They are stored in the control table's `claim` column: either the hash of a removed row's key, or a span of dates that a
`window` load has replaced. `read_at` is the time of the read that did so.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from rowferry.model.cursor import Cursor
from rowferry.model.window import TICK, Span, spans_of
from rowferry.names import Refer
from rowferry.redshift.session import Target, Warehouse, literal
from rowferry.redshift.target import TargetState, control_of

LIFETIME = timedelta(days=30)
KEY_HASH_LENGTH = 32  # date spans are shorter, so the length tells the two kinds apart
_UNDATED = "undated"
_YEAR_ONE = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Dates:
    spans: tuple[Span, ...] = ()
    undated: bool = False  # the rows whose cursor is NULL or zero

    def condition(self, cursor: Cursor, refer: Refer) -> str:
        return cursor.in_target(self.spans, refer, undated=self.undated)


def dates_replaced_after(warehouse: Warehouse, target: Target, instant: datetime, zone: ZoneInfo) -> Dates:
    later = f"read_at > {literal(instant)} AND LEN(claim) < {KEY_HASH_LENGTH}"
    found = {each for (each,) in warehouse.rows(f"SELECT DISTINCT claim FROM {control_of(target).sql} WHERE {later}")}
    days = {each for each in found if "-" in each}  # format version 1 stored one tombstone per day
    spans = [Span(*map(_instant, each.split("/"))) for each in sorted(found - days - {_UNDATED})]
    return Dates((*spans, *spans_of(map(date.fromisoformat, days), zone)), undated=_UNDATED in found)


def for_dates(target: Target, dates: Dates, read_at: datetime) -> list[str]:
    names = [f"{_digits(span.lower)}/{_digits(span.upper)}" for span in dates.spans] + [_UNDATED] * dates.undated
    if not names:
        return []
    control, at, names = control_of(target).sql, literal(read_at), list(map(literal, names))
    return [
        f"DELETE FROM {control} WHERE claim IN ({', '.join(names)}) AND read_at <= {at}",
        f"INSERT INTO {control} (claim, read_at) VALUES {', '.join(f'({each}, {at})' for each in names)}",
    ]


def newest_expired(warehouse: Warehouse, state: TargetState) -> datetime | None:
    if not (state.oldest_tombstone and state.oldest_tombstone < state.now - LIFETIME):
        return None
    sql = f"SELECT MAX(read_at) FROM {control_of(state.target).sql} WHERE read_at < {literal(state.now - LIFETIME)}"
    ((newest,),) = warehouse.rows(sql)
    return newest and newest.replace(tzinfo=UTC)


def pruning(target: Target, until: datetime) -> str:
    return f"DELETE FROM {control_of(target).sql} WHERE read_at <= {literal(until)}"


def dropping_keys(target: Target) -> str:
    return f"DELETE FROM {control_of(target).sql} WHERE LEN(claim) = {KEY_HASH_LENGTH}"


def _digits(instant: datetime | None) -> str:
    """Encodes an instant as microseconds in hex, so that a whole span is shorter than a key's hash."""
    return f"{(instant - _YEAR_ONE) // TICK:x}" if instant else ""


def _instant(digits: str) -> datetime | None:
    return _YEAR_ONE + int(digits, 16) * TICK if digits else None
