"""Tells from the ledger that a column which has left the source was renamed there.

MySQL does not say so. But a renamed column keeps its place, or at least leaves as another of its kind arrives.
"""

import json
from collections.abc import Collection, Mapping, Sequence

from rowferry.model.mysql_types import SourceColumn, rule_for
from rowferry.model.signature import Signature
from rowferry.model.succession import Arrival, Kinds, possible_successors, successors_of
from rowferry.model.withheld import Withheld, where_digest
from rowferry.names import column_digest
from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import LEDGER, entries, has_origin
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState


def later_names(
    warehouse: Warehouse, state: TargetState, stale: Collection[str], present: Sequence[SourceColumn]
) -> Mapping[str, dict[str, Arrival]]:
    """Returns, for each stale column, the digests of the names that it may have had since."""
    rules = {column_digest(column.name): rule_for(column) for column in present}
    kinds = {name: Signature.kind_of(rule.type) if rule else None for name, rule in rules.items()}
    relation = entries(state.target.schema, has_origin(warehouse, state.target.schema))
    changes = {name: _last_change(warehouse, state, relation, name, kinds) for name in stale}

    def successors(sequence: int, found: dict[str, Arrival]) -> dict[str, Arrival]:
        """With the names that loads have given them since. Redshift no longer has those in between."""
        for old, new, _ in (each for each in state.recorded.renames if each.sequence > sequence):
            if column_digest(old) in found:
                found[column_digest(new)] = found.pop(column_digest(old))
        return found

    direct = {column_digest(name): successors(*each) for name, each in changes.items() if each}

    def all_from(start: str) -> dict[str, Arrival]:
        found, left = dict[str, Arrival](), [(start, Arrival.IN_PLACE)]
        while left:
            name, so_far = left.pop()
            new = {each: min(so_far, arrival) for each, arrival in direct.get(name, {}).items() if each not in found}
            found, left = found | new, [*left, *new.items()]
        return found

    return {name: all_from(column_digest(name)) for name in stale}


def withheld_earlier(warehouse: Warehouse, state: TargetState) -> Withheld:
    """Returns what was last hidden otherwise than now, and the last `where`. For entries before format version 8."""
    states = f"{quote(state.target.schema, LEDGER)} WHERE table_name = %s AND STRPOS(state, %s) > 0"
    newest = f"SELECT format_version, state FROM {states} AND STRPOS(state, %s) = 0 ORDER BY sequence DESC LIMIT 1"

    def last(having: str, lacking: str) -> Withheld:
        for stored in warehouse.rows(newest, [state.target.table, having, lacking]):
            return ledger.read_state(warehouse, state.target, *stored).withheld or Withheld()
        return Withheld()

    hidden_now = json.dumps(state.recorded.signature.hidden, separators=(",", ":"))
    columns, rows = last('"hidden":["', f'"hidden":{hidden_now}'), last('"where":"', f'"where":"{where_digest(None)}"')
    return Withheld.of(columns.hows, rows=rows.rows)


def _last_change(
    warehouse: Warehouse, state: TargetState, relation: str, column: str, present: Kinds
) -> tuple[int, dict[str, Arrival]] | None:
    """Returns the last entry that had the column, and the columns that the source had next which may be it."""
    loads = (
        f"SELECT sequence, origin, format_version, state FROM {relation} WHERE table_name = %s "
        "AND state IS NOT NULL AND (outcome = 'loaded' AND kind IN ('run', 'reload') OR outcome = 'renamed')"
    )
    having = f"{loads} AND STRPOS(state, %s) > 0 ORDER BY sequence DESC LIMIT 1"
    for sequence, origin, *stored in warehouse.rows(having, [state.target.table, Signature.trace_of(column)]):
        following = f"{loads} AND sequence > {sequence:d} AND COALESCE(origin, '') = %s ORDER BY sequence LIMIT 1"
        before, after = ledger.read_state(warehouse, state.target, *stored).signature, present
        own, held_back = column_digest(column), dict[str, Arrival]()
        for _, _, *later in warehouse.rows(following, [state.target.table, origin or ""]):
            signature = ledger.read_state(warehouse, state.target, *later).signature
            kinds = {name: kind for name, (kind, _) in signature.columns.items()}
            after = {**kinds, **{name: present.get(name) for name in signature.hidden}}
            # One that has just been excluded has no place among the copied columns, and would hide its neighbours'.
            excluded = (before.columns.keys() & set(signature.hidden)) - kinds.keys() - {own}
            before = before.but(columns={name: each for name, each in before.columns.items() if name not in excluded})
            after = {name: kind for name, kind in after.items() if name not in excluded}
            placed = (
                name for name, at in possible_successors(own, before, signature).items() if at is Arrival.IN_PLACE
            )
            held_back = {name: Arrival.NEARBY for name in placed if name not in kinds}
        found = successors_of(own, before, after)
        return sequence, found | {name: max(at, found.get(name, at)) for name, at in held_back.items()}
    return None
