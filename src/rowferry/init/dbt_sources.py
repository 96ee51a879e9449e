"""Writes a proposal as a dbt `sources.yml`, whose freshness checks read the status view."""

import re
from pathlib import Path

import yaml

from rowferry.config import Config
from rowferry.errors import ConfigError
from rowferry.init.propose import Proposal
from rowferry.redshift.ledger_format import STATUS_VIEW
from rowferry.redshift.session import literal, quote

# An hour more than one daily run, and than two.
_FRESHNESS = {"warn_after": {"count": 25, "period": "hour"}, "error_after": {"count": 49, "period": "hour"}}
_NOT_TEXT_TO_DBT = re.compile(r'[{}"\\]')  # dbt renders names as templates, and does not escape them in SQL


def write_dbt_sources(path: Path, config: Config, proposal: Proposal) -> list[str]:
    """Returns the tables that it has left out. A row's read time would not do: a quiet table is fresh too."""
    schema, targets = config.target.schema_name, [table.target for table in proposal.tables]
    if _NOT_TEXT_TO_DBT.search(schema):
        raise ConfigError(f"dbt cannot name the schema '{schema}'. Choose one without braces, quotes or backslashes.")
    fresh_as_of = f"SELECT MIN(fresh_as_of) FROM {quote(schema, STATUS_VIEW)} WHERE table_name = "
    left_out = list(filter(_NOT_TEXT_TO_DBT.search, targets))
    source = {
        "name": re.sub(r"\W", "_", config.name),
        "schema": schema,
        "quoting": {"schema": True, "identifier": True},
        "config": {"freshness": _FRESHNESS},
        "tables": [
            {"name": name, "config": {"loaded_at_query": fresh_as_of + literal(name)}}
            for name in targets
            if name not in left_out
        ],
    }
    try:
        with path.open("x", encoding="utf-8") as file:
            yaml.safe_dump({"version": 2, "sources": [source]}, file, sort_keys=False, allow_unicode=True, width=200)
    except OSError as error:
        raise ConfigError(f"Cannot create {path}: {error.strerror}. Name a new file in a folder that exists.") from None
    return left_out
