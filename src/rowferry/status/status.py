"""Works out each table's status from the ledger and the target, compared with the schedule."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.config.models import Names
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Absence, Catalog, why_paused
from rowferry.errors import OwnershipError, RowferryError
from rowferry.model import ownership
from rowferry.model.conditions import check_where
from rowferry.model.ownership import owner_of
from rowferry.model.schedule import Due
from rowferry.names import READ_AT, without_ours
from rowferry.outcomes import merged
from rowferry.redshift import catalog, ledger, summaries
from rowferry.redshift.in_place.upkeep import why_view_fails
from rowferry.redshift.inspection import inspect_all
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.summaries import Counts, Failure, Place, Run, Summary, Verification
from rowferry.retries import outcome_of
from rowferry.run.pieces.progress import CopyProgress
from rowferry.run.presence import Sightings
from rowferry.servers import SERVERS_AT_ONCE
from rowferry.status.copies import StaleCopy
from rowferry.status.copying import UnfinishedCopy, copies_in_progress
from rowferry.status.lag import LogStatus, log_statuses
from rowferry.status.state import State, due_of, is_sound, state_of

RECENT_RUNS = 8


@dataclass(frozen=True)
class FailedRun:
    """A failed or cleared DAG run that blocks later runs."""

    run_id: str
    logical_date: datetime
    failed_tasks: tuple[str, ...]
    runs_waiting: int
    command: str


@dataclass(frozen=True)
class LastFailure:
    """Of a DAG's latest run to end."""

    run_id: str
    task_id: str | None  # None if the run was failed as a whole
    began_at: datetime
    ended_at: datetime
    log_path: str  # in Airflow's web UI


@dataclass(frozen=True)
class DagState:
    dag_id: str
    unpause_command: str | None = None  # if it is paused
    stuck_behind: FailedRun | None = None
    last_failure: LastFailure | None = None
    finds_deletes: bool = False  # it verifies a polled table, which nothing else does


@dataclass(frozen=True)
class TableStatus:
    source: str
    target: str
    mode: str
    state: State
    failure: Failure | None = None
    fresh_as_of: datetime | None = None
    due_at: datetime | None = None
    mark: datetime | None = None
    rows: int = 0
    flagged_rows: int = 0
    set_aside_rows: int = 0
    dropped_columns: Sequence[str] = ()
    runs: Sequence[Run] = ()
    verification: Verification | None = None
    log: LogStatus | None = None  # if it has a position in the binary log
    dag: DagState | None = None
    reason: str | None = None  # why it is `vanished`, `waiting` or `paused`, and what to do
    max_lag_seconds: float | None = None  # if it is followed, and so goes by that and not by its schedule
    origin: str | None = None  # its server and database, if the config has many sources
    is_followed: bool = False  # `follow` was at work on it, and nothing else has taken over
    copy: CopyProgress | None = None  # if one in pieces is under way, or was left unfinished


@dataclass(frozen=True)
class Status:
    tables: list[TableStatus]
    verify_dags: list[DagState]
    airflow_problem: str | None  # why Airflow could not be asked
    unknown_dags: list[str]  # those that should load these tables, and that Airflow does not have
    stale_copies: Sequence[StaleCopy] = ()

    @property
    def ok(self) -> bool:
        return all(is_sound(table.state) for table in self.tables) and not any(each.view for each in self.stale_copies)


def read_statuses(found: Catalog, tables: Names = None, sources: Names = None) -> list[tuple[Table, TableStatus]]:
    """Returns the chosen tables with their statuses, which have no `dag` yet."""
    found = found.with_paused_among_tables()
    unread = found.waiting_among(tables, sources)
    selected = found.select(tables, sources) if found.tables or not unread else ()
    chosen = [each for each in selected if found.absences.get(each.id) != "absent"]
    copies = copies_in_progress(found.servers, chosen)
    statuses = list(zip(chosen, table_statuses(found, chosen, datetime.now(UTC), copies), strict=True))
    for table, reason in unread:
        target = str(found.servers.target(table))
        statuses.append(
            (table, TableStatus(table.source, target, table.mode, "waiting", reason=reason, origin=table.origin))
        )
    return statuses


