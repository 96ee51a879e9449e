"""The Python API. The command line is built on it.

Each method imports what only it needs, since a run of every minute would pay for all of that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rowferry import waiting
from rowferry.airflow_client.internals.process import connections_of_this_process
from rowferry.config import Config, Table, fields, load_config
from rowferry.config.models import Names
from rowferry.connections import Connections
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Absence, Catalog
from rowferry.discover.discovery import discover
from rowferry.errors import ConfigError, RowferryError, TablesFailedError
from rowferry.load.result import Result
from rowferry.model.window import Interval
from rowferry.outcomes import Outcomes, Value, errors_among
from rowferry.run.failures import record_failures
from rowferry.run.pace import Pace
from rowferry.run.request import Display, Request, no_display
from rowferry.run.results import result_of, results_of_waiting
from rowferry.run.runner import extract_and_load, run
from rowferry.servers import Servers

if TYPE_CHECKING:
    from rowferry.doctor.checks import Check
    from rowferry.erase.erasure import Erasure
    from rowferry.preview.preview import Preview
    from rowferry.retire import Retirement
    from rowferry.status.status import Status
    from rowferry.takeover.result import Takeover
    from rowferry.verify.report import Report

Day = date | str
File = PathLike[str] | str


class Replication:
    """The tables of one config, as in `with Replication("shop.yaml") as shop: shop.run()`.

    Each method is the command of the same name, and returns what that prints with `--json`. `tables` is its
    `--table`, and `sources` its `--source`. If a table fails, the others still finish, and then TablesFailedError
    is raised.

    :param connections: where logins come from. By default, Airflow's connections and variables.
    :param timeout: the longest that the work on one table may go without progress. By default, the config's.
    :param progress: returns a context manager for each table, which yields a callback for newly completed rows.
    """

    def __init__(
        self,
        config: Config | PathLike[str] | str,
        *,
        connections: Connections | None = None,
        timeout: timedelta | None = None,
        progress: Display = no_display,
    ) -> None:
        self.config = config if isinstance(config, Config) else load_config(Path(config))
        self._servers = Servers(self.config, connections or connections_of_this_process())
        self._timeout, self._progress = timeout or self.config.timeout, progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._servers.close()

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
        from rowferry.preview.preview import Preview, preview

        def missed(table: Table, why: Absence) -> Preview | None:
            failed = Preview(table.source, self._target(table), table.mode, error=str(why))
            return failed if isinstance(why, RowferryError) else None

        interval, catalog = self._interval(date, date), self._discover()
        request = self._request(catalog.select(tables, sources), interval, reload, adopt, allow_mass_delete)
        unread = [
            Preview(table.source, self._target(table), table.mode, is_waiting=True, warnings=(reason,))
            for table, reason in catalog.waiting_among(tables, sources)
        ]
        return _listed(catalog, request, preview(catalog, request, check_all=check_all), missed, unread)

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
        return self._run(tables, sources, self._interval(date, date), reload, adopt, allow_mass_delete)

    def follow(
        self,
        *,
        tables: Names = None,
        sources: Names = None,
        interval: timedelta | None = None,
        is_stopped: Callable[[], bool] = lambda: False,
    ) -> Iterator[list[Result]]:
        """Keeps loading the `binlog` tables, and yields the results of each load, until `is_stopped` returns true.

        A table that cannot go on raises nothing: see its result's `error`. `interval` is the least time between loads.
        By default that is a second, and on Redshift Serverless as much as the config's `max_lag` allows.
        """
        from rowferry.run.follow import Following, follow

        pace = Pace(self.config.max_lag, self._servers.connections.is_serverless(self.config.target.conn_id), interval)
        yield from follow(self._discover(records=True), Following(tables, sources, pace, self._timeout, is_stopped))

    def backfill(self, start: Day, end: Day, *, tables: Names = None, sources: Names = None) -> list[Result]:
        """Replicates the days from `start` to `end`, both included, in one pass."""
        first, last = self._day(start), self._day(end)
        if last < first:
            raise ConfigError(f"The range ends on {last}, before it starts on {first}. Swap its start and its end.")
        return self._run(tables, sources, self._interval(first, last))

    def verify(
        self,
        repair: bool = False,
        *,
        tables: Names = None,
        sources: Names = None,
        allow_mass_delete: bool = False,
        next_slice: bool = False,
        report: File | None = None,
    ) -> list[Report]:
        """Compares source and warehouse. A difference raises nothing: see each report's `passes`."""
        with self._filing(report, "verify --repair" if repair else "verify") as file:
            try:
                return file(self._verify(tables, sources, repair, allow_mass_delete, next_slice))
            except TablesFailedError as failure:
                file(failure.results)
                raise

    def erase(
        self,
        table: str,
        keys: Iterable[Mapping[str, object]] | PathLike[str] | str,
        *,
        source: str | None = None,
        yes: bool = False,
        past: bool = False,
        report: File | None = None,
    ) -> Erasure:
        """Shows every trace of these rows, and of those that refer to them. With `yes`, removes them.

        `keys` gives values for any columns, or is the path of a CSV file. With `past`, MySQL may still have the rows.
        """
        from rowferry.erase.eraser import erase
        from rowferry.erase.naming import find_named

        given = Path(keys) if isinstance(keys, PathLike | str) else keys
        with self._filing(report, "erase --past" if past else "erase") as file:
            catalog = self._discover().with_paused_among_tables()
            with waiting.deadline(self._timeout, f"the erasure from '{table}'"):
                return file(erase(catalog, find_named(catalog, table, source), given, yes=yes, past=past))

    def takeover(
        self,
        old_schema: str,
        *,
        tables: Names = None,
        yes: bool = False,
        undo: bool = False,
        erased_there_too: bool = False,
        report: File | None = None,
    ) -> Takeover:
        """Compares another tool's tables with our copies. With `yes`, puts views of ours in their place.

        If it may not, it raises TakeoverRefusedError, whose `takeover` has all that it found.
        """
        from rowferry.takeover.result import TakeoverRefusedError
        from rowferry.takeover.takeover import Taker

        with self._filing(report, "takeover") as file:
            catalog = self._discover(records=yes and not undo)
            catalog = catalog.with_paused_among_tables() if undo else catalog
            taker = Taker.of(catalog, self._request(catalog.select(tables)), old_schema)
            try:
                if undo:
                    return file(taker.undo(is_whole=tables is None))
                return file(taker.take_over(yes=yes, erased_there_too=erased_there_too))
            except TakeoverRefusedError as refusal:
                file(refusal.takeover)
                raise

    def dbt_sources(self, *, tables: Names = None) -> str:
        """Returns the text of a dbt `sources.yml`."""
        from rowferry.init.dbt_sources import copies_in, sources_text

        catalog = self._discover().with_paused_among_tables()
        with waiting.deadline(self._timeout):
            return sources_text(self.config, copies_in(catalog, catalog.select(tables)))

    def retire(self, table: str, *, yes: bool = False) -> Retirement:
        """Shows all that belongs to a copy, which the config need no longer list. With `yes`, drops it."""
        from rowferry.retire import retire

        with waiting.deadline(self._timeout, f"the retirement of '{table}'"):
            return retire(self._servers, table, yes=yes)

    def status(self, *, tables: Names = None, sources: Names = None) -> Status:
        """Returns how fresh each table is, and the state of its DAG in Airflow."""
        from rowferry.airflow_client.internals.stuck_runs import with_dag_states
        from rowferry.status.copies import stale_copies, with_loaded_tables
        from rowferry.status.status import read_statuses

        with waiting.deadline(self._timeout):
            catalog = with_loaded_tables(self._servers)
            statuses = read_statuses(catalog, tables, sources)
            stale = stale_copies(catalog) if tables is None and sources is None else []
            return replace(with_dag_states(self.config, statuses), stale_copies=stale)

    def doctor(
        self, *, tables: Names = None, sources: Names = None, on_check: Callable[[Check], None] = lambda check: None
    ) -> list[Check]:
        """Tries each connection and permission. A fault raises nothing: see each check's `result`."""
        from rowferry.airflow_client.addresses import address_of
        from rowferry.doctor.checks import Findings
        from rowferry.doctor.doctor import examine

        findings = Findings(on_check)
        with waiting.deadline(self._timeout):
            examine(self._servers, tables, sources, address_of, findings)
        return findings.checks

    @contextmanager
    def _filing(self, path: File | None, command: str) -> Iterator[Callable[[Value], Value]]:
        """Yields a function that puts the command's result into the report, and returns it."""
        if path is None:
            yield lambda result: result
            return
        from rowferry.evidence import document, findings

        with document.writing(path, command, self.config) as written:

            def file(result: Value) -> Value:
                written.findings = findings.of(result)
                return result

            yield file

    def _discover(self, *, records: bool = False) -> Catalog:
        with waiting.deadline(self._timeout, "the list of tables"):
            return discover(self._servers, records=records)

    def _request(
        self,
        chosen: Sequence[Table],
        interval: Interval | None = None,
        reload: bool = False,
        adopt: bool = False,
        allow_mass_delete: bool = False,
    ) -> Request:
        """The options apply to the chosen tables, and not to those that have to move with them."""
        if reload and len({table.target for table in chosen}) > 1:
            raise ConfigError(
                "A reload discards what only the warehouse has, so it takes one table. Name it with --table, or with "
                "`tables` in Python."
            )
        ids = {table.id for table in chosen}
        return Request(
            chosen,
            interval,
            reload=ids if reload else (),
            adopt=ids if adopt else (),
            allow_mass_delete=ids if allow_mass_delete else (),
            timeout=self._timeout,
            display=self._progress,
        )

    def _run(self, tables: Names, sources: Names, interval: Interval | None, *options: bool) -> list[Result]:
        servers, catalog = self._servers, self._discover(records=True)
        request = self._request(catalog.select(tables, sources), interval, *options)
        with waiting.deadline(self._timeout, "the ledger"):
            record_failures(servers, request.tables, catalog.absences)
        unread = results_of_waiting(servers, catalog.waiting_among(tables, sources))
        return _listed(catalog, request, run(catalog, request, extract_and_load), partial(result_of, servers), unread)

    def _verify(
        self, tables: Names, sources: Names, repair: bool, allow_mass_delete: bool, next_slice: bool
    ) -> list[Report]:
        from rowferry.verify.report import Report
        from rowferry.verify.table import Options
        from rowferry.verify.verifier import verify

        def missed(table: Table, why: Absence) -> Report | None:
            report = Report(source=table.source, target=self._target(table))
            if isinstance(why, RowferryError):
                return report.but(error=str(why))
            return report.but(has_vanished=True, warnings=(in_words(table, why),)) if why == "vanished" else None

        catalog = self._discover()
        request = self._request(catalog.select(tables, sources))
        unread = [
            Report(source=table.source, target=self._target(table), is_waiting=True, warnings=(reason,))
            for table, reason in catalog.waiting_among(tables, sources)
        ]
        reports = verify(catalog, request, Options(repair, allow_mass_delete, next_slice))
        return _listed(catalog, request, reports, missed, unread)

    def _target(self, table: Table) -> str:
        return str(self._servers.target(table))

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


def _listed(
    catalog: Catalog,
    request: Request,
    outcomes: Outcomes[Value],
    missed: Callable[[Table, Absence], Value | None],
    unread: Sequence[Value],
) -> list[Value]:
    """Puts the outcomes in the config's order. `missed` gives that of a table which has failed or is not there."""
    absences = {table.id: catalog.absences[table.id] for table in request.tables if table.id in catalog.absences}
    faults = errors_among(outcomes) | absences
    found = (missed(t, faults[t.id]) if t.id in faults else outcomes.get(t.id) for t in catalog.tables)
    listed = [*(each for each in found if each and not isinstance(each, RowferryError)), *unread]
    if errors := errors_among(faults):
        raise TablesFailedError([errors[table.id] for table in catalog.tables if table.id in errors], listed)
    return listed
