"""The steps of a run of tables that commit together: plan, extract and load."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial

from rowferry import waiting
from rowferry.binlog.server import LogServer
from rowferry.capture import requests
from rowferry.capture.followed import Followed
from rowferry.capture.options import Options, Outcomes, Value, errors_among
from rowferry.capture.polled import PolledTables
from rowferry.capture.reading import Beside, Reading
from rowferry.capture.table import CapturedTable
from rowferry.config import Table
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.extract.log_source import LogSource
from rowferry.extract.pipeline import no_progress
from rowferry.load.batch import Batch
from rowferry.mysql.session import Source
from rowferry.plan.state import Checkpoint
from rowferry.replicate import Plan, Replicator, Result
from rowferry.retries import outcome_of, with_retries

ATTEMPTS_AFTER_OTHER_LOADS = 10


class Capture:
    def __init__(self, steps: Replicator, options: Options | None = None) -> None:
        self.steps, self._options = steps, options or Options()
        self._tables = {table.target: table for table in steps.config.tables}
        self.plans: dict[str, Plan] = {}  # of the last extract

    def new_source(self) -> Source:
        """A connection for the group's snapshot. It is not the pool's, which the readers of key ranges may fill."""
        return Source(self.steps.connections, self.steps.config.source.conn_id)

    def run(self, tables: Sequence[Table]) -> Outcomes[Result]:
        """Loads all that is new, which for `binlog` tables is up to the log's present end."""
        for attempts_left in reversed(range(ATTEMPTS_AFTER_OTHER_LOADS)):
            try:
                outcomes = self._load_or_request(self.extract(tables))
                break
            except RowferryError as error:
                if not (isinstance(error, BatchGoneError) and attempts_left):
                    outcomes = {table.target: error for table in tables}
                    break
        self.record_failures(outcomes)
        return outcomes

    def extract(self, tables: Sequence[Table]) -> Outcomes[Batch]:
        """Stages a batch for each table that can go on. Raises for a fault that is not one table's."""
        followed = [table for table in tables if table.follows_log]
        polled = PolledTables(self.steps, [table for table in tables if not table.follows_log], self._options)
        if self.steps.config.consistent and len(followed) < len(tables):
            staged = with_retries(partial(self._extract_at_one_instant, tables, followed, polled))
        else:
            staged = with_retries(partial(self._extract_followed, followed)) if followed else {}
            polled.extract_apart()
        self.plans |= polled.plans
        return polled.staged | staged

    def plan(self, server: LogServer, tables: Sequence[Table]) -> Outcomes[Followed]:
        """Hides newly hidden columns, and looks up all that reading the log needs."""

        def planned(table: Table) -> tuple[Plan, tuple[str, ...]]:
            reload, adopt = table.target in self._options.reload, table.target in self._options.adopt
            plan = self.steps.plan(table, reload=reload, adopt=adopt)
            return replace(plan, reloads=reload or requests.pending(plan) == "reload"), self.steps.hide(plan)

        def followed(plan: Plan, hidden_now: tuple[str, ...]) -> Followed:
            source = LogSource.of(server, plan.described)
            repairs = plan.state.target.table in self._options.repair or requests.pending(plan) == "repair"
            return Followed(plan, source, plan.state.recorded.checkpoint, hidden_now, repairs)

        calls = [partial(outcome_of, partial(planned, table)) for table in tables]
        plans = waiting.together(calls, self.steps.config.source.max_connections)
        return {
            table.target: each if isinstance(each, RowferryError) else outcome_of(partial(followed, *each))
            for table, each in zip(tables, plans, strict=True)
        }

    def stage(
        self,
        server: LogServer,
        planned: Outcomes[Followed],
        is_due: Callable[[Followed], bool] = lambda _: True,
        beside: Beside | None = None,
    ) -> tuple[Outcomes[Batch], dict[str, Checkpoint]]:
        """Returns the batches, and the checkpoints of the unchanged tables for which no batch `is_due`."""
        staged: Outcomes[Batch] = {**errors_among(planned)}
        if len(staged) == len(planned) or (staged and self.steps.config.consistent):
            return self.all_waiting(planned, staged), {}
        began, quiet = time.monotonic(), {}
        tables = {
            name: CapturedTable(self.steps, each, self._options.progress.get(name, no_progress))
            for name, each in planned.items()
            if isinstance(each, Followed)
        }
        with ExitStack() as on_failure:
            for table in tables.values():
                on_failure.callback(table.files.discard)
            reading = Reading(self.steps.connections, server, list(tables.values()))
            ends = reading.carry_out(all_or_none=self.steps.config.consistent, beside=beside)
            staged |= {name: table.error for name, table in tables.items() if table.error}
            if staged and self.steps.config.consistent:
                return self.all_waiting(planned, staged), {}
            due = {}
            for name, table in tables.items():
                if table.error:
                    table.files.discard()
                elif table.has_changed or is_due(table.followed):
                    due[name] = table
                else:
                    quiet[name] = ends[table]
            if due:
                with self.steps.warehouse() as warehouse:
                    read_at = with_retries(warehouse.clock) - timedelta(seconds=time.monotonic() - began)
                for name, table in due.items():
                    batch = table.batch(ends[table], read_at, allow_mass_delete=name in self._options.allow_mass_delete)
                    staged[name] = batch
                    table.files.area.seal(batch)
            on_failure.pop_all()
        return staged, quiet

    def load(self, staged: Outcomes[Batch]) -> Outcomes[Result]:
        """Commits the batches together, without those that are refused. Raises for a fault that is not one table's."""
        failed: Outcomes[Result] = {**errors_among(staged)}
        while batches := {n: each for n, each in staged.items() if isinstance(each, Batch) and n not in failed}:
            if failed and self.steps.config.consistent:
                self._discard(batches)
                return self.all_waiting(staged, failed)
            try:
                results = self.steps.load_together([(self._tables[name], batch) for name, batch in batches.items()])
                return failed | dict(zip(batches, results, strict=True))
            except RowferryError as error:
                if error.retryable or error.table is None or isinstance(error, BatchGoneError):
                    raise
                failed[error.table] = error
                self._discard({error.table: batches[error.table]})
        return failed

    def discarded_on_failure(self, staged: Outcomes[Batch]) -> ExitStack:
        stack = ExitStack()
        for name, batch in staged.items():
            if isinstance(batch, Batch):
                stack.enter_context(self.steps.area(self._tables[name]).discarded_on_failure(batch.folder))
        return stack

    def record_failures(self, outcomes: Mapping[str, object]) -> None:
        """Writes them to the ledger, so that `status` names the tables."""
        for error in dict.fromkeys(errors_among(outcomes).values()):
            self.steps.record_failure([self._tables[name] for name, each in outcomes.items() if each is error], error)

    def all_waiting(self, names: Collection[str], failed: Outcomes[Value]) -> Outcomes[Value]:
        culprit = self.steps.target(self._tables[next(iter(failed))])
        waits = RowferryError(f"The other tables wait for {culprit}, since the config says `consistent: true`.")
        return {name: failed.get(name, waits) for name in names}

    def _extract_followed(self, tables: Sequence[Table], beside: Beside | None = None) -> Outcomes[Batch]:
        with self.new_source() as source:
            server = LogServer.of(source)
            planned = self.plan(server, tables)
            self.plans = {name: each.plan for name, each in planned.items() if isinstance(each, Followed)}
            return self.stage(server, planned, beside=beside)[0]

    def _extract_at_one_instant(
        self, tables: Sequence[Table], followed: Sequence[Table], polled: PolledTables
    ) -> Outcomes[Batch]:
        polled.begin()
        staged: Outcomes[Batch] = {}
        with self.discarded_on_failure(polled.staged):
            if followed and not errors_among(polled.staged):
                staged = self._extract_followed(followed, polled.select)
            elif not errors_among(polled.staged):
                with self.new_source() as source, source.snapshot():
                    polled.select(source)
        staged |= polled.staged
        if failed := errors_among(staged):
            self._discard({name: each for name, each in staged.items() if isinstance(each, Batch)})
            return self.all_waiting([table.target for table in tables], dict(failed))
        return staged

    def _load_or_request(self, staged: Outcomes[Batch]) -> Outcomes[Result]:
        """If another load got in first, a reload or a repair is left to whichever process loads next."""
        try:
            with self.discarded_on_failure(staged):
                return self.load(staged)
        except BatchGoneError:
            reload, repair = set(self._options.reload), set(self._options.repair)
            for name in reload | repair:
                batch = staged.get(name)
                table = self._tables[name]
                if isinstance(batch, Batch) and table.follows_log and requests.leave(self.steps, table, batch):
                    reload, repair = reload - {name}, repair - {name}
            self._options = replace(self._options, reload=reload, repair=repair)
            raise

    def _discard(self, batches: Mapping[str, Batch]) -> None:
        for name, batch in batches.items():
            self.steps.area(self._tables[name]).clean_up(batch.folder)


def repair_in_group(steps: Replicator, group: Sequence[Table], table: Table, allow_mass_delete: bool) -> Result:
    """Runs the group, and mends one of its tables by checksum."""
    options = Options(repair=[table.target], allow_mass_delete=[table.target] if allow_mass_delete else [])
    if isinstance(outcome := Capture(steps, options).run(group)[table.target], RowferryError):
        raise outcome
    return outcome