def table_statuses(
    known: Catalog, tables: Sequence[Table], now: datetime, unfinished: Mapping[str, UnfinishedCopy] = {}
) -> list[TableStatus]:
    config, schema = known.config, known.config.target.schema_name
    if not (by_target := map_reduce(tables, lambda table: table.target)):
        return []
    pasts: dict[str, Summary] = {}
    dropped: dict[str, list[str]] = {}
    with known.servers.warehouse() as warehouse:
        columns = catalog.columns_of(warehouse, schema, *by_target)
        has_ledger = summaries.has_ledger(warehouse, schema)
        found = summaries.read_summaries(warehouse, schema, RECENT_RUNS, by_target) if has_ledger else {}
        may_be_followed = has_ledger and any(table.follows_log for table in tables)
        sightings = Sightings.read(warehouse, config) if may_be_followed else Sightings(config)
        copies = [table for table in tables if READ_AT in columns.get(table.target, ())]
        refusals = {t.id: _refusal(config, t, columns[t.target], found.get(_place(t), Summary())) for t in copies}
        counted = summaries.count_rows(
            warehouse, schema, {t.target: columns[t.target] for t in copies if not refusals[t.id]}
        )
        counts = {t.id: Counts() if refusals.get(t.id) else counted.get(_place(t), Counts()) for t in tables}
        switched = [Target(schema, t.target) for t in copies if found.get(_place(t), Summary()).recorded.view_shape]
        states = inspect_all(warehouse, {target: [None] for target in switched})
        failing_views = {target.table: why_view_fails(warehouse, state) for target, (state,) in states.items()}
        for name, own in by_target.items():
            for table in own:
                past = found.get(_place(table), Summary())
                past = replace(past, failure=None) if table.paused else past  # that may be why it is paused
                past = _past(table, past, refusals, counts[table.id], now)
                if (why := failing_views.get(name)) and not past.failure:
                    past = replace(past, failure=Failure(now, why))
                pasts[table.id] = _with_faults(config, table, columns.get(name, {}), past, now)
            dropped |= _dropped_columns(warehouse, Target(schema, name), own, columns.get(name, {}), pasts)

    followed = (table for table in known.present(tables) if table.follows_log)
    calls = [
        partial(log_statuses, known, conn_id, {table.id: pasts[table.id].recorded for table in own})
        for conn_id, own in map_reduce(followed, lambda table: table.conn_id).items()
    ]
    logs = merged(waiting.together(calls, SERVERS_AT_ONCE))
    due_by = cache(partial(due_of, config, now=now))

    def status_of(table: Table) -> TableStatus:
        log, count, copy = logs.get(table.id), counts[table.id], unfinished.get(table.id)
        max_lag = sightings.max_lag_of(table)
        due = due_by(None, None) if table.paused else due_by(table.schedule, max_lag)
        past = _with_log(pasts[table.id], log, due, now) if log and not table.paused else pasts[table.id]
        return TableStatus(
            source=table.source,
            target=str(Target(schema, table.target)),
            mode=table.mode,
            state="paused" if table.paused and not past.failure else _state(past, due),
            reason=why_paused(table) if table.paused else None,
            failure=past.failure,
            fresh_as_of=past.fresh_as_of,
            due_at=due.at,
            mark=past.recorded.mark,
            rows=count.rows,
            flagged_rows=count.flagged_rows,
            set_aside_rows=count.set_aside_rows,
            dropped_columns=dropped[table.id],
            runs=past.runs,
            verification=past.verification,
            log=log,
            max_lag_seconds=max_lag.total_seconds() if max_lag else None,
            origin=table.origin,
            is_followed=sightings.is_followed(table),
            copy=copy.progress if copy and copy.can_go_on_from(past.recorded) else None,
        )

    return [_with_absence(each, status_of(each), known.absences.get(each.id), now) for each in tables]


