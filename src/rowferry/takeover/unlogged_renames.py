"""Finds the columns that MySQL renamed before the switch, and whose old names a polled copy has or had.

As after the switch, a column counts as renamed if another arrived as it left, and has its values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

from rowferry.erase.lineage import read_shapes
from rowferry.model.old_table import EarlierName, EarlierNames, OldTable
from rowferry.model.state import RecordedState
from rowferry.model.succession import Arrival, possible_successors
from rowferry.model.tool_layouts import letters_of
from rowferry.names import column_digest
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.same_values import Likeness, likeness_of
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.servers import Servers
from rowferry.takeover.sides import Sides
from rowferry.takeover.tally import tally

Renames = Mapping[str, EarlierNames]  # by the present name


def find(servers: Servers, plan: Plan, paired_with: Callable[[Renames], OldTable], warehouse: Warehouse) -> Renames:
    old, state, filled = paired_with({}), plan.state, filled_columns(plan.state)
    unfilled = {name for name in state.columns if old.holders_of(name) and name not in filled}
    # The old name may have been dropped from our copy too.
    unpaired = (each.name for each in old.columns if not (each.ours or each.role))
    unfilled |= {name for each in unpaired for name in (each, letters_of(each))} - filled.keys()
    if not unfilled:
        return {}

    def has_old_values(first: str, name: str, earlier: EarlierNames, arrival: Arrival) -> bool:
        if state.recorded.key and first in state.columns:
            return likeness_of(warehouse, state, name, first, earlier[0].until) >= Likeness.of_a_rename(arrival)
        with Sides(plan, paired_with({name: earlier})).with_hashed_key(servers, warehouse) as sides:
            found = tally(warehouse, sides)
        counts, unpaired = found.by_column.get(name), 0 if sides.identity else found.extra  # which differ in a value
        return bool(counts and counts["agreeing"] and 2 * counts["agreeing"] >= counts["paired"] + unpaired)

    place, found = (state.target, None), dict[str, EarlierNames]()
    shapes = read_shapes(warehouse, [place], has_origin=True)[place]
    for name in sorted(unfilled):
        known = old.earlier_names.get(name, ())
        confirmed = [
            (arrival, new, (*earlier, *known))
            for new, earlier, arrival in _later_names(state, name, shapes)
            if new in filled and not old.holders_of(new) and has_old_values(name, new, (*earlier, *known), arrival)
        ]
        nearest = [each[1:] for each in confirmed if each[0] == max(arrival for arrival, _, _ in confirmed)]
        found.update(nearest if len(nearest) == 1 else ())
    return found


def _later_names(
    state: TargetState, name: str, shapes: Sequence[RecordedState], start: int = 0
) -> Iterator[tuple[str, EarlierNames, Arrival]]:
    for place, (before, after) in enumerate(pairwise(shapes[start:]), start + 1):
        if before.signature.of_column(name) and not after.signature.of_column(name):
            by_digest = {column_digest(each): each for each in state.columns}
            successors = possible_successors(column_digest(name), before.signature, after.signature)
            for new, arrival in ((by_digest[each], own) for each, own in successors.items() if each in by_digest):
                used_by = before if any(each.signature.of_column(new) for each in shapes[:place]) else None
                step = EarlierName.until_load(name, after.latest_read_at or state.clock, used_by)
                yield new, (step,), arrival
                later = _later_names(state, new, shapes, place)
                yield from ((each, (*steps, step), min(own, arrival)) for each, steps, own in later)
