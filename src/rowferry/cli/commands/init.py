"""`rowferry init`."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from rowferry.cli.options import JsonOption, airflow_connections
from rowferry.console import err, print_json


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


def init(
    database: Annotated[str, _option("DB", "The MySQL database to read, or a pattern with * for many.", "--database")],
    bucket: Annotated[str, _option("BUCKET", "The S3 bucket for staged files.", "--bucket")],
    schema: Annotated[str, _option("SCHEMA", "The Redshift schema of the copies.", "--schema")],
    iam_role: Annotated[str, _option("ARN", "The role with which COPY reads the bucket.")] = "default",
    wanted: Annotated[list[str] | None, _option("PATTERN", "Only these; may be repeated.", "--table", "-t")] = None,
    unwanted: Annotated[list[str] | None, _option("PATTERN", "Not these.", "--exclude-table", "-x")] = None,
    name: Annotated[str | None, _option("NAME", "The config's name. Default: the database's.", "--name")] = None,
    source_conn_id: Annotated[str, _option("ID", "The Airflow connection to MySQL.")] = "mysql_default",
    staging_conn_id: Annotated[str, _option("ID", "The Airflow connection to AWS.")] = "aws_default",
    target_conn_id: Annotated[str, _option("ID", "The Airflow connection to Redshift.")] = "redshift_default",
    no_binlog: Annotated[bool, typer.Option("--no-binlog", help="Choose only modes that poll.")] = False,
    dbt_sources: Annotated[Path | None, _option("FILE", "Also write a dbt sources.yml to this new file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a commented config for a live database."""
    from rowferry.config import Config, parse_model
    from rowferry.init.config_text import Settings, config_text
    from rowferry.init.dbt_sources import proposed_copies, sources_text, write_new_file
    from rowferry.init.propose import database_to_survey, propose
    from rowferry.mysql.session import Source
    from rowferry.names import slug

    settings = Settings(
        name or slug(database.replace("*", "all")),
        database,
        bucket,
        schema,
        iam_role,
        source_conn_id,
        staging_conn_id,
        target_conn_id,
    )
    config = settings.checked()
    # Airflow's log and its plugins write to stdout, which is about to become the config.
    with redirect_stdout(sys.stderr), Source(connections := airflow_connections(), config.source.conn_ids[0]) as source:
        surveyed = database_to_survey(source, config)
        proposal = propose(connections, source, surveyed, wanted or (), unwanted or (), use_log=not no_binlog)
    text = config_text(settings, proposal, surveyed)
    if dbt_sources:
        copies = proposed_copies(parse_model(text, "the new config", Config), proposal)
        write_new_file(dbt_sources, sources_text(config, copies))
    if as_json:
        tables = [asdict(table) | {"mode": table.mode} for table in proposal.tables]
        whole = {name: getattr(proposal, name) for name in ("timezone", "left_out", "no_binlog_because")}
        print_json({"config": text, "tables": tables} | whole)
        return
    typer.echo(text, nl=False)
    modes = Counter(table.mode for table in proposal.tables)
    counts = ", ".join(f"{modes[mode]} {mode}" for mode in ("binlog", "upsert", "replace"))
    personal = sum(len(table.personal_columns) for table in proposal.tables)
    secrets = sum(len(table.sensitive) for table in proposal.tables) - personal
    err.print(
        f"Tables: {counts}, {len(proposal.left_out)} left out.\n"
        f"Columns left out as likely credentials: {secrets}. Copied, though likely personal data: {personal}.\n"
        "Read the comments, then try the set-up with `rowferry doctor CONFIG`."
    )
