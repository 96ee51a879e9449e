"""`rowferry run` and `rowferry backfill`."""

from datetime import date
from typing import Annotated

import typer

from rowferry.cli.options import AdoptOption, ConfigArgument, JsonOption, SourcesOption, TablesOption, day_option
from rowferry.cli.tables import call_and_report, print_results


def run(
    config_path: ConfigArgument,
    tables: TablesOption = None,
    sources: SourcesOption = None,
    day: Annotated[date | None, day_option("--date", help="The day to load. By default, all that is new.")] = None,
    reload: Annotated[
        bool, typer.Option("--reload", help="Rebuild one table from the source, discarding rows that it no longer has.")
    ] = False,
    adopt: AdoptOption = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Let a `binlog` table lose most of its rows, as to a TRUNCATE.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Replicate one day, or up to now, with no scheduler."""
    call_and_report(
        config_path,
        lambda it: it.run(
            day, tables=tables, sources=sources, reload=reload, adopt=adopt, allow_mass_delete=allow_mass_delete
        ),
        print_results,
        as_json=as_json,
    )


def backfill(
    config_path: ConfigArgument,
    start: Annotated[date, day_option("--start-date", "--start", "-s", help="The first day.")],
    end: Annotated[date, day_option("--end-date", "--end", "-e", help="The last day, included.")],
    tables: TablesOption = None,
    sources: SourcesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replicate a range of days, in one pass."""
    call_and_report(
        config_path, lambda it: it.backfill(start, end, tables=tables, sources=sources), print_results, as_json=as_json
    )
