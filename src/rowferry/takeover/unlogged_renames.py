"""Finds the columns that MySQL renamed before the switch, and whose old names a polled copy has or had.

As after the switch, a column counts as renamed if another arrived as it left, and has its values.
"""

from collections.abc import Callable, Mapping

from rowferry.model.old_table import EarlierNames, OldTable
from rowferry.model.tool_layouts import letters_of
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.candidates import Candidate, candidates_in, chosen, doubts, step_by_step
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.same_values import Likeness, likeness_by_count, likeness_of
from rowferry.redshift.session import Warehouse
from rowferry.redshift.shapes import shapes_of_loads
from rowferry.servers import Servers
from rowferry.takeover.sides import Sides
from rowferry.takeover.tally import tally

Renames = Mapping[str, EarlierNames]  # by the present name


def declared_steps(servers: Servers, plan: Plan) -> dict[str, str]:
    if not (lines := plan.included.renamed):
        return {}
    return step_by_step(lines, servers.in_warehouse(lambda each: shapes_of_loads(each, plan.state)), plan.state)


def find(
    servers: Servers,
    plan: Plan,
    declared: Mapping[str, str],
    paired_with: Callable[[Renames], OldTable],
    warehouse: Warehouse,
) -> tuple[Renames, list[str]]:
    """Also returns notes on those that remain in doubt."""
    old, state, filled = paired_with({}), plan.state, filled_columns(plan.state)
    unfilled = {name for name in state.columns if old.holders_of(name) and name not in filled}
    # The old name may have been dropped from our copy too.
    unpaired = (each.name for each in old.columns if not (each.ours or each.role))
    unfilled |= {name for each in unpaired for name in (each, letters_of(each))} - filled.keys()
    unfilled |= {name for name in declared if letters_of(name) in unfilled}
    if not (unfilled or state.columns_besides(filled)):
        return {}, []

    def with_past(each: Candidate) -> EarlierNames:
        known = old.earlier_names.get(each.first, ())
        return *(step for step in each.earlier if not known or step.until > known[0].until), *known

    def likeness(each: Candidate) -> Likeness:
        if each.is_declared:
            return Likeness()
        if state.recorded.key and each.compared in state.columns:
            return likeness_of(warehouse, state, each.name, each.compared, each.earlier[0].until)
        with Sides(plan, paired_with({each.name: with_past(each)})).with_hashed_key(servers, warehouse) as sides:
            found = tally(warehouse, sides)
        if not (counts := found.by_column.get(each.name)):
            return Likeness()
        unpaired = 0 if sides.identity else found.extra  # which differ in a value
        return likeness_by_count(warehouse, state, each.name, counts["agreeing"], counts["paired"] + unpaired)

    def is_possible(each: Candidate) -> bool:
        is_free = each.is_declared or not old.holders_of(each.name)
        return each.name in filled and (is_free if each.first in unfilled else each.first == each.name)

    shapes, names = shapes_of_loads(warehouse, state), sorted({*unfilled, *filter(old.holders_of, filled)})
    candidates = [each for name in names for each in candidates_in(shapes, state, name, declared)]
    tested = {each: likeness(each) for each in candidates if is_possible(each)}
    lacked = (old.unshown & state.columns.keys()) - {each.name for each in candidates}
    in_clear = [name for name in sorted(lacked) if not state.recorded.signature.hides(name)]

    def is_filled_from_left_out(each: Candidate) -> bool:
        likenesses = (likeness_of(warehouse, state, each.name, name, each.earlier[0].until) for name in in_clear)
        return tested[each].is_half and any(own.is_beyond_chance for own in likenesses)

    tested = {each: own for each, own in tested.items() if not is_filled_from_left_out(each)}
    followed = chosen(tested, needing_proof=filled if in_clear else ())
    return {each.name: with_past(each) for each in followed}, list(doubts(tested, followed))
