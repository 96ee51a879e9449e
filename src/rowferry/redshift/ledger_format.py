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


def has_origin(warehouse: Warehouse, schema: str) -> bool:
    return "origin" in catalog.columns(warehouse, Target(schema, LEDGER))


def entries(schema: str, has_origin: bool = True) -> str:
    """What follows FROM in a query on the ledger. Only a load migrates it, so it may still lack `origin`."""
    ledger = quote(schema, LEDGER)
    return ledger if has_origin else f"(SELECT *, CAST(NULL AS VARCHAR(1)) AS origin FROM {ledger}) AS ledger"


def sql(name: str, schema: str, has_origin: bool = True) -> str:
    """Reads one of the .sql files beside this module, and fills in the schema's names."""
    text = files(__package__).joinpath(f"{name}.sql").read_text().strip()
    freshness = sql("freshness", schema, has_origin) if "{freshness}" in text else ""
    return text.format(ledger=entries(schema, has_origin), status=quote(schema, STATUS_VIEW), freshness=freshness)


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
    adding = f"ALTER TABLE {ledger.sql} ADD COLUMN origin VARCHAR(1024) ENCODE ZSTD"
    return [] if has_origin(warehouse, ledger.schema) else [adding]


MIGRATIONS = {  # by the version that each leads to
    2: Migration(_with_owner),
    3: Migration(
        lambda _, __, state: state | {"signature": state["shape"]},
        lambda warehouse, ledger: [sql("status_view", ledger.schema, has_origin(warehouse, ledger.schema))],
    ),
    4: Migration(statements=_adding_origin),
    5: Migration(lambda _, __, state: state | {"is_empty": (state.get("checkpoint") or {}).get("is_empty", False)}),
    6: Migration(),  # the state has new fields, with defaults
    7: Migration(statements=lambda _, ledger: [sql("status_view", ledger.schema)]),  # a row for each source
    8: Migration(),  # the state has new fields, with defaults
}
FORMAT_VERSION = max(MIGRATIONS)
