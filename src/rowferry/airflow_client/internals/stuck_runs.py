"""Finds the run that blocks a DAG in Airflow's metadata database, and the command that unblocks it.

A cleared run is queued, and needs one of the DAG's or the backfill's slots. If the runs waiting for it hold all the
slots, Airflow's own commands cannot start it, but `restart_runs` can.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from airflow import settings
from airflow.models import DagModel, DagRun, TaskInstance
from airflow.models.taskinstance import clear_task_instances
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState
from sqlalchemy import and_, func, make_url, or_, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from rowferry.airflow_client import ids
from rowferry.config import Config, Table
from rowferry.errors import AccessError
from rowferry.status.failed_runs import with_failed_runs
from rowferry.status.status import DagState, FailedRun, LastFailure, Status, TableStatus

_UNFINISHED = ("queued", "running")
_CURE = "Run this where the `airflow` command works."


def with_dag_states(config: Config, statuses: Sequence[tuple[Table, TableStatus]]) -> Status:
    loaders = [ids.dag_id(config, table) for table, _ in statuses]
    verifiers = sorted(ids.verify_dag_ids(config, (table for table, _ in statuses)))
    try:
        dags, problem = dag_states(config, {*loaders, *verifiers}), None
    except AccessError as error:
        dags, problem = {}, f"Stuck runs are not shown. {error}"
    polled = ids.verify_dag_ids(config, (table for table, _ in statuses if not table.follows_log))
    tables = [replace(each, dag=dags.get(id)) for (_, each), id in zip(statuses, loaders, strict=True)]
    return Status(
        tables=with_failed_runs(tables),
        verify_dags=[replace(dags[id], finds_deletes=id in polled) for id in verifiers if id in dags],
        airflow_problem=problem,
        unknown_dags=[id for id in dict.fromkeys(loaders) if id not in dags],
    )


def dag_states(config: Config, dag_ids: Collection[str]) -> dict[str, DagState]:
    """Has those that Airflow knows."""
    in_order = {ids.dag_id(config, each) for each in config.entries if ids.runs_in_order(config, each)}
    with _metadata() as session:
        suspects = _suspects(session, in_order.intersection(dag_ids), config.catchup)
        stuck = {run.dag_id: found for run in suspects if (found := _hold(session, run))}
        failures = _last_failures(session, dag_ids)
        dags = session.execute(select(DagModel.dag_id, DagModel.is_paused).where(DagModel.dag_id.in_(dag_ids))).all()
    return {
        dag_id: DagState(
            dag_id,
            f"airflow dags unpause {shlex.quote(dag_id)}" if paused else None,
            stuck.get(dag_id),
            failures.get(dag_id),
        )
        for dag_id, paused in dags
    }


def restart_runs(dag_id: str, first: datetime, last: datetime) -> list[str]:
    """Clears the failed or queued runs in this date range, starts them without a slot, and returns their ids."""
    with _metadata() as session:
        chosen = (
            DagRun.dag_id == dag_id,
            DagRun.logical_date.between(first, last),
            DagRun.state.in_(("failed", "queued")),
        )
        runs = session.scalars(select(DagRun).where(*chosen).order_by(DagRun.logical_date)).all()
        for run in runs:
            clear_task_instances(list(run.get_task_instances(session=session)), session)
            run.set_state(DagRunState.RUNNING)
            run.start_date = datetime.now(UTC)
        return [run.run_id for run in runs]


@contextmanager
def _metadata() -> Iterator[Session]:
    url = make_url(str(settings.SQL_ALCHEMY_CONN))
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():  # connecting would create it
        raise AccessError(f"Airflow's database is not here. {_CURE}")
    try:
        with create_session() as session:
            yield session
    except (SQLAlchemyError, RuntimeError) as error:  # a task is barred from the database with a RuntimeError
        # The driver's own text can quote the database's address and login.
        raise AccessError(f"Airflow's database cannot be read ({type(error).__name__}). {_CURE}") from None


def _last_failures(session: Session, dag_ids: Collection[str]) -> dict[str, LastFailure]:
    ends = select(DagRun.dag_id, func.max(DagRun.end_date).label("at")).where(DagRun.dag_id.in_(dag_ids))
    last = ends.where(DagRun.state.in_(("success", "failed"))).group_by(DagRun.dag_id).subquery()
    is_last = and_(last.c.dag_id == DagRun.dag_id, last.c.at == DagRun.end_date)
    found = {}
    for run in session.scalars(select(DagRun).join(last, is_last).where(DagRun.state == "failed")).all():
        in_run = TaskInstance.dag_id == run.dag_id, TaskInstance.run_id == run.run_id, TaskInstance.state == "failed"
        tasks = select(TaskInstance.task_id, TaskInstance.map_index).where(*in_run).order_by(TaskInstance.end_date)
        task_id, index = session.execute(tasks.limit(1)).first() or (None, -1)
        path = ["dags", run.dag_id, "runs", run.run_id, *(["tasks", task_id] if task_id else ())]
        path += ["mapped", str(index)] if index >= 0 else []
        assert run.end_date
        log_path = "/".join(quote(each, safe="") for each in path)
        found[run.dag_id] = LastFailure(run.run_id, task_id, run.start_date or run.end_date, run.end_date, log_path)
    return found


def _suspects(session: Session, dag_ids: Collection[str], catchup: bool) -> list[DagRun]:
    """Returns the failed or cleared runs that block, or will block, the next run by logical date. Newest first."""
    next_state = func.lead(DagRun.state).over(partition_by=DagRun.dag_id, order_by=DagRun.logical_date)
    in_order = select(DagRun.id, next_state.label("state")).where(
        DagRun.dag_id.in_(dag_ids), DagRun.logical_date.is_not(None)
    )
    if catchup:  # with catchup, `depends_on_past` ignores manual runs
        in_order = in_order.where(DagRun.run_type != "manual")
    following = in_order.subquery()
    failed = and_(DagRun.state == "failed", or_(following.c.state.is_(None), following.c.state.in_(_UNFINISHED)))
    cleared = and_(DagRun.state == "queued", DagRun.clear_number > 0, following.c.state == "running")
    query = select(DagRun).join(following, following.c.id == DagRun.id).where(or_(failed, cleared))
    return list(session.scalars(query.order_by(DagRun.logical_date.desc())))


def _hold(session: Session, run: DagRun) -> FailedRun | None:
    assert run.logical_date
    of_dag = DagRun.dag_id == run.dag_id
    in_run = TaskInstance.dag_id == run.dag_id, TaskInstance.run_id == run.run_id
    tasks = session.execute(select(TaskInstance.task_id, TaskInstance.state).where(*in_run)).all()
    later = DagRun.logical_date > run.logical_date, DagRun.state.in_(_UNFINISHED)
    waiting = session.scalars(select(DagRun.backfill_id).where(of_dag, *later)).all()
    slots = run.backfill_max_active_runs or run.max_active_runs  # a backfill has slots of its own
    has_slot = not slots or waiting.count(run.backfill_id) < slots
    if all(state in ("success", "skipped") for _, state in tasks) or (run.state == "queued" and has_slot):
        return None
    # Include the failed runs just before it, which would otherwise block it in turn.
    sound = DagRun.logical_date < run.logical_date, DagRun.state.in_(("success", "running"))
    last_sound = session.scalar(select(func.max(DagRun.logical_date)).where(of_dag, *sound))
    since = [DagRun.logical_date > last_sound] if last_sound else []
    first = session.scalar(select(func.min(DagRun.logical_date)).where(of_dag, *since)) or run.logical_date
    runs = shlex.join([run.dag_id, "-s", first.isoformat(), "-e", run.logical_date.isoformat()])
    # Whole runs are cleared, since loading the same staged rows again might only fail again.
    command = f"airflow tasks clear {runs} --yes" if has_slot else f"rowferry restart {runs}"
    failed_tasks = tuple(sorted({task_id for task_id, state in tasks if state == "failed"}))
    return FailedRun(run.run_id, run.logical_date, failed_tasks, len(waiting), command)
