"""Deletes from S3 the staged batches and set-aside originals that hold a table's hidden values."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import AccessError, RowferryError
from rowferry.load.batch import Batch
from rowferry.load.hiding import noted_names
from rowferry.load.pack import Contents
from rowferry.names import SET_ASIDE, column_name, slug, super_name, without_ours
from rowferry.planning.hiding import judge_old_names
from rowferry.planning.plan import Plan
from rowferry.redshift.session import Warehouse
from rowferry.servers import Servers
from rowferry.staging.area import DESCRIPTION, was_begun_under


def shown_by(batch: Batch, table: Table) -> list[str]:
    """Returns the columns that a staged batch reveals more of than the config now allows."""
    clear, hashed = batch.in_clear, batch.columns.keys() & batch.hidden_by("hash")
    hidden = table.without_unlisted(without_ours(batch.columns)).hidden
    return [name for name, how in hidden.items() if name in clear or (how != "hash" and name in hashed)]


def remove_on_hiding(catalog: Catalog, warehouse: Warehouse, plan: Plan, *, is_urgent: bool) -> None:
    """Denied access is ignored unless it is urgent. A column that has left the source may be a hidden one, renamed."""
    servers, table, held = catalog.servers, plan.table, _held(plan)
    with suppress(*(() if is_urgent else (AccessError,))):
        _remove_batches(servers, plan, opens_all=True)
        servers.packs.remove_batches(lambda folder: True)  # a load that loses its pack copies each batch by itself
    with suppress(*(() if is_urgent and SET_ASIDE in held else (AccessError,))):
        columns = _with_originals(servers, plan)
        gone = columns.difference(held, _in_source(plan))
        gone = set(catalog.source_columns.in_none([table.name], gone)) if table.origin else gone
        unwanted = gone | _hidden_among(table, columns)
        servers.originals(table).remove(_without_renamed(plan, unwanted, warehouse))


def remove_late_ones(servers: Servers, plan: Plan) -> None:
    """A run that began before the hiding may have written after it. This never fails a run; the next tries again."""
    if plan.table.hiding:
        with suppress(RowferryError):
            _remove_batches(servers, plan, opens_all=False)
        with suppress(RowferryError):
            servers.packs.remove_batches(partial(_packs_a_late_batch, servers, plan.table))
        with suppress(RowferryError):
            if unwanted := _hidden_among(plan.table, _with_originals(servers, plan)):
                servers.originals(plan.table).remove(servers.in_warehouse(partial(_without_renamed, plan, unwanted)))


def _remove_batches(servers: Servers, plan: Plan, *, opens_all: bool) -> None:
    table, area, in_source = plan.table, servers.area(plan.table), _in_source(plan)

    def is_unwanted(folder: str) -> bool:
        if not opens_all and was_begun_under(folder, table.hiding):
            return False
        batch = Batch.open(area, folder)
        has_left = set(without_ours(batch.columns)).difference(in_source, map(super_name, in_source))
        return bool(shown_by(batch, table) or (has_left and batch.hiding != table.hiding))

    area.remove_batches(is_unwanted, spared_hiding=table.hiding)  # another run may be writing such a batch


def _packs_a_late_batch(servers: Servers, table: Table, pack: str) -> bool:
    folders, root = servers.packs.read(f"{pack}/{DESCRIPTION}", Contents).batch_folders, servers.area(table).root
    return any(each.startswith(f"{root}/") and not was_begun_under(each, table.hiding) for each in folders)


def _with_originals(servers: Servers, plan: Plan) -> set[str]:
    known = *plan.table.hidden, *map(column_name, plan.table.columns or ()), *_held(plan), *_in_source(plan)
    by_folder = {slug(name): name for name in known}
    return {by_folder.get(folder, folder) for folder in servers.originals(plan.table).folders()}


def _without_renamed(plan: Plan, columns: set[str], warehouse: Warehouse) -> set[str]:
    """Spares the originals that loaded rows have under the old name of a visible column."""
    if columns <= plan.table.hidden.keys():
        return columns
    noted = set[str]().union(*noted_names(warehouse, plan.state).values())
    judged = judge_old_names(warehouse, plan.state, plan.described, noted)
    return columns.difference(*((name, slug(name)) for name, is_hidden in judged.items() if not is_hidden))


def _hidden_among(table: Table, columns: Collection[str]) -> set[str]:
    return table.without_unlisted(columns).hidden.keys() & columns


def _held(plan: Plan) -> set[str]:
    return set[str]().union(*plan.state.tables.values())


def _in_source(plan: Plan) -> list[str]:
    return [column_name(column.name) for column in plan.described.catalog.columns]
