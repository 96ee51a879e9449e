"""Checks a target's history against the target. Each check is one query, so a load beside it does no harm."""

from typing import NamedTuple

from rowferry.names import DELETED_AT, VALID_FROM, VALID_TO, VERSION
from rowferry.planning.plan import Plan
from rowferry.redshift.checksum import digest_as_in_source
from rowferry.redshift.keys import exact_terms
from rowferry.redshift.session import Warehouse, literal
from rowferry.redshift.target import companion_of


class HistoryFaults(NamedTuple):
    stale: int = 0  # keys whose current version is not their row
    overlapping: int = 0  # versions that last beyond the start of the next


def is_kept(plan: Plan) -> bool:
    recorded = plan.state.recorded.history
    return bool(plan.described.table.history and recorded and recorded.is_current)


def history_faults(warehouse: Warehouse, plan: Plan) -> HistoryFaults:
    state, layout, recorded = plan.state, plan.described.layout, plan.state.recorded.history
    if not (recorded and is_kept(plan)):
        return HistoryFaults()
    history, held = companion_of(state.target, "history"), state.companions["history"]
    columns, identity = ([each for each in some if each.name in held] for some in (layout.columns, layout.identity))
    sides = " UNION ALL ".join(
        f"SELECT {digest_as_in_source(identity, types)} AS row_identity, {digest_as_in_source(columns, types)} "
        f"AS row_digest, {weight} AS weight FROM {table.sql} WHERE {state.own(f'{ended} IS NULL', table)}"
        for table, types, ended, weight in ((state.target, state.columns, DELETED_AT, 1), (history, held, VALID_TO, -1))
    )
    unequal = f"SELECT row_identity FROM ({sides}) AS sides GROUP BY row_identity, row_digest HAVING SUM(weight) <> 0"
    ((stale,),) = warehouse.rows(f"SELECT COUNT(DISTINCT row_identity) FROM ({unequal}) AS unequal")
    key = ", ".join(exact_terms({name: held[name] for name in recorded.key if name in held}))
    following = f"LEAD({VALID_FROM}) OVER (PARTITION BY {key} ORDER BY {VALID_FROM}, {VERSION}) AS next_from"
    among = f"{VALID_TO} IS NULL OR {VALID_FROM} >= {literal(recorded.since)}" if recorded.since else "TRUE"
    rows = f"{history.sql} WHERE {state.own(among, history)}"
    versions = f"(SELECT {VALID_FROM}, {VALID_TO}, {following} FROM {rows}) AS versions"
    overlaps = f"{VALID_TO} < {VALID_FROM} OR {VALID_TO} > next_from OR {VALID_TO} IS NULL AND next_from IS NOT NULL"
    return HistoryFaults(stale, warehouse.count(versions, overlaps))
