"""The cursor columns, and the SQL conditions on them that the MySQL read and the Redshift delete share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from rowferry.errors import DataError, private
from rowferry.model.cursor_kinds import EPOCH_KINDS, CursorKind, KindName, cursor_kind
from rowferry.model.window import FIRST_DAY, Span, day_of, end_of
from rowferry.names import Refer

Quote = Callable[["CursorColumn"], str]


@dataclass(frozen=True)
class CursorColumn:
    source: str
    target: str
    kind: KindName

    def not_a_date(self, table: str, problem: ValueError) -> DataError:
        unit = " say what it counts with `cursor_unit`," if self.kind in EPOCH_KINDS.values() else ""
        return DataError(
            f"The cursor '{self.source}' of {table} holds a value that is no date: {private(problem)}. Correct it,"
            f"{unit} leave its row out with `where`, or choose another cursor."
        )


@dataclass(frozen=True)
class Cursor:
    """A row's date is the value of the first of these columns that is neither NULL nor zero."""

    columns: tuple[CursorColumn, ...]
    timezone: str

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def kinds(self) -> list[CursorKind]:
        return list(map(self.kind_of, self.columns))

    def kind_of(self, column: CursorColumn) -> CursorKind:
        return cursor_kind(column.kind, self.zone)

    def within(self, spans: Iterable[Span], quote: Quote, *, undated: bool = False) -> str:
        """Returns SQL matching rows in any of the spans. It compares bare columns, so indexes and sort keys apply."""
        terms = [self._in_span(span, quote, round_lower_up=False) for span in spans]
        terms += [self._undated(self.columns, quote)] if undated else []
        return f"({' OR '.join(terms) or '1 = 0'})"

    def in_target(self, spans: Iterable[Span], refer: Refer, *, undated: bool = False) -> str:
        """The same for Redshift, where `refer` takes a column's name."""
        return self.within(spans, lambda column: refer(column.target), undated=undated)

    def since(self, instant: datetime, quote: Quote) -> str:
        return f"({self._in_span(Span(instant), quote, round_lower_up=True)})"

    def older_than(self, oldest_in_source: datetime | None) -> Span:
        """Returns the span that MySQL has purged: all dates if it has none, but never the placeholder 0001-01-01."""
        return Span(end_of(FIRST_DAY, self.zone), oldest_in_source)

    def deciding(self, column: CursorColumn, quote: Quote) -> str:
        """Returns SQL matching the rows that take their date from this column."""
        return self._where_it_counts(column, quote, f"{quote(column)} >= {_literal(self.kind_of(column).lowest)}")

    def instant(self, column: CursorColumn, value: Any) -> datetime | None:
        """Converts a value to an instant, or to None if it is NULL or zero. Raises ValueError if it is not a date."""
        return None if value is None else self.kind_of(column).instant(decoded(value))

    def moment_of_row(self, values: Sequence[Any]) -> Span | None:
        """Returns the instant or whole day that a row's cursor values denote, or None if the row has no date."""
        for column, value in zip(self.columns, values, strict=True):
            if instant := self.instant(column, value):
                is_day = self.kind_of(column).is_whole_day
                return Span(instant, end_of(day_of(instant, self.zone), self.zone) if is_day else instant)
        return None

    def day_of_row(self, values: Sequence[Any]) -> date | None:
        days = (kind.day(decoded(value)) for kind, value in zip(self.kinds, values, strict=True) if value is not None)
        return next(filter(None, days), None)

    def newest_in(self, rows: pa.Table, now: datetime, label: str) -> datetime | None:
        """Returns the newest cursor value, ignoring future ones, which would hide how far a replica lags."""
        instants: list[datetime | None] = []
        rows = rows.select([column.target for column in self.columns])
        for column, kind in zip(self.columns, self.kinds, strict=True):
            try:
                instants += [self.instant(column, value) for value in kind.newest(rows[column.target], now)]
            except ValueError as error:
                raise column.not_a_date(label, error) from None
            if column != self.columns[-1]:
                rows = rows.filter(kind.undated(rows[column.target]))
        return max((each for each in instants if each and each <= now), default=None)

    def _in_span(self, span: Span, quote: Quote, *, round_lower_up: bool) -> str:
        terms = []
        for column, kind in zip(self.columns, self.kinds, strict=True):
            bounds = [kind.lowest, kind.bound(span.lower, round_up=round_lower_up)] if span.lower else [kind.lowest]
            test = f"{quote(column)} >= {_literal(max(bounds, key=type(kind.lowest)))}"
            if span.upper:
                test += f" AND {quote(column)} < {_literal(kind.bound(span.upper, round_up=True))}"
            terms.append(f"({self._where_it_counts(column, quote, test)})")
        return " OR ".join(terms)

    def _where_it_counts(self, column: CursorColumn, quote: Quote, test: str) -> str:
        earlier = self.columns[: self.columns.index(column)]
        return f"{self._undated(earlier, quote)} AND {test}" if earlier else test

    def _undated(self, columns: Sequence[CursorColumn], quote: Quote) -> str:
        return " AND ".join(f"({quote(c)} IS NULL OR {quote(c)} < {_literal(self.kind_of(c).lowest)})" for c in columns)


def decoded(value: Any) -> Any:
    """MySQL gives a binary column's text as bytes, with its padding."""
    return value.rstrip(b"\0").decode(errors="replace") if isinstance(value, bytes) else value


def _literal(value: object) -> str:
    """No escaping is needed: a bound has only digits and date punctuation, which both databases read alike."""
    return str(value) if isinstance(value, int) else f"'{value}'"
