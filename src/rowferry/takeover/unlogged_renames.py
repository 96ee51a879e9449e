"""Finds the columns that MySQL renamed before the switch, and that a polled copy has under both names.

As after the switch, a column counts as renamed if another arrived as it left, and has its values in half of the rows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise

from rowferry.erase.lineage import read_shapes
from rowferry.model.old_table import EarlierNames, OldTable
from rowferry.model.state import RecordedState
from rowferry.model.succession import likely_successors
from rowferry.names import column_digest
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.session import Warehouse, quote
from rowferry.servers import Servers
from rowferry.takeover.sides import Sides
from rowferry.takeover.tally import tally

Renames = Mapping[str, EarlierNames]  # by the present name


def find(servers: Servers, plan: Plan, paired_with: Callable[[Renames], OldTable], warehouse: Warehouse) -> Renames:
    old, state, filled = paired_with({}), plan.state, filled_columns(plan.state)
    unfilled = {name for name in state.columns if old.holders_of(name) and name not in filled}
    if not unfilled:
        return {}

    def has_old_values(name: str, earlier: EarlierNames) -> bool:
        if name in plan.table.hidden:  # the old table has no hashes to compare, but our copy has under both names
            count, before = partial(warehouse.count, state.target.sql), quote(earlier[0][0])
            return 2 * count(f"{before} = {quote(name)}") >= count(f"{before} IS NOT NULL") > 0
        with Sides(plan, paired_with({name: earlier})).with_hashed_key(servers, warehouse) as sides:
            found = tally(warehouse, sides)
        counts, unpaired = found.by_column.get(name), 0 if sides.identity else found.extra  # which differ in a value
        return bool(counts and counts["agreeing"] and 2 * counts["agreeing"] >= counts["paired"] + unpaired)

    place, found = (state.target, None), dict[str, EarlierNames]()
    shapes = read_shapes(warehouse, [place], has_origin=True)[place]
    for name in sorted(unfilled):
        later = _later_names(name, shapes, {column_digest(each): each for each in state.columns}, state.clock)
        known = old.earlier_names.get(name, ())
        free = ((new, (*earlier, *known)) for new, earlier in later if new in filled and not old.holders_of(new))
        confirmed = [each for each in free if has_old_values(*each)]
        found.update(confirmed if len(confirmed) == 1 else ())
    return found


def _later_names(
    name: str, shapes: Sequence[RecordedState], by_digest: Mapping[str, str], now: datetime
) -> Iterator[tuple[str, EarlierNames]]:
    for place, (before, after) in enumerate(pairwise(shapes), 1):
        if before.signature.of_column(name) and not after.signature.of_column(name):
            step = name, after.latest_read_at or now
            successors = likely_successors(column_digest(name), before.signature, after.signature)
            for new in (by_digest[each] for each in successors if each in by_digest):
                yield new, (step,)
                yield from ((n, (*steps, step)) for n, steps in _later_names(new, shapes[place:], by_digest, now))
