"""The ledger's storage format, and the migrations from earlier versions. To change the format, add a migration."""

import re
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from rowferry import waiting
from rowferry.model.signature import Signature
from rowferry.model.state import Owner
from rowferry.model.withheld import Filter, Withheld, where_digest
from rowferry.redshift import catalog
from rowferry.redshift.errors import StatementError
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.retries import with_retries

LEDGER = "_rowferry_ledger"
STATUS_VIEW = "_rowferry_status"
EFFECT_COLUMNS = ("rows_new", "rows_changed", "rows_deleted")
_FIRST_COLUMNS = (
    "format_version, table_name, sequence, batch_id, kind, mode, outcome, source, logical_date, read_from, read_until, "
    "read_at, finished_at, seconds, rows_read, rows_written, rows_gone, bytes_staged, zero_dates, values_set_aside, "
    "differences, mark, note, state"
)

State = dict[str, Any]

_turn = threading.Lock()


@dataclass(frozen=True)
class Migration:
    """Entries are never converted in place, so an old entry's state is upgraded each time it is read.

    The status view is created anew after any migration.
    """

    upgrade_state: Callable[[Warehouse, Target, State], State] = lambda warehouse, target, state: state
    statements: Callable[[Warehouse, Target], list[str]] = lambda warehouse, ledger: []  # must be safe to repeat


def has_origin(warehouse: Warehouse, schema: str) -> bool:
    return "origin" in catalog.columns(warehouse, Target(schema, LEDGER))


def lacks_origin(error: StatementError) -> bool:
    """Whether a statement failed because the ledger has not been migrated."""
    return bool(re.search(r'column "origin".* does not exist', str(error)))


def entries(schema: str, has_origin: bool = True) -> str:
    """What follows FROM in a query on the ledger. Only a load migrates it, so it may still lack `origin`."""
    ledger = quote(schema, LEDGER)
    if has_origin:
        return ledger
    # Not `*`: another load may add `origin` before this query runs.
    return f"(SELECT {_FIRST_COLUMNS}, CAST(NULL AS VARCHAR(1)) AS origin FROM {ledger}) AS ledger"


def sql(name: str, schema: str, has_origin: bool = True) -> str:
    """Reads one of the .sql files beside this module, and fills in the schema's names."""
    text = files(__package__).joinpath(f"{name}.sql").read_text().strip()
    parts = {part: sql(part, schema, has_origin) for part in ("freshness", "checks") if f"{{{part}}}" in text}
    return text.format(ledger=entries(schema, has_origin), status=quote(schema, STATUS_VIEW), **parts)


def migrations(warehouse: Warehouse, schema: str) -> list[list[str]]:
    """Returns the transactions that bring an existing ledger up to date. Each ends by noting the version reached."""
    ledger = Target(schema, LEDGER)
    if not (versions := range(version_in(catalog.comment_on(warehouse, ledger)) + 1, FORMAT_VERSION + 1)):
        return []
    steps = ((version, MIGRATIONS[version].statements(warehouse, ledger)) for version in versions)
    altering = [[*statements, noting_version(schema, version)] for version, statements in steps if statements]
    # The view comes last and alone, so that no transaction waits for it while it holds the ledger's lock.
    return [*altering, [sql("status_view", schema), noting_version(schema, FORMAT_VERSION)]]


def migrate(warehouse: Warehouse, schema: str) -> None:
    """Each step commits separately, so if this call is killed, the next one resumes where it stopped."""

    def attempt() -> None:
        with one_at_a_time():
            for statements in migrations(warehouse, schema):  # asked again, as another thread may have done it
                execute_together(warehouse, statements)

    if migrations(warehouse, schema):
        with_retries(attempt)  # another process may be doing the same


def one_at_a_time() -> AbstractContextManager[None]:
    """The tables of one run would all create or migrate the ledger at once, and conflict."""
    return waiting.holding(_turn, "another table to set up the ledger")


def execute_together(warehouse: Warehouse, statements: Iterable[str]) -> None:
    with warehouse.transaction():
        for statement in statements:
            warehouse.execute(statement)


def version_in(comment: str) -> int:
    noted = re.search(r"rowferry format (\d+)", comment)
    return int(noted[1]) if noted else 1


def noting_version(schema: str, version: int) -> str:
    return f"COMMENT ON TABLE {quote(schema, LEDGER)} IS 'rowferry format {version}'"


def _with_owner(warehouse: Warehouse, target: Target, state: State) -> State:
    """Adds the owner to a version 1 state: the last config to load the table or, failing that, the last query."""
    rows = warehouse.rows(
        f"SELECT source, kind FROM {quote(target.schema, LEDGER)} WHERE table_name = %s AND outcome = 'loaded' "
        "ORDER BY CASE WHEN kind = 'query' THEN 1 ELSE 0 END, sequence DESC LIMIT 1",
        [target.table],
    )
    owner = {"source": rows[0][0], "is_query": rows[0][1] == "query"} if rows else None
    return state | {"owner": owner, "mark_read_at": state["latest_read_at"]}


def _with_withheld(warehouse: Warehouse, target: Target, state: State) -> State:
    """Until version 8, only the signature and the owner said what was hidden."""
    owner = Owner.model_validate(state["owner"]) if state["owner"] else None
    has_where = owner and owner.where not in (None, where_digest(None), where_digest("TRUE"), where_digest("true"))
    rows = Filter(digest=str(owner.where), source=owner.source) if owner and has_where else None
    withheld = Withheld.of(Signature.model_validate(state["signature"]).hiding, rows=rows)
    return state | {"withheld": withheld, "has_archived_withdrawn": bool(rows)}


def _adding_origin(warehouse: Warehouse, ledger: Target) -> list[str]:
    adding = f"ALTER TABLE {ledger.sql} ADD COLUMN origin VARCHAR(1024) ENCODE ZSTD"
    return [] if has_origin(warehouse, ledger.schema) else [adding]


def _adding_effects(warehouse: Warehouse, ledger: Target) -> list[str]:
    held = catalog.columns(warehouse, ledger)
    return [f"ALTER TABLE {ledger.sql} ADD COLUMN {name} BIGINT" for name in EFFECT_COLUMNS if name not in held]


MIGRATIONS = {  # by the version that each leads to
    2: Migration(_with_owner),
    3: Migration(lambda _, __, state: state | {"signature": state["shape"]}),
    4: Migration(statements=_adding_origin),
    5: Migration(lambda _, __, state: state | {"is_empty": (state.get("checkpoint") or {}).get("is_empty", False)}),
    6: Migration(),  # the state has new fields, with defaults
    7: Migration(),  # the view has a row for each source
    8: Migration(_with_withheld, _adding_effects),  # and the view drops retired tables, and verdicts before a reload
}
FORMAT_VERSION = max(MIGRATIONS)
