"""Sorts the batches of a shared target into groups, each of which one COPY and one set of statements can load."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rowferry.load.batch import Batch
from rowferry.load.companions import has_to_catch_up
from rowferry.names import digest
from rowferry.redshift.target import TargetState
from rowferry.staging.rows import Statistics, Withdrawn


class Part(NamedTuple):
    """One source's batch, with the target as that source sees it."""

    state: TargetState
    batch: Batch


@dataclass(frozen=True)
class Group:
    # Their batches have one read time. The first stands for all, so `_likeness` has to cover whatever is taken from it.
    parts: Sequence[Part]

    @cached_property
    def id(self) -> str:
        return digest(sorted(part.batch.id for part in self.parts), length=16)

    @cached_property
    def batch(self) -> Batch:
        """Has the rows of all. If there are several, its manifest is still to be written."""
        first, *others = batches = [part.batch for part in self.parts]
        if not others:
            return first
        return first.but(
            source=f"{first.source} and {len(others):,} more",
            manifest=f"manifest-{self.id}.json",
            files=tuple(file for each in batches for file in each.files),
            statistics=sum((each.statistics for each in batches), Statistics()),
            withdrawn=Withdrawn.joined(each.withdrawn for each in batches),
            must_check_key=any(each.must_check_key for each in batches),
            write=first.write.joined([each.write for each in batches]),  # type: ignore[misc]
        )

    def halves(self) -> tuple["Group", "Group"]:
        middle = len(self.parts) // 2
        return Group(self.parts[:middle]), Group(self.parts[middle:])


def groups_of(parts: Iterable[Part]) -> list[Group]:
    """The largest comes first. A group takes its earliest read time, which is safe: rows may be newer than theirs."""
    groups: list[list[Part]] = []
    filling: dict[Hashable, list[Part]] = {}
    for part in sorted(parts, key=lambda part: part.batch.read_at):
        likeness = _likeness(part)
        group, loaded_at = filling.get(likeness), part.state.recorded.latest_read_at
        has_room = group and len(group) < part.batch.write.most_sources
        if group and has_room and not (loaded_at and loaded_at >= group[0].batch.read_at):
            group.append(Part(part.state, part.batch.but(read_at=group[0].batch.read_at)))
        else:
            groups.append([part])
            filling[likeness] = groups[-1]
    # A source with no rows yet has recorded no key or signature, and says nothing of how the others' rows are matched.
    ordered = (sorted(group, key=lambda part: not part.state.has_our_rows) for group in groups)
    return sorted(map(Group, ordered), key=lambda group: -len(group.parts))


def _likeness(part: Part) -> Hashable:
    state, batch, write = part.state, part.batch, part.batch.write
    catches_up, own = has_to_catch_up(state, batch), write.likeness(state, batch)
    if own is None or state.recorded.has_later_than(batch.read_at) or (catches_up and state.has_our_rows):
        return batch.id
    hidden = batch.hiding, tuple(batch.hidden_by("hash")), repr(batch.withheld), batch.sweeps_withdrawn
    layout = tuple(batch.columns.items()), batch.key, batch.as_super, hidden
    past = batch.deletes, batch.keep_history, batch.history and (catches_up, write.covers_all_rows(batch))
    return write.way, own, layout, past, batch.kind, batch.adopts
