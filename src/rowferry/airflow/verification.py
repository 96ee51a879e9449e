"""Verify-and-repair as a task."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow import assets
from rowferry.airflow.base import ConfiguredOperator
from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow_client import notifications
from rowferry.config import Table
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
        done = _verified_since_its_tick(context, catalog, tables)
        if done and len(done) == len(tables):
            raise AirflowSkipException("It has been verified since this run's time.")
        loaded = [table for table in tables if _may_have_run(states.get(table.id)) and table.id not in done]
        options = Options(repair=True, next_slice=True, day=context["dag_run"].run_after.date())
        outcomes = verify(catalog, Request(loaded), options)
        self._announce(context, [each for each in outcomes.values() if not isinstance(each, RowferryError)])
        return outcomes

    def _announce(self, context: Context, reports: Sequence["Report"]) -> None:
        from rowferry.verify.report import repairs_in_words, summary_of

        config, has_many = self.configured.config, self.configured.config.source.has_many
        for own in by_target(each for each in reports if each.repair and (each.missing or each.changed or each.extra)):
            kinds = {"rows_new": "missing", "rows_changed": "changed", "rows_deleted": "extra"}
            counts = {name: sum(getattr(each, kind) for each in own) for name, kind in kinds.items()}
            assets.announce_repair(context, config, own[0].target.removeprefix(f"{config.target.schema_name}."), counts)
        for report in reports:
            self.log.info("%s", summary_of(report, has_many=has_many))
            for warning in report.warnings:
                self.log.warning("%s: %s", report.target, warning)
        if repaired := repairs_in_words(reports, has_many=has_many):
            title = f"{context['ti'].dag_id}: differences found and repaired"
            notifications.send(config.alerts, title, repaired, context)


def _verified_since_its_tick(context: Context, catalog: "Catalog", tables: Sequence[Table]) -> set[str]:
    """Returns the ids of those that `follow` or a person has verified in place of this scheduled run."""
    from rowferry.redshift.turns import read_turns

    run, schema = context["dag_run"], catalog.config.target.schema_name
    if run.run_type != "scheduled" or context["ti"].try_number > 1:
        return set()
    ask = partial(read_turns, schema=schema, work="verification", tables={table.target for table in tables})
    turns = catalog.servers.in_warehouse(ask)
    return {t.id for t in tables if (at := turns[t.target, t.origin].done_at) and at >= run.run_after}


def _may_have_run(state: "TargetState | RowferryError | None") -> bool:
    if not state or isinstance(state, RowferryError):
        return True
    return bool(state.recorded.latest_read_at if state.origin else state.columns or state.sequence)


def _fault_in(report: "Report") -> RowferryError | None:
    if report.outcome == "differs":
        left = report.left_after_repair if report.repair else report.differences
        return RowferryError(f"{report.summary}. The repair left {left:,}; `rowferry verify` lists them.")
    return None if report.passes else RowferryError(f"{report.summary}.")
