"""`rowferry follow`."""

import json
import signal
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry.cli.options import ConfigArgument, TablesOption, open_replication
from rowferry.cli.tables import remarks_on
from rowferry.console import err, out, print_error

if TYPE_CHECKING:
    from rowferry.replication import Result

_SECONDS_TO_SAVE_A_FILE = 1


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Replicate")(follow)


def follow(
    config_path: ConfigArgument,
    tables: TablesOption = None,
    interval: Annotated[
        float, typer.Option(min=0, max=86400, metavar="SECONDS", help="The least time from one load to the next.")
    ] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each load.")] = False,
) -> None:
    """Keep loading the changes of `binlog` tables, until stopped."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    while not stop.is_set():
        is_stopped = _stopped_or_edited(stop, config_path)
        with open_replication(config_path) as replication:
            err.print(f"Following the binary log for {config_path}. Stop with Ctrl-C.", soft_wrap=True)
            for results in replication.follow(
                tables=tables, interval=timedelta(seconds=interval), is_stopped=is_stopped
            ):
                if as_json:
                    print(json.dumps([result.model_dump(mode="json") for result in results]), flush=True)
                else:
                    _print_load(results, datetime.now(replication.config.zone))
        stop.wait(_SECONDS_TO_SAVE_A_FILE)


def _stopped_or_edited(stop: threading.Event, path: Path) -> Callable[[], bool]:
    """Going on with the old config would undo what a run with the new one has hidden."""

    def modified_at() -> float | None:
        return path.stat().st_mtime if path.is_file() else None

    before = modified_at()
    return lambda: stop.is_set() or modified_at() != before


def _print_load(results: list["Result"], now: datetime) -> None:
    for result in results:
        if not result.error:
            counts = f"{result.rows_written:,} written, {result.rows_gone:,} deleted, up to {result.position}"
            line = "; ".join([counts, *remarks_on(result)])
            out.print(f"{now:%Y-%m-%d %H:%M:%S} {result.target}: {line}", soft_wrap=True)
    for error in dict.fromkeys(result.error for result in results if result.error):
        print_error(error)
