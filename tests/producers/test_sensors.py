import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from unittest.mock import Mock

import pytest

from rowferry.errors import ConfigError, DataError, RowferryError
from rowferry.producers import tasks
from rowferry.producers.sensors.steps import extract, file_of, load, produce_sensors, transform
from rowferry.producers.sensors.table import create_table
from rowferry.producers.storage import locate

DAY, NEXT_DAY = date(2026, 1, 2), date(2026, 1, 3)
EVERYTHING = "SELECT * FROM sensor_readings ORDER BY id"


@pytest.fixture
def measured(settings, tmp_path):
    def with_file(*lines):
        (tmp_path / "2026-01-02.csv").write_text("\n".join(["sensor_id,timestamp,temperature", *lines]))
        return replace(settings, readings_file=str(tmp_path / "{day}.csv"))

    return with_file


def test_simulated_readings_follow_the_rules(settings):
    records = json.loads(locate(settings, extract(replace(settings, readings_per_day=1003), DAY)).read())
    assert len(records) == 1003
    assert {tuple(record) for record in records} == {("sensor_id", "timestamp", "temperature", "status")}
    assert {record["sensor_id"] for record in records} == {f"SENSOR_{number}" for number in range(1, 11)}
    assert {record["timestamp"][:10] for record in records} == {"2026-01-02"}
    temperatures = [record["temperature"] for record in records]
    assert 20 <= min(temperatures) < 22 and 148 < max(temperatures) <= 150
    assert all(round(value, 2) == value for value in temperatures)


def test_only_readings_below_100_are_kept_and_the_rest_counted(measured, query):
    transformed, _ = produce_sensors(
        measured(
            "007,2026-01-02 00:00:00,99.99",
            "NA,2026-01-02 23:59:59.7,-40",
            "온도 50%s,2026-01-02 12:00:00,37",
            "hot,2026-01-02 01:00:00,100",
            "broken,2026-01-02 01:00:00,",
            "tomorrow,2026-01-03 00:00:00,1",
        ),
        DAY,
    )
    assert (transformed.kept, transformed.too_hot, transformed.without_temperature) == (3, 1, 1)
    assert [row[1:5] for row in query(EVERYTHING)] == [
        ("007", datetime(2026, 1, 2), 99.99, 211.982),
        ("NA", datetime(2026, 1, 2, 23, 59, 59), -40, -40),
        ("온도 50%s", datetime(2026, 1, 2, 12), 37, 98.6),
    ]


def test_a_second_run_keeps_rows_ids_and_created_at(settings, query):
    produce_sensors(settings, DAY)
    produce_sensors(settings, NEXT_DAY)
    query("UPDATE sensor_readings SET created_at = '2026-01-04 05:06:07'")
    before = query(EVERYTHING)
    _, loaded = produce_sensors(settings, DAY)
    assert loaded.rows > 100 and (loaded.inserted, loaded.corrected, loaded.removed) == (0, 0, 0)
    assert query(EVERYTHING) == before


def test_a_changed_number_of_readings_keeps_the_ids_of_the_rest(settings, query):
    produce_sensors(settings, DAY)
    before = query(EVERYTHING)
    produce_sensors(replace(settings, readings_per_day=500), DAY)
    assert set(query(EVERYTHING)) > set(before)
    produce_sensors(settings, DAY)
    assert query(EVERYTHING) == before


def test_a_corrected_file_changes_only_what_differs(measured, query):
    at = "2026-01-02 10:00:00"
    produce_sensors(measured(f"a,{at},1", f"a,{at},2", f"A,{at},3.1234567", f"gone,{at},4", f"hot,{at},5"), DAY)
    _, loaded = produce_sensors(
        measured(f"new,{at},6", f"A,{at},3.1234567", f"a,{at},7", f"a,{at},1", f"hot,{at},120"), DAY
    )
    assert (loaded.inserted, loaded.corrected, loaded.removed) == (1, 1, 2)
    assert query("SELECT id, sensor_id, ROUND(temperature_c) FROM sensor_readings ORDER BY id") == [
        (1, "a", 1),
        (2, "a", 7),
        (3, "A", 3),
        (6, "new", 6),
    ]


