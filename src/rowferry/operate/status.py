"""Works out each table's status from the ledger and the target, compared with the schedule."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from rowferry.config import Config, Table
from rowferry.errors import OwnershipError, TransientError
from rowferry.names import READ_AT, without_ours
from rowferry.operate.lag import LogStatus, log_statuses
from rowferry.plan import ownership
from rowferry.plan.schedule import due_at, is_overdue
from rowferry.redshift import catalog, ledger, summaries
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.summaries import Counts, Failure, Run, Summary, Verification
from rowferry.replicate import Replicator
from rowferry.replicate.plan import owner_of

RECENT_RUNS = 8

State = Literal["ok", "failed", "never loaded", "overdue", "differs"]


@dataclass(frozen=True)
class FailedRun:
    """A failed or cleared DAG run that blocks later runs."""

    run_id: str
    logical_date: datetime
    failed_tasks: tuple[str, ...]
    runs_waiting: int
    command: str


@dataclass(frozen=True)
class DagState:
    dag_id: str
    unpause_command: str | None = None  # if it is paused
    stuck_behind: FailedRun | None = None


@dataclass(frozen=True)
class Schedules:
    dags: dict[str, DagState] = field(default_factory=dict)  # those that Airflow knows
    problem: str | None = None  # why Airflow could not be asked


@dataclass(frozen=True)
class TableStatus:
    source: str
    target: str
    mode: str
    state: State
    failure: Failure | None
    fresh_as_of: datetime | None
    due_at: datetime | None
    mark: datetime | None
    rows: int
    flagged_rows: int
    set_aside_rows: int
    dropped_columns: Sequence[str]
    runs: Sequence[Run]
    verification: Verification | None
    log: LogStatus | None = None  # if it has a position in the binary log
    dag: DagState | None = None


@dataclass(frozen=True)
class Status:
    tables: list[TableStatus]
    verify_dags: list[DagState]
    airflow_problem: str | None  # why Airflow could not be asked

    @property
    def ok(self) -> bool:
        return all(table.state == "ok" for table in self.tables)


def with_loaded_tables(steps: Replicator) -> Config:
    """Finds the patterns' tables in the ledger too, so that one which has left MySQL, or whose MySQL is down, shows."""
    config, schema = steps.config, steps.config.target.schema_name
    if not config.patterns:
        return config
    with suppress(TransientError):
        config = steps.find_tables()
    with steps.warehouse() as warehouse:
        found = summaries.read_summaries(warehouse, schema, 1) if summaries.has_ledger(warehouse, schema) else {}
        existing = catalog.columns_of(warehouse, schema, *found) if found else {}
    owners = filter(None, (found[name].recorded.owner for name in existing))
    sources = {owner.source for owner in owners if owner.writer == owner_of(config, config.patterns[0]).writer}
    databases = {each.database for each in config.patterns}
    loaded = {
        (each, name.removeprefix(f"{each}.")) for each in databases for name in sources if name.startswith(f"{each}.")
    }
    steps.config = config.finding(loaded | {(table.database, table.name) for table in config.tables})
    return steps.config


def table_statuses(steps: Replicator, tables: Sequence[Table], now: datetime) -> list[TableStatus]:
    config, schema = steps.config, steps.config.target.schema_name
    with steps.warehouse() as warehouse:
        columns = catalog.columns_of(warehouse, schema, *(table.target for table in tables))
        has_ledger = summaries.has_ledger(warehouse, schema)
        found = summaries.read_summaries(warehouse, schema, RECENT_RUNS) if has_ledger else {}
        stored = [
            _stored_status(warehouse, config, t, columns.get(t.target, {}), found.get(t.target, Summary()), now)
            for t in tables
        ]
    checkpoints = {
        table.target: past.recorded.checkpoint
        for table, (_, past) in zip(tables, stored, strict=True)
        if table.follows_log and past.recorded.checkpoint
    }
    logs = log_statuses(steps, checkpoints)
    return [_with_log(*each, logs.get(table.target), now) for table, each in zip(tables, stored, strict=True)]


def _with_log(status: TableStatus, past: Summary, log: LogStatus | None, now: datetime) -> TableStatus:
    """A `binlog` table is current up to the first change that it lacks, however long ago it was last loaded."""
    if log and log.lag_seconds is not None:
        past = replace(past, fresh_as_of=now - timedelta(seconds=log.lag_seconds))
    return replace(status, log=log, fresh_as_of=past.fresh_as_of, state=_state(past, status.due_at))


def _stored_status(
    warehouse: Warehouse, config: Config, table: Table, columns: Collection[str], past: Summary, now: datetime
) -> tuple[TableStatus, Summary]:
    """Returns the status by Redshift alone, and as much of the ledger's summary as describes the target."""
    target, counts, due = Target(config.target.schema_name, table.target), Counts(), due_at(config, now)
    table = table.without_unlisted(without_ours(columns))
    if READ_AT not in columns:  # never loaded, or dropped since
        past = Summary(runs=past.runs, failure=past.failure)
    elif refusal := _refusal(config, table, target, columns, past):
        past = Summary(failure=Failure(now, refusal))  # the ledger's history belongs to another source
    else:
        counts = summaries.count_rows(warehouse, target, columns)
        if _had_rows(table, past) and not (counts.rows or counts.flagged_rows):  # emptied by hand
            past = Summary(runs=past.runs, failure=past.failure)
    signature = past.recorded.signature
    copied = ledger.copied_columns(warehouse, target, without_ours(columns), signature)
    status = TableStatus(
        source=table.source,
        target=str(target),
        mode=table.mode,
        state=_state(past, due),
        failure=past.failure,
        fresh_as_of=past.fresh_as_of,
        due_at=due,
        mark=past.recorded.mark,
        rows=counts.rows,
        flagged_rows=counts.flagged_rows,
        set_aside_rows=counts.set_aside_rows,
        dropped_columns=[n for n in columns if n in copied and not signature.of_column(n) and n not in table.hidden],
        runs=past.runs,
        verification=past.verification,
    )
    return status, past


def _had_rows(table: Table, past: Summary) -> bool:
    if past.recorded.is_empty or past.recorded.checkpoint:
        return not past.recorded.is_empty
    return bool(
        past.recorded.mark or past.recorded.id_mark or (not table.cursor and past.runs and past.runs[-1].rows_read)
    )


def _refusal(config: Config, table: Table, target: Target, columns: Collection[str], past: Summary) -> str | None:
    in_clear = [name for name in columns if name not in table.hidden]
    try:
        ownership.check_owner(str(target), past.recorded, owner_of(config, table), in_clear=in_clear, appends=False)
    except OwnershipError as error:
        return str(error)
    return None


def _state(past: Summary, due: datetime | None) -> State:
    if past.failure:
        return "failed"
    if past.fresh_as_of is None:
        return "never loaded"
    if is_overdue(past.fresh_as_of, due):
        return "overdue"
    check = past.verification
    still_differs = check and check.outcome == "differs" and not past.recorded.replaced_after(check.finished_at)
    return "differs" if still_differs else "ok"
