"""When each table last had its scheduled load or verification, and whether a DAG does that work."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from rowferry.redshift.ledger_format import entries, has_origin
from rowferry.redshift.session import Warehouse, placeholders
from rowferry.redshift.summaries import Place, has_ledger

Work = Literal["load", "verification"]

_KINDS: Mapping[Work, str] = {
    "load": "kind IN ('run', 'reload') AND outcome = 'loaded'",
    "verification": "kind IN ('verify', 'verify_slice')",
}
# A wrong clock may have dated an entry far ahead, which must not stand for all the turns until then.
_TURNS = """
SELECT table_name, origin, MIN(CASE WHEN outcome = 'loaded' THEN finished_at END),
       MAX(CASE WHEN {is_done} THEN LEAST(read_until, read_at, finished_at) END),
       MAX(CASE WHEN {is_done} AND logical_date IS NOT NULL THEN finished_at END),
       MAX(CASE WHEN {is_done} AND logical_date IS NOT NULL AND finished_at > DATEADD(day, -40, SYSDATE)
                THEN seconds END)
FROM {ledger} WHERE table_name IN ({tables}) AND finished_at < DATEADD(minute, 5, SYSDATE) GROUP BY 1, 2"""


class Turn(NamedTuple):
    first_loaded_at: datetime | None = None
    done_at: datetime | None = None  # a load for an earlier day counts only up to that day's end
    dag_ended_at: datetime | None = None  # of the last that was for a logical date
    dag_seconds: float | None = None  # the longest that one of those has lately taken


def read_turns(warehouse: Warehouse, schema: str, work: Work, tables: Collection[str]) -> Mapping[Place, Turn]:
    turns: dict[Place, Turn] = defaultdict(Turn)
    if tables and has_ledger(warehouse, schema):
        ledger = entries(schema, has_origin(warehouse, schema))
        query = _TURNS.format(is_done=_KINDS[work], ledger=ledger, tables=placeholders(tables))
        for table, origin, first, done, by_dag, seconds in warehouse.rows(query, list(tables)):
            first, done, by_dag = (each and each.replace(tzinfo=UTC) for each in (first, done, by_dag))
            turns[table, origin] = Turn(first, done, by_dag, seconds)
    return turns