def test_simulated_readings_never_replace_real_ones(settings, measured, query):
    produce_sensors(settings, DAY)
    _, sensor_id, moment, *_ = query(EVERYTHING)[0]
    produce_sensors(measured(f"{sensor_id},{moment},5", "boiler,2026-01-02 10:00,71.5"), DAY)
    real = query(EVERYTHING)
    assert len(real) == 2
    produce_sensors(settings, DAY)
    assert query(EVERYTHING)[:2] == real


def test_a_file_of_other_days_does_not_wipe_the_day(measured, query):
    produce_sensors(measured("a,2026-01-02 10:00,1"), DAY)
    with pytest.raises(DataError, match=r"no reading on 2026-01-02.*2025-05-06"):
        produce_sensors(measured("a,2025-05-06 10:00,1"), DAY)
    assert len(query(EVERYTHING)) == 1


def test_a_day_of_only_hot_readings_loads_none(measured, query):
    produce_sensors(measured("a,2026-01-02 10:00,101"), DAY)
    assert query(EVERYTHING) == []


def test_a_database_error_fails_the_load_and_undoes_it(measured, query):
    produce_sensors(measured("a,2026-01-02 10:00,1", "b,2026-01-02 10:00,2"), DAY)
    before = query(EVERYTHING)
    query("ALTER TABLE sensor_readings ADD CONSTRAINT no_c CHECK (sensor_id <> 'c')")
    with pytest.raises(RowferryError, match="no_c"):
        produce_sensors(measured("a,2026-01-02 10:00,9", "c,2026-01-02 10:00,3"), DAY)
    assert query(EVERYTHING) == before


def test_overlapping_loads_store_each_reading_once(settings, query):
    settings = replace(settings, readings_per_day=3000)
    create_table(settings)
    days = [transform(settings, extract(settings, day)) for day in (DAY, NEXT_DAY)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda day: load(settings, day.path), days * 3))
    assert query("SELECT COUNT(*) FROM sensor_readings GROUP BY DATE(`timestamp`) ORDER BY DATE(`timestamp`)") == [
        (day.kept,) for day in days
    ]


def test_a_path_from_conf_cannot_name_any_other_file(settings, tmp_path):
    extracted = extract(settings, DAY)
    for path in (extracted, str(tmp_path / "other.csv"), f"{settings.files}/sensors/../2026-01-02/simulated-0.csv"):
        with pytest.raises(ConfigError, match="not a file that the transform step wrote"):
            load(settings, path)


def test_a_step_that_is_given_no_path_takes_the_one_file_of_a_day(settings):
    with pytest.raises(ConfigError, match="Unpause sensor_extract and trigger it"):
        file_of(settings, None, "json")
    first, latest = (extract(settings, date(2026, 1, day)) for day in (1, 2))
    assert [file_of(settings, day, "json") for day in ("2026-01-01", None)] == [first, latest]
    other = extract(replace(settings, readings_per_day=5), date(2026, 1, 2))
    with pytest.raises(ConfigError, match=f"several files.*{other}"):
        file_of(settings, None, "json")


def test_a_dated_run_whose_extract_gave_no_path_takes_no_other_days_file(settings, monkeypatch):
    own, latest = (extract(settings, day) for day in (DAY, NEXT_DAY))
    context = {"dag_run": Mock(conf={}, logical_date=datetime(2026, 1, 2, tzinfo=UTC)), "params": {}}
    monkeypatch.setattr(tasks, "get_current_context", lambda: context)
    assert tasks._chosen_file(settings, "json") == own
    context["params"] = tasks.FILE_TO_TAKE
    assert tasks._chosen_file(settings, "json") == latest
