"""Turns the readings into what one user may see of them, with the problems first."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from rowferry.airflow.page.readings import Kept
from rowferry.airflow_client import ids
from rowferry.airflow_client.internals.api_server import ParsedConfig
from rowferry.airflow_client.internals.stuck_runs import with_dag_states
from rowferry.status.overview import Note, Overview, log_troubles, paused_verifiers
from rowferry.status.status import Status

WORST_FIRST = ("failed", "stuck", "differs", "overdue", "never loaded", "vanished", "waiting", "ok")


@dataclass(frozen=True)
class Section:
    """One config."""

    name: str
    is_being_read: bool = False
    read_at: datetime | None = None
    problem: str | None = None
    status: Status | None = None
    overviews: Sequence[Overview] = ()

    @property
    def notes(self) -> list[Note]:
        return paused_verifiers(self.status) if self.status else []


@dataclass(frozen=True)
class Row:
    config: str
    overview: Overview

    @property
    def state(self) -> str:
        return min(self.overview.states, key=WORST_FIRST.index)

    @property
    def notes(self) -> Iterator[Note]:
        troubles = (trouble for each in self.overview.sources if each.log for trouble in log_troubles(each.log))
        for note in (*self.overview.notes(), *map(Note, dict.fromkeys(troubles))):
            text = note.text.removeprefix(f"{self.overview.target}:").removeprefix(f"{self.overview.target} ").strip()
            yield Note(text[0].upper() + text[1:], note.command)

    @property
    def rank(self) -> tuple[int, bool, str]:
        dag = self.overview.dag
        is_sound = not (any(self.notes) or (dag and dag.unpause_command))
        return WORST_FIRST.index(self.state), is_sound, self.overview.target


def section_of(parsed: ParsedConfig, kept: Kept | None, readable: Collection[str], now: datetime) -> Section:
    if not kept:
        return Section(parsed.name, problem="It no longer parses, so nothing loads its tables. See the import errors.")
    is_being_read, reading = not kept.latest.done(), kept.reading
    if not reading:
        return Section(parsed.name, is_being_read)
    if not (config := reading.config):  # the cause may name any of its tables
        cause = reading.problem if parsed.dag_ids.issubset(readable) else "Those who may see all its DAGs are told why."
        return Section(parsed.name, is_being_read, reading.read_at, f"Its status cannot be read. {cause}")
    status = with_dag_states(config, [each for each in reading.statuses if ids.dag_id(config, each[0]) in readable])
    status = replace(status, verify_dags=[dag for dag in status.verify_dags if dag.dag_id in readable])
    overviews = Overview.of_all(status.tables, config.zone, now)
    return Section(parsed.name, is_being_read, reading.read_at, status.airflow_problem, status, overviews)


def rows_of(sections: Sequence[Section]) -> list[Row]:
    return sorted(
        (Row(each.name, overview) for each in sections for overview in each.overviews), key=lambda row: row.rank
    )
