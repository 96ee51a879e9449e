"""`rowferry status`, and `rowferry restart`, which it may tell you to run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table
from rich.text import Text

from rowferry.cli.options import (
    ConfigArgument,
    JsonOption,
    SourcesOption,
    TablesOption,
    airflow_connections,
    open_replication,
)
from rowferry.console import out, print_json, verdict_style
from rowferry.errors import ConfigError
from rowferry.folding import counted, some_of

if TYPE_CHECKING:
    from rowferry.config import Config
    from rowferry.status.overview import Overview
    from rowferry.status.status import Status, TableStatus

_BARS = "▁▂▃▄▅▆▇█"
_PLAIN_BARS = "_.-=+*%#"  # for a terminal that can show only ASCII


def status(
    config_path: ConfigArgument, names: TablesOption = None, sources: SourcesOption = None, as_json: JsonOption = False
) -> None:
    """Show how fresh each table is. Exits 1 unless all are ok or paused."""
    with open_replication(config_path) as replication:
        found = replication.status(tables=names, sources=sources)
    if as_json:
        print_json(found)
    else:
        _print_status(found, replication.config)
    raise typer.Exit(0 if found.ok else 1)


def _print_status(found: "Status", config: "Config") -> None:
    from rowferry.status.overview import Note, Overview, notes_on_stale, paused_verifiers

    schema, now = config.target.schema_name, datetime.now(UTC)
    overviews = Overview.of_all(found.tables, config.zone, now)
    out.print(f"Schema {schema}, at {now.astimezone(config.zone):%Y-%m-%d %H:%M} {config.zone.key}\n", style="bold")
    _print_grid(overviews, schema)
    notes = list[Note]()
    for each in overviews:
        notes += each.notes()
        if each.unpause_command:
            notes.append(Note(f"{each.target}: paused; ", each.unpause_command))
    for text, command in (*notes, *map(Note, _log_notes(found.tables, schema)), *paused_verifiers(found)):
        out.print(Text.assemble(text, (command or "", "cyan")), soft_wrap=True)
    for note in notes_on_stale(found.stale_copies):
        out.print(note.text, style="yellow", soft_wrap=True)
    if found.airflow_problem:
        out.print(found.airflow_problem, style="dim")
    elif unknown := some_of(found.unknown_dags, shown=1):
        out.print(f"Airflow has no DAG {unknown}. Put the config in its DAGs folder.", style="dim")


def _moment_option(*names: str, help: str) -> Any:
    return typer.Option(*names, formats=["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"], metavar="TIME", help=help)


def restart(
    dag_id: Annotated[str, typer.Argument(metavar="DAG", help="The DAG's id.")],
    first: Annotated[datetime, _moment_option("--start-date", "-s", help="The first logical date, with its offset.")],
    last: Annotated[datetime, _moment_option("--end-date", "-e", help="The last one, included.")],
) -> None:
    """Start failed Airflow runs again when those that wait for them hold every slot."""
    airflow_connections()  # for Airflow's settings

    from rowferry.airflow_client.internals.stuck_runs import restart_runs

    run_ids = restart_runs(dag_id, first, last)
    if not run_ids:
        raise ConfigError(f"DAG '{dag_id}' has no failed or queued run in that range. See `rowferry status`.")
    for run_id in run_ids:
        out.print(f"Restarted {run_id}.")


def _print_grid(overviews: Sequence["Overview"], schema: str) -> None:
    grid = Table(
        Column("Table", overflow="fold"),
        *(
            Column(title, justify="right" if title in ("Age", "Rows", "Aside") else "left", no_wrap=True)
            for title in ("State", "Age", "Mark", "Runs", "Rows", "Aside", "Verified")
        ),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for each in overviews:
        states, (verdict, age) = [state.removesuffix(" loaded") for state in each.states], each.verdict
        mark = (mark := each.stalest.mark) and mark.astimezone(each.zone)
        grid.add_row(
            each.target.removeprefix(f"{schema}."),
            Text(
                counted(states),
                "green" if set(states) == {"ok"} else "yellow" if set(states) <= {"ok", "paused"} else "bold red",
            ),
            each.age,
            format(mark, "%b %d %H:%M" if mark.year == each.now.year else "%Y-%m-%d") if mark else "",
            Text(chart(each.rows_read, _PLAIN_BARS if out.options.ascii_only else _BARS), "cyan"),
            "" if each.rows is None else f"{each.rows:,}",
            Text(f"{each.set_aside_rows:,}", "yellow" if each.set_aside_rows else "dim"),
            Text(f"{verdict.removesuffix(' compared')} {age}", verdict_style(verdict)) if age else Text(verdict, "dim"),
        )
    out.print(grid)
    out.print()


def _log_notes(statuses: Sequence["TableStatus"], schema: str) -> Iterator[str]:
    """Says each thing once, since most tables share their position and its troubles."""
    from rowferry.status.overview import log_troubles

    targets: dict[str, list[str]] = defaultdict(list)
    for each in statuses:
        if log := each.log:
            for note in (f"at {log.position} in the binary log.", *log_troubles(each)):
                targets[note].append(each.target.removeprefix(f"{schema}."))
    return (f"{some_of(names, shown=2)}: {note}" for note, names in targets.items())


def chart(values: Sequence[int], bars: str = _BARS) -> str:
    """Returns a sparkline. Only zero gets the lowest bar, so that an empty run stands out from a small one."""
    top = max(values, default=0) or 1
    return "".join(bars[-(-value * (len(bars) - 1) // top)] for value in values)
