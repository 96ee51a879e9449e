"""Verify-and-repair as a task."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import ConfiguredTable, RowferryOperator

if TYPE_CHECKING:
    from rowferry.replication import Replication, Report


class VerifyOperator(RowferryOperator):
    """Repairs differences and sends an alert about them. Fails if any remain, or if rows are overdue."""

    configured: ConfiguredTable

    def __init__(self, *, configured: ConfiguredTable, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured

    def execute(self, context: Context) -> dict[str, Any]:
        report = self.with_replication(self._verify)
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
            raise AirflowFailException(f"{report.summary}. The repair left {left:,}; `rowferry verify` lists them.")
        elif not report.passes:
            raise AirflowFailException(f"{report.summary}.")
        return report.model_dump(mode="json", exclude={"examples"})  # examples hold keys

    def _verify(self, replication: "Replication") -> "Report":
        state = replication.steps.plan(self.configured.table).state
        if not state.columns and not state.sequence:
            raise AirflowSkipException(f"{state.target} has not been loaded yet.")
        return replication.verify(repair=True, tables=self.configured.table.label)[0]
