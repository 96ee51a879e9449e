"""`rowferry retire`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry.cli.options import ConfigArgument, JsonOption, open_replication
from rowferry.console import out, print_json

if TYPE_CHECKING:
    from rowferry import Retirement


def retire(
    config_path: ConfigArgument,
    table: Annotated[str, typer.Option("--table", "-t", help="The copy, or its table in MySQL.")],
    yes: Annotated[bool, typer.Option("--yes", help="Drop it. Without this, nothing is changed.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Drop a copy, with its archive, its history and its files in S3."""
    with open_replication(config_path) as replication:
        retirement = replication.retire(table, yes=yes)
    if as_json:
        print_json(retirement)
    else:
        out.print("\n".join(_lines(retirement)), soft_wrap=True)


def _lines(found: "Retirement") -> Iterator[str]:
    yield "Dropped:" if found.retired else "Would drop:"
    yield from (f"  {table}, with {rows:,} rows" for table, rows in found.tables.items())
    yield f"  staged files: {found.staged_files:,}"
    yield f"  set-aside originals: {found.originals:,}"
    if found.views:
        yield f"First drop the views that read it: {', '.join(found.views)}."
    if found.is_listed:
        yield "The config still has this table, so the next run copies it again. Take it off, or add it to `skip`."
    if not found.retired:
        yield "Nothing was changed. To drop it, with the deleted rows and past versions that MySQL lacks, add --yes."
