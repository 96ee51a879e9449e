"""`rowferry sandbox up|down|env`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry import extras
from rowferry.console import err, out
from rowferry.errors import ConfigError

if TYPE_CHECKING:
    from rowferry.sandbox.instance import Sandbox

app = typer.Typer(help="Run MySQL, S3 and a Redshift stand-in on this machine.", no_args_is_help=True)
DEFAULT_DIR = Path(".sandbox")
DirOption = Annotated[Path, typer.Option("--dir", metavar="DIR", help="The folder for the sandbox's data.")]


def open_sandbox(folder: Path) -> "Sandbox":
    extras.require("sandbox", "The sandbox")
    from rowferry.sandbox.instance import Sandbox

    return Sandbox(folder)


@app.command()
def up(
    folder: DirOption = DEFAULT_DIR,
    airflow: Annotated[bool, typer.Option("--airflow", help="Also run Airflow's UI and scheduler.")] = False,
    mysqld_option: Annotated[
        list[str] | None, typer.Option(metavar="OPTION", help="A further option for mysqld; may be repeated.")
    ] = None,
    slow_warehouse: Annotated[
        bool, typer.Option("--slow-warehouse", help="Make the stand-in take the times that we assume of Redshift.")
    ] = False,
) -> None:
    """Start the servers, and return when all are ready. Data from earlier runs is kept."""
    sandbox = open_sandbox(folder)
    was_slow = sandbox.has_slow_warehouse
    with err.status("Starting the sandbox"):
        sandbox.up(airflow=airflow, mysqld_options=mysqld_option or (), slow_warehouse=slow_warehouse)
    from rowferry.sandbox.airflow_services import UI_USER
    from rowferry.sandbox.processes import HOST
    from rowferry.sandbox.standin.pace import ASSUMED_TIMES

    where = "" if folder == DEFAULT_DIR else f" --dir {shlex.quote(str(folder))}"
    lines = [
        f"The sandbox is up in {sandbox.dir}",
        f"  MySQL              {HOST}:{sandbox.port('mysql')}",
        f"  S3                 {sandbox.s3_endpoint}, bucket {sandbox.bucket}",
        f"  Redshift stand-in  {HOST}:{sandbox.port('redshift')}, database {sandbox.database}",
    ]
    if slow_warehouse:
        lines.append(f"                     slow, by assumption: {ASSUMED_TIMES}")
    elif was_slow:
        lines.append("                     no longer slow, since --slow-warehouse was not given")
    if airflow:
        url = sandbox.env["AIRFLOW__API__BASE_URL"]
        lines.append(f"  Airflow            {url}, user {UI_USER}, password {sandbox.password('airflow')}")
    lines += [f'Use it:   eval "$(rowferry sandbox env{where})"', f"Stop it:  rowferry sandbox down{where}"]
    out.print("\n".join(lines), soft_wrap=True)


@app.command()
def down(folder: DirOption = DEFAULT_DIR) -> None:
    """Stop the servers, and Airflow if `up` started it. The data stays in the folder."""
    sandbox = open_sandbox(folder)
    out.print("The sandbox is down." if sandbox.down() else f"No sandbox is running in {sandbox.dir}", soft_wrap=True)


@app.command()
def env(folder: DirOption = DEFAULT_DIR) -> None:
    """Print the `export` lines that point rowferry, Airflow and psql at the sandbox."""
    sandbox = open_sandbox(folder)
    if not sandbox.is_up:
        raise ConfigError(f"No sandbox is running in {sandbox.dir}. Start it with `rowferry sandbox up`.")
    for name, value in sandbox.env.items():
        print(f"export {name}={shlex.quote(value)}")
