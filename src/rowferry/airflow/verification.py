"""Verify-and-repair as a task."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import ConfiguredGroup, ConfiguredTable, RowferryOperator
from rowferry.airflow.execution import GroupFailedError
from rowferry.config import Table
from rowferry.errors import RowferryError

if TYPE_CHECKING:
    from rowferry.replication import Replication, Report


class VerifyOperator(RowferryOperator):
    """Repairs differences and sends an alert about them. Fails if any remain, or if rows are overdue."""

    configured: ConfiguredTable | ConfiguredGroup

    def __init__(self, *, configured: ConfiguredTable | ConfiguredGroup, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured

    def execute(self, context: Context) -> dict[str, Any]:
        def verify(replication: "Replication") -> "Report":
            (table,) = self.configured.tables_in(replication.steps.find_tables())
            return self._verify(context, replication, table)

        return self.with_replication(verify).model_dump(mode="json", exclude={"examples"})  # examples hold keys

    def _verify(self, context: Context, replication: "Replication", table: Table) -> "Report":
        state = replication.steps.plan(table).state
        if not state.columns and not state.sequence:
            raise AirflowSkipException(f"{state.target} has not been loaded yet.")
        (report,) = replication.verify(repair=True, tables=table.label)
        self.log.info("%s", report.summary)
        for warning in report.warnings:
            self.log.warning("%s: %s", report.target, warning)
        if report.outcome == "repaired":
            title = f"{context['ti'].dag_id}: differences found and repaired"
            Alerter(self.configured.config.alerts).send(context, title, report.summary)
        elif report.outcome == "nothing compared":
            raise AirflowSkipException(f"{report.source} has no row to compare.")
        elif report.outcome == "differs":
            left = report.left_after_repair if report.repair else report.differences
            raise RowferryError(f"{report.summary}. The repair left {left:,}; `rowferry verify` lists them.")
        elif not report.passes:
            raise RowferryError(f"{report.summary}.")
        return report


class VerifyMatchingOperator(VerifyOperator):
    """Does the same for each table that a pattern matches, and returns the number of each outcome."""

    def execute(self, context: Context) -> dict[str, Any]:
        def verify(replication: "Replication") -> dict[str, Any]:
            tables, outcomes, errors = self.configured.tables_in(replication.steps.find_tables()), Counter[str](), {}
            for table in tables:
                try:
                    outcomes[self._verify(context, replication, table).outcome] += 1
                except AirflowSkipException:
                    outcomes["skipped"] += 1
                except RowferryError as error:
                    errors[table.target] = error
            if errors:
                raise GroupFailedError(errors, among=len(tables))
            return dict(outcomes)

        return self.with_replication(verify)
