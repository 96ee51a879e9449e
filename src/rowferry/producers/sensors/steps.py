"""The steps that `sensor_etl`, the chain of three DAGs and the command line share. Each hands the next a path."""

import hashlib
import io
import json
import logging
import re
from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd
from more_itertools import map_reduce

from rowferry.errors import ConfigError, DataError
from rowferry.producers.sensors.readings import Reading, parse_readings
from rowferry.producers.sensors.simulation import simulate
from rowferry.producers.sensors.table import Loaded, Row, create_table, store_day
from rowferry.producers.settings import Settings
from rowferry.producers.storage import Stored, locate

log = logging.getLogger(__name__)
LIMIT_C = 100
MAX_FILE_BYTES = 64 * 2**20  # readings are held in memory
_HANDED_OVER = re.compile(r"(\d{4}-\d\d-\d\d)/(simulated|measured)-[0-9a-f]+\.(json|csv)")


@dataclass(frozen=True)
class Transformed:
    path: str
    kept: int
    too_hot: int
    without_temperature: int


def produce_sensors(settings: Settings, day: date) -> tuple[Transformed, Loaded]:
    create_table(settings)
    transformed = transform(settings, extract(settings, day))
    return transformed, load(settings, transformed.path)


def extract(settings: Settings, day: date) -> str:
    """Writes the day's readings as JSON records, and returns the path."""
    if settings.readings_file:
        origin, readings = "measured", _measured(settings, settings.readings_file, day)
    else:
        origin, readings = "simulated", simulate(day, settings.readings_per_day)
    records = ",\n".join(json.dumps(reading._asdict(), default=datetime.isoformat) for reading in readings)
    path = _hand_over(settings, day, origin, "json", f"[\n{records}\n]\n")
    log.info("Wrote %d %s readings to %s.", len(readings), origin, path)
    return path


def transform(settings: Settings, path: str) -> Transformed:
    """Keeps the readings below 100 °C, adds Fahrenheit, and writes CSV."""
    file, day, origin = _take_over(settings, path, "json")
    readings = pd.DataFrame(json.loads(file.read()), columns=Reading._fields)
    celsius = readings["temperature"].astype(float)
    table = readings.assign(temperature_c=celsius, temperature_f=(celsius * 9 / 5 + 32).round(6))
    kept = table.loc[celsius < LIMIT_C, list(Row._fields)]
    result = Transformed(
        path=_hand_over(settings, day, origin, "csv", kept.to_csv(index=False, lineterminator="\n")),
        kept=len(kept),
        too_hot=int((celsius >= LIMIT_C).sum()),
        without_temperature=int(celsius.isna().sum()),
    )
    log.info(
        "Kept %d readings. Left out %d of %d °C or more, and %d without a temperature.",
        *(result.kept, result.too_hot, LIMIT_C, result.without_temperature),
    )
    return result


def load(settings: Settings, path: str) -> Loaded:
    """Stores the CSV as its day's rows, in one transaction."""
    file, day, origin = _take_over(settings, path, "csv")
    # Read as text, so that sensors named 007 or NA keep their names.
    table = pd.read_csv(io.BytesIO(file.read()), dtype=str, keep_default_na=False)
    rows = [
        Row(sensor_id, datetime.fromisoformat(moment), float(celsius), float(fahrenheit))
        for sensor_id, moment, celsius, fahrenheit in table.itertuples(index=False)
    ]
    loaded = store_day(settings, day, rows, simulated=origin == "simulated")
    log.info(
        "Loaded %d readings of %s: %d new, %d corrected, %d removed.",
        *(loaded.rows, day, loaded.inserted, loaded.corrected, loaded.removed),
    )
    return loaded


def file_of(settings: Settings, day: str | None, extension: str) -> str:
    """Returns the path that the step before wrote for this day, or for the latest day."""
    folder = _folder(settings)
    matches = (_HANDED_OVER.fullmatch(str(file).removeprefix(f"{folder}/")) for file in folder.files())
    by_day = map_reduce((each for each in matches if each and each[3] == extension), lambda each: each[1])
    paths = [f"{folder}/{each[0]}" for each in by_day.get(day or max(by_day, default=""), ())]
    if not paths:
        raise ConfigError(
            f"{folder}/ has no .{extension} file{f' for {day}' if day else ''}. Unpause sensor_extract and trigger it, "
            "and it starts this DAG with its file."
        )
    if paths[1:]:  # the older one would undo the newer
        raise ConfigError(f"That day has several files. Trigger the DAG with one as its `path`: {', '.join(paths)}")
    return paths[0]


def _measured(settings: Settings, location: str, day: date) -> list[Reading]:
    file = locate(settings, location.replace("{day}", day.isoformat()))
    if file.size() > MAX_FILE_BYTES:
        raise DataError(
            f"{file} is larger than {MAX_FILE_BYTES // 2**20} MiB. Keep a file for each day, with {{day}} in the path."
        )
    readings, other_days = [], set()
    for reading in parse_readings(file.read(), str(file)):
        if reading.timestamp.date() == day:
            readings.append(reading)
        else:
            other_days.add(reading.timestamp.date())
    if not readings:  # loading an empty day would delete its existing rows
        held = f"; its days run from {min(other_days)} to {max(other_days)}" if other_days else ""
        raise DataError(f"{file} has no reading on {day} (UTC){held}. Check the day and the file.")
    if other_days:
        log.info("%s also has readings of %d other days, which their own runs load.", file, len(other_days))
    return readings


def _folder(settings: Settings) -> Stored:
    return locate(settings, settings.files) / "sensors"


def _hand_over(settings: Settings, day: date, origin: str, extension: str, text: str) -> str:
    """Writes a file named by its hash, so overlapping runs never read each other's data and reruns add no file."""
    content = text.encode()
    file = _folder(settings) / f"{day}/{origin}-{hashlib.sha256(content).hexdigest()[:16]}.{extension}"
    file.write(content)
    return str(file)


def _take_over(settings: Settings, path: str, extension: str) -> tuple[Stored, date, str]:
    """Accepts only a file written by the previous step, since anyone who can trigger the DAG chooses the path."""
    folder = _folder(settings)
    name = path.removeprefix(f"{folder}/")
    match = _HANDED_OVER.fullmatch(name)
    if name == path or not match or match[3] != extension:
        step = "extract" if extension == "json" else "transform"
        raise ConfigError(
            f"'{path}' is not a file that the {step} step wrote. Give the path of a .{extension} file under "
            f"{folder}/. To load a file of your own, set ROWFERRY_READINGS_FILE."
        )
    return folder / name, date.fromisoformat(match[1]), match[2]
