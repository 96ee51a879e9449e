"""The results of tables that a run has not loaded."""

from collections.abc import Iterable

from rowferry.config import Table
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Absence, Waiting
from rowferry.errors import RowferryError
from rowferry.load.result import Result
from rowferry.servers import Servers


def result_of(servers: Servers, table: Table, outcome: Result | Absence) -> Result:
    if isinstance(outcome, Result):
        return outcome
    failed = Result(source=table.source, target=str(servers.target(table)), mode=table.mode, outcome="failed")
    if isinstance(outcome, RowferryError):
        return failed.but(error=str(outcome))
    return failed.but(outcome=outcome, warnings=(in_words(table, outcome),))


def results_of_waiting(servers: Servers, waiting: Iterable[Waiting]) -> list[Result]:
    return [
        Result(source=each.source, target=str(servers.target(each)), mode=each.mode, outcome="waiting", warnings=(why,))
        for each, why in waiting
    ]
