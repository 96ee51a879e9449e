"""What the ledger keeps of a takeover: each old table, and the views that were unbound from an old schema."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence

from rowferry.model.old_table import OldTable
from rowferry.names import OWN_PREFIX
from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState

_ENTRIES = f"{OWN_PREFIX}_takeovers"  # in place of a table's name


def record_table(warehouse: Warehouse, target: Target, old: OldTable) -> None:
    _record(warehouse, target.schema, "switched", target.table, old.sequence, old.model_dump_json())


def old_tables(warehouse: Warehouse, schema: str, only: str | None = None) -> dict[str, OldTable]:
    """By their targets. One counts only while its target's state `has_view`."""
    found = _newest(warehouse, schema, "switched", only)
    return {target: OldTable.model_validate_json(text) for target, (_, text) in found.items()}


def old_table_of(warehouse: Warehouse, state: TargetState) -> OldTable | None:
    target = state.target
    return old_tables(warehouse, target.schema, target.table)[target.table] if state.recorded.view_shape else None


def record_unbound(warehouse: Warehouse, schema: str, old_schema: str, views: Sequence[Target]) -> None:
    sequence, _ = _newest(warehouse, schema, "unbound", old_schema).get(old_schema, (0, ""))
    _record(warehouse, schema, "unbound", old_schema, sequence + 1, json.dumps([[v.schema, v.table] for v in views]))


def unbound_views(warehouse: Warehouse, schema: str, old_schema: str) -> list[Target]:
    _, text = _newest(warehouse, schema, "unbound", old_schema).get(old_schema, (0, "[]"))
    return [Target(*each) for each in json.loads(text)]


def _record(warehouse: Warehouse, schema: str, outcome: str, subject: str, sequence: int, text: str) -> None:
    document = json.dumps({outcome: b64encode(zlib.compress(text.encode())).decode()})  # so that 1,600 columns fit
    row = ledger.Row(ledger.Entry("takeover", outcome, source=subject), sequence, document=document)
    ledger.record(warehouse, Target(schema, _ENTRIES), [row])


def _newest(warehouse: Warehouse, schema: str, outcome: str, subject: str | None) -> dict[str, tuple[int, str]]:
    rows = warehouse.rows(
        "SELECT source, sequence, state FROM (SELECT source, sequence, state, "
        "ROW_NUMBER() OVER (PARTITION BY source ORDER BY sequence DESC) AS age "
        f"FROM {quote(schema, LEDGER)} WHERE table_name = %s AND outcome = %s{' AND source = %s' * bool(subject)}"
        ") AS entries WHERE age = 1",
        [_ENTRIES, outcome, *filter(None, [subject])],
    )
    return {
        each: (number, zlib.decompress(b64decode(json.loads(text)[outcome])).decode()) for each, number, text in rows
    }
