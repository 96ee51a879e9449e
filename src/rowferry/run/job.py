"""The work of one commit: the reads that it needs, and what they have staged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial

from more_itertools import map_reduce

from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.model.state import Checkpoint
from rowferry.outcomes import Outcomes, among, errors_among
from rowferry.planning.plan import Plan
from rowferry.redshift.target import TargetState
from rowferry.run.groups import CommitGroup
from rowferry.run.log.followed import Followed
from rowferry.run.request import Repair, Request
from rowferry.servers import Servers
from rowferry.staging.area import discarding_on_failure


@dataclass(frozen=True)
class Select:
    """A polled table. Read by itself, each of its key ranges has a snapshot of its own."""

    plan: Plan
    batch: Batch  # has its folder and its read time, and no files yet
    repair: Repair | None = None


@dataclass(frozen=True)
class Snapshot:
    """Polled tables that are to show one instant."""

    selects: Sequence[Select]


@dataclass(frozen=True)
class LogStretch:
    """One server's log up to its end, and the polled tables that are to show that instant too."""

    followed: Sequence[Followed]
    beside: Sequence[Select]


Read = Select | Snapshot | LogStretch


@dataclass(frozen=True)
class Unchanged:
    """The target already has what a read would give."""

    plan: Plan
    rows: int = 0  # that were compared
    reached: Checkpoint | None = None  # how far the log has no change


Staged = Batch | Unchanged | Result  # a result needs no load


@dataclass(frozen=True)
class Job:
    group: CommitGroup
    request: Request
    planned: Mapping[str, Select | Followed] = field(default_factory=dict)  # by the table's id
    staged: Outcomes[Staged] = field(default_factory=dict)
    inspected: Mapping[str, TargetState] = field(default_factory=dict)  # by this job's own plan, and not changed by it

    @property
    def servers(self) -> Servers:
        return self.group.catalog.servers

    @cached_property
    def reads(self) -> Sequence[Read]:
        """Those of the tables that are planned, have staged nothing, and need not wait."""
        held = errors_among(self.group.with_waiting({**self.planned, **self.staged}))
        settled = {*self.staged, *held}
        return list(self._reads({id: each for id, each in self.planned.items() if id not in settled}))

    def discard(self, staged: Mapping[str, object]) -> list[str]:
        """Deletes the batches among these outcomes, and returns warnings."""
        batches = among(staged, Batch)
        by_target = map_reduce(batches, lambda id: self.group.by_id[id].target).values()
        areas = ((self.servers.area(self.group.by_id[ids[0]]), ids) for ids in by_target)
        return [warning for area, ids in areas for warning in area.clean_up([batches[id].folder for id in ids])]

    def discarding_on_failure(self, staged: Mapping[str, object]) -> AbstractContextManager[None]:
        return discarding_on_failure(partial(self.discard, staged))

    def _reads(self, unread: Mapping[str, Select | Followed]) -> Iterator[Read]:
        selects, followed = among(unread, Select).values(), list(among(unread, Followed).values())
        by_source = map_reduce(selects if self.group.at_one_instant else (), lambda each: each.plan.table.origin)
        if followed:
            origins = dict.fromkeys(each.plan.table.origin for each in followed)
            yield LogStretch(followed, [each for origin in origins for each in by_source.pop(origin, ())])
        yield from map(Snapshot, by_source.values()) if self.group.at_one_instant else selects
