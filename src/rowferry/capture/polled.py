"""Stages the tables of a group that are not in `binlog` mode: each on its own, or all from one snapshot."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from rowferry import waiting
from rowferry.capture.options import Options, Outcomes
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import no_progress
from rowferry.load.batch import Batch
from rowferry.mysql.session import Source
from rowferry.replicate import Plan, Replicator
from rowferry.replicate.targets import States
from rowferry.retries import outcome_of


class PolledTables:
    def __init__(self, steps: Replicator, tables: Sequence[Table], options: Options, states: States) -> None:
        self._steps, self._tables, self._options, self._states = steps, tables, options, states
        self.plans: dict[str, Plan] = {}
        self.staged: Outcomes[Batch] = {}

    def extract_apart(self, planned: Mapping[str, Plan]) -> None:
        """Reuses those of the plans that are recent."""

        def extract(table: Table) -> Batch | RowferryError:
            try:
                with self._steps.unless_down():
                    plan = self._steps.with_ids(self._plan(table, planned.get(table.id)))
                    return self._steps.extract(plan, self._options.progress.get(table.target, no_progress), began)
            except RowferryError as error:
                return error

        began = self._steps.clock() if any(table.origin for table in self._tables) else None
        self.staged = self._for_each(extract)

    def begin(self) -> None:
        """Does all that comes before the snapshot. The batches share a read time, so that all are ordered alike."""
        begun = self._for_each(lambda table: outcome_of(lambda: self._steps.begin(self._plan(table))))
        read_at = max((each.read_at for each in begun.values() if isinstance(each, Batch)), default=None)
        self.staged = {n: each.but(read_at=read_at) if isinstance(each, Batch) else each for n, each in begun.items()}

    def select(self, source: Source) -> None:
        """Reads each table in the snapshot that `source` has open, and stops at the first that cannot go on."""
        for name, batch in self.staged.items():
            assert isinstance(batch, Batch)
            if isinstance(outcome := outcome_of(partial(self._select, source, self.plans[name], batch)), Batch):
                self.staged[name] = outcome
                continue
            source.close()  # a result may be half read
            self._steps.area(self.plans[name].described.table).discard(batch.folder)
            self.staged[name] = outcome
            return

    def _select(self, source: Source, plan: Plan, batch: Batch) -> Batch:
        steps, table = self._steps, plan.described.table
        with steps.warehouse() as warehouse:
            plan = plan.with_ids(source, warehouse, batch.read_at)
        batch = batch.but(coverage=plan.coverage)
        progress = self._options.progress.get(table.target, no_progress)
        return steps.seal(table, batch, [steps.read_in(source, plan.described, batch, [plan.condition], progress)])

    def _plan(self, table: Table, plan: Plan | None = None) -> Plan:
        if not (plan and plan.is_recent):
            options, state = self._options, self._states.get(table.id)
            reload, adopt = table.id in options.reload, table.id in options.adopt
            plan = self._steps.plan(table, options.interval, reload=reload, adopt=adopt, state=state)
        self.plans[table.id] = plan
        return plan

    def _for_each(self, step: Callable[[Table], Batch | RowferryError]) -> Outcomes[Batch]:
        calls = [partial(step, table) for table in self._tables]
        outcomes = waiting.together(calls, self._steps.config.source.max_connections)
        return {table.id: each for table, each in zip(self._tables, outcomes, strict=True)}
