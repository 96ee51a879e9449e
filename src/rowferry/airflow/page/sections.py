"""Turns the readings into what one user may see of them, with the problems first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rowferry.airflow.page.readings import Kept
from rowferry.airflow_client import ids
from rowferry.airflow_client.internals.api_server import ParsedConfig
from rowferry.airflow_client.internals.stuck_runs import with_dag_states
from rowferry.status.overview import Note, Overview, notes_on_stale, paused_verifiers
from rowferry.status.status import Status


@dataclass(frozen=True)
class Section:
    """One config."""

    name: str
    is_being_read: bool = False
    read_at: datetime | None = None
    problem: str | None = None
    status: Status | None = None
    overviews: Sequence[Overview] = ()
    sources: Collection[str] = ()  # of many, each as in `Table.origin`

    @property
    def notes(self) -> list[Note]:
        return [*notes_on_stale(self.status.stale_copies), *paused_verifiers(self.status)] if self.status else []


def section_of(parsed: ParsedConfig, kept: Kept | None, readable: Collection[str], now: datetime) -> Section:
    if not kept:
        return Section(parsed.name, problem="It no longer parses, so no DAG loads its tables. See the import errors.")
    is_being_read, reading = not kept.latest.done(), kept.reading
    if not reading:
        return Section(parsed.name, is_being_read)
    sees_all = parsed.dag_ids.issubset(readable)
    if not (config := reading.config):  # the cause may name any of its tables
        cause = reading.problem if sees_all else "Those who may see all its DAGs are told why."
        return Section(parsed.name, is_being_read, reading.read_at, f"Its status cannot be read. {cause}")
    seen = [each for each in reading.statuses_at(now) if ids.dag_id(config, each[0]) in readable]
    status = with_dag_states(config, seen)
    verifiers = [dag for dag in status.verify_dags if dag.dag_id in readable]
    status = replace(status, verify_dags=verifiers, stale_copies=reading.stale_copies if sees_all else ())
    overviews, sources = Overview.of_all(status.tables, config.zone, now), {t.origin for t, _ in seen if t.origin}
    return Section(parsed.name, is_being_read, reading.read_at, status.airflow_problem, status, overviews, sources)
