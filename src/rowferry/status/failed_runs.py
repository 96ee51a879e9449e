"""A task that is killed or marked failed writes nothing to the ledger, so only Airflow knows of its failure."""

from collections.abc import Sequence
from dataclasses import replace

from rowferry.redshift.summaries import Failure
from rowferry.status.status import TableStatus


def with_failed_runs(tables: Sequence[TableStatus]) -> list[TableStatus]:
    """Fails the tables that no load has reached since their DAG's last run failed. A followed one does not need it."""
    explained = {each.dag.dag_id for each in tables if each.dag and each.failure}

    def judged(table: TableStatus) -> TableStatus:
        if not (table.dag and (run := table.dag.last_failure)) or table.failure or table.reason or table.is_followed:
            return table
        # A run that has failed for one of its tables has loaded the others.
        since = run.began_at if table.dag.dag_id in explained else run.ended_at
        if table.runs and table.runs[-1].finished_at > since:
            return table
        what = f"Its task {run.task_id} failed in the run" if run.task_id else "Airflow has failed the run"
        return replace(table, state="failed", failure=Failure(run.ended_at, f"{what} {run.run_id}."))

    return list(map(judged, tables))
