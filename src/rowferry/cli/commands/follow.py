"""`rowferry follow`."""

import json
import logging
import signal
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry import garbage
from rowferry.cli.log_lines import LineFormat, write_log
from rowferry.cli.options import ConfigArgument, SourcesOption, TablesOption, airflow_connections
from rowferry.cli.tables import remarks_on
from rowferry.errors import RowferryError
from rowferry.folding import by_target, notes_on

if TYPE_CHECKING:
    from rowferry import Result

log = logging.getLogger("rowferry.service")
loads = logging.getLogger("rowferry.loads")  # on standard output


def follow(
    config_path: ConfigArgument,
    tables: TablesOption = None,
    sources: SourcesOption = None,
    interval: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=86400,
            metavar="SECONDS",
            help="The least time from one load to the next. By default 1, and on Serverless what `max_lag` allows.",
        ),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz, /livez and /metrics there.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each load, and each line of the log, as JSON.")
    ] = False,
) -> None:
    """Keep all tables current, verify them and send the alerts, until stopped."""
    garbage.return_large_buffers_at_once()
    from rowferry.config import load_config

    lines = LineFormat(load_config(config_path).zone, as_json=as_json)  # first, so that a mistake is reported at once
    airflow_connections()  # for Airflow's settings
    from rowferry.airflow_client.connections import AirflowConnections
    from rowferry.service.endpoints import address_in
    from rowferry.service.job import Asked
    from rowferry.service.service import Service

    write_log(lines, loads)
    asked = Asked(tables, sources, None if interval is None else timedelta(seconds=interval))
    service = Service(config_path, asked, AirflowConnections(), _print_as_json if as_json else _print_load)
    for number, flag in (
        (signal.SIGINT, "is_stopped"),
        (signal.SIGTERM, "is_stopped"),
        (signal.SIGHUP, "is_to_reload"),
    ):
        signal.signal(number, lambda *_, flag=flag: setattr(service, flag, True))
    try:
        service.run(address_in(listen) if listen else None)
    except RowferryError as error:
        log.critical("It cannot start. %s", error)
        raise typer.Exit(error.exit_status) from None


def _print_as_json(results: list["Result"]) -> None:
    if results:
        sys.stdout.write(f"{json.dumps([result.model_dump(mode='json') for result in results])}\n")
        sys.stdout.flush()
    _log_errors(results)


def _print_load(results: list["Result"]) -> None:
    for own in by_target(result for result in results if not result.error):
        if loaded := [each for each in own if each.outcome == "loaded"]:
            written, gone = sum(each.rows_written for each in own), sum(each.rows_gone for each in own)
            place = f", up to {loaded[0].position}" if loaded[0].position else ""
            many = f", from {len(loaded):,} sources" if loaded[1:] else ""
            loads.info("%s: %s written, %s deleted%s%s", own[0].target, f"{written:,}", f"{gone:,}", place, many)
        for note in notes_on(own, remarks_on):
            loads.log(logging.WARNING if "warning: " in note else logging.INFO, "%s", note)
    _log_errors(results)


def _log_errors(results: list["Result"]) -> None:
    for error in dict.fromkeys(result.error for result in results if result.error):
        log.error("%s", error)
