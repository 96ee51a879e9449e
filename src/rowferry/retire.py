"""Drops a copy with all that belongs to it. It needs no MySQL, since the source may be gone."""

from dataclasses import dataclass, replace
from functools import partial

from rowferry.config import Config
from rowferry.config.patterns import finds
from rowferry.discover.memory import recall
from rowferry.errors import ConfigError, OwnershipError
from rowferry.model.ownership import is_same_source, owner_of
from rowferry.model.state import Owner
from rowferry.names import READ_AT
from rowferry.redshift import catalog
from rowferry.redshift.alter import Alteration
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
    table, owner = servers.in_warehouse(partial(_named, config=config, name=name))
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
        tables=servers.in_warehouse(lambda each: {str(t): each.count(t.sql, "TRUE") for t in _tables_of(state)}),
        staged_files=len(staged),
        originals=len(kept),
        views=servers.in_warehouse(partial(_views_on, state=state)),
        is_listed=_is_listed(config, table, owner),
    )
    if not yes:
        return found
    if found.views:
        raise ConfigError(f"Nothing was dropped, since these views read {target}: {', '.join(found.views)}. Drop them.")
    servers.committing(partial(_drop, target=target, owner=owner))
    area.remove_all()
    servers.bucket.delete(originals.listed())
    return replace(found, retired=True)


def _named(warehouse: Warehouse, config: Config, name: str) -> tuple[str, Owner]:
    """Takes no pattern. A target's own name wins over a source's."""
    copies = {each.target: each.owner for each in recall(warehouse, config).copies}
    unloaded = {each.target: owner_of(config, each) for each in config.named_tables if not config.source.has_many}
    owners, wanted = unloaded | copies, name.lower()
    if (own := wanted.removeprefix(f"{config.target.schema_name}.")) in owners:
        return own, owners[own]
    found = [t for t, each in owners.items() if wanted in (each.source.lower(), each.source.lower().partition(".")[2])]
    if len(found) == 1:
        return found[0], owners[found[0]]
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


def _tables_of(state: TargetState) -> list[Target]:
    target, companions = state.target, (companion_of(state.target, each) for each in state.companions)
    return [*[target] * bool(state.columns), *companions, *[control_of(target)] * state.has_control]


def _views_on(warehouse: Warehouse, state: TargetState) -> tuple[str, ...]:
    views = (
        catalog.views_on(warehouse, each) + catalog.materialized_views_on(warehouse, each) for each in state.tables
    )
    return tuple(sorted({view for own in views for view in own}))


def _drop(warehouse: Warehouse, target: Target, owner: Owner) -> None:
    """The ledger keeps its entries, and with them what was hidden, in case the table returns."""
    if not (state := _own_state(warehouse, target, owner)).has_ledger:
        return
    set_up(warehouse, state)
    state = replace(state, has_control=True, was_emptied=False, misdated_after=None)
    recorded = state.recorded.but(checkpoint=None, owner=state.recorded.owner or owner).emptied()
    record = Record(state, recorded.but(history=None), lambda _: Entry("retire", "emptied", source=owner.source))
    dropping = Statement(f"DROP TABLE {', '.join(each.sql for each in _tables_of(state))}")
    commit(warehouse, [Transaction(state, Alteration({}), [dropping], [record])])


def _is_listed(config: Config, target: str, owner: Owner) -> bool:
    database, _, name = owner.source.partition(".")
    is_matched = any(finds(each.name, name) for each in config.patterns if owner.origin or each.database == database)
    return any(each.target == target for each in config.named_tables) or (
        is_matched and not config.skips(database, name)
    )
