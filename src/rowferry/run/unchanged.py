"""Finds the tables that a run need not load, since the target already has exactly the rows that it would read.

All of them together cost the warehouse a few queries and one INSERT into the ledger, which records that they are fresh.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from typing import NamedTuple

from more_itertools import chunked

from rowferry import waiting
from rowferry.compare.buckets import Buckets
from rowferry.compare.target_scan import TargetScan
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError
from rowferry.load import companions
from rowferry.load.comments import digests_of
from rowferry.load.plan import entry_of, pending_changes
from rowferry.load.result import Result
from rowferry.model.log_position import Place
from rowferry.model.schema import AddColumn
from rowferry.mysql import checksum, queries
from rowferry.mysql.catalog import bytes_in_a_row
from rowferry.mysql.session import Source, all_of, quote
from rowferry.names import SET_ASIDE
from rowferry.outcomes import Value, for_each
from rowferry.planning import leftovers, targets
from rowferry.planning.plan import Plan, plan_table
from rowferry.planning.withdrawn import WithdrawnRows
from rowferry.redshift import ledger, readers
from rowferry.redshift import session as redshift
from rowferry.redshift.ledger_format import FORMAT_VERSION
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of
from rowferry.run.job import Unchanged
from rowferry.run.log.followed import Followed
from rowferry.run.request import Request
from rowferry.servers import Servers

MOST_ROWS_COMPARED = 50_000  # a larger read is simply made, since a checksum that differs would be wasted
SMALL_ROWS, SMALL_BYTES = 20_000, 16 << 20
MOST_LOG_BYTES_READ_AGAIN = 16 << 20
LONGEST_LOOK = timedelta(seconds=20)  # the other tables wait for it
_TABLES_IN_A_QUERY = 50

_Total = tuple[int, int]  # rows, and the sum of their digests


class Changed(NamedTuple):
    plan: Plan
    is_small: bool  # its read is so short that other tables can wait for it


def find_unchanged(catalog: Catalog, request: Request, tables: Sequence[Table]) -> dict[str, Unchanged | Changed]:
    """Takes polled tables. Leaves any fault for the table's own run to meet and report."""
    servers, states = catalog.servers, briefly(request, partial(targets.inspected, catalog, tables)) or {}

    def look(table: Table) -> tuple[Changed, _Total | None]:
        plan = plan_table(catalog, table, request.interval, state=states[table.id])
        with servers.source(table.conn_id) as source:
            rows = cache(partial(queries.estimate_rows, source, plan.described.relation, plan.among))
            changed = Changed(plan, bool(tables[1:]) and _is_small(source, plan, rows()))
            total = _source_total(source, plan, rows) if is_as_recorded(plan) else None
            # A row that has stopped matching `where` may lie outside the window in the target.
            if total and plan.finds_withdrawn and not plan.described.layout.id_cursor:
                total = None if WithdrawnRows(servers, source, plan.described).count([plan.condition]) else total
            return changed, total

    known = (table for table in tables if isinstance(states.get(table.id), TargetState))
    looks = for_each(known, lambda table: briefly(request, partial(look, table)), servers.max_connections)
    looked = list(filter(None, looks.values()))
    found: dict[str, Unchanged | Changed] = {each.plan.table.id: each for each, _ in looked}
    for some in chunked(((each.plan, total) for each, total in looked if total), _TABLES_IN_A_QUERY):
        found |= briefly(request, partial(_equal_in_target, servers, some)) or {}
    return found


def is_as_recorded(plan: Plan) -> bool:
    """Whether a load with no new rows would do nothing: no option, column or comment is new, and none has failed."""
    state, recorded, batch = plan.state, plan.state.recorded, plan.batch("")
    changes = outcome_of(partial(pending_changes, state, batch))
    return (
        not (plan.reloads or plan.adopts or state.origin or state.has_failed or state.misdated_after)
        and not (state.was_emptied or batch.keep_history or plan.exposures)
        and not (isinstance(changes, RowferryError) or any(isinstance(each, AddColumn) for each in changes))
        and state.format_version == FORMAT_VERSION
        and plan.hides_as_recorded
        and not plan.sweeps_withdrawn
        and state.companions.keys() >= set(batch.companions)
        and recorded == companions.recorded_after(recorded, batch)
        and (recorded.signature, recorded.owner, recorded.hiding) == (plan.signature, plan.owner, batch.hiding)
        and recorded.key == batch.write.identity(batch.key)
        and not (plan.outdates_view or recorded.may_reveal(plan.signature))
        and recorded.included.names == plan.included.names
        and recorded.comments == digests_of(plan.described.comments)
    )