def _with_absence(table: Table, status: TableStatus, absence: Absence | None, now: datetime) -> TableStatus:
    if table.paused:
        return status
    if isinstance(absence, RowferryError):
        return replace(status, state="failed", failure=Failure(now, absence.shareable))
    return replace(status, state="vanished", failure=None, reason=in_words(table, absence)) if absence else status


def _with_log(past: Summary, log: LogStatus, due: Due, now: datetime) -> Summary:
    """A `binlog` table is current up to the first change that it lacks, however long ago it was last loaded."""
    if log.lag_seconds is not None:
        past = replace(past, fresh_as_of=now - timedelta(seconds=log.lag_seconds))
    is_unproven = log.lacks_changes or (log.is_out_of_reach and _state(past, due) == "ok")
    if is_unproven and log.problem:
        return replace(past, failure=Failure(past.failure.failed_at if past.failure else now, log.problem))
    return past


def _place(table: Table) -> Place:
    return table.target, table.origin


def _past(table: Table, past: Summary, refusals: Mapping[str, str | None], count: Counts, now: datetime) -> Summary:
    """Keeps of the ledger's summary what the target bears out. `refusals` has the tables whose target is a copy."""
    if refusal := refusals.get(table.id):
        return Summary(failure=Failure(now, refusal))  # the ledger's history belongs to another source
    is_emptied = _had_rows(table, past) and not (count.rows or count.flagged_rows)
    if table.id not in refusals or is_emptied:
        return Summary(runs=past.runs, failure=past.failure)
    return past


def _with_faults(config: Config, table: Table, columns: Collection[str], past: Summary, now: datetime) -> Summary:
    """A copy that is fresh may still not be what the config asks for, as after a restore from a snapshot."""
    if past.failure or not past.fresh_as_of:
        return past
    signature, owner = past.recorded.signature, past.recorded.owner
    hidden = table.without_unlisted(without_ours(columns)).hidden
    if refusal := outcome_of(partial(check_where, table)):
        cause = refusal.shareable
    elif shown := [name for name in hidden if name in columns and signature.has_in_clear(name)]:
        cause = f"It holds values of the hidden column '{shown[0]}'. `rowferry run` hides them"
        cause += ", once it is no longer paused." if table.paused else "."
    elif table.filters_rows and owner and owner.where not in (None, owner_of(config, table).where):
        cause = "It was loaded under another `where`, and may hold rows that this one leaves out. Run `rowferry run`."
    else:
        return past
    return replace(past, failure=Failure(now, cause))


def _dropped_columns(
    warehouse: Warehouse, target: Target, own: Sequence[Table], columns: Collection[str], pasts: Mapping[str, Summary]
) -> dict[str, list[str]]:
    """Takes the tables of one target. Returns the columns that each once filled, and neither fills nor hides now."""
    hidden = own[0].without_unlisted(without_ours(columns)).hidden
    signatures = {table.origin: pasts[table.id].recorded.signature for table in own}
    copied = ledger.copied_columns(warehouse, target, without_ours(columns), signatures)
    shown = [name for name in columns if name not in hidden]
    return {
        t.id: [name for name in shown if name in copied[t.origin] and not signatures[t.origin].of_column(name)]
        for t in own
    }


def _had_rows(table: Table, past: Summary) -> bool:
    if past.recorded.is_empty or past.recorded.checkpoint:
        return not past.recorded.is_empty
    return bool(
        past.recorded.mark or past.recorded.id_mark or (not table.cursor and past.runs and past.runs[-1].rows_read)
    )


def _refusal(config: Config, table: Table, columns: Collection[str], past: Summary) -> str | None:
    target = Target(config.target.schema_name, table.target)
    hidden = table.without_unlisted(without_ours(columns)).hidden
    in_clear = [name for name in columns if name not in hidden]
    try:
        ownership.check_rows_are_told_apart(str(target), in_clear, writer := owner_of(config, table))
        ownership.check_owner(str(target), past.recorded, writer, in_clear=in_clear, appends=False)
    except OwnershipError as error:
        return str(error)
    return None


def _state(past: Summary, due: Due) -> State:
    return state_of(past.fresh_as_of, due, has_failed=bool(past.failure), differs=bool(past.differences_left))
