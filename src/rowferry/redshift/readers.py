"""Nobody reads a companion who may not read its table. Loads take such grants away, and never give one back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from more_itertools import map_reduce

from rowferry.errors import AccessError
from rowferry.names import DELETED_AT, GAP_AFTER, GAP_BEFORE, LAST_READ_AT, SOURCE, VALID_FROM, VALID_TO, VERSION
from rowferry.redshift import catalog
from rowferry.redshift.catalog import Grant
from rowferry.redshift.errors import StatementError
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState

_WITHOUT_VALUES = {DELETED_AT, LAST_READ_AT, VALID_FROM, VALID_TO, VERSION, GAP_BEFORE, GAP_AFTER, SOURCE}


def restrict(warehouse: Warehouse, state: TargetState, *, look_again: bool = False) -> list[str]:
    """Returns warnings for what it could not revoke. Sends no statement if the target has every grant of the others."""
    if not (statements := revocations(warehouse, state, look_again=look_again)):
        return []
    for statement in statements:
        with suppress(AccessError, StatementError):  # what remains is found below
            warehouse.execute(statement)
    left = revocations(warehouse, state, look_again=True)
    problem = "its past rows have readers who may not read the table, and the connection's user cannot revoke that"
    return [f"{problem}. As an administrator, run: {'; '.join(left)}"] if left else []


def outsiders(warehouse: Warehouse, state: TargetState) -> dict[Target, list[str]]:
    """The users who can read a companion and not its table, even through a role that our user cannot see."""
    if not (state.columns and state.companions):
        return {}
    readers = {table: catalog.users_who_read(warehouse, table) for table in state.tables}
    return {table: sorted(users) for table, own in readers.items() if (users := own - readers[state.target])}


def revocations(warehouse: Warehouse, state: TargetState, *, look_again: bool = False) -> list[str]:
    grants = catalog.grants_on(warehouse, list(state.tables)) if look_again else state.grants
    if not state.columns:  # the load that creates the target looks again
        return []
    allowed = grants.get(state.target, ())
    doubtful = {
        table: found
        for table in state.tables
        if table != state.target and (found := [each for each in grants.get(table, ()) if not _is_among(each, allowed)])
    }
    if not doubtful:
        return []
    # A grant may rightly differ, as when only one member of a group that reads the table is to read its history.
    insiders, groups = catalog.users_who_read(warehouse, state.target), catalog.groups(warehouse)

    def reaches_only_insiders(table: Target, grant: Grant) -> bool:
        match grant.kind:
            case "user":
                return grant.name in insiders
            case "group":
                return grant.name in groups and groups[grant.name] <= insiders
            case "role":  # its members are hidden from us
                return not grant.column and catalog.users_who_read(warehouse, table) <= insiders
            case "public":
                return False

    return [
        statement
        for table, own in doubtful.items()
        for statement in _revoking(table, [each for each in own if not reaches_only_insiders(table, each)])
    ]


def _is_among(grant: Grant, allowed: Collection[Grant]) -> bool:
    columns = {each.column for each in allowed if each.grantee in (grant.grantee, "PUBLIC")}
    return grant.is_owners or None in columns or grant.column in (columns and columns | _WITHOUT_VALUES)


def _revoking(table: Target, grants: Sequence[Grant]) -> Iterator[str]:
    for grantee, own in sorted(map_reduce(grants, lambda each: each.grantee).items()):
        columns = [each.column for each in own if each.column]
        # Revoking the table's grant takes those of its columns with it.
        listed = f" ({', '.join(map(quote, sorted(set(columns))))})" if len(columns) == len(own) else ""
        cascade = " CASCADE" if any(each.may_pass_on for each in own) else ""
        yield f"REVOKE SELECT{listed} ON {table.sql} FROM {grantee}{cascade}"
