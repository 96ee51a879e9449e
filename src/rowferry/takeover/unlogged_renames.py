"""Finds the columns that MySQL renamed before the switch, and whose old names a polled copy has or had.

As after the switch, a column counts as renamed if another arrived as it left, and has its values.
"""

from collections.abc import Callable, Mapping

from rowferry.model.old_table import EarlierNames, OldTable
from rowferry.model.tool_layouts import letters_of
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.candidates import Candidate, candidates_in, chosen
from rowferry.redshift.in_place.same_values import Likeness, likeness_by_count, likeness_of
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.session import Warehouse
from rowferry.redshift.shapes import shapes_of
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

    def with_past(each: Candidate) -> EarlierNames:
        return *each.earlier, *old.earlier_names.get(each.first, ())

    def likeness(each: Candidate) -> Likeness:
        if state.recorded.key and each.first in state.columns:
            return likeness_of(warehouse, state, each.name, each.first, each.earlier[0].until)
        with Sides(plan, paired_with({each.name: with_past(each)})).with_hashed_key(servers, warehouse) as sides:
            found = tally(warehouse, sides)
        if not (counts := found.by_column.get(each.name)):
            return Likeness.LITTLE
        unpaired = 0 if sides.identity else found.extra  # which differ in a value
        return likeness_by_count(warehouse, state, each.name, counts["agreeing"], counts["paired"] + unpaired)

    shapes = shapes_of(warehouse, state.target)
    candidates = [each for name in sorted(unfilled) for each in candidates_in(shapes, state, name)]
    tested = {each: likeness(each) for each in candidates if each.name in filled and not old.holders_of(each.name)}
    lacked = (old.unshown & state.columns.keys()) - {each.name for each in candidates}
    in_clear = [name for name in sorted(lacked) if not state.recorded.signature.hides(name)]
    of_left_out = (each for name in in_clear if state.recorded.key for each in candidates_in(shapes, state, name))
    theirs = {each.name for each in of_left_out if likeness(each) is Likeness.BEYOND_CHANCE}
    tested = {each: own for each, own in tested.items() if each.name not in theirs}
    return {each.name: with_past(each) for each in chosen(tested, needing_proof=filled if in_clear else ())}
