"""The Python API. The command line and the operators are built on it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

from rowferry import waiting
from rowferry.airflow_client.internals.process import connections_of_this_process
from rowferry.capture.follow import follow
from rowferry.capture.follow_servers import follow_servers
from rowferry.capture.options import Outcomes, errors_among
from rowferry.config import Config, Table, fields, load_config
from rowferry.config.models import Names
from rowferry.connections import Connections
from rowferry.erase.eraser import erase
from rowferry.erase.erasure import Erasure
from rowferry.erase.naming import find_named
from rowferry.errors import ConfigError, RowferryError, TablesFailedError, TransientError
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.result import Result
from rowferry.one_server import OneServer, Wishes, group_of
from rowferry.operate.checks import Check, Findings
from rowferry.operate.copies import stale_copies
from rowferry.operate.doctor import Doctor
from rowferry.operate.preview import Preview
from rowferry.operate.status import Status, TableStatus, read_statuses
from rowferry.plan.window import Interval
from rowferry.replicate.servers import Absence, Servers, in_words, result_of
from rowferry.retries import outcome_of
from rowferry.verify import Report

__all__ = ["Check", "Erasure", "Preview", "Replication", "Report", "Result", "Status", "TableStatus"]

Day = date | str
Outcome = TypeVar("Outcome")


class Replication:
    """The tables of one config, as in `with Replication("shop.yaml") as shop: shop.run()`.

    Each method is the command of the same name, and returns what that prints with `--json`. `tables` is its
    `--table`, and `sources` its `--source`. If a table fails, the others still finish, and then TablesFailedError
    is raised.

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
        self.servers = Servers(config, connections or connections_of_this_process())
        self.steps = self.servers.first
        self._timeout, self._progress = timeout or config.timeout, progress

    @property
    def config(self) -> Config:
        """Its `tables` include those that the last call has found, by patterns or in many sources."""
        return self.servers.config

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.servers.close()

    def plan(
        self,
        date: Day | None = None,
        *,
        tables: Names = None,
        sources: Names = None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
        check_all: bool = False,
    ) -> list[Preview]:
        """What `run` would read, change and execute. It changes nothing, and fails where `run` would."""
        wishes = Wishes(self._interval(date, date), reload, adopt, allow_mass_delete)

        def reported(table: Table, why: Absence) -> Preview | None:
            failed = Preview(table.source, self._target(table), table.mode, error=str(why))
            return failed if isinstance(why, RowferryError) else None

        chosen = self._select(tables, sources, reload)
        unread = [
            Preview(table.source, self._target(table), table.mode, is_waiting=True, warnings=(reason,))
            for table, reason in self.config.waiting_among(tables, sources)
        ]
        work = partial(OneServer.plan, wishes=wishes, check_all=check_all)
        return self._on_servers(chosen, work, reported, unread)

    def run(
        self,
        date: Day | None = None,
        *,
        tables: Names = None,
        sources: Names = None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
    ) -> list[Result]:
        """Replicates one day, or all that is new. `reload` rebuilds one table, and discards what only the copy has."""
        wishes = Wishes(self._interval(date, date), reload, adopt, allow_mass_delete)
        return self._replicate(tables, sources, wishes)

    def follow(
        self,
        *,
        tables: Names = None,
        sources: Names = None,
        interval: timedelta = timedelta(seconds=1),
        is_stopped: Callable[[], bool] = lambda: False,
    ) -> Iterator[list[Result]]:
        """Keeps loading the `binlog` tables, and yields the results of each load, until `is_stopped` returns true.

        A table that cannot go on raises nothing: see its result's `error`. `interval` is the least time between loads.
        """

        def followed() -> Sequence[Table]:
            chosen = self._find_tables(records=True, afresh=False).select(tables, sources)
            if not (group := group_of(self.config, chosen)):
                raise ConfigError("No table to follow is in mode `binlog`. Set that mode, or use `rowferry run`.")
            if polled := [table for table in group if not table.follows_log]:
                raise ConfigError(
                    f"Under `consistent`, `follow` would have to read '{polled[0].label}' for every load. Set its mode "
                    "to `binlog`, or use `rowferry run`."
                )
            return group

        def among(config: Config) -> Sequence[Table]:
            with suppress(ConfigError):  # one server may have none of them
                return group_of(config, config.select(tables, sources))
            return ()

        reported: set[str] = set()

        def newly_waiting() -> list[Result]:
            configs = (steps.config for steps in self.servers.all)
            found = [each for config in configs for each in self._waiting(config, tables, sources)]
            new = [each for each in found if each.source not in reported]
            reported.update(each.source for each in new)
            return new

        self.servers.forget()
        if self.config.source.has_many:
            if missed := [(t, self.servers.absences[t.id]) for t in followed() if self.servers.lacks(t)]:
                yield [self._result(*each) for each in missed]
            for news in follow_servers(self.servers, among, interval, self._timeout, is_stopped):
                yield [self._result(*each) for each in news] + newly_waiting()
            return
        for outcomes in follow(self.steps, followed, interval, self._timeout, is_stopped):
            results = [self._result(each, outcomes[each.id]) for each in self.config.tables if each.id in outcomes]
            yield results + newly_waiting()

    def backfill(self, start: Day, end: Day, *, tables: Names = None, sources: Names = None) -> list[Result]:
        """Replicates the days from `start` to `end`, both included, in one pass."""
        first, last = self._day(start), self._day(end)
        if last < first:
            raise ConfigError(f"The range ends on {last}, before it starts on {first}. Swap its start and its end.")
        return self._replicate(tables, sources, Wishes(self._interval(first, last)))

    def verify(
        self,
        repair: bool = False,
        *,
        tables: Names = None,
        sources: Names = None,
        allow_mass_delete: bool = False,
        next_slice: bool = False,
    ) -> list[Report]:
        """Compares source and warehouse. A difference raises nothing: see each report's `passes`."""
        reports = self.verify_tables(self._select(tables, sources), repair, allow_mass_delete, next_slice)
        return reports + [
            Report(source=table.source, target=self._target(table), is_waiting=True, warnings=(reason,))
            for table, reason in self.config.waiting_among(tables, sources)
        ]

    def verify_tables(
        self, chosen: Sequence[Table], repair: bool, allow_mass_delete: bool = False, next_slice: bool = True
    ) -> list[Report]:
        """Does the same for tables that have just been found, by default as the schedule does."""

        def reported(table: Table, why: Absence) -> Report | None:
            report = Report(source=table.source, target=self._target(table))
            if isinstance(why, RowferryError):
                return report.but(error=str(why))
            return report.but(has_vanished=True, warnings=(in_words(table, why),)) if why == "vanished" else None

        work = partial(OneServer.verify, repair=repair, allow_mass_delete=allow_mass_delete, next_slice=next_slice)
        return self._on_servers(chosen, work, reported)

    def erase(
        self,
        table: str,
        keys: Iterable[Mapping[str, object]] | PathLike[str] | str,
        *,
        source: str | None = None,
        yes: bool = False,
        past: bool = False,
    ) -> Erasure:
        """Shows every trace of these rows, and of those that refer to them. With `yes`, removes them.

        `keys` gives values for any columns, or is the path of a CSV file. With `past`, MySQL may still have the rows.
        """
        given = Path(keys) if isinstance(keys, PathLike | str) else keys
        self._find_tables()
        with waiting.deadline(self._timeout, f"the erasure from '{table}'"):
            return erase(self.servers, find_named(self.servers, table, source), given, yes=yes, past=past)

    def status(self, *, tables: Names = None, sources: Names = None) -> Status:
        """Returns how fresh each table is, and the state of its DAG in Airflow."""
        from rowferry.airflow_client.internals.stuck_runs import with_dag_states

        with waiting.deadline(self._timeout):
            statuses = read_statuses(self.servers, tables, sources)
            stale = stale_copies(self.servers) if tables is None and sources is None else []
            return replace(with_dag_states(self.config, statuses), stale_copies=stale)

    def doctor(
        self, *, tables: Names = None, sources: Names = None, on_check: Callable[[Check], None] = lambda check: None
    ) -> list[Check]:
        """Tries each connection and permission. A fault raises nothing: see each check's `result`."""
        from rowferry.airflow_client.addresses import address_of

        findings = Findings(on_check)
        with waiting.deadline(self._timeout):
            self.servers.forget()
            for steps in self.servers.all:  # Redshift has a check of its own
                if isinstance(outcome_of(steps.discovery.memory, TransientError), RowferryError):
                    steps.discovery.do_without_warehouse()
            with findings.trying("Sources" if self.config.source.has_many else "MySQL"):
                self.servers.find_tables()
            chosen = self.config.tables if findings.checks else self.config.select(tables, sources)
            for _, reason in self.config.waiting_among(tables, sources):
                findings.warn("Other tables", reason)
            Doctor(self.servers, address_of, findings).examine(chosen)
        return findings.checks

    def _find_tables(self, *, records: bool = False, afresh: bool = True) -> Config:
        if afresh:
            self.servers.forget()
        with waiting.deadline(self._timeout, "the list of tables"):
            return self.servers.find_tables(records=records)

    def _select(self, tables: Names, sources: Names, reload: bool = False, records: bool = False) -> Sequence[Table]:
        chosen = self._find_tables(records=records).select(tables, sources)
        if reload and len({table.target for table in chosen}) > 1:
            raise ConfigError(
                "A reload discards what only the warehouse has, so it takes one table. Name it with --table, or with "
                "`tables` in Python."
            )
        return chosen

    def _replicate(self, tables: Names, sources: Names, wishes: Wishes) -> list[Result]:
        chosen = self._select(tables, sources, wishes.reload, records=True)
        self.servers.record_failures(self.servers.absences_among(chosen))
        work = partial(OneServer.run, wishes=wishes)
        return self._on_servers(chosen, work, self._result, self._waiting(self.config, tables, sources))

    def _waiting(self, config: Config, tables: Names, sources: Names) -> list[Result]:
        return [
            Result(source=each.source, target=self._target(each), mode=each.mode, outcome="waiting", warnings=(why,))
            for each, why in config.waiting_among(tables, sources)
        ]

    def _on_servers(
        self,
        chosen: Sequence[Table],
        work: Callable[[OneServer, Sequence[Table]], Outcomes[Outcome]],
        reported: Callable[[Table, Absence], Outcome | None],
        unread: Sequence[Outcome] = (),
    ) -> list[Outcome]:
        """`reported` gives the outcome of a table that has failed or is not there, or None to leave it out."""
        done = self.servers.on_each(
            chosen, lambda steps, own: work(OneServer(steps, self._timeout, self._progress), own)
        )
        missed = self.servers.absences_among(chosen)
        errors = errors_among(done) | errors_among(missed)
        outcomes: list[Outcome | None] = []
        for table in self.config.tables:
            if why := errors.get(table.id) or missed.get(table.id):
                outcomes.append(reported(table, why))
            elif not isinstance(outcome := done.get(table.id), RowferryError):
                outcomes.append(outcome)
        outcomes += unread
        if errors:
            raise TablesFailedError(
                [errors[t.id] for t in self.config.tables if t.id in errors], [*filter(None, outcomes)]
            )
        return list(filter(None, outcomes))

    def _result(self, table: Table, outcome: Result | Absence) -> Result:
        return outcome if isinstance(outcome, Result) else result_of(table, self._target(table), outcome)

    def _target(self, table: Table) -> str:
        return str(self.steps.target(table))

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
