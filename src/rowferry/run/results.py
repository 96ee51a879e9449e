"""The results of tables that a run has not loaded."""

from collections.abc import Iterable
from typing import Any

from rowferry.config import Table
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Absence, Waiting
from rowferry.errors import RowferryError
from rowferry.load.result import Result
from rowferry.servers import Servers


def result_of(servers: Servers, table: Table, outcome: Result | Absence) -> Result:
    if isinstance(outcome, Result):
        return outcome
    if isinstance(outcome, RowferryError):
        return without_rows(servers, table, outcome="failed", error=str(outcome))
    return without_rows(servers, table, outcome=outcome, warnings=(in_words(table, outcome),))


def results_of_waiting(servers: Servers, waiting: Iterable[Waiting]) -> list[Result]:
    return [
        without_rows(servers, table, outcome="paused" if table.paused else "waiting", warnings=(why,))
        for table, why in waiting
    ]


def without_rows(servers: Servers, table: Table, **fields: Any) -> Result:
    return Result(source=table.source, target=str(servers.target(table)), mode=table.mode, **fields)
