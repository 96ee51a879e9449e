"""The ledger's storage format, and the migrations from earlier versions. To change the format, add a migration."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from rowferry.redshift import catalog
from rowferry.redshift.session import Target, Warehouse, quote

LEDGER = "_rowferry_ledger"
STATUS_VIEW = "_rowferry_status"

State = dict[str, Any]


@dataclass(frozen=True)
class Migration:
    """Entries are never rewritten, so an old entry's state is upgraded each time it is read."""

    upgrade_state: Callable[[Warehouse, Target, State], State] = lambda warehouse, target, state: state
    statements: Callable[[Warehouse, Target], list[str]] = lambda warehouse, ledger: []  # must be safe to repeat


def sql(name: str, schema: str) -> str:
    """Reads one of the .sql files beside this module, and fills in the schema's names."""
    text = files(__package__).joinpath(f"{name}.sql").read_text().strip()
    freshness = sql("freshness", schema) if "{freshness}" in text else ""
    return text.format(ledger=quote(schema, LEDGER), status=quote(schema, STATUS_VIEW), freshness=freshness)


def _with_owner(warehouse: Warehouse, target: Target, state: State) -> State:
    """Adds the owner to a version 1 state: the last config to load the table or, failing that, the last query."""
    rows = warehouse.rows(
        f"SELECT source, kind FROM {quote(target.schema, LEDGER)} WHERE table_name = %s AND outcome = 'loaded' "
        "ORDER BY CASE WHEN kind = 'query' THEN 1 ELSE 0 END, sequence DESC LIMIT 1",
        [target.table],
    )
    owner = {"source": rows[0][0], "is_query": rows[0][1] == "query"} if rows else None
    return state | {"owner": owner, "mark_read_at": state["latest_read_at"]}


def _adding_origin(warehouse: Warehouse, ledger: Target) -> list[str]:
    is_there = "origin" in catalog.columns(warehouse, ledger)
    return [] if is_there else [f"ALTER TABLE {ledger.sql} ADD COLUMN origin VARCHAR(1024) ENCODE ZSTD"]


MIGRATIONS = {  # by the version that each leads to
    2: Migration(_with_owner),
    3: Migration(
        lambda _, __, state: state | {"signature": state["shape"]},
        lambda _, ledger: [sql("status_view", ledger.schema)],
    ),
    4: Migration(statements=_adding_origin),
    5: Migration(lambda _, __, state: state | {"is_empty": (state.get("checkpoint") or {}).get("is_empty", False)}),
    6: Migration(),  # the state has new fields, with defaults
}
FORMAT_VERSION = max(MIGRATIONS)
