"""The pure rules, without any server."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rowferry import names
from rowferry.errors import SchemaError
from rowferry.model import types
from rowferry.model.cursor import Cursor, CursorColumn
from rowferry.model.layout import query_layout
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.schema import holding_both, holds
from rowferry.model.signature import Signature
from rowferry.model.state import Coverage, RecordedState
from rowferry.model.window import Interval, Span, from_wall_clock, span_to_read, spans_of
from rowferry.redshift.errors import without_signatures

BERLIN, SANTIAGO = ZoneInfo("Europe/Berlin"), ZoneInfo("America/Santiago")
HOUR = timedelta(hours=1)


def day(number, hour=0):
    return datetime(2026, 1, number, hour, tzinfo=UTC)


@pytest.mark.parametrize(
    ("interval", "mark", "whole_days", "span"),
    [
        (Interval(day(5), day(6)), None, False, Span(None, day(6))),
        (Interval(day(5), day(6)), day(2, 12), False, Span(day(2, 11), day(6))),
        (Interval(day(5), day(6)), day(9), False, Span(day(4, 23), day(6))),
        (Interval(day(5), day(6), newest=True), day(9), False, Span(day(4, 23), None)),
        (Interval(day(5, 3), day(5, 4), newest=True), day(5, 2), True, Span(day(5), day(6))),
        (None, day(9), False, Span(day(8, 23), None)),
    ],
)
def test_span_begins_before_both_the_window_and_the_mark(interval, mark, whole_days, span):
    assert span_to_read(interval, mark=mark, lookback=HOUR, whole_days=whole_days, zone=ZoneInfo("UTC")) == span


def test_hour_that_the_clocks_repeat_is_read_again():
    mark = from_wall_clock(datetime(2026, 10, 25, 2, 59), BERLIN)
    span = span_to_read(None, mark=mark, lookback=timedelta(0), whole_days=False, zone=BERLIN)
    assert span.lower.astimezone(BERLIN).replace(tzinfo=None) <= datetime(2026, 10, 25, 2)


def test_day_whose_midnight_is_skipped_still_begins_at_midnight_on_the_wall():
    cursor = Cursor((CursorColumn("at", "at", "wall_clock"),), SANTIAGO.key)
    condition = cursor.within(spans_of([date(2026, 9, 6)], SANTIAGO), lambda column: column.source)
    assert condition == "((at >= '2026-09-06 00:00:00' AND at < '2026-09-07 00:00:00'))"


def test_only_an_interval_with_no_finished_successor_is_the_newest():
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    ends = [today - timedelta(days=1), today]
    intervals = [Interval.of_schedule(end - timedelta(days=1), end, "0 0 * * *", ZoneInfo("UTC")) for end in ends]
    assert [interval.newest for interval in intervals] == [False, True]


@pytest.mark.parametrize(
    ("lower", "rows", "mark"),
    [(day(2), "same", day(8)), (day(3), "same", day(2)), (None, "other", day(8)), (day(1), "other", None)],
)
def test_mark_advances_only_with_a_read_of_the_same_rows_that_reaches_back_to_it(lower, rows, mark):
    state = RecordedState(mark=day(2), signature=Signature(rows="same"))
    coverage = Coverage(signature=Signature(rows=rows), span=Span(lower))
    assert state.after(read_at=day(9), key=(), coverage=coverage, newest_cursor=day(8), replaces_all=False).mark == mark


def largest(number):
    if number.name == "DECIMAL":
        return Decimal(f"{'9' * number.size}e-{number.scale}")
    return {"SMALLINT": 2**15 - 1, "INTEGER": 2**31 - 1, "BIGINT": 2**63 - 1}[number.name]


numbers = st.sampled_from([types.SMALLINT, types.INTEGER, types.BIGINT]) | st.integers(1, 38).flatmap(
    lambda precision: st.builds(types.decimal, st.just(precision), st.integers(0, min(precision, 37)))
)


@seed(1)
@settings(max_examples=300, database=None, deadline=None)
@given(numbers, numbers)
def test_number_type_holds_another_exactly_when_it_has_the_range_and_the_scale(old, new):
    assert holds(old, new) == (largest(old) >= largest(new) and old.scale >= new.scale)
    if not holds(old, new) and (wider := holding_both(old, new)):
        assert holds(wider, old)
        assert holds(wider, new)


def test_long_names_stay_distinct_within_redshifts_limit():
    shortened = {names.column_name("가" * 63 + last) for last in "나다"}
    assert [len(name.encode()) <= 127 for name in shortened] == [True, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([("xmin", "int"), ("XMIN_", "int")], "would both be called 'xmin_'"),
        ([("_rowferry_read_at", "int")], "begins with _rowferry"),
        ([("v", "xmltype")], "has the type xmltype"),
        ([(f"c{n}", "int") for n in range(1598)], "room for 1 to 1597"),
    ],
)
def test_columns_that_have_no_place_are_refused(columns, message):
    with pytest.raises(SchemaError, match=message):
        query_layout([SourceColumn(*column) for column in columns])


def test_presigned_url_loses_its_signature():
    text = "File 'https://bucket.s3.amazonaws.com/part.parquet?X-Amz-Signature=abc&token=def' is bad"
    assert without_signatures(text) == "File 'https://bucket.s3.amazonaws.com/part.parquet' is bad"
