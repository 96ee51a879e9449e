"""The Python API. The command line and the operators are built on it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

from rowferry import waiting
from rowferry.airflow_client import ids
from rowferry.airflow_client.internals.process import connections_of_this_process
from rowferry.capture.follow import follow
from rowferry.capture.group import Capture, repair_in_group
from rowferry.capture.options import Options
from rowferry.config import Config, Table, fields, load_config
from rowferry.connections import Connections
from rowferry.erase.eraser import Erasure, erase
from rowferry.errors import ConfigError, RowferryError, TablesFailedError
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.result import Result
from rowferry.operate.checks import Check, Findings
from rowferry.operate.doctor import Doctor
from rowferry.operate.log_preview import DryCapture
from rowferry.operate.preview import Preview, preview
from rowferry.operate.status import Status, TableStatus, table_statuses, with_loaded_tables
from rowferry.plan.window import Interval
from rowferry.replicate import Replicator
from rowferry.verify import Report, verify

__all__ = ["Check", "Erasure", "Preview", "Replication", "Report", "Result", "Status", "TableStatus"]

Day = date | str
Tables = Sequence[str] | str | None
Outcome = TypeVar("Outcome")
_Ended = tuple[Outcome, RowferryError | None]


class Replication:
    """The tables of one config, as in `with Replication("shop.yaml") as shop: shop.run()`.

    Each method is the command of the same name, and returns what that prints with `--json`. `tables` is its
    `--table`. If a table fails, the others still finish, and then TablesFailedError is raised.

    :param connections: where logins come from. By default, Airflow's connections and variables.
    :param timeout: the longest that the work on one table may take. By default, the config's.
    :param progress: returns a context manager for each table, which yields a callback for newly completed rows.
    """

    def __init__(
        self,
        config: Config | PathLike[str] | str,
        *,
        connections: Connections | None = None,
        timeout: timedelta | None = None,
        progress: Callable[[Table], AbstractContextManager[Progress]] = lambda table: nullcontext(no_progress),
    ) -> None:
        config = config if isinstance(config, Config) else load_config(Path(config))
        self.steps = Replicator(config, connections or connections_of_this_process())
        self._timeout, self._progress = timeout or config.timeout, progress

    @property
    def config(self) -> Config:
        """Its `tables` include those that the patterns matched in the last call."""
        return self.steps.config

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.steps.close()

    def plan(
        self,
        date: Day | None = None,
        *,
        tables: Tables = None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
        check_all: bool = False,
    ) -> list[Preview]:
        """What `run` would read, change and execute. It changes nothing, and fails where `run` would."""
        chosen, interval = self._select(tables, reload), self._interval(date, date)
        with self._in_group(chosen, reload, adopt, allow_mass_delete) as (group, options):
            followed = [table for table in group if table.follows_log]
            logged = DryCapture(self.steps, options, check_all=check_all).preview(followed)

        def look(table: Table, progress: Progress) -> Preview:
            if isinstance(outcome := logged.get(table.target), RowferryError):
                raise outcome
            reload, adopt = table.target in options.reload, table.target in options.adopt
            return outcome or preview(
                self.steps, table, interval, reload=reload, adopt=adopt, check_all=check_all, progress=progress
            )

        return self._for_each(
            group if self.config.consistent else chosen,
            look,
            lambda table, target, error: Preview(table.source, target, table.mode, error=error),
        )

    def run(
        self,
        date: Day | None = None,
        *,
        tables: Tables = None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
    ) -> list[Result]:
        """Replicates one day, or all that is new. `reload` rebuilds one table, and discards what only the copy has."""
        return self._replicate(
            self._select(tables, reload), self._interval(date, date), reload, adopt, allow_mass_delete
        )

    def follow(
        self,
        *,
        tables: Tables = None,
        interval: timedelta = timedelta(seconds=1),
        is_stopped: Callable[[], bool] = lambda: False,
    ) -> Iterator[list[Result]]:
        """Keeps loading the `binlog` tables, and yields the results of each load, until `is_stopped` returns true.

        A table that cannot go on raises nothing: see its result's `error`. `interval` is the least time between loads.
        """

        def followed() -> Sequence[Table]:
            if not (group := self._group_of(self._select(tables))):
                raise ConfigError("No table to follow is in mode `binlog`. Set that mode, or use `rowferry run`.")
            if polled := [table for table in group if not table.follows_log]:
                raise ConfigError(
                    f"Under `consistent`, `follow` would have to read '{polled[0].label}' for every load. Set its mode "
                    "to `binlog`, or use `rowferry run`."
                )
            return group

        for outcomes in follow(self.steps, followed, interval, self._timeout, is_stopped):
            yield [
                self._result(each, outcomes[each.target])[0] for each in self.config.tables if each.target in outcomes
            ]

    def backfill(self, start: Day, end: Day, *, tables: Tables = None) -> list[Result]:
        """Replicates the days from `start` to `end`, both included, in one pass."""
        first, last = self._day(start), self._day(end)
        if last < first:
            raise ConfigError(f"The range ends on {last}, before it starts on {first}. Swap its start and its end.")
        return self._replicate(self._select(tables), self._interval(first, last))

    def verify(self, repair: bool = False, *, tables: Tables = None, allow_mass_delete: bool = False) -> list[Report]:
        """Compares source and warehouse. A difference raises nothing: see each report's `passes`."""

        def compare(table: Table, progress: Progress) -> Report:
            mend = partial(repair_in_group, self.steps, self._group_of([table]), table, allow_mass_delete)
            return verify(
                self.steps, table, repair=repair, allow_mass_delete=allow_mass_delete, progress=progress, mend=mend
            )

        return self._for_each(
            self._select(tables),
            compare,
            lambda table, target, error: Report(source=table.source, target=target, error=error),
        )

    def erase(
        self, table: str, keys: Iterable[Mapping[str, object]] | PathLike[str] | str, *, yes: bool = False
    ) -> Erasure:
        """Shows every trace of the rows with these keys, or of those in a CSV file. With `yes`, removes them."""
        chosen, given = self._find_tables().table(table), Path(keys) if isinstance(keys, PathLike | str) else keys
        with waiting.deadline(self._timeout, str(self.steps.target(chosen))):
            return erase(self.steps, chosen, self._group_of([chosen]), given, yes=yes)

    def status(self, *, tables: Tables = None) -> Status:
        """Returns how fresh each table is, and the state of its DAG in Airflow."""
        from rowferry.airflow_client.internals.stuck_runs import read_schedules

        with waiting.deadline(self._timeout):
            config = with_loaded_tables(self.steps)
            chosen = config.select(tables)
            statuses = table_statuses(self.steps, chosen, datetime.now(UTC))
        loaders = [ids.dag_id(config, table) for table in chosen]
        verifiers = sorted({ids.verify_dag_id(config, each.repair_schedule) for each in chosen if each.repair_schedule})
        found = read_schedules([*loaders, *verifiers], catchup=config.catchup)
        return Status(
            tables=[replace(each, dag=found.dags.get(id)) for each, id in zip(statuses, loaders, strict=True)],
            verify_dags=[found.dags[id] for id in verifiers if id in found.dags],
            airflow_problem=found.problem,
        )

    def doctor(self, *, tables: Tables = None, on_check: Callable[[Check], None] = lambda check: None) -> list[Check]:
        """Tries each connection and permission. A fault raises nothing: see each check's `result`."""
        from rowferry.airflow_client.addresses import address_of

        findings = Findings(on_check)
        with waiting.deadline(self._timeout):
            with findings.trying("MySQL"):
                self.steps.find_tables()
            chosen = self.config.tables if findings.checks else self.config.select(tables)
            Doctor(self.steps, address_of, findings).examine(chosen)
        return findings.checks

    def _find_tables(self) -> Config:
        with waiting.deadline(self._timeout, "the list of tables"):
            return self.steps.find_tables()

    def _select(self, tables: Tables, reload: bool = False) -> Sequence[Table]:
        if len(chosen := self._find_tables().select(tables)) > 1 and reload:
            raise ConfigError(
                "A reload discards what only the warehouse has, so it takes one table. Name it with --table, or with "
                "`tables` in Python."
            )
        return chosen

    def _group_of(self, tables: Sequence[Table]) -> Sequence[Table]:
        """Returns the tables that commit together: the `binlog` ones among these or, under `consistent`, all."""
        return self.config.tables if self.config.consistent else [table for table in tables if table.follows_log]

    @contextmanager
    def _in_group(
        self, chosen: Sequence[Table], reload: bool, adopt: bool, allow_mass_delete: bool
    ) -> Iterator[tuple[Sequence[Table], Options]]:
        """Yields the group, with options that apply to the chosen tables alone."""
        group, names = self._group_of(chosen), {table.target for table in chosen}
        reloads, adopts, mass_deletes = (names if is_set else () for is_set in (reload, adopt, allow_mass_delete))
        subject = "the binary log" if all(table.follows_log for table in group) else "the config's tables"
        with ExitStack() as stack, waiting.deadline(self._timeout, subject):
            progress = {table.target: stack.enter_context(self._progress(table)) for table in group}
            yield group, Options(reloads, adopts, mass_deletes, progress=progress)

    def _replicate(
        self,
        tables: Sequence[Table],
        interval: Interval | None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
    ) -> list[Result]:
        grouped = self._group_of(tables)
        polled = [] if self.config.consistent else [table for table in tables if not table.follows_log]

        def run_group() -> list[_Ended[Result]]:
            with self._in_group(tables, reload, adopt, allow_mass_delete) as (group, options):
                outcomes = Capture(self.steps, replace(options, interval=interval)).run(group)
            return [self._result(table, outcomes[table.target]) for table in group]

        def run_polled(table: Table) -> list[_Ended[Result]]:
            run = partial(self.steps.run, interval=interval, reload=reload, adopt=adopt)
            return [self._attempt(table, lambda table, progress: run(table, progress=progress), _failed_result)]

        calls = [run_group] * bool(grouped) + [partial(run_polled, table) for table in polled]
        ended = chain(*waiting.together(calls, self.config.source.max_connections))
        by_target = dict(zip((table.target for table in (*grouped, *polled)), ended, strict=True))
        return _unless_failed([by_target[table.target] for table in self.config.tables if table.target in by_target])

    def _result(self, table: Table, outcome: Result | RowferryError) -> _Ended[Result]:
        if isinstance(outcome, Result):
            return outcome, None
        return _failed_result(table, str(self.steps.target(table)), str(outcome)), outcome

    def _for_each(
        self,
        tables: Sequence[Table],
        work: Callable[[Table, Progress], Outcome],
        failed: Callable[[Table, str, str], Outcome],
    ) -> list[Outcome]:
        calls = [partial(self._attempt, table, work, failed) for table in tables]
        return _unless_failed(waiting.together(calls, self.config.source.max_connections))

    def _attempt(
        self, table: Table, work: Callable[[Table, Progress], Outcome], failed: Callable[[Table, str, str], Outcome]
    ) -> _Ended[Outcome]:
        target = str(self.steps.target(table))
        try:
            with self._progress(table) as progress, waiting.deadline(self._timeout, target):
                return work(table, progress), None
        except RowferryError as error:
            return failed(table, target, str(error)), error

    def _interval(self, first: Day | None, last: Day | None) -> Interval | None:
        if first is None or last is None:
            return None
        return Interval.of_days(self._day(first), self._day(last), self.config.zone)

    def _day(self, value: Day) -> date:
        if isinstance(value, datetime):
            return (value.astimezone(self.config.zone) if value.tzinfo else value).date()
        try:
            return value if isinstance(value, date) else fields.parse_day(str(value))
        except ValueError as error:
            raise ConfigError(f"{error}.") from None


def _failed_result(table: Table, target: str, error: str) -> Result:
    return Result(source=table.source, target=target, mode=table.mode, outcome="failed", error=error)


def _unless_failed(ended: Sequence[_Ended[Outcome]]) -> list[Outcome]:
    outcomes = [outcome for outcome, _ in ended]
    if errors := [error for _, error in ended if error]:
        raise TablesFailedError(errors, outcomes)
    return outcomes
