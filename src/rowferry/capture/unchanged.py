"""Finds the tables that a run need not load, since the target already has exactly the rows that it would read.

All of them together cost the warehouse a few queries and one INSERT into the ledger, which records that they are fresh.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import TypeVar

from more_itertools import chunked

from rowferry import waiting
from rowferry.capture.followed import Followed
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.load import companions
from rowferry.load.comments import digests_of
from rowferry.load.plan import entry_of, pending_changes
from rowferry.load.result import Result
from rowferry.mysql import checksum, queries
from rowferry.mysql.session import Source, all_of, quote
from rowferry.names import SET_ASIDE
from rowferry.plan.log_position import Place
from rowferry.plan.schema import AddColumn
from rowferry.plan.window import Interval
from rowferry.redshift import ledger, readers
from rowferry.redshift import session as redshift
from rowferry.redshift.ledger_format import FORMAT_VERSION
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.replicate import Plan, Replicator, targets
from rowferry.retries import outcome_of, with_retries
from rowferry.verify.buckets import Buckets
from rowferry.verify.target_scan import TargetScan

MOST_ROWS_COMPARED = 50_000  # a larger read is simply made, since a checksum that differs would be wasted
MOST_LOG_BYTES_READ_AGAIN = 16 << 20
LONGEST_LOOK = timedelta(seconds=20)  # the other tables wait for it
_TABLES_IN_A_QUERY = 50

Value = TypeVar("Value")
_Total = tuple[int, int]  # rows, and the sum of their digests


@dataclass(frozen=True)
class Sifted:
    plans: dict[str, Plan]  # by the table's id, of those that could be planned
    unchanged: dict[str, int]  # the rows that were compared, of those that need no load

    def record(self, steps: Replicator, timeout: timedelta) -> dict[str, Result]:
        """Returns the results of the unchanged tables. If the ledger does not take them, they are left to load."""
        found = [(self.plans[id], rows) for id, rows in self.unchanged.items()]
        return (_briefly(timeout, partial(record, steps, found)) if found else None) or {}


def sift(steps: Replicator, tables: Sequence[Table], interval: Interval | None, timeout: timedelta) -> Sifted:
    """Takes polled tables of one source. Leaves any fault for the table's own run to meet again and to report."""

    def look(table: Table) -> tuple[Plan, _Total | None]:
        plan = steps.plan(table, interval, state=states[table.id])
        with steps.source() as source:
            total = _source_total(source, plan) if is_as_recorded(plan) else None
            # A row that has stopped matching `where` may lie outside the window in the target.
            if total and plan.finds_withdrawn and not plan.described.layout.id_cursor:
                return plan, None if steps.withdrawn_rows(source, plan.described).count([plan.condition]) else total
            return plan, total

    states = _briefly(timeout, partial(targets.inspected, steps, tables)) or {}
    calls = [partial(_briefly, timeout, partial(look, t)) for t in tables if isinstance(states.get(t.id), TargetState)]
    looked = list(filter(None, waiting.together(calls, steps.config.source.max_connections)))
    totals = [(plan, total) for plan, total in looked if total]
    found = (
        _briefly(timeout, partial(_equal_in_target, steps, some)) or [] for some in chunked(totals, _TABLES_IN_A_QUERY)
    )
    unchanged = {plan.described.table.id: rows for some in found for plan, rows in some}
    return Sifted({plan.described.table.id: plan for plan, _ in looked}, unchanged)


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
        and recorded.comments == digests_of(plan.described.comments)
    )


def needs_new_checkpoint(server: str, end: Place, followed: Followed) -> bool:
    """Whether to load a `binlog` table that has no changes, so that the next run need not read as much again."""
    stored = followed.stored
    place = stored.position.place if stored and stored.position.server == server and not stored.selected_until else None
    is_near = place and place.file == end.file and end.offset - place.offset <= MOST_LOG_BYTES_READ_AGAIN
    return not (is_near and is_as_recorded(followed.plan))


