"""Drops a copy with all that belongs to it. It needs no MySQL, since the source may be gone."""

from dataclasses import dataclass, replace
from functools import partial

from rowferry.config import Config
from rowferry.config.patterns import finds
from rowferry.discover.memory import recall
from rowferry.errors import ConfigError, OwnershipError
from rowferry.model.ownership import is_same_source, owner_of
from rowferry.model.state import Owner
from rowferry.names import OWN_PREFIX, READ_AT
from rowferry.redshift import catalog
from rowferry.redshift.alter import Alteration
from rowferry.redshift.in_place import records
from rowferry.redshift.in_place.upkeep import owner_of_view
from rowferry.redshift.in_place.view import name_of, set_aside_of
from rowferry.redshift.inspection import inspect
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetState, companion_of, control_of
from rowferry.redshift.transaction import Record, Statement, Transaction, commit
from rowferry.servers import Servers


@dataclass(frozen=True)
class Retirement:
    target: str
    retired: bool  # False for a preview
    tables: dict[str, int]  # each that is dropped, with its number of rows
    staged_files: int
    originals: int  # of values that were set aside
    views: tuple[str, ...]  # these have to be dropped first
    is_listed: bool  # the config still has it, so a run would copy it again


def retire(servers: Servers, name: str, *, yes: bool) -> Retirement:
    config = servers.config
    table, owner = servers.in_warehouse(partial(_named, servers=servers, name=name))
    if owner.writer not in (None, config.writer):
        raise OwnershipError(f"{table} is the copy of {owner}, so this config does not retire it. Nothing was dropped.")
    target, area, originals = (
        Target(config.target.schema_name, table),
        servers.area_of(table),
        servers.originals_of(table),
    )
    state = servers.in_warehouse(partial(_own_state, target=target, owner=owner))
    staged, kept = [key for key, _ in servers.bucket.listing(f"{area.root}/")], originals.listed()
    found = Retirement(
        target=str(target),
        retired=False,
        tables=servers.in_warehouse(lambda each: {str(t): each.count(t.sql, "TRUE") for t in _tables_of(each, state)}),
        staged_files=len(staged),
        originals=len(kept),
        views=servers.in_warehouse(partial(_views_on, state=state)),
        is_listed=_is_listed(config, table, owner),
    )
    if not yes:
        return found
    if found.views:
        cure = "Drop them, or undo the takeover." if state.recorded.view_shape else "Drop them."
        raise ConfigError(f"Nothing was dropped, since these views read {target}: {', '.join(found.views)}. {cure}")
    servers.committing(partial(_drop, target=target, owner=owner))
    area.remove_all()
    servers.bucket.delete(originals.listed())
    return replace(found, retired=True)


def _named(warehouse: Warehouse, servers: Servers, name: str) -> tuple[str, Owner]:
    """Takes no pattern. A target's own name wins over a source's."""
    config = servers.config
    copies = {each.target: each.owner for each in recall(warehouse, config).copies}
    unloaded = {each.target: owner_of(config, each) for each in config.named_tables if not config.source.has_many}
    owners, wanted = unloaded | copies, name.lower()
    if (own := wanted.removeprefix(f"{config.target.schema_name}.")) in owners:
        return own, owners[own]
    found = [t for t, each in owners.items() if wanted in (each.source.lower(), each.source.lower().partition(".")[2])]
    if len(found) == 1:
        return found[0], owners[found[0]]
    has_files = not own.startswith(OWN_PREFIX) and any(servers.bucket.listing(f"{servers.area_of(own).root}/"))
    if has_files and not (found or inspect(warehouse, Target(config.target.schema_name, own)).sequence):
        return own, Owner(source=own)  # its first copy never ended
    problem = f"has several copies of '{name}'" if found else f"has no copy '{name}'"
    raise ConfigError(f"Config '{config.name}' {problem}. Name one of: {', '.join((found or sorted(owners))[:20])}.")


def _own_state(warehouse: Warehouse, target: Target, owner: Owner) -> TargetState:
    state = inspect(warehouse, target)
    held_by = state.recorded.owner
    is_ours = READ_AT in state.columns and held_by and is_same_source(held_by, owner)
    if state.columns and not (is_ours and held_by and held_by.writer in (None, owner.writer)):
        whose = f"the copy of {held_by}" if held_by else "no copy that rowferry has loaded"
        raise OwnershipError(f"{target} is {whose}, so this config does not retire it. Nothing was dropped.")
    return state


def _tables_of(warehouse: Warehouse, state: TargetState) -> list[Target]:
    """With the table of another tool that it has taken over from, which `erase` would no longer reach."""
    target, companions = state.target, (companion_of(state.target, each) for each in state.companions)
    old = records.old_table_of(warehouse, state)
    aside = [set_aside_of(old)] if old and catalog.columns(warehouse, set_aside_of(old)) else []
    return [*[target] * bool(state.columns), *companions, *[control_of(target)] * state.has_control, *aside]


def _views_on(warehouse: Warehouse, state: TargetState) -> tuple[str, ...]:
    old = records.old_table_of(warehouse, state)
    views = [str(name_of(old))] if old and owner_of_view(warehouse, old) else []
    for table in _tables_of(warehouse, state):
        views += catalog.views_on(warehouse, table) + catalog.materialized_views_on(warehouse, table)
    return tuple(sorted(set(views)))


def _drop(warehouse: Warehouse, target: Target, owner: Owner) -> None:
    """The ledger keeps its entries, and with them what was hidden, in case the table returns."""
    if not (state := _own_state(warehouse, target, owner)).has_ledger:
        return
    set_up(warehouse, state)
    state = replace(state, has_control=True, was_emptied=False, misdated_after=None)
    recorded = state.recorded.but(checkpoint=None, owner=state.recorded.owner or owner).emptied()
    record = Record(
        state, recorded.without_view().but(history=None), lambda _: Entry("retire", "emptied", source=owner.source)
    )
    dropping = Statement(f"DROP TABLE {', '.join(each.sql for each in _tables_of(warehouse, state))}")
    commit(warehouse, [Transaction(state, Alteration({}), [dropping], [record])])


def _is_listed(config: Config, target: str, owner: Owner) -> bool:
    database, _, name = owner.source.partition(".")
    is_matched = any(finds(each.name, name) for each in config.patterns if owner.origin or each.database == database)
    return any(each.target == target for each in config.named_tables) or (
        is_matched and not config.skips(database, name)
    )
