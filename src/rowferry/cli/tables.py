"""Calls the Python API with a progress display, and prints how each table ended."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from zoneinfo import ZoneInfo

import typer
from rich import box
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from rowferry.cli.options import open_replication
from rowferry.console import err, out, print_error, print_json
from rowferry.errors import TablesFailedError
from rowferry.folding import by_target, counted, notes_on

if TYPE_CHECKING:
    from rowferry import Preview, Replication, Result
    from rowferry.config import Table

_UNREAD = ("failed", "vanished", "absent", "waiting", "paused")
Outcome = TypeVar("Outcome")


def call_and_report(
    config_path: Path,
    call: Callable[["Replication"], list[Outcome]],
    show: Callable[[list[Outcome], ZoneInfo], None],
    *,
    as_json: bool,
) -> list[Outcome]:
    """Runs the call with a progress display and prints its results. Exits with an error if a table failed."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TextColumn("{task.completed:,.0f} rows")
    display = Progress(*columns, TimeElapsedColumn(), console=err, transient=True, disable=not err.is_terminal)

    @contextmanager
    def progress(table: "Table") -> Iterator[Callable[[int], None]]:
        task = display.add_task(table.label, total=None)
        try:
            yield partial(display.advance, task)
        finally:
            display.remove_task(task)

    failure = None
    with open_replication(config_path, progress=progress) as replication, display:
        try:
            outcomes = call(replication)
        except TablesFailedError as error:
            outcomes, failure = error.results, error
    if as_json:
        print_json(outcomes)
    else:
        show(outcomes, replication.config.zone)
    if failure is None:
        return outcomes
    for message in dict.fromkeys(map(str, failure.errors)):
        print_error(message)
    for note in (note for error in failure.errors for note in getattr(error, "__notes__", ())):
        err.print(f"Warning: {note}", soft_wrap=True)
    raise typer.Exit(failure.exit_status)


def window_text(read: "Result | Preview", zone: ZoneInfo) -> str:
    def shown(instant: datetime) -> str:
        return f"{instant.astimezone(zone):%Y-%m-%d %H:%M}".removesuffix(" 00:00")

    lower, upper = read.read_from, read.read_until
    if not (lower or upper):
        return "all" if read.read_above_id is None else f"ids above {read.read_above_id}"
    return f"{shown(lower) if lower else 'beginning'} to {shown(upper) if upper else 'now'}"


def results_grid(*columns: Column | str, names: Sequence[str]) -> Grid:
    """Returns the results table. In a narrow terminal, other columns shrink before a table's name wraps."""
    table = Column("Table", overflow="fold", no_wrap=max(map(len, names)) <= out.width // 3)
    return Grid(
        table, *columns, Column("Result", no_wrap=True), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False
    )


def print_results(results: Sequence["Result"], zone: ZoneInfo) -> None:
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("Rows", "Time"))
    grid = results_grid("Mode", "Read", *numbers, names=[result.target for result in results])
    for own in by_target(results):
        done, figures = [each for each in own if each.outcome not in _UNREAD], ["", "", ""]
        if done:
            reads = {f"to {each.position}" if each.position else window_text(each, zone) for each in done}
            rows, seconds = sum(each.rows_read for each in done), max(each.seconds for each in done)
            figures = [reads.pop() if len(reads) == 1 else "what each lacked", f"{rows:,}", f"{seconds:.1f} s"]
        style = "red" if any(each.error for each in own) else "green" if done == own else "yellow"
        outcomes = ["unchanged" if each.is_unchanged else each.outcome for each in own]
        grid.add_row(own[0].target, own[0].mode, *figures, Text(counted(outcomes), style))
    out.print(grid)
    for note in (note for own in by_target(results) for note in notes_on(own, remarks_on)):
        out.print(note, soft_wrap=True)


def remarks_on(result: "Result") -> list[str]:
    remarks = [*result.schema_changes, *(f"warning: {each}" for each in result.warnings)]
    if result.zero_dates:
        remarks.append(f"zero dates loaded as NULL: {result.zero_dates:,}")
    if result.values_set_aside:
        remarks.append(f"values set aside: {result.values_set_aside:,} (see the column _rowferry_set_aside)")
    return remarks
