"""`rowferry takeover`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from more_itertools import map_reduce

from rowferry.cli.options import ConfigArgument, JsonOption, ReportOption, TablesOption, open_replication
from rowferry.console import out, print_json
from rowferry.folding import some_of

if TYPE_CHECKING:
    from rowferry.takeover.result import Difference, TakenTable, Takeover

_SHOWN_OF_EACH_KIND = 20
_SIDES = {"old": "the old copy", "ours": "our copy", "both": "both copies", "unknown": "one of the copies"}


def takeover(
    config_path: ConfigArgument,
    old_schema: Annotated[str, typer.Option("--from", metavar="SCHEMA", help="The schema that the old tool loads.")],
    tables: TablesOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Switch. Without this, nothing is changed.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put the old tables back.")] = False,
    erased_there_too: Annotated[
        bool, typer.Option("--erased-there-too", help="Those whom you have erased are gone from the old tables too.")
    ] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check another tool's tables against our copies, and put views of ours in their place."""
    with open_replication(config_path) as replication:
        from rowferry.takeover.result import TakeoverRefusedError

        try:
            found = replication.takeover(
                old_schema, tables=tables, yes=yes, undo=undo, erased_there_too=erased_there_too, report=report
            )
        except TakeoverRefusedError as error:
            found = error.takeover
    if as_json:
        print_json(found)
    else:
        out.print("\n".join(_lines(found)), soft_wrap=True)
    if found.outcome == "refused" or not all(each.is_ours_right for each in found.tables):
        raise typer.Exit(1)


def _lines(found: "Takeover") -> Iterator[str]:
    for table in found.tables:
        yield _heading(table)
        yield from (f"  {line}" for line in _details(table))
    for title, names in (
        ("No partner in the config, so nothing will keep these current", found.only_in_old),
        (f"No partner in {found.old_schema}", found.only_in_ours),
        ("Not paired, since it would be a guess; rename one", found.ambiguous),
        ("What depends on the old tables", [f"{each.kind} {each.name}: {each.fate}" for each in found.dependents]),
        ("Refused" if found.outcome == "refused" else "Before it can switch", found.refusals),
    ):
        yield from [f"{title}:", *(f"  {each}" for each in names)] if names else ()
    states = Counter(each.state for each in found.tables)
    yield {
        "reported": "Nothing was changed. To switch, stop the old tool and add --yes.",
        "refused": f"Tables switched: {states['switched']:,}. Put that right, and run it again.",
        "switched": f"Tables switched: {states['switched']:,}. Keep rowferry running. --undo puts the old tables back.",
        "undone": f"Tables put back: {states['put back']:,}. They date from the switch, so start the old tool again.",
    }[found.outcome]


def _heading(table: "TakenTable") -> str:
    names = f"{table.old_table}{f' ({table.tool})' if table.tool else ''} and {table.target}"
    counts = [f"{table.rows_compared:,} rows compared, {table.rows_differing:,} differ"] if table.verification else []
    return f"{names}: {', '.join([*counts, *[table.state] * (table.state != 'beside')]) or 'not compared'}"


def _details(table: "TakenTable") -> Iterator[str]:
    yield from filter(None, [table.error])
    for (kind, _), own in map_reduce(table.differences, lambda each: (each.kind, each.wrong)).items():
        yield from map(_in_words, own[:_SHOWN_OF_EACH_KIND])
        if more := len(own[_SHOWN_OF_EACH_KIND:]):
            yield f"{kind}: {more:,} more, which --json lists"
    if (check := table.verification) and (not check.passes or check.is_behind):
        yield from [
            check.summary,
            *(f"against MySQL, our copy has {each}" for each in check.examples[:_SHOWN_OF_EACH_KIND]),
        ]
    for title, names in (
        ("values that the old type has lost part of", [f"{name} ({n:,})" for name, n in table.lossy_values.items()]),
        ("no partner, so NULL in the view", table.only_in_old),
        ("not in the old table, so not in the view", table.only_in_ours),
        ("hidden, dropped or of another kind, so not compared", table.not_compared),
        ("another type in the view", [f"{name} {type}" for name, type in table.changed_types.items()]),
        ("readers, who get the view", table.readers),
    ):
        yield from [f"{title}: {some_of(names, 50)}"] if names else ()
    if table.deleted_rows or table.past_versions:
        yield f"carried over by the switch: {table.deleted_rows:,} deleted rows, {table.past_versions:,} past versions"
    yield from table.notes


def _in_words(difference: "Difference") -> str:
    key = ", ".join(f"{name} = {value!r}" for name, value in (difference.key or {}).items()) or "a row"
    return f"{difference.kind} in {_SIDES[difference.wrong]}: {key}" + (
        f" ({difference.column})" if difference.column else ""
    )
