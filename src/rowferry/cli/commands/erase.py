"""`rowferry erase`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowferry.cli.options import ConfigArgument, JsonOption, ReportOption, open_replication
from rowferry.console import out, print_json
from rowferry.erase.erasure import OUT_OF_REACH
from rowferry.errors import ConfigError

if TYPE_CHECKING:
    from rowferry import Erasure

_KEYS_SHOWN = 10
_TABLES_SHOWN = 20


def erase(
    config_path: ConfigArgument,
    table: Annotated[str, typer.Option("--table", "-t", help="The table that had the rows.")],
    pairs: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="COLUMN=VALUE", help="Any column. Repeat it for more rows or more columns."),
    ] = None,
    path: Annotated[Path | None, typer.Option("--keys-file", help="A CSV file whose header names the columns.")] = None,
    source: Annotated[str | None, typer.Option("--source", help="Which of many sources had them.")] = None,
    past: Annotated[
        bool, typer.Option("--past", help="MySQL may still have them: erase their earlier values.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Remove them. Without this, nothing is changed.")] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove every trace of rows that MySQL no longer has, and of those that refer to them."""
    if bool(pairs) == bool(path):
        raise ConfigError("Name the rows either with --key, as in --key id=5, or with --keys-file.")
    keys = path or list(_keys(pairs or ()))
    with open_replication(config_path) as replication:
        erasure = replication.erase(table, keys, source=source, yes=yes, past=past, report=report)
    if as_json:
        print_json(erasure)
    else:
        out.print("\n".join(_lines(erasure)), soft_wrap=True)
    if erasure.erased and not erasure.complete:
        raise typer.Exit(1)


def _keys(options: Sequence[str]) -> Iterator[dict[str, str]]:
    """A column that comes again begins the next key."""
    key: dict[str, str] = {}
    for pair in (pair for option in options for pair in re.split(r",\s*(?=\w+=)", option)):
        name, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError("--key takes a column and its value, as in --key id=5.")
        if name.strip().lower() in key:
            yield key
            key = {}
        key[name.strip().lower()] = value
    yield key


def _verdict(erasure: "Erasure") -> str:
    verdict = "Erased" if erasure.erased else "Would erase"
    if erasure.not_searched:
        return f"{verdict} what could be searched"
    has_found = len(erasure.not_found) < erasure.keys or any(erasure.rows.values()) or erasure.cleared
    return verdict if has_found or erasure.originals or erasure.staged_batches else "Found nothing to erase"


def _lines(erasure: "Erasure") -> Iterator[str]:
    yield f"{_verdict(erasure)}:"
    yield from (f"  rows of {table}: {count:,}" for table, count in erasure.rows.items())
    yield from (f"  stale values in rows of {table}: {count:,}" for table, count in erasure.cleared.items())
    yield f"  set-aside originals: {erasure.originals:,}"
    yield f"  staged batches: {erasure.staged_batches:,}"
    if missing := erasure.not_found:
        yield f"No row has {len(missing):,} of the {erasure.keys:,} keys. Text must match exactly, in letter case too:"
        yield from map(_in_words, missing[:_KEYS_SHOWN])
    for kept in erasure.still_in_mysql:
        relation = "are the person's" if kept.refer_to_person else "no longer refer to the person"
        yield f"MySQL still has rows of {kept.source} that {relation}: {kept.rows:,}. They stay as it has them."
        yield from map(_in_words, kept.examples)
    if erasure.not_searched:
        yield "Could not search:"
        yield from (f"  {each}" for each in erasure.not_searched)
    if others := erasure.not_linked:
        more = f" and {len(others) - _TABLES_SHOWN:,} more, which --json lists" if others[_TABLES_SHOWN:] else ""
        yield f"No foreign key leads to {', '.join(others[:_TABLES_SHOWN])}{more}."
        yield "  If the person is in one of those, erase there too, with --table and --key."
    yield OUT_OF_REACH
    if not erasure.erased:
        yield "Nothing was changed. To erase, add --yes."


def _in_words(key: Mapping[str, str]) -> str:
    return "  " + ", ".join(f"{name} = {value!r}" for name, value in key.items())
