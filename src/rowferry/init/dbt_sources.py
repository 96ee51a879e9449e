"""Writes a config's copies as a dbt `sources.yml`, whose freshness checks read the status view.

A row's read time would not do for those, since a quiet table is fresh too.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import yaml
from more_itertools import iterate, take

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import ConfigError
from rowferry.folding import by_target
from rowferry.init.propose import Proposal
from rowferry.model.schedule import next_tick
from rowferry.names import companion_name, companions_for
from rowferry.planning import targets
from rowferry.planning.past import describe_table
from rowferry.redshift.ledger_format import STATUS_VIEW
from rowferry.redshift.session import literal, quote
from rowferry.redshift.summaries import has_ledger
from rowferry.redshift.target import TargetState
from rowferry.run.presence import Sightings, time_between_heartbeats

NOT_TEXT_TO_DBT = re.compile(r'[{}"\\]')  # dbt renders names as templates, and does not escape them in SQL
_TICKS = 2500  # enough to meet the longest gap of a schedule that rests at night or at weekends
_COMPANIONS = {"deleted": "The rows that have left {}.", "history": "Every version of each row of {}."}


@dataclass(frozen=True)
class Copy:
    table: Table
    comments: Mapping[str, str] = field(default_factory=dict)  # by column, and the table's under an empty name
    heartbeat: timedelta | None = None  # how often `follow` says that it is current


def copies_in(catalog: Catalog, tables: Iterable[Table]) -> Iterator[Copy]:
    """Many sources share a target, which the first describes."""
    config, servers = catalog.config, catalog.servers
    firsts = [own[0] for own in by_target(catalog.present(tables))]
    states, schema = targets.inspected(catalog, firsts), config.target.schema_name
    seen = servers.in_warehouse(lambda each: Sightings.read(each, config) if has_ledger(each, schema) else None)
    heartbeat = time_between_heartbeats(is_serverless=servers.connections.is_serverless(config.target.conn_id))

    def copy(table: Table) -> Copy:
        is_followed = table.follows_log and (not table.schedule or (seen and seen.is_followed(table)))
        state = states.get(table.id)
        described = describe_table(catalog, table, state if isinstance(state, TargetState) else None)
        return Copy(table, described.comments, heartbeat if is_followed else None)

    yield from waiting.together([partial(copy, table) for table in firsts], servers.max_connections)


def proposed_copies(config: Config, proposal: Proposal) -> Iterator[Copy]:
    """`init` asks no warehouse, which says what is hidden, so these have no comments."""
    entries = {each.target: each for each in config.entries}
    for each in proposal.tables:
        yield Copy((entries.get(each.target) or config.patterns[0]).model_copy(update={"target": each.target}))


def sources_text(config: Config, copies: Iterable[Copy]) -> str:
    schema = config.target.schema_name
    if NOT_TEXT_TO_DBT.search(schema):
        raise ConfigError(f"dbt cannot name the schema '{schema}'. Choose one without braces, quotes or backslashes.")
    named, text = list[dict[str, Any]](), ""
    for copy in copies:
        if NOT_TEXT_TO_DBT.search(copy.table.target):
            text += f"# Left out, since dbt cannot name it: {copy.table.target!a}\n"
        else:
            named += _entries(config, copy)
    source = {
        "name": re.sub(r"\W", "_", config.name),
        "schema": schema,
        "quoting": {"schema": True, "identifier": True},
    }
    document = {"version": 2, "sources": [source | {"tables": named}]}
    return text + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=200)


def write_new_file(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"Cannot create {path}: {error.strerror}. Name a new file in a folder that exists.") from None


def _entries(config: Config, copy: Copy) -> Iterator[dict[str, Any]]:
    table, comments = copy.table, {name: _as_text(text) for name, text in copy.comments.items()}

    def entry(name: str, description: str | None) -> dict[str, Any]:
        named = (each for each in comments if each and not NOT_TEXT_TO_DBT.search(each))
        columns = [{"name": each, "description": comments[each]} for each in named]
        return {"name": name} | {
            key: each for key, each in (("description", description), ("columns", columns)) if each
        }

    yield entry(table.target, comments.get("")) | {"config": _freshness(config, copy)}
    for each in companions_for(table.deletes, table.history):
        yield entry(companion_name(table.target, each), _COMPANIONS[each].format(table.target))


def _freshness(config: Config, copy: Copy) -> dict[str, Any]:
    """It warns when one load is overdue, and fails when two are."""
    table = copy.table
    gap = copy.heartbeat or (table.schedule and _longest_gap(table.schedule, config.timezone))
    if not gap or table.paused:
        return {"freshness": None}
    slack = max(config.overdue_after, config.max_lag) if copy.heartbeat else config.overdue_after
    limits = {"warn_after": _period(gap + slack), "error_after": _period(2 * gap + slack)}
    status = quote(config.target.schema_name, STATUS_VIEW)
    query = f"SELECT MIN(fresh_as_of) FROM {status} WHERE table_name = {literal(table.target)}"
    return {"loaded_at_query": query, "freshness": limits}


@cache
def _longest_gap(schedule: str, timezone: str) -> timedelta:
    ticks = take(_TICKS, iterate(partial(next_tick, schedule, ZoneInfo(timezone)), datetime.now(UTC)))
    return max(later - earlier for earlier, later in pairwise(ticks[1:]))


def _period(length: timedelta) -> dict[str, Any]:
    minutes = math.ceil(length / timedelta(minutes=1))
    return {"count": minutes, "period": "minute"} if minutes % 60 else {"count": minutes // 60, "period": "hour"}


def _as_text(comment: str) -> str:
    """dbt renders a description as a template."""
    return comment.replace("{", "{{ '{' }}")
