"""Finds the person in copies that the config loaded while it had another `target.schema`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rowferry.config import Config
from rowferry.erase.copies import Copy, Ledger
from rowferry.erase.family import Family
from rowferry.erase.search import Searcher
from rowferry.erase.values import Selection
from rowferry.errors import AccessError
from rowferry.names import COMPANIONS, companion_name
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Warehouse

_SCHEMAS = "SELECT DISTINCT table_schema FROM svv_columns WHERE table_name = %s AND table_schema <> %s ORDER BY 1"
_TABLES = "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = %s"


def having(
    searcher: Searcher, config: Config, conn_id: str, sought: dict[Family, Sequence[Selection]]
) -> Iterator[tuple[str, Family | None]]:
    """Yields each schema that has the person with None, and with each family whose copies there cannot be read.

    Nothing is erased there, since a config of the same name may still load them.
    """
    for (schema,) in searcher.warehouse.rows(_SCHEMAS, [LEDGER, config.target.schema_name]):
        try:
            ledger = Ledger(searcher.warehouse, config, schema)
            ours = [each for each in ledger.loaded if each.is_ours and each.conn_id in (None, conn_id)]
        except AccessError:  # a ledger that this login cannot read is not this config's
            continue
        for family, selections in sought.items():
            names = {family.table, *(copy.loaded.table for copy in family.copies)}
            try:
                opened = ledger.open([each for each in ours if each.table in names])
                copies = [
                    c for c in opened if not (owner := c.state.recorded.owner) or owner.conn_id in (None, conn_id)
                ]
                if any(_is_partly_hidden(searcher.warehouse, copy) for copy in copies):
                    yield schema, family
                if searcher.find(replace(family, copies=copies), selections, ()):
                    yield schema, None
            except AccessError:
                yield schema, family


def _is_partly_hidden(warehouse: Warehouse, copy: Copy) -> bool:
    """SVV_COLUMNS leaves out a table on which the login has no privilege, as if it had been dropped."""
    target = copy.state.target
    names = {target.table, *(companion_name(target.table, each) for each in COMPANIONS)}
    unseen = names - {table.table for table, held in copy.state.tables.items() if held}
    return any(name in unseen for (name,) in warehouse.rows(_TABLES, [target.schema]))
