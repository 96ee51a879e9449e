"""`rowferry produce`: the producers, with no scheduler."""

import logging
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from rowferry.cli.options import JsonOption, airflow_connections, day_option
from rowferry.console import out, print_json, show_log
from rowferry.errors import ConfigError

if TYPE_CHECKING:
    from rowferry.producers.settings import Settings

app = typer.Typer(help="Fill the example MySQL tables for one day, with no scheduler.", no_args_is_help=True)
DayOption = Annotated[date, day_option("--date", help="The day to produce.")]


@app.command()
def sensors(
    day: DayOption,
    file: Annotated[
        str | None, typer.Option("--file", metavar="FILE", help="Real readings, as JSON or CSV. Default: simulated.")
    ] = None,
    readings: Annotated[int | None, typer.Option(metavar="N", help="How many to simulate. Default: 240.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Load a day of temperature readings into prod.sensor_readings."""
    settings = _settings(readings_file=file, readings_per_day=readings)
    if readings is not None and settings.readings_file:
        raise ConfigError(
            f"--readings is for simulated readings, but {settings.readings_file} is to be read. Drop one."
        )
    from rowferry.producers.sensors.steps import LIMIT_C, produce_sensors

    transformed, loaded = produce_sensors(settings, day)
    _report(
        as_json,
        {"day": day, **asdict(loaded), **asdict(transformed)},
        f"{settings.prod_database}.sensor_readings, {day}: {loaded.rows:,} readings ({loaded.inserted:,} new, "
        f"{loaded.corrected:,} corrected, {loaded.removed:,} removed). Left out {transformed.too_hot:,} of "
        f"{LIMIT_C} °C or more, and {transformed.without_temperature:,} without a temperature.",
    )


@app.command()
def nps(day: DayOption, as_json: JsonOption = False) -> None:
    """Add a day of simulated survey answers to prod.nps."""
    settings = _settings()
    from rowferry.producers.nps import produce_nps

    result = produce_nps(settings, day)
    _report(
        as_json,
        {"day": day, **asdict(result)},
        f"{settings.prod_database}.nps, {day}: {result.responses:,} responses ({result.inserted:,} new).",
    )


@app.command()
def history(
    day: DayOption,
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE",
            help="A day's file, or a zsh or bash history with timestamps, of which only program names are kept.",
        ),
    ] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Use the shipped sample in place of FILE.")] = False,
    place_only: Annotated[
        bool, typer.Option("--place-only", help="Only put the day's file where the import DAG waits for it.")
    ] = False,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Where the days of a shell's history begin.")] = "UTC",
    as_json: JsonOption = False,
) -> None:
    """Import a day of command history into history_db.cmd_usage, and write it as Parquet."""
    if sample == (file is not None):
        raise ConfigError("Give either FILE or --sample.")
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(f"'{timezone}' is not a time zone. Give a name such as Asia/Seoul.") from None
    settings = _settings()
    from rowferry.producers.history import parquet, places, tables

    placed = places.place_sample(settings, day) if file is None else places.place_file(settings, day, file, zone)
    if place_only:
        _report(as_json, {"day": day, "file": placed}, f"The file of {day} is at {placed}")
        return
    imported = tables.import_day(settings, day)
    parquet.export_day(settings, day)
    folder = str(places.places(settings, day).parquet)
    counts = {"rows": imported.rows, "bad_dates": imported.bad_dates, "bad_counts": imported.bad_counts}
    _report(
        as_json,
        {"day": day, "file": placed, "parquet": folder, **counts},
        f"{settings.history_database}.cmd_usage, {day}: {imported.rows:,} rows ({imported.bad_dates:,} with a bad "
        f"date, {imported.bad_counts:,} with a bad count). Parquet is in {folder}",
    )


def _settings(**options: Any) -> "Settings":
    from rowferry.producers.settings import Settings

    connections = airflow_connections()
    show_log("rowferry.producers", logging.WARNING, prefix="Warning: ")  # after Airflow has set up its own logging
    return Settings(connections, **{name: value for name, value in options.items() if value is not None})


def _report(as_json: bool, result: dict[str, Any], sentence: str) -> None:
    if as_json:
        print_json(result)
    else:
        out.print(sentence, soft_wrap=True)
