"""Arguments that several commands take, and the connections that they run with."""

import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rowferry.airflow_client.internals.process import connections_of_this_process
from rowferry.connections import Connections

if TYPE_CHECKING:
    from rowferry.replication import Replication


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a day. Write it as YYYY-MM-DD, such as 2026-01-31.") from None


def day_option(*names: str, help: str) -> Any:
    return typer.Option(*names, parser=_parse_day, metavar="DAY", help=help)


ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", help="The YAML config.")]
TablesOption = Annotated[
    list[str] | None, typer.Option("--table", "-t", help="Only this table; may be repeated, or be a pattern.")
]
SourcesOption = Annotated[
    list[str] | None, typer.Option("--source", help="Only this one of many sources; may be repeated, or be a pattern.")
]
AdoptOption = Annotated[
    bool, typer.Option("--adopt", help="Take over a table that is no copy of this source. Its rows follow the mode.")
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a report for an auditor to this new HTML file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def airflow_connections() -> Connections:
    # Airflow logs to stdout, where our results go, and logs a traceback for each backend that lacks a connection.
    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "CRITICAL"
    return connections_of_this_process()


def open_replication(path: Path, **options: Any) -> "Replication":
    from rowferry.config import load_config

    config = load_config(path)  # first, so that a mistake in it is reported at once
    connections = airflow_connections()
    from rowferry.replication import Replication

    return Replication(config, connections=connections, **options)
