"""Verify-and-repair as a task."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow import assets
from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import ConfiguredOperator
from rowferry.airflow.execution import GroupFailedError
from rowferry.errors import RowferryError
from rowferry.folding import by_target
from rowferry.outcomes import Outcomes, errors_among

if TYPE_CHECKING:
    from rowferry.discover.catalog import Catalog
    from rowferry.redshift.target import TargetState
    from rowferry.verify.report import Report


class VerifyOperator(ConfiguredOperator):
    """Repairs differences and sends an alert about them. Fails if any remain, or if rows are overdue."""

    changes_status, is_part_of_a_run = True, False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_outlets([assets.repairs_of(self.configured.config)])

    def execute(self, context: Context) -> dict[str, Any]:
        """Returns one table's report. For a pattern or many sources, it returns the number of each outcome."""
        from rowferry.discover.discovery import discover

        is_one_table = not (self.configured.entries[0].pattern or self.configured.config.source.has_many)
        with self.discovered(discover) as catalog:
            return self._verify_one(context, catalog) if is_one_table else self._verify_all(context, catalog)

    def _verify_one(self, context: Context, catalog: "Catalog") -> dict[str, Any]:
        if not (outcomes := self._verified(context, catalog)):
            raise AirflowSkipException(f"{catalog.servers.target(self.configured.entries[0])} has not been loaded yet.")
        (report,) = outcomes.values()
        if isinstance(report, RowferryError):
            raise report
        if report.outcome == "nothing compared":
            raise AirflowSkipException(f"{report.source} has no row to compare.")
        if fault := _fault_in(report):
            raise fault
        return report.model_dump(mode="json", exclude={"examples"})  # examples hold keys

    def _verify_all(self, context: Context, catalog: "Catalog") -> dict[str, Any]:
        tables, found = self.configured.tables_in(catalog), self._verified(context, catalog)
        reports = {id: each for id, each in found.items() if not isinstance(each, RowferryError)}
        faults = errors_among({**catalog.absences, **found, **{id: _fault_in(each) for id, each in reports.items()}})
        if errors := {table.source: faults[table.id] for table in tables if table.id in faults}:
            raise GroupFailedError(errors, among=len(tables))
        outcomes = [each.outcome for each in reports.values() if each.outcome != "nothing compared"]
        return dict(Counter(outcomes + ["skipped"] * (len(tables) - len(outcomes))))

    def _verified(self, context: Context, catalog: "Catalog") -> Outcomes["Report"]:
        """Leaves out the tables that are still to have their first run."""
        from rowferry.planning.targets import inspected
        from rowferry.run.request import Request
        from rowferry.verify.table import Options
        from rowferry.verify.verifier import verify

        states = inspected(catalog, tables := catalog.present(self.configured.tables_in(catalog)))
        loaded = [table for table in tables if _may_have_run(states.get(table.id))]
        outcomes = verify(catalog, Request(loaded), Options(repair=True, next_slice=True))
        self._announce(context, [each for each in outcomes.values() if not isinstance(each, RowferryError)])
        return outcomes

    def _announce(self, context: Context, reports: Sequence["Report"]) -> None:
        config, has_many = self.configured.config, self.configured.config.source.has_many
        for own in by_target(each for each in reports if each.repair and (each.missing or each.changed or each.extra)):
            kinds = {"rows_new": "missing", "rows_changed": "changed", "rows_deleted": "extra"}
            counts = {name: sum(getattr(each, kind) for each in own) for name, kind in kinds.items()}
            assets.announce_repair(context, config, own[0].target.removeprefix(f"{config.target.schema_name}."), counts)
        repaired = []
        for report in reports:
            summary = f"{report.source} in {report.summary}" if has_many else report.summary
            self.log.info("%s", summary)
            for warning in report.warnings:
                self.log.warning("%s: %s", report.target, warning)
            if report.outcome == "repaired":
                repaired.append(summary)
        if repaired:
            title = f"{context['ti'].dag_id}: differences found and repaired"
            text = ". ".join([f"{len(repaired):,} tables", *repaired] if repaired[1:] else repaired)
            Alerter(config.alerts).send(context, title, text)


def _may_have_run(state: "TargetState | RowferryError | None") -> bool:
    if not state or isinstance(state, RowferryError):
        return True
    return bool(state.recorded.latest_read_at if state.origin else state.columns or state.sequence)


def _fault_in(report: "Report") -> RowferryError | None:
    if report.outcome == "differs":
        left = report.left_after_repair if report.repair else report.differences
        return RowferryError(f"{report.summary}. The repair left {left:,}; `rowferry verify` lists them.")
    return None if report.passes else RowferryError(f"{report.summary}.")
