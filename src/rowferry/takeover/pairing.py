"""Pairs MySQL's tables and columns with the old tool's by its naming rules. It never chooses between two."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from more_itertools import map_reduce

from rowferry.config import Table
from rowferry.model.mysql_types import rule_for
from rowferry.model.old_table import EarlierNames, OldColumn, OldTable
from rowferry.model.schema import Columns
from rowferry.model.state import Rename
from rowferry.model.tool_layouts import NAMINGS, TOOLS, Naming, Tool, letters_of, tool_with
from rowferry.model.types import Form, WarehouseType
from rowferry.names import column_name, without_ours
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.view import filled_columns, name_of
from rowferry.redshift.session import Target
from rowferry.takeover.old_schema import OldSchema
from rowferry.takeover.sides import identity_of


@dataclass
class Pairs:
    partners: dict[str, str] = field(default_factory=dict)  # the old name for each of ours
    doubts: dict[str, list[str]] = field(default_factory=dict)  # ours that have several, or share one


def pair_tables(tables: Sequence[Table], schema: OldSchema) -> Pairs:
    """By the tables' ids."""
    by_id, tools = {table.id: table for table in tables}, {n: tool_with(own) for n, own in schema.tables.items()}

    def spelled(id: str) -> set[str]:
        names = ((tool, name) for tool in TOOLS.values() for name in tool.spellings(by_id[id].name))
        return {name for tool, name in names if tools.get(name) is tool}

    return _pair({id: table.name for id, table in by_id.items()}, tools, spelled)


def pair_columns(
    plan: Plan, schema: OldSchema, name: str, earlier: OldTable | None, unlogged: Mapping[str, EarlierNames]
) -> tuple[OldTable, Pairs]:
    """Hidden columns are paired too, and those that only our copy has.

    `earlier` is from a switch that was undone, in today's names. `unlogged` has further renames, which no log reported.
    """
    table, held, layout = Target(schema.name, name), schema.tables[name], plan.described.layout
    tool, in_source = tool_with(held), {column_name(each.name): each.name for each in plan.described.catalog.columns}
    ours = {each: each for each in without_ours(plan.state.columns)} | in_source
    exact = set[str]().union(*map(tool.spellings, ours.values()), ours)
    roles = {each: role for each, type in held.items() if each not in exact and (role := tool.role_of(each, type))}
    holders = map_reduce(
        (e for e in held if e not in roles), lambda each: each if each in exact else tool.unsplit(each)
    )
    pairs = _pair(ours, holders, lambda each: {each, *tool.spellings(ours[each])} & holders.keys())
    by_own_name = set(pairs.partners)
    before = earlier if earlier and name_of(earlier) == table else None
    passed = {each.name for names in unlogged.values() for each in names}
    earlier_names = {n: own for n, own in (before.earlier_names if before else {}).items() if n not in passed}
    earlier_names |= unlogged
    formers = {n: own for n, own in _former_names(plan.state.recorded.renames, earlier_names).items() if n in ours}
    _pair_by_former_names(pairs, formers, holders, in_source)
    lacked = ours.keys() - pairs.partners.keys() - by_own_name
    left_out, held_back = before.unshown_again(lacked, held) if before else (lacked, set())
    pasts = {each.name: each.earlier_names for each in (before.columns if before else ())}
    columns = {n: OldColumn(name=n, type=t, role=roles.get(n), earlier_names=pasts.get(n)) for n, t in held.items()}
    types, binary = {each.name: each.rule.type for each in layout.columns}, _binary_columns(plan)
    for our_name, theirs in pairs.partners.items():
        main = _main_of(holders[theirs], held, plan.state.columns.get(our_name))
        facts = {"ours": our_name, "our_type": types.get(our_name), "is_binary": our_name in binary}
        columns |= {each: columns[each].but(**facts, is_spare=each != main) for each in holders[theirs]}
    for each in before.columns if before else ():  # its partner may have taken the name of another old column
        if each.name in columns and each.shown in in_source and columns[each.name].ours not in in_source:
            columns[each.name] = columns[each.name].but(namesake=each.shown)
    for new, names in formers.items():
        columns |= _with_both_names(columns.values(), new, names, earlier_names.get(new, ()), in_source)
    identity = {each.name for each in identity_of(plan)}
    old = OldTable(
        schema_name=schema.name,
        name=name,
        tool_name=tool.name,
        naming=_naming(tool, {plan.table.name: name} | {ours[own]: each for own, each in pairs.partners.items()}),
        owner=schema.owners[table],
        paired_at=plan.state.clock,
        loader_could_read=any(
            each.name == schema.owners.get(plan.state.target) for each in schema.grants.get(table, ())
        ),
        columns=tuple(columns.values()),
        has_key=bool(layout.key) and identity <= pairs.partners.keys(),
        key=tuple(each for each in plan.state.recorded.key if each in identity),
        held=tuple(plan.state.columns),
        left_out=tuple(sorted(left_out)),
        revealed=before.revealed if before else (),
        held_back=tuple(sorted(held_back)),
        undecided=tuple(filter(plan.state.recorded.signature.has_in_clear, sorted(left_out | held_back))),
        known=tuple(sorted(by_own_name & pairs.partners.keys())),  # a renamed one comes under its new name too
        earlier_names=earlier_names,
    )
    return old.with_arrivals(filled_columns(plan.state), in_source), pairs


