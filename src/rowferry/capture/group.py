"""The steps of a run of tables that commit together: plan, extract and load."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.binlog.doubts import doubt_about
from rowferry.binlog.server import LogServer
from rowferry.capture import requests, unchanged
from rowferry.capture.followed import Followed
from rowferry.capture.options import Options, Outcomes, Value, by_source, errors_among, rounds
from rowferry.capture.polled import PolledTables
from rowferry.capture.reading import Beside, Reading
from rowferry.capture.table import CapturedTable, own_faults
from rowferry.config import Table
from rowferry.errors import AlteredError, BatchGoneError, RowferryError, waiting_for
from rowferry.extract.log_source import LogSource
from rowferry.extract.pipeline import no_progress
from rowferry.load.batch import Batch
from rowferry.mysql.session import Source
from rowferry.plan.state import Checkpoint
from rowferry.redshift.target import TargetState
from rowferry.replicate import Plan, Replicator, Result, targets
from rowferry.replicate.targets import States
from rowferry.retries import outcome_of, with_retries
from rowferry.staging.area import discarding_on_failure

ATTEMPTS_AFTER_OTHER_LOADS = 10


def _always(followed: Followed) -> bool:
    return True


class Capture:
    def __init__(self, steps: Replicator, options: Options | None = None, tables: Sequence[Table] = ()) -> None:
        """To load the batches of other servers too, it has to be given their `tables`."""
        self.steps, self._options = steps, options or Options()
        self._tables = {table.id: table for table in tables or steps.config.tables}
        self._is_consistent, self._has_many = steps.config.consistent, steps.config.source.has_many
        self.plans: dict[str, Plan] = {}  # of the last extract
        self.unchanged: dict[str, Result] = {}  # the tables for which that needed no batch

    def new_source(self) -> Source:
        """A connection for the group's snapshot. It is not the pool's, which the readers of key ranges may fill."""
        return Source(self.steps.connections, self.steps.conn_id)

    def run(self, tables: Sequence[Table]) -> Outcomes[Result]:
        """Loads all that is new, which for `binlog` tables is up to the log's present end."""
        outcomes: Outcomes[Result] = {}
        for left in rounds(tables):
            for _ in range(ATTEMPTS_AFTER_OTHER_LOADS):
                outcomes |= self._attempt(left)
                if not (left := self.out_of_date(left, outcomes)):
                    break
        self.record_failures(outcomes)
        return outcomes

    def out_of_date(self, tables: Sequence[Table], outcomes: Mapping[str, object]) -> list[Table]:
        """Returns those that another load or an ALTER has overtaken, and those that have to move with them."""
        stale = {table.id for table in tables if isinstance(outcomes.get(table.id), BatchGoneError | AlteredError)}
        origins = {self._tables[id].origin for id in stale if self._is_consistent}
        return [table for table in tables if table.id in stale or table.origin in origins]

    def extract(self, tables: Sequence[Table], planned: Mapping[str, Plan] = {}) -> Outcomes[Batch]:
        """Stages a batch for each table that can go on. Raises for a fault that is not one table's."""
        self.plans, self.unchanged = {}, {}
        states = targets.made_ready(self.steps, tables, self._options.adopt)
        followed = [table for table in tables if table.follows_log]
        if self._is_consistent and len(followed) < len(tables):
            calls = [partial(self._extract_at_one_instant, own, states) for own in by_source(tables)]
            found = waiting.together(calls, self.steps.config.source.max_connections)
            return {id: outcome for each in found for id, outcome in each.items()}
        polled = PolledTables(self.steps, [table for table in tables if not table.follows_log], self._options, states)
        with self.steps.unless_down():
            staged = with_retries(partial(self._extract_followed, followed, states)) if followed else {}
        polled.extract_apart(planned)
        self.plans |= polled.plans
        return polled.staged | staged

    def plan(self, server: LogServer, tables: Sequence[Table], states: States) -> Outcomes[Followed]:
        """Hides newly hidden columns, and looks up all that reading the log needs."""

        def planned(table: Table) -> tuple[Plan, tuple[str, ...]]:
            reload, adopt = table.id in self._options.reload, table.id in self._options.adopt
            plan = self.steps.plan(table, reload=reload, adopt=adopt, state=states.get(table.id))
            return replace(plan, reloads=reload or requests.pending(plan) == "reload"), self.steps.hide(plan)

        def followed(table: Table, plan: Plan, hidden_now: tuple[str, ...]) -> Followed:
            source = LogSource.of(server, plan.described)
            repairs = table.id in self._options.repair or requests.pending(plan) == "repair"
            doubt = doubt_about(server, plan.state.recorded, plan.state.clock)
            return Followed(plan, source, plan.state.recorded.checkpoint, hidden_now, repairs, doubt=doubt)

        server.check_has_no_filter()
        calls = [partial(outcome_of, partial(planned, table)) for table in tables]
        plans = waiting.together(calls, self.steps.config.source.max_connections)
        return {
            table.id: each
            if isinstance(each, RowferryError)
            else outcome_of(partial(followed, table, *each), own_faults(table))
            for table, each in zip(tables, plans, strict=True)
        }

    def stage(
        self,
        server: LogServer,
        planned: Outcomes[Followed],
        is_due: Callable[[Followed], bool] = _always,
        beside: Beside | None = None,
    ) -> tuple[Outcomes[Batch], dict[str, Checkpoint]]:
        """Returns the batches, and the checkpoints of the unchanged tables for which no batch `is_due`."""
        planned = self.with_waiting(planned)
        staged: Outcomes[Batch] = {**errors_among(planned)}
        if len(staged) == len(planned):
            return staged, {}
        began, quiet = time.monotonic(), {}
        tables = {
            id: CapturedTable(self.steps, each, self._options.progress.get(self._tables[id].target, no_progress))
            for id, each in planned.items()
            if isinstance(each, Followed)
        }
        with ExitStack() as on_failure:
            for table in tables.values():
                on_failure.callback(table.files.discard)
            reading = Reading(self.steps.connections, server, list(tables.values()))
            is_one_source = len({table.table.origin for table in tables.values()}) == 1
            ends = reading.carry_out(all_or_none=self._is_consistent and is_one_source, beside=beside)
            staged |= errors_among(self.with_waiting({id: table.error or table for id, table in tables.items()}))
            due = {}
            for id, table in tables.items():
                if id in staged:
                    table.files.discard()
                elif table.has_changed or is_due(table.followed):
                    due[id] = table
                else:
                    quiet[id] = ends[table]
            if due:
                read_at = self.steps.clock() - timedelta(seconds=time.monotonic() - began)

                def sealed(id: str, table: CapturedTable) -> Batch:
                    end = ends[table].but(unlogged=server.unlogged)
                    batch = table.batch(end, read_at, allow_mass_delete=id in self._options.allow_mass_delete)
                    table.files.area.seal(batch)
                    return batch

                calls = [partial(sealed, *each) for each in due.items()]
                staged.update(zip(due, waiting.together(calls, self.steps.config.source.max_connections), strict=True))
            on_failure.pop_all()
        return staged, quiet

    def due_in_a_run(self, server: LogServer) -> Callable[[Followed], bool]:
        """Returns a test of whether to load a table for which the log has no change."""
        has_polled_beside = self._is_consistent and not all(table.follows_log for table in self._tables.values())
        if self._has_many or has_polled_beside or not self._options.spares_unchanged:
            return _always
        return partial(unchanged.needs_new_checkpoint, server.identity, server.end())

    def load(self, staged: Outcomes[Batch]) -> Outcomes[Result]:
        """Commits the batches together, without those that are refused. Raises for a fault that is not one table's."""
        left = dict(staged)
        while batches := {id: each for id, each in self.with_waiting(left).items() if isinstance(each, Batch)}:
            paired = [(self._tables[id], batch) for id, batch in batches.items()]
            try:
                if self._has_many:
                    return self._without(staged, left, self.steps.load_sources(paired))
                return self._without(staged, left, dict(zip(batches, self.steps.load_together(paired), strict=True)))
            except RowferryError as error:
                if error.retryable or error.table not in batches or isinstance(error, BatchGoneError):
                    raise
                left[error.table] = error
        return self._without(staged, left, {})

    def discarded_on_failure(self, staged: Outcomes[Batch]) -> AbstractContextManager[None]:
        return discarding_on_failure(partial(self._discard, staged))

    def record_failures(self, outcomes: Mapping[str, object]) -> None:
        """Writes them to the ledger, so that `status` names the tables."""
        self.steps.record_failures((self._tables[id], error) for id, error in errors_among(outcomes).items())

    def with_waiting(self, outcomes: Outcomes[Value]) -> Outcomes[Value]:
        """Under `consistent`, has the other tables of a source wait for one that cannot go on."""
        culprits = (self._tables[id] for id in reversed(errors_among(outcomes)) if self._is_consistent)
        waits = {table.origin: waiting_for(self.steps.target(table), table.origin) for table in culprits}
        return {
            id: each if isinstance(each, RowferryError) else waits.get(self._tables[id].origin, each)
            for id, each in outcomes.items()
        }

    def _without(self, staged: Outcomes[Batch], left: Outcomes[Batch], loaded: Outcomes[Result]) -> Outcomes[Result]:
        """Adds the errors of the tables that were left out of a load, and discards their batches."""
        failed = errors_among(self.with_waiting(left))
        self._discard({id: staged[id] for id in failed})
        return {**failed, **loaded}

    def _attempt(self, tables: Sequence[Table]) -> Outcomes[Result]:
        staged: Outcomes[Batch] = {}
        try:
            with self.discarded_on_failure(staged := self.extract(tables)):
                outcomes = self.with_waiting(self.load(staged) | self.unchanged)
        except RowferryError as error:
            outcomes = {table.id: error for table in tables}
        return outcomes | errors_among(self._leave_requests(staged, outcomes))

    def _leave_requests(self, staged: Outcomes[Batch], outcomes: Outcomes[Result]) -> Outcomes[bool]:
        """If another load got in first, a reload or a repair is left to whichever process loads next."""
        left: Outcomes[bool] = {}
        for id in {*self._options.reload, *self._options.repair}:
            table, batch = self._tables[id], staged.get(id)
            if isinstance(outcomes.get(id), BatchGoneError) and isinstance(batch, Batch) and table.follows_log:
                left[id] = outcome_of(partial(requests.leave, self.steps, table, batch), RowferryError)
        done = {id for id, is_left in left.items() if is_left is True}
        reload, repair = set(self._options.reload) - done, set(self._options.repair) - done
        self._options = replace(self._options, reload=reload, repair=repair)
        return left

    def _extract_followed(
        self, tables: Sequence[Table], states: States, beside: Beside | None = None
    ) -> Outcomes[Batch]:
        with requests.noting_incomplete_log(self.steps), self.new_source() as source:
            server = LogServer.of(source)
            planned = self.plan(server, tables, states)
            self.plans |= {id: each.plan for id, each in planned.items() if isinstance(each, Followed)}
            staged, quiet = self.stage(server, planned, self.due_in_a_run(server), beside)
        with self.discarded_on_failure(staged):
            self.unchanged = unchanged.record(self.steps, [(self.plans[id], 0) for id in quiet]) if quiet else {}
        return staged

    def _extract_at_one_instant(self, tables: Sequence[Table], states: States) -> Outcomes[Batch]:
        """Takes the tables of one source."""
        followed = [table for table in tables if table.follows_log]
        polled = PolledTables(self.steps, [table for table in tables if not table.follows_log], self._options, states)

        def attempt() -> Outcomes[Batch]:
            polled.begin()
            staged: Outcomes[Batch] = {}
            with self.discarded_on_failure(polled.staged):
                if followed and not errors_among(polled.staged):
                    staged = self._extract_followed(followed, states, polled.select)
                elif not errors_among(polled.staged):
                    with self.new_source() as source, source.snapshot():
                        polled.select(source)
            return staged | polled.staged

        def unless_down() -> Outcomes[Batch]:
            with self.steps.unless_down():
                return with_retries(attempt)

        staged = outcome_of(unless_down, RowferryError) if self._has_many else unless_down()
        if isinstance(staged, RowferryError):
            return {table.id: staged for table in tables}
        self.plans |= polled.plans
        if not errors_among(staged):
            return staged
        self._discard(staged)
        return {**errors_among(self.with_waiting({table.id: staged.get(table.id, table) for table in tables}))}

    def _discard(self, staged: Outcomes[Batch]) -> list[str]:
        """Returns warnings."""
        batches = ((self._tables[id], each) for id, each in staged.items() if isinstance(each, Batch))
        return [
            warning
            for own in map_reduce(batches, lambda each: each[0].target).values()
            for warning in self.steps.area(own[0][0]).clean_up([batch.folder for _, batch in own])
        ]


def repair_in_group(steps: Replicator, group: Sequence[Table], table: Table, allow_mass_delete: bool) -> Result:
    """Runs the group, and resyncs one of its tables. Only under `consistent` does it give any table its first load."""
    if not steps.config.consistent and group[1:]:
        states = targets.inspected(steps, group)
        new = {id for id, state in states.items() if isinstance(state, TargetState) and not state.recorded.checkpoint}
        group = [each for each in group if each.id == table.id or each.id not in new]
    options = Options(repair=[table.id], allow_mass_delete=[table.id] if allow_mass_delete else [])
    if isinstance(outcome := Capture(steps, options).run(group)[table.id], RowferryError):
        raise outcome
    return outcome