def record(steps: Replicator, unchanged: Collection[tuple[Plan, int]]) -> dict[str, Result]:
    """Takes each plan with the number of rows that were compared. They were read after its target was looked at."""
    results, rows = {}, []
    for plan, compared in unchanged:
        state, batch = plan.state, plan.batch("")
        entry = replace(entry_of(batch, "loaded", Counter()), batch_id=None, rows_read=compared, read_at=state.clock)
        results[plan.described.table.id] = Result.of(batch, state, entry).but(is_unchanged=True)
        rows.append((state.target.table, ledger.Row(replace(entry, note="unchanged"), state.sequence, mark=plan.mark)))
    with steps.warehouse() as warehouse:
        for plan, _ in unchanged:
            id = plan.described.table.id
            results[id] = results[id].warning_of(with_retries(partial(readers.restrict, warehouse, plan.state)))
        with_retries(lambda: ledger.record_all(warehouse, steps.config.target.schema_name, rows))
    for plan, _ in unchanged:  # as any load does
        id, area = plan.described.table.id, steps.area(plan.described.table)
        results[id] = results[id].warning_of(area.clean_up(None, steps.config.staging.abandon_after))
    return results


def _briefly(timeout: timedelta, step: Callable[[], Value]) -> Value | None:
    with waiting.deadline(min(LONGEST_LOOK, timeout / 4)):
        outcome = outcome_of(step, RowferryError)
    return None if isinstance(outcome, RowferryError) else outcome


def _source_total(source: Source, plan: Plan) -> _Total | None:
    """Returns None if the table has plainly changed, or is not worth a checksum."""
    described, layout, recorded = plan.described, plan.described.layout, plan.state.recorded
    if layout.id_cursor:
        mark, id = recorded.id_mark, layout.id_cursor.source
        ((highest,),) = source.rows(f"SELECT MAX({quote(id.name)}) FROM {described.relation}")
        return (0, 0) if mark and mark.settled == mark.highest == highest and not id.nullable else None
    if layout.hashed or (layout.cursor and not plan.mark):  # only the client could hash a masked value
        return None
    if queries.estimate_rows(source, described.relation, plan.among) > MOST_ROWS_COMPARED:
        return None
    described.check_cursor()
    if plan.mark and described.newest_cursor(source, plan.state.now) != plan.mark:
        return None
    total = f"SUM({checksum.summand(checksum.digest(layout.columns, unfit_is_null=False))})"
    # A checksum does not cover the originals that are set aside, so a table that has such values is simply read.
    fits = (checksum.fits(column, queries.value_of(column)) for column in layout.columns if layout.set_aside)
    unfit = f"MAX(NOT ({all_of(*fits)}))"
    ((rows, total, has_unfit),) = source.rows(
        f"SELECT COUNT(*), {total}, {unfit} FROM {described.relation} WHERE {plan.among}"
    )
    return None if has_unfit else (rows, int(total or 0))


def _equal_in_target(steps: Replicator, totals: Sequence[tuple[Plan, _Total]]) -> list[tuple[Plan, int]]:
    with steps.warehouse() as warehouse:
        selects = (
            f"SELECT {n}, * FROM ({_total_query(warehouse, plan)}) AS total" for n, (plan, _) in enumerate(totals)
        )
        found = {number: (rows, int(total or 0)) for number, rows, total in warehouse.rows(" UNION ALL ".join(selects))}
    return [(plan, total[0]) for number, (plan, total) in enumerate(totals) if found[number] == total]


def _total_query(warehouse: Warehouse, plan: Plan) -> str:
    layout, state, cursor = plan.described.layout, plan.state, plan.described.layout.cursor
    with_flagged = plan.described.table.deletes == "remove" or not cursor
    scan = TargetScan(
        warehouse, state.target, state.columns, layout, Buckets(layout, state.columns, 1), None, with_flagged
    )
    window = (
        cursor.within([plan.span], lambda column: redshift.quote(column.target), undated=True) if cursor else "TRUE"
    )
    if layout.set_aside:
        window = f"({window}) AND {redshift.quote(SET_ASIDE)} IS NULL"
    return scan.total_query("FALSE" if layout.id_cursor else window)
