"""`rowferry follow`."""

import json
import logging
import signal
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry.cli.options import ConfigArgument, SourcesOption, TablesOption, open_replication
from rowferry.cli.tables import remarks_on
from rowferry.console import err, out, print_error, show_log
from rowferry.folding import by_target, notes_on

if TYPE_CHECKING:
    from rowferry import Result

_SECONDS_TO_SAVE_A_FILE = 1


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
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each load.")] = False,
) -> None:
    """Keep loading the changes of `binlog` tables, until stopped."""
    show_log("rowferry.run.follow", logging.INFO)
    stop, least = threading.Event(), None if interval is None else timedelta(seconds=interval)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    while not stop.is_set():
        is_stopped = _stopped_or_edited(stop, config_path)
        with open_replication(config_path) as replication:
            err.print(f"Following the binary log for {config_path}. Stop with Ctrl-C.", soft_wrap=True)
            for results in replication.follow(tables=tables, sources=sources, interval=least, is_stopped=is_stopped):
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
    for own in by_target(result for result in results if not result.error):
        time, loaded = f"{now:%Y-%m-%d %H:%M:%S}", [each for each in own if each.position]
        written, gone = sum(each.rows_written for each in own), sum(each.rows_gone for each in own)
        if loaded:
            line = f"{time} {own[0].target}: {written:,} written, {gone:,} deleted, up to {loaded[0].position}"
            out.print(f"{line}, from {len(loaded):,} sources" if loaded[1:] else line, soft_wrap=True)
        for note in notes_on(own, remarks_on):
            out.print(f"{time} {note}", soft_wrap=True)
    for error in dict.fromkeys(result.error for result in results if result.error):
        print_error(error)