def needs_new_checkpoint(server: str, end: Place, followed: Followed) -> bool:
    """Whether to load a `binlog` table that has no changes, so that the next run need not read as much again."""
    stored = followed.stored
    place = stored.position.place if stored and stored.position.server == server and not stored.selected_until else None
    is_near = place and place.file == end.file and end.offset - place.offset <= MOST_LOG_BYTES_READ_AGAIN
    return not (is_near and is_as_recorded(followed.plan))


def record(servers: Servers, unchanged: Mapping[str, Unchanged]) -> dict[str, Result]:
    """Their rows were compared after their targets were looked at, so they are fresh as of that look."""
    results, rows = {}, []
    for id, each in unchanged.items():
        state, batch = each.plan.state, each.plan.batch("")
        entry = replace(
            entry_of(batch, "loaded", Counter()), batch_id=None, effect=None, rows_read=each.rows, read_at=state.clock
        )
        warnings = servers.in_warehouse(partial(readers.restrict, state=state))
        warnings += servers.area(each.plan.table).clean_up(None, servers.config.staging.abandon_after)
        leftovers.remove_late_ones(servers, each.plan)
        results[id] = Result.of(batch, state, entry).but(is_unchanged=True).warning_of(warnings)
        row = ledger.Row(replace(entry, note="unchanged"), state.sequence, mark=each.plan.mark)
        rows.append((state.target, row))
    if rows:
        servers.in_warehouse(partial(ledger.record_all, rows=rows))
    return results


def briefly(request: Request, step: Callable[[], Value]) -> Value | None:
    with waiting.deadline(min(LONGEST_LOOK, request.timeout / 4) if request.timeout else LONGEST_LOOK):
        outcome = outcome_of(step, RowferryError)
    return None if isinstance(outcome, RowferryError) else outcome


def _is_small(source: Source, plan: Plan, estimated_rows: int) -> bool:
    row_bytes = bytes_in_a_row(source, plan.table.database, plan.table.name)
    return row_bytes is not None and estimated_rows <= SMALL_ROWS and estimated_rows * row_bytes <= SMALL_BYTES


def _source_total(source: Source, plan: Plan, estimate_rows: Callable[[], int]) -> _Total | None:
    """Returns None if the table has plainly changed, or is not worth a checksum."""
    described, layout, recorded = plan.described, plan.described.layout, plan.state.recorded
    if layout.id_cursor:
        mark, id = recorded.id_mark, layout.id_cursor.source
        ((highest,),) = source.rows(f"SELECT MAX({quote(id.name)}) FROM {described.relation}")
        return (0, 0) if mark and mark.settled == mark.highest == highest and not id.nullable else None
    if layout.hashed or (layout.cursor and not plan.mark):  # only the client could hash a masked value
        return None
    if estimate_rows() > MOST_ROWS_COMPARED:
        return None
    described.check_cursor()
    # By the earlier clock, as in a read: rows that are written under a slow one have the mark moved back.
    if plan.mark and described.newest_cursor(source, min(source.clock(), plan.state.now)) != plan.mark:
        return None
    total = f"SUM({checksum.summand(checksum.digest(layout.columns, unfit_is_null=False))})"
    # A checksum does not cover the originals that are set aside, so a table that has such values is simply read.
    fits = (checksum.fits(column, queries.value_of(column)) for column in layout.columns if layout.set_aside)
    unfit = f"MAX(NOT ({all_of(*fits)}))"
    ((rows, total, has_unfit),) = source.rows(
        f"SELECT COUNT(*), {total}, {unfit} FROM {described.relation} WHERE {plan.among}"
    )
    return None if has_unfit else (rows, int(total or 0))


def _equal_in_target(servers: Servers, totals: Sequence[tuple[Plan, _Total]]) -> dict[str, Unchanged]:
    with servers.warehouse() as warehouse:
        selects = (
            f"SELECT {n}, * FROM ({_total_query(warehouse, plan)}) AS total" for n, (plan, _) in enumerate(totals)
        )
        found = {number: (rows, int(total or 0)) for number, rows, total in warehouse.rows(" UNION ALL ".join(selects))}
    return {plan.table.id: Unchanged(plan, total[0]) for n, (plan, total) in enumerate(totals) if found[n] == total}


def _total_query(warehouse: Warehouse, plan: Plan) -> str:
    layout, state, cursor = plan.described.layout, plan.state, plan.described.layout.cursor
    with_flagged = plan.described.table.deletes == "remove" or not cursor
    scan = TargetScan(
        warehouse, state.target, state.columns, layout, Buckets(layout, state.columns, 1), None, with_flagged
    )
    window = cursor.in_target([plan.span], redshift.quote, undated=True) if cursor else "TRUE"
    if layout.set_aside:
        window = f"({window}) AND {redshift.quote(SET_ASIDE)} IS NULL"
    return scan.total_query("FALSE" if layout.id_cursor else window)