def _with_both_names(
    columns: Collection[OldColumn], new: str, formers: Sequence[str], steps: EarlierNames, in_source: Collection[str]
) -> dict[str, OldColumn]:
    """The old tool may have seen the rename. Then the column of each name shows the new one."""
    main = next((each for each in columns if each.ours == new and not each.is_spare), None)
    spellings, found = set(map(letters_of, formers)), dict[str, OldColumn]()
    pasts = {each.name: steps[: number + 1] for number, each in enumerate(steps)}

    def past_of(column: OldColumn) -> EarlierNames | None:
        return next((past for name, past in pasts.items() if letters_of(name) == letters_of(column.name)), None)

    for each in (e for e in columns if not (e.role or e.is_spare or e.ours in (new, *in_source))):
        if not main or letters_of(each.name) not in spellings:
            continue
        own = pasts.get(each.ours) if each.ours else past_of(each)
        if own:  # each keeps its own past
            found[each.name] = each.but(namesake=new, earlier_names=own)
            found[main.name] = main.but(earlier_names=main.earlier_names or past_of(main) or ())
        if not each.ours:
            found[each.name] = main.but(name=each.name, type=each.type, is_spare=True, namesake=new, earlier_names=own)
    return found


def _since_last_seen(formers: Sequence[str], theirs: Collection[str], in_source: Collection[str]) -> Sequence[str]:
    """Of the former names that the old table has, the latest has the column's newest values."""
    spellings = set(map(letters_of, theirs))
    seen = [at for at, name in enumerate(formers) if letters_of(name) in spellings and name not in in_source]
    return formers[seen[-1] :] if seen[1:] else formers


def _binary_columns(plan: Plan) -> set[str]:
    described = plan.described
    rules = {column_name(each.name): rule_for(each) for each in described.catalog.columns}
    as_text = {each.name for each in described.layout.columns if each.rule.bytes_as == "text"}
    return {name for name, rule in rules.items() if rule and rule.type.form is Form.BINARY} - as_text


def _former_names(logged: Sequence[Rename], unlogged: Mapping[str, EarlierNames]) -> dict[str, list[str]]:
    """By the present name, the earliest first."""
    formers: dict[str, list[str]] = {}
    for old, new, _ in logged:
        formers[new] = [*formers.pop(old, ()), old]
    for name, names in unlogged.items():
        earlier = [former for each in reversed(names) for former in (*formers.pop(each.name, ()), each.name)]
        formers[name] = [*earlier, *formers.get(name, ())]
    return formers


def _pair_by_former_names(
    pairs: Pairs, formers: Mapping[str, Sequence[str]], theirs: Collection[str], in_source: Collection[str]
) -> None:
    """MySQL may have renamed a column since the old tool stopped. A polled copy still has it under the old name too."""
    formers = {
        name: _since_last_seen(own, theirs, in_source)
        for name, own in formers.items()
        if name in in_source or pairs.partners.keys().isdisjoint(own)  # else it has left, and its name was reused
    }
    for names in zip_longest(*formers.values()):
        settled = {*pairs.partners, *pairs.doubts}
        left = {name: former for name, former in zip(formers, names, strict=True) if former and name not in settled}
        for unfilled in set(left.values()).difference(in_source):
            pairs.partners.pop(unfilled, None)
        free = [name for name in theirs if name not in pairs.partners.values()]
        pairs.partners |= _pair(left, free, lambda _: set()).partners


def _pair(ours: Mapping[str, str], theirs: Collection[str], spelled: Callable[[str], set[str]]) -> Pairs:
    """`ours` gives their names in MySQL. What the rules leave over is paired by its letters and digits."""
    pairs = Pairs()
    _settle({each: spelled(each) for each in ours}, pairs)
    taken = {*pairs.partners.values(), *(name for names in pairs.doubts.values() for name in names)}
    free = map_reduce((name for name in theirs if name not in taken), letters_of)
    left = (each for each in ours if each not in pairs.partners and each not in pairs.doubts)
    _settle({each: set(free.get(letters_of(ours[each]) or "?", ())) for each in left}, pairs)
    return pairs


def _settle(candidates: dict[str, set[str]], pairs: Pairs) -> None:
    """A name that has one candidate gets it, unless that is another's only one too. Then others no longer have it."""
    while True:
        only = {each: next(iter(names)) for each, names in candidates.items() if len(names) == 1}
        claims = Counter(only.values())
        if not (certain := {each: name for each, name in only.items() if claims[name] == 1}):
            break
        pairs.partners |= certain
        taken = set(certain.values())
        candidates = {each: names - taken for each, names in candidates.items() if each not in certain}
    pairs.doubts |= {each: sorted(names) for each, names in candidates.items() if names}


def _main_of(names: Iterable[str], held: Columns, ours: WarehouseType | None) -> str:
    return min(names, key=lambda name: (held[name] != ours, not ours or held[name].form is not ours.form))


def _naming(tool: Tool, partners: Mapping[str, str]) -> Naming:
    """The rule that explains most of these, for the columns to come."""
    return max(tool.namings, key=lambda rule: sum(NAMINGS[rule](ours) == old for ours, old in partners.items()))
