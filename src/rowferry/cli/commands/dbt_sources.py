"""`rowferry dbt-sources`."""

import sys
from contextlib import redirect_stdout

import typer

from rowferry.cli.options import ConfigArgument, TablesOption, open_replication


def dbt_sources(config_path: ConfigArgument, tables: TablesOption = None) -> None:
    """Print a dbt sources.yml for the copies, their archives and their histories."""
    with redirect_stdout(sys.stderr), open_replication(config_path) as replication:  # Airflow's plugins may print
        text = replication.dbt_sources(tables=tables)
    typer.echo(text, nl=False)
