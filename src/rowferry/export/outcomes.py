"""Works out each request's outcome from the results of its export and its crawler."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from rowferry.export.requests import Format, Request

NO_RESULT = "Its task ended without a result. See the task's log in Airflow."


class Export(BaseModel):
    """One attempt at one file. It has a `url` or a `failure`."""

    model_config = ConfigDict(frozen=True)

    table: str
    format: Format
    started_at: datetime
    ended_at: datetime
    url: str | None = None
    rows: int = 0
    size: int = 0
    set_aside: int = 0
    failure: str | None = None


@dataclass(frozen=True)
class Outcome:
    request: Request
    state: Literal["exported", "refused", "failed", "not catalogued"]
    reason: str | None = None
    export: Export | None = None

    @property
    def is_good(self) -> bool:
        return self.state == "exported"


def crawlers_to_run(requests: Sequence[Request], exports: Iterable[Export]) -> list[str]:
    published = {(export.table, export.format) for export in exports if export.url}
    served = [each for each in requests if not each.refusal and (each.table, each.format) in published]
    return sorted({request.crawler for request in served if request.crawler})


def outcomes_of(
    requests: Sequence[Request], exports: Iterable[Export], crawls: Mapping[str, str | None]
) -> list[Outcome]:
    """Returns each request's outcome. `crawls` maps each crawler to its failure, or to None if it succeeded."""
    by_file = {(export.table, export.format): export for export in exports}

    def outcome(request: Request) -> Outcome:
        if request.refusal:
            return Outcome(request, "refused", request.refusal)
        export = by_file.get((request.table, request.format))
        if not export or export.failure:
            return Outcome(request, "failed", export.failure if export else NO_RESULT, export)
        if request.crawler and (failure := crawls.get(request.crawler, NO_RESULT)):
            return Outcome(request, "not catalogued", failure, export)
        return Outcome(request, "exported", export=export)

    return list(map(outcome, requests))
