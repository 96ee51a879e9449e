"""Puts a view in an old table's place, or the table back. Each is one transaction, so a reader sees either."""

from dataclasses import replace
from functools import partial

from rowferry.errors import AccessError, RowferryError
from rowferry.model.old_table import OldTable
from rowferry.redshift import catalog
from rowferry.redshift.catalog import Grant
from rowferry.redshift.in_place import handover, records
from rowferry.redshift.in_place.upkeep import owner_of_view
from rowferry.redshift.in_place.view import View, name_of, set_aside_of, shape_of
from rowferry.redshift.inspection import inspect
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Transaction, commit
from rowferry.servers import Servers
from rowferry.takeover.carrying import carrying, carrying_out
from rowferry.takeover.examination import Examined
from rowferry.takeover.old_schema import OldSchema
from rowferry.takeover.sides import Sides
from rowferry.takeover.tally import Tally


def switch(servers: Servers, schema: OldSchema, examined: Examined, old: OldTable, warehouse: Warehouse) -> None:
    plan, name, aside = examined.sides.plan, name_of(old), set_aside_of(old)
    state, loader = inspect(warehouse, plan.state.target), schema.owners[plan.state.target]
    if state.recorded.view_shape:  # an earlier attempt has committed
        return
    now, then = ((e.columns, e.recorded.hiding, e.recorded.erased_at, e.recorded.key) for e in (state, plan.state))
    if now != then:
        raise RowferryError(f"{state.target} was altered or erased from meanwhile. Run it again.")
    state = _carry_over(servers, warehouse, replace(examined.sides, plan=replace(plan, state=state)), examined.tally)
    old = old.but(sequence=state.sequence + 1)

    def put_view(warehouse: Warehouse) -> None:
        grants = [*catalog.grants_on(warehouse, [name]).get(name, ()), Grant("user", old.owner)]
        handover.rename(warehouse, name, aside)
        warehouse.execute(View(old, state).sql)
        handover.revoke_reading(warehouse, name, schema.default_readers)
        if schema.user != loader:
            handover.give(warehouse, name, loader)
        handover.pass_readers(warehouse, aside, name, grants, loader)
        if old.owner != loader:  # so that `erase` reaches it
            handover.give(warehouse, aside, loader)
        # It may hold what the config hides, and it goes stale.
        readers = {each.grantee for each in grants} - {Grant("user", loader).grantee}
        handover.revoke_reading(warehouse, aside, readers)
        records.record_table(warehouse, state.target, old)

    entry = Entry("takeover", "switched", source=plan.table.source, note=f"in place of {name}")
    recorded = state.recorded.but(included=plan.included, view_leaves_out=bool(old.undecided))
    recorded = recorded.but(view_shape=shape_of(replace(state, recorded=recorded)))
    switching = Transaction.of_one_source(state, recorded, lambda _: entry)
    commit(warehouse, [replace(switching, then=put_view)])


def _carry_over(servers: Servers, warehouse: Warehouse, sides: Sides, tally: Tally) -> TargetState:
    """It commits first, since a query that waits for the switch reads the view as of the time when it began."""
    state = sides.plan.state
    with (
        sides.with_hashed_key(servers, warehouse) as joinable,
        carrying(servers, warehouse, joinable, tally) as (companions, statements),
    ):
        if not statements:
            return state
        entry = Entry("takeover", "carried", source=sides.plan.table.source, note=f"from {name_of(sides.old)}")
        old = sides.old.but(is_half_switched=True, sequence=state.sequence + 1)
        transaction = replace(
            Transaction.of_one_source(state, state.recorded, lambda _: entry),
            changes=statements,
            companions=companions,
            then=partial(records.record_table, target=state.target, old=old),
        )
        commit(warehouse, [transaction])
    return transaction.after


def check_can_put_back(schema: OldSchema, old: OldTable) -> None:
    name, aside = name_of(old), set_aside_of(old)
    if old.is_half_switched:
        return
    if aside not in schema.owners:
        raise RowferryError(f"{aside} has been dropped, so {name} cannot be put back.")
    if not schema.may_alter(old.owner):
        raise AccessError(f"Only a superuser can give {name} back to {old.owner}. Undo it as one.")


def put_back(schema: OldSchema, target: Target, old: OldTable, warehouse: Warehouse) -> bool:
    """The table gets the view's present readers, so nobody regains what was revoked. Returns whether there was one."""
    name, aside, state = name_of(old), set_aside_of(old), inspect(warehouse, target)
    if not (state.recorded.view_shape or (old.is_half_switched and state.columns)):  # `retire` takes the carried rows
        return True
    has_view = bool(state.recorded.view_shape and owner_of_view(warehouse, old))

    def put_table(warehouse: Warehouse) -> None:
        loader = schema.owners[aside]
        if has_view:
            handover.pass_readers(warehouse, name, aside, catalog.grants_on(warehouse, [name]).get(name, ()), loader)
            warehouse.execute(f"DROP VIEW {name.sql}")
        handover.rename(warehouse, aside, name)
        if old.owner != loader:
            handover.give(warehouse, name, old.owner)
            if old.loader_could_read:
                warehouse.execute(f"GRANT SELECT ON {name.sql} TO {Grant('user', loader).grantee}")

    whole = old.following(state.recorded).but(is_half_switched=False, sequence=state.sequence + 1)
    then = put_table if state.recorded.view_shape else partial(records.record_table, target=target, old=whole)
    entry = Entry("takeover", "undone", note=f"{name} is back")
    undoing = Transaction.of_one_source(state, state.recorded.without_view(), lambda _: entry)
    commit(warehouse, [replace(undoing, changes=list(carrying_out(state)), then=then)])
    return has_view or old.is_half_switched
