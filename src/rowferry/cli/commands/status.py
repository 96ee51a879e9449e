"""`rowferry status`, and `rowferry restart`, which it may tell you to run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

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
from rowferry.cli.sources import by_target, counted, notes_on
from rowferry.console import out, print_json, verdict_style
from rowferry.errors import ConfigError

if TYPE_CHECKING:
    from rowferry.config import Config
    from rowferry.operate.lag import LogStatus
    from rowferry.operate.status import Status, TableStatus

_BARS = "▁▂▃▄▅▆▇█"
_PLAIN_BARS = "_.-=+*%#"  # for a terminal that can show only ASCII


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Watch")(status)
    app.command(rich_help_panel="Watch")(restart)


def status(
    config_path: ConfigArgument, names: TablesOption = None, sources: SourcesOption = None, as_json: JsonOption = False
) -> None:
    """Show how fresh each table is. Exits 1 unless all are ok."""
    with open_replication(config_path) as replication:
        found = replication.status(tables=names, sources=sources)
    if as_json:
        print_json(found)
    else:
        _print_status(found, replication.config)
    raise typer.Exit(0 if found.ok else 1)


def _print_status(found: "Status", config: "Config") -> None:
    _print_grid(found.tables, config.target.schema_name, config.zone, datetime.now(UTC))
    for own in by_target(found.tables):
        for note in (*notes_on(own, partial(_notes, zone=config.zone)), *_dag_notes(own[0], config.zone)):
            out.print(note, soft_wrap=True)
    for line in _log_notes(found.tables, config.target.schema_name):
        out.print(line, soft_wrap=True)
    for dag in found.verify_dags:
        if dag.unpause_command:
            paused = f"{dag.dag_id} is paused, so deleted rows are not found; "
            out.print(Text.assemble(paused, (dag.unpause_command, "cyan")), soft_wrap=True)
    if found.airflow_problem:
        out.print(found.airflow_problem, style="dim")
    elif unknown := found.unknown_dags:
        listed = unknown[0] + (f" and {len(unknown) - 1} more" if unknown[1:] else "")
        out.print(f"Airflow has no DAG {listed}. Put the config in its DAGs folder.", style="dim")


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


def _print_grid(statuses: Sequence["TableStatus"], schema: str, zone: ZoneInfo, now: datetime) -> None:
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
    for own in by_target(statuses):
        # Of many sources, the row shows the one that is furthest behind, and the sums of all.
        live = [each for each in own if each.state != "vanished"] or own
        each = min(live, key=lambda each: each.fresh_as_of or datetime.min.replace(tzinfo=UTC))
        states = ["stuck" if one.dag and one.dag.stuck_behind else one.state.removesuffix(" loaded") for one in own]
        mark, set_aside = each.mark and each.mark.astimezone(zone), sum(one.set_aside_rows for one in own)
        runs = zip_longest(*([run.rows_read for run in reversed(one.runs)] for one in live), fillvalue=0)
        grid.add_row(
            each.target.removeprefix(f"{schema}."),
            Text(counted(states), "green" if set(states) == {"ok"} else "bold red"),
            _lag(each.log) if each.log else _age(now - each.fresh_as_of) if each.fresh_as_of else "",
            format(mark, "%b %d %H:%M" if mark.year == now.year else "%Y-%m-%d") if mark else "",
            Text(chart([*map(sum, runs)][::-1], _PLAIN_BARS if out.options.ascii_only else _BARS), "cyan"),
            f"{sum(one.rows for one in own):,}" if any(one.fresh_as_of for one in own) else "",
            Text(f"{set_aside:,}", "yellow" if set_aside else "dim"),
            _verified(live, now),
        )
    out.print(f"Schema {schema}, at {now.astimezone(zone):%Y-%m-%d %H:%M} {zone.key}\n", style="bold")
    out.print(grid)
    out.print()


def _verified(own: Sequence["TableStatus"], now: datetime) -> Text:
    """Shows the worst verdict, and of equal ones the oldest."""
    if len(checks := [each.verification for each in own if each.verification]) < len(own):
        return Text("never" if not checks else "partly", "dim")
    check = min(checks, key=lambda each: (verdict_style(each.outcome) == "green", each.finished_at))
    return Text(
        f"{check.outcome.removesuffix(' compared')} {_age(now - check.finished_at)}", verdict_style(check.outcome)
    )


def _when(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def _notes(each: "TableStatus", zone: ZoneInfo) -> Iterator[str]:
    from rowferry.load.result import no_longer_copied

    if each.failure:
        yield f"failed at {_when(each.failure.failed_at, zone)}. {each.failure.cause}"
    elif each.state == "never loaded":
        yield "never loaded. `rowferry run` loads it."
    elif each.state == "overdue" and each.due_at:
        yield f"overdue; the load of {_when(each.due_at, zone)} has not arrived."
    elif each.state == "vanished":
        yield 'no longer in MySQL, and its rows stay. If that is as it should be, add "<its database>.*" to `skip`.'
    yield from map(no_longer_copied, each.dropped_columns)
    if each.state == "differs" and each.verification:
        yield f"differences: {each.verification.differences:,}. See `rowferry verify --repair`."


def _dag_notes(each: "TableStatus", zone: ZoneInfo) -> Iterator[Text]:
    if each.dag and (failed := each.dag.stuck_behind):
        tasks = f" in {', '.join(failed.failed_tasks)}" if failed.failed_tasks else ""
        waiting = f"Runs waiting for it: {failed.runs_waiting}" if failed.runs_waiting else "The next will wait for it"
        yield Text(f"{each.target}: the run of {_when(failed.logical_date, zone)} failed{tasks}.")
        yield Text(f"  {waiting}. Mend the cause in its log, then run:")
        yield Text(f"    {failed.command}", "cyan")
    if each.dag and each.dag.unpause_command:
        yield Text.assemble(f"{each.target}: paused; ", (each.dag.unpause_command, "cyan"))


def _log_notes(statuses: Sequence["TableStatus"], schema: str) -> Iterator[str]:
    """Says each thing once, since most tables share their position and its troubles."""
    from rowferry.operate.checks import some_of

    targets: dict[str, list[str]] = defaultdict(list)
    for each in statuses:
        if log := each.log:
            unknown = log.problem and f"lag unknown. {log.problem}"
            for note in filter(None, (f"at {log.position} in the binary log.", unknown, log.warning)):
                targets[note].append(each.target.removeprefix(f"{schema}."))
    return (f"{some_of(names, shown=2)}: {note}" for note, names in targets.items())


def chart(values: Sequence[int], bars: str = _BARS) -> str:
    """Returns a sparkline. Only zero gets the lowest bar, so that an empty run stands out from a small one."""
    top = max(values, default=0) or 1
    return "".join(bars[-(-value * (len(bars) - 1) // top)] for value in values)


def _lag(log: "LogStatus") -> str:
    if log.lag_seconds is None:
        return "gap" if log.has_gap else "?"
    return f"{log.lag_seconds}s" if log.lag_seconds < 100 else _age(timedelta(seconds=log.lag_seconds))


def _age(age: timedelta) -> str:
    minutes = max(age // timedelta(minutes=1), 0)
    return f"{minutes}m" if minutes < 100 else f"{minutes // 60}h" if minutes < 48 * 60 else f"{age.days}d"
