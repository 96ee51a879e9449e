"""The `rowferry` command. The modules in `commands` import heavy libraries only when run."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from rowferry import garbage
from rowferry.cli.commands import (
    dbt_sources,
    demo,
    doctor,
    erase,
    follow,
    init,
    plan,
    produce,
    retire,
    run,
    sandbox,
    schema,
    status,
    takeover,
    verify,
)
from rowferry.cli.log_lines import SHOWN_LOGS
from rowferry.console import print_error, show_log
from rowferry.errors import RowferryError

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Set up": [dbt_sources.dbt_sources, doctor.doctor, init.init, plan.plan, schema.schema, takeover.takeover],
    "Replicate": [erase.erase, follow.follow, retire.retire, run.run, run.backfill, verify.verify],
    "Watch": [status.status, status.restart],
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Keep Amazon Redshift tables equal to MySQL tables, through S3.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # the pretty form can print local variables, and so secrets
    )
    app.callback()(_before_any_command)
    app.command()(demo.demo)
    for panel, commands in _PANELS.items():
        for command in commands:
            app.command(rich_help_panel=panel)(command)
    app.add_typer(produce.app, name="produce")
    app.add_typer(sandbox.app, name="sandbox")
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"rowferry {version('rowferry')}")
        raise typer.Exit


def _before_any_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@garbage.collected_rarely()
def main() -> None:
    atexit.register(gc.freeze)  # spares the search for garbage as it exits
    for name in SHOWN_LOGS:
        show_log(f"rowferry.{name}", logging.INFO, style="dim")
    try:
        build_app()(prog_name="rowferry")
    except RowferryError as error:
        print_error(error)
        sys.exit(error.exit_status)
