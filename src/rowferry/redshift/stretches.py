"""Keeps a look at the ledger as cheap after a million loads as after one.

A target's entries come in stretches of a thousand. When one ends, an entry notes where the next begins, so that the
sort key lets Redshift skip all earlier ones. And the states that no query will need again are cleared.
"""

from collections.abc import Collection, Mapping
from itertools import chain

from more_itertools import map_reduce

from rowferry.names import OWN_PREFIX
from rowferry.redshift.ledger_format import LEDGER, entries, has_origin
from rowferry.redshift.session import Warehouse, placeholders, quote
from rowferry.redshift.state_text import LASTING_LENGTH, LASTING_START

LENGTH = 1000
ENTRIES = f"{OWN_PREFIX}_stretches"  # in place of a table's name in the ledger; `source` has that

# Queries on past states look for the first load, the last or the latest read with some column, mask, filter or owner.
_CLEARING = f"""
UPDATE {{ledger}} SET state = NULL WHERE table_name = %s AND state IS NOT NULL AND sequence IN (
    SELECT sequence FROM (
        SELECT sequence, lasting, LAG(lasting) OVER (PARTITION BY origin ORDER BY sequence) AS earlier,
               LEAD(lasting) OVER (PARTITION BY origin ORDER BY sequence) AS later,
               read_at, LEAD(read_at) OVER (PARTITION BY origin ORDER BY sequence) AS later_read_at
        FROM (
            SELECT sequence, origin, read_at, LEFT(state, {LASTING_LENGTH}) AS lasting FROM {{entries}}
            WHERE table_name = %s AND kind = 'run' AND outcome = 'loaded' AND state IS NOT NULL
        ) AS loads
    ) AS neighbours
    WHERE lasting = earlier AND lasting = later AND read_at <= later_read_at AND STRPOS(lasting, %s) = 1
)"""


def start_of(sequence: int) -> int:
    return sequence - sequence % LENGTH


def since(reached: Mapping[str, int]) -> tuple[str, list[str]]:
    """Returns a condition, with its parameters, for each table's entries from the stretch that it has reached."""
    by_start = map_reduce(reached, lambda table: start_of(reached[table]))
    terms = (f"sequence >= {start:d} AND table_name IN ({placeholders(own)})" for start, own in by_start.items())
    return f"({' OR '.join(terms)})", list(chain(*by_start.values()))


def reached_by(warehouse: Warehouse, schema: str, tables: Collection[str]) -> dict[str, int]:
    sql = f"SELECT source, MAX(sequence) FROM {quote(schema, LEDGER)} WHERE table_name = %s GROUP BY 1"
    noted = dict(warehouse.rows(sql, [ENTRIES]))
    return {table: noted.get(table, 0) for table in tables}


def clear_states(warehouse: Warehouse, schema: str, tables: Collection[str]) -> None:
    """Each is a transaction of its own: one that also inserted into the ledger could deadlock with another."""
    ledger, relation = entries(schema), entries(schema, has_origin(warehouse, schema))
    for table in tables:
        warehouse.execute(_CLEARING.format(ledger=ledger, entries=relation), [table, table, LASTING_START])
