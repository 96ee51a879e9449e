"""What `plan`, `run` and `verify` do with the tables of one MySQL server. Outcomes are by the table's id."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TypeVar

from rowferry import waiting
from rowferry.capture.group import Capture, repair_in_group
from rowferry.capture.options import Options, Outcomes, rounds
from rowferry.capture.requests import noting_incomplete_log
from rowferry.capture.unchanged import Sifted, sift
from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import Progress
from rowferry.operate.log_preview import DryCapture
from rowferry.operate.preview import Preview, of_unchanged, preview
from rowferry.plan.window import Interval
from rowferry.replicate import Replicator, Result
from rowferry.verify import Report, verify

Outcome = TypeVar("Outcome")
Display = Callable[[Table], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class Wishes:
    """What the user has said of the chosen tables."""

    interval: Interval | None = None
    reload: bool = False
    adopt: bool = False
    allow_mass_delete: bool = False


def group_of(config: Config, tables: Sequence[Table]) -> Sequence[Table]:
    """Returns the tables that move together: the `binlog` ones among these or, under `consistent`, their sources'."""
    if config.consistent:
        return [table for origin in dict.fromkeys(each.origin for each in tables) for table in config.tables_of(origin)]
    return [table for table in tables if table.follows_log]


@dataclass(frozen=True)
class OneServer:
    steps: Replicator
    timeout: timedelta
    display: Display

    def plan(self, chosen: Sequence[Table], wishes: Wishes, *, check_all: bool) -> Outcomes[Preview]:
        group, foreseen = group_of(self.steps.config, chosen), dict[str, Preview | RowferryError]()
        with self._in_group(group, chosen, wishes) as options:
            for followed in rounds([table for table in group if table.follows_log]):
                foreseen |= DryCapture(self.steps, options, check_all=check_all).preview(followed)
        sifted = self._sifted(chosen, wishes)
        foreseen |= {id: of_unchanged(sifted.plans[id], rows) for id, rows in sifted.unchanged.items()}

        def look(table: Table, progress: Progress) -> Preview:
            if isinstance(outcome := foreseen.get(table.id), RowferryError):
                raise outcome
            reload, adopt = table.id in options.reload, table.id in options.adopt
            return outcome or preview(
                self.steps, table, wishes.interval, reload=reload, adopt=adopt, check_all=check_all, progress=progress
            )

        return self._for_each(group if self.steps.config.consistent else chosen, look)

    def run(self, chosen: Sequence[Table], wishes: Wishes) -> Outcomes[Result]:
        config = self.steps.config
        polled = [] if config.consistent else [table for table in chosen if not table.follows_log]
        sifted = self._sifted(chosen, wishes)
        unchanged = sifted.record(self.steps, self.timeout)

        def run_group(group: Sequence[Table]) -> Outcomes[Result]:
            with self._in_group(group, chosen, wishes) as options:
                return Capture(self.steps, options).run(group)

        def run_alone(table: Table) -> Outcomes[Result]:
            run = partial(self.steps.run, interval=wishes.interval, reload=wishes.reload, adopt=wishes.adopt)
            plan = sifted.plans.get(table.id)
            return {table.id: self._attempt(table, lambda table, progress: run(table, progress=progress, plan=plan))}

        groups = filter(None, (group_of(config, chosen), polled if config.source.has_many else ()))
        calls = [partial(run_group, each) for each in groups] + [
            partial(run_alone, t) for t in polled if not (t.origin or t.id in unchanged)
        ]
        found = waiting.together(calls, config.source.max_connections)
        return {**unchanged, **{id: each for some in found for id, each in some.items()}}

    def verify(
        self, chosen: Sequence[Table], *, repair: bool, allow_mass_delete: bool, next_slice: bool
    ) -> Outcomes[Report]:
        config, repairing = self.steps.config, threading.Lock()

        def resync(table: Table) -> Result:
            """The source's other `binlog` tables move with it, so repairs take turns."""
            group = group_of(config, config.tables_of(table.origin))
            with waiting.holding(repairing, "another table's repair to end"):
                return repair_in_group(self.steps, group, table, allow_mass_delete)

        def compare(table: Table, progress: Progress) -> Report:
            with noting_incomplete_log(self.steps):
                return verify(
                    self.steps,
                    table,
                    repair=repair,
                    allow_mass_delete=allow_mass_delete,
                    progress=progress,
                    mend=partial(resync, table),
                    next_slice=next_slice,
                )

        return self._for_each(chosen, compare)

    def _sifted(self, chosen: Sequence[Table], wishes: Wishes) -> Sifted:
        alone = [table for table in chosen if not (table.follows_log or table.origin)]
        if self.steps.config.consistent or wishes.reload or wishes.adopt or not alone:
            return Sifted({}, {})
        return sift(self.steps, alone, wishes.interval, self.timeout)

    @contextmanager
    def _in_group(self, group: Sequence[Table], chosen: Sequence[Table], wishes: Wishes) -> Iterator[Options]:
        """Yields options that apply to the chosen tables alone."""
        ids = {table.id for table in chosen}
        reload, adopt, deleting = (
            ids if each else () for each in (wishes.reload, wishes.adopt, wishes.allow_mass_delete)
        )
        subject = "the binary log" if all(table.follows_log for table in group) else "the config's tables"
        with ExitStack() as stack, waiting.deadline(self.timeout, subject):
            shown = {table.target: table for table in group}
            progress = {target: stack.enter_context(self.display(table)) for target, table in shown.items()}
            yield Options(reload, adopt, deleting, progress=progress, interval=wishes.interval, spares_unchanged=True)

    def _for_each(self, tables: Sequence[Table], work: Callable[[Table, Progress], Outcome]) -> Outcomes[Outcome]:
        calls = [partial(self._attempt, table, work) for table in tables]
        outcomes = waiting.together(calls, self.steps.config.source.max_connections)
        return {table.id: each for table, each in zip(tables, outcomes, strict=True)}

    def _attempt(self, table: Table, work: Callable[[Table, Progress], Outcome]) -> Outcome | RowferryError:
        try:
            with self.display(table) as progress, waiting.deadline(self.timeout, str(self.steps.target(table))):
                return work(table, progress)
        except RowferryError as error:
            return error
