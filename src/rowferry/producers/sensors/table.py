"""Makes one day of `sensor_readings` match the given rows, keeping the ids of readings that already exist."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from numpy import float32

from rowferry.producers.database import batches, session
from rowferry.producers.sensors.simulation import is_simulated
from rowferry.producers.settings import Settings
from rowferry.producers.statements import statements

log = logging.getLogger(__name__)
_SQL = statements("mysql", "sensor_readings.sql")


class Row(NamedTuple):
    sensor_id: str
    timestamp: datetime
    temperature_c: float
    temperature_f: float


@dataclass(frozen=True)
class Loaded:
    rows: int
    inserted: int
    corrected: int
    removed: int


def create_table(settings: Settings) -> None:
    with session(settings, settings.prod_database) as mysql:
        mysql.run(_SQL["create_table"])


def store_day(settings: Settings, day: date, rows: list[Row], *, simulated: bool) -> Loaded:
    with session(settings, settings.prod_database, lock="sensor_readings") as mysql:
        present = {row_id: Row(*values) for row_id, *values in mysql.each_row(_SQL["rows_of_day"], {"day": day})}
        new, corrected, removed = _compare(present, rows)
        if simulated and (real := {row_id for row_id, row in present.items() if not is_simulated(*row[:3])}):
            log.warning("%s has %d real readings. Simulated ones never replace those, so they stay.", day, len(real))
            corrected = {row_id: row for row_id, row in corrected.items() if row_id not in real}
            removed = [row_id for row_id in removed if row_id not in real]
        for ids in batches(removed):
            mysql.run(_SQL["delete"], [tuple(ids)])
        mysql.run_for_each(_SQL["correct"], ((*row[2:], row_id) for row_id, row in corrected.items()))
        mysql.run_for_each(_SQL["insert"], map(tuple, new))
        mysql.commit()
    return Loaded(len(rows), len(new), len(corrected), len(removed))


def _compare(present: dict[int, Row], wanted: list[Row]) -> tuple[list[Row], dict[int, Row], list[int]]:
    """Rows to insert, rows to correct by id, and ids to remove. A sensor may report twice in one second."""
    equal_ids = defaultdict(list)
    for row_id, row in reversed(present.items()):
        equal_ids[_as_stored(row)].append(row_id)
    changed = []
    for row in wanted:
        if ids := equal_ids.get(_as_stored(row)):
            ids.pop()
        else:
            changed.append(row)

    spare_ids = defaultdict(list)
    for stored, ids in equal_ids.items():
        spare_ids[stored[:2]].extend(ids)
    new, corrected = [], {}
    for row in changed:
        if ids := spare_ids.get(row[:2]):
            corrected[ids.pop()] = row
        else:
            new.append(row)
    return new, corrected, [row_id for ids in spare_ids.values() for row_id in ids]


def _as_stored(row: Row) -> tuple[object, ...]:
    return row.sensor_id, row.timestamp, float(float32(row.temperature_c)), float(float32(row.temperature_f))
