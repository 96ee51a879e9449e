"""Verify-and-repair as a task."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException
from more_itertools import chunked, map_reduce

from rowferry.airflow import assets
from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import Configured, RowferryOperator
from rowferry.airflow.execution import GroupFailedError
from rowferry.config import Table
from rowferry.errors import RowferryError, TablesFailedError
from rowferry.operate.folding import by_target

if TYPE_CHECKING:
    from rowferry.replication import Replication, Report

_TARGETS_AT_ONCE = 100


class VerifyOperator(RowferryOperator):
    """Repairs differences and sends an alert about them. Fails if any remain, or if rows are overdue."""

    configured: Configured
    changes_status = True

    def __init__(self, *, configured: Configured, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured
        self.add_outlets([assets.repairs_of(configured.config)])

    def execute(self, context: Context) -> dict[str, Any]:
        def verify(replication: "Replication") -> "Report":
            (table,) = self.configured.tables_in(replication.servers.find_tables())
            if not _loaded(replication, [table]):
                raise AirflowSkipException(f"{replication.steps.target(table)} has not been loaded yet.")
            (report,) = replication.verify_tables([table], repair=True)
            self._announce(context, [report])
            if report.outcome == "nothing compared":
                raise AirflowSkipException(f"{report.source} has no row to compare.")
            if fault := _fault_in(report):
                raise fault
            return report

        return self.with_replication(verify).model_dump(mode="json", exclude={"examples"})  # examples hold keys

    def _announce(self, context: Context, reports: Sequence["Report"]) -> None:
        config, has_many = self.configured.config, self.configured.config.source.has_many
        for own in by_target(each for each in reports if each.repair and (each.missing or each.changed or each.extra)):
            kinds = {"rows_new": "missing", "rows_changed": "changed", "rows_deleted": "extra"}
            counts = {name: sum(getattr(each, kind) for each in own) for name, kind in kinds.items()}
            assets.announce_repair(context, config, own[0].target.removeprefix(f"{config.target.schema_name}."), counts)
        for report in (each for each in reports if not each.error):
            self.log.info("%s", f"{report.source} in " * has_many + report.summary)
            for warning in report.warnings:
                self.log.warning("%s: %s", report.target, warning)
        if repaired := [
            f"{each.source} in " * has_many + each.summary for each in reports if each.outcome == "repaired"
        ]:
            title = f"{context['ti'].dag_id}: differences found and repaired"
            text = f"{len(repaired):,} tables. " * bool(repaired[1:]) + ". ".join(repaired)
            Alerter(config.alerts).send(context, title, text)


class VerifyMatchingOperator(VerifyOperator):
    """Does the same for each table of a pattern or of many sources, and returns the number of each outcome."""

    def execute(self, context: Context) -> dict[str, Any]:
        def verify(replication: "Replication") -> dict[str, Any]:
            tables = self.configured.tables_in(replication.servers.find_tables())
            try:
                reports, causes = (
                    replication.verify_tables(_loaded(replication, tables), repair=True),
                    iter(list[RowferryError]()),
                )
            except TablesFailedError as error:
                reports, causes = error.results, iter(error.errors)
            self._announce(context, reports)
            faults = {each.source: next(causes) if each.error else _fault_in(each) for each in reports}
            if errors := {source: fault for source, fault in faults.items() if fault}:
                raise GroupFailedError(errors, among=len(tables))
            outcomes = [each.outcome for each in reports if each.outcome != "nothing compared"]
            return dict(Counter(outcomes + ["skipped"] * (len(tables) - len(outcomes))))

        return self.with_replication(verify)


def _loaded(replication: "Replication", tables: Sequence[Table]) -> list[Table]:
    """Leaves out those that are still to have their first run."""
    from rowferry.redshift.inspection import inspect_all
    from rowferry.retries import with_retries

    found = []
    for some in chunked(map_reduce(tables, replication.steps.target).items(), _TARGETS_AT_ONCE):
        with replication.steps.warehouse() as warehouse:
            wanted = {target: [table.origin for table in own] for target, own in some}
            states = with_retries(partial(inspect_all, warehouse, wanted))
        for target, own in some:
            for table, state in zip(own, states[target], strict=True):
                has_run = state.recorded.latest_read_at if table.origin else state.columns or state.sequence
                found += [table] * bool(has_run or isinstance(replication.servers.absences.get(table.id), Exception))
    return found


def _fault_in(report: "Report") -> RowferryError | None:
    if report.outcome == "differs":
        left = report.left_after_repair if report.repair else report.differences
        return RowferryError(f"{report.summary}. The repair left {left:,}; `rowferry verify` lists them.")
    return None if report.passes else RowferryError(f"{report.summary}.")
