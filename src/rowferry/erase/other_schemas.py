"""Finds the person in copies that the config loaded while it had another `target.schema`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rowferry.config import Config
from rowferry.erase.copies import Ledger
from rowferry.erase.family import Family
from rowferry.erase.search import Searcher
from rowferry.erase.values import Selection
from rowferry.errors import AccessError
from rowferry.redshift.ledger_format import LEDGER

_SCHEMAS = "SELECT DISTINCT table_schema FROM svv_columns WHERE table_name = %s AND table_schema <> %s ORDER BY 1"


def having(
    searcher: Searcher, config: Config, conn_id: str, sought: dict[Family, Sequence[Selection]]
) -> Iterator[str]:
    """Nothing is erased there, since a config of the same name may still load them."""
    for (schema,) in searcher.warehouse.rows(_SCHEMAS, [LEDGER, config.target.schema_name]):
        with suppress(AccessError):  # a ledger that this login cannot read is not this config's
            ledger = Ledger(searcher.warehouse, config, schema)
            ours = [each for each in ledger.loaded if each.is_ours and each.conn_id in (None, conn_id)]
            for family, selections in sought.items():
                names = {family.table, *(copy.loaded.table for copy in family.copies)}
                opened = ledger.open([each for each in ours if each.table in names])
                copies = [
                    c for c in opened if not (owner := c.state.recorded.owner) or owner.conn_id in (None, conn_id)
                ]
                if searcher.find(replace(family, copies=copies), selections, ()):
                    yield schema
                    break
