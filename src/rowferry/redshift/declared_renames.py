"""The renames under `renamed`, in the names that the columns have in Redshift."""

from collections.abc import Mapping

from rowferry.config.tables import Table
from rowferry.names import column_name
from rowferry.redshift.target import TargetState


def declared_renames(state: TargetState, table: Table) -> dict[str, str]:
    return _in_present_names(state, {column_name(old): column_name(new) for old, new in table.renamed.items()})


def last_names(state: TargetState, table: Table, found: Mapping[str, str] = {}) -> dict[str, str]:
    """Follows them to the end, along with those that the ledger keeps for `columns`, and any just `found`."""
    withheld, is_filled = state.recorded.withheld, state.recorded.signature.of_column
    listed = set(map(column_name, table.columns or ()))  # again, if the rename was rolled back
    kept = _in_present_names(state, withheld.renamed) if withheld else {}
    kept = {old: new for old, new in kept.items() if old not in listed}
    last = steps = {**kept, **found, **declared_renames(state, table)}
    for _ in steps:
        last = {old: new if is_filled(new) and new not in found else steps.get(new, new) for old, new in last.items()}
    return last


def _in_present_names(state: TargetState, renames: Mapping[str, str]) -> dict[str, str]:
    """The log may since have reported a rename of either."""

    def present(name: str) -> str:
        logged = state.recorded.renames
        start = max((at for at, each in enumerate(logged) if each.old == name), default=len(logged))
        for each in () if name in state.columns else logged[start:]:
            name = each.new if name == each.old else name
        return name

    pairs = ((present(old), present(new)) for old, new in sorted(renames.items()))
    return {old: new for old, new in pairs if old != new}
