"""The `rowferry` command. Each module in `commands` adds its own, and imports heavy libraries only when run."""

import importlib
import pkgutil
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from rowferry.cli import commands
from rowferry.console import print_error, show_waits
from rowferry.errors import RowferryError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Keep Amazon Redshift tables equal to MySQL tables, through S3.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # the pretty form can print local variables, and so secrets
    )
    app.callback()(_before_any_command)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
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


def main() -> None:
    show_waits()
    try:
        build_app()(prog_name="rowferry")
    except RowferryError as error:
        print_error(error)
        sys.exit(error.exit_status)
