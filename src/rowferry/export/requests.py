"""Validates export requests. A malformed list is an error; a bad request is refused while the others proceed."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal

from more_itertools import map_reduce
from pydantic import BaseModel, ConfigDict

from rowferry.errors import ConfigError

MAX_REQUESTS = 200  # each needs a line of one Slack message
_LONGEST = {"id": 100, "table": 129, "format": 20, "crawler": 255, "email": 254}  # all keys, with max lengths
_ADDRESS = re.compile(r"[\w.%+'=-]+@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
_EXAMPLE = '{"id": "r1", "table": "prod.nps"}'

Format = Literal["parquet", "tsv"]
_FORMATS: dict[str, Format] = {"parquet": "parquet", "tsv": "tsv"}


class Request(BaseModel):
    """One export request. Each text field is a single printable line, even in a refused request."""

    model_config = ConfigDict(frozen=True)

    id: str
    table: str = ""
    format: Format = "parquet"
    crawler: str | None = None
    email: str | None = None
    refusal: str | None = None
    writes: tuple[Format, ...] = ()  # the first request for a table writes all the formats that are wanted of it


def from_json(text: str, origin: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{origin} is not JSON ({error}). Write it as [{_EXAMPLE}].") from None


def check_list(document: Any, origin: str, allowed: Collection[str]) -> list[Request]:
    """`document` is the list, or an object that has it under "requests"."""
    entries = document.get("requests") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise ConfigError(f'{origin} holds no list of requests. Write it as {{"requests": [{_EXAMPLE}]}}.')
    if len(entries) > MAX_REQUESTS:
        raise ConfigError(
            f"{origin} has {len(entries):,} requests, and a run takes at most {MAX_REQUESTS}. Split the list."
        )
    requests: list[Request] = []
    for place, entry in enumerate(entries, 1):
        requests.append(_check(entry, place, allowed, taken={request.id for request in requests}))
    return _with_one_writer_a_table(requests)


def _check(entry: Any, place: int, allowed: Collection[str], taken: Collection[str]) -> Request:
    if not isinstance(entry, dict):
        return Request(id=f"#{place}", refusal=f"A request is an object such as {_EXAMPLE}.")
    given, problems = _texts(entry)
    problems += [f"It has no `{key}`. Add one." for key in ("id", "table") if _is_blank(entry.get(key))]
    if given.get("id") in taken:
        problems.append("An earlier request has the same `id`. Give each its own.")
    table = given.get("table", "")
    if listed := _listed_as(table, allowed):
        table = listed
    elif table:
        problems.append("The table is not open for export. Name a listed one as database.table, or have it listed.")
    format = _FORMATS.get(given.get("format", "parquet").lower())
    if not format:
        problems.append(f"`format` is '{given['format']}'. Use parquet or tsv.")
    if "email" in given and not _ADDRESS.fullmatch(given["email"]):
        del given["email"]
        problems.append("`email` is not one plain address. Write it as team@example.com.")
    return Request(
        id=given.get("id", f"#{place}"),
        table=table,
        format=format or "parquet",
        crawler=given.get("crawler"),
        email=given.get("email"),
        refusal=" ".join(problems) or None,
    )


def _texts(entry: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
    """Returns the fields that are safe to display, and the problems with the others."""
    texts, problems = {}, []
    if unknown := [key for key in entry if key not in _LONGEST]:
        problems.append(f"{unknown[0]!r:.40} is not a key of a request. Use only: {', '.join(_LONGEST)}.")
    for key, longest in _LONGEST.items():
        value = entry.get(key)
        if key == "id" and type(value) is int:
            value = str(value)
        if _is_blank(value):
            continue
        if isinstance(value, str) and len(text := value.strip()) <= longest and text.isprintable():
            texts[key] = text
        else:
            problems.append(f"`{key}` must be one line of text, of at most {longest} characters.")
    return texts, problems


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _listed_as(table: str, allowed: Collection[str]) -> str | None:
    """Returns the listed table that matches, ignoring letter case unless that is ambiguous; otherwise None."""
    matches = [table] if table in allowed else [each for each in allowed if each.lower() == table.lower()]
    return matches[0] if len(matches) == 1 else None


def _with_one_writer_a_table(requests: Sequence[Request]) -> list[Request]:
    accepted = (request for request in requests if not request.refusal)
    wanted = map_reduce(accepted, lambda request: request.table, lambda request: request.format, set)
    return [
        request if request.refusal else request.model_copy(update={"writes": (*sorted(wanted.pop(request.table, ())),)})
        for request in requests
    ]
