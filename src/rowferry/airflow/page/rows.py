"""The lines of the page: one for each target, and beneath it one for each of many sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, get_args

from rowferry.airflow.page.sections import Section
from rowferry.status.overview import Note, Overview, log_troubles
from rowferry.status.state import State
from rowferry.status.status import LastFailure

ABSENT = "absent"
WORST_FIRST = ("failed", "stuck", *get_args(State)[1:-1], ABSENT, "ok")
MOST_SOURCES_LISTED, FEWEST_OF_A_TARGET = 5000, 20  # a search lists those that it matches first
_NEWS = timedelta(seconds=10)


class SourceRow(NamedTuple):
    name: str
    state: str
    overview: Overview | None  # None if the source lacks the table


@dataclass(frozen=True)
class Row:
    section: Section
    overview: Overview

    @property
    def state(self) -> str:
        return min(self.overview.states, key=WORST_FIRST.index)

    @property
    def age_of_lag(self) -> timedelta | None:
        """A lag is known only for the moment at which it was read."""
        age = self.overview.now - (self.section.read_at or self.overview.now)
        return age if age > _NEWS else None

    @property
    def failed_run(self) -> LastFailure | None:
        dag = self.overview.dag
        return dag.last_failure if dag and self.state in ("failed", "stuck") else None

    @cached_property
    def notes(self) -> list[Note]:
        troubles = dict.fromkeys(trouble for each in self.overview.sources for trouble in log_troubles(each))
        return [self._as_sentence(each) for each in (*self.overview.notes(), *map(Note, troubles))]

    @cached_property
    def sources(self) -> list[SourceRow]:
        return sorted(self._sources(), key=lambda each: (WORST_FIRST.index(each.state), each.name))

    @property
    def rank(self) -> tuple[int, bool, str]:
        return WORST_FIRST.index(self.state), not (self.notes or self.overview.unpause_command), self.overview.target

    def listed(self, words: Sequence[str], most: int) -> list[SourceRow]:
        return sorted(self.sources, key=lambda each: not any(word in each.name.lower() for word in words))[:most]

    def _sources(self) -> Iterator[SourceRow]:
        whole, origins = self.overview, self.section.sources
        if not origins:
            return
        own = {each.origin: each for each in whole.sources}
        for origin in origins:
            one = Overview([own[origin]], whole.zone, whole.now) if origin in own else None
            yield SourceRow(origin, one.states[0] if one else ABSENT, one)

    def _as_sentence(self, note: Note) -> Note:
        """A name keeps its letter case."""
        target = self.overview.target
        text = note.text.removeprefix(f"{target}:").removeprefix(f"{target} ").strip()
        is_name = text.startswith(tuple(each.source for each in self.overview.sources))
        return Note(text if is_name else text[0].upper() + text[1:], note.command)


def rows_of(sections: Sequence[Section]) -> list[Row]:
    return sorted((Row(each, overview) for each in sections for overview in each.overviews), key=lambda row: row.rank)


def sources_to_list(rows: Sequence[Row]) -> int:
    """For each target, so that the page stays small."""
    return max(MOST_SOURCES_LISTED // max(sum(bool(row.section.sources) for row in rows), 1), FEWEST_OF_A_TARGET)
