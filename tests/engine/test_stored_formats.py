"""What a release has stored must open in every later one. The documents here are format version 1: never edit them."""

import json
from datetime import UTC, date, datetime
from unittest.mock import Mock

import pytest

from rowferry.config.tables import TableOptions, resolve_table
from rowferry.errors import RowferryError
from rowferry.load.batch import Batch
from rowferry.load.deleted_keys import DeletedKeys
from rowferry.load.writes import Append, RepairKeys, ReplaceAll, UpsertKeys
from rowferry.model.layout import Index, SourceTable, table_layout
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.signature import Signature
from rowferry.redshift.ledger import read_state
from rowferry.redshift.session import Target
from rowferry.staging.rows import Extraction

SHAPE = """{"rows": "65b2605106ad301b", "columns": {"afbc592ffd": ["499b9197", "f0daac"],
    "aa82eb35a8": ["9a2bec6e", "987016"], "29fe0bb709": ["be089eec", "38e3eb"]}, "hidden": []}"""
STATE = f"""{{"mark": "2026-01-01T12:00:00Z", "shape": {SHAPE}, "key": ["id"],
    "latest_read_at": "2026-01-02T00:00:08.691564Z", "replaced_at": null}}"""
BATCH = f"""{{"format_version": 1, "folder": "rowferry/staging/s/t/20260106T000009Z-49173661af6f26e7",
    "source": "db_065f0b602b.t", "kind": "run", "mode": "window", "day": "2026-01-05",
    "started_at": "2026-01-06T00:00:09.732476Z", "read_at": "2026-01-06T00:00:09.733355Z",
    "columns": {{"id": {{"name": "BIGINT", "size": 0, "scale": 0}}, "v": {{"name": "VARCHAR", "size": 80, "scale": 0}},
        "upd": {{"name": "TIMESTAMP", "size": 0, "scale": 0}}}},
    "key": ["id"], "must_check_key": false, "hashed": [], "excluded": [], "distkey": "id", "sortkey": ["upd"],
    "allow_empty": false,
    "coverage": {{"shape": {SHAPE}, "span": {{"lower": "2026-01-01T00:00:00Z", "upper": "2026-01-06T00:00:00Z"}}}},
    "cursor": {{"columns": [{{"source": "upd", "target": "upd", "kind": "wall_clock"}}], "timezone": "UTC"}},
    "oldest_in_source": "2026-01-01T12:00:00Z", "repaired_days": [], "deletes": "remove", "gone": null,
    "files": [{{"key": "rowferry/staging/s/t/20260106T000009Z-49173661af6f26e7/part-8e6318.parquet", "size": 708}}],
    "tally": {{"rows": 2, "zero_dates": 0, "set_aside": 0, "newest_cursor": "2026-01-05T12:00:00Z",
        "days": ["2026-01-05"]}}}}"""


def test_stored_mark_still_holds_for_the_same_table():
    table = resolve_table("t", TableOptions(mode="window", cursor="upd"), TableOptions(), "db_065f0b602b")
    columns = SourceColumn("id", "bigint"), SourceColumn("v", "varchar", length=20), SourceColumn("upd", "datetime")
    source = SourceTable(table.database, "t", columns, (Index("PRIMARY", ("id",), unique=True),))
    signature = Signature.of(table, table_layout(table, source, "UTC"), "mysql_default", "")
    recorded = read_state(Mock(rows=lambda *_: []), Target("s", "t"), 1, STATE)
    assert recorded.mark_for(signature) == datetime(2026, 1, 1, 12, tzinfo=UTC)


def test_stored_batch_opens_whole():
    stored, opened = json.loads(BATCH), Batch.model_validate_json(BATCH).model_dump(mode="json")
    assert (stored.pop("format_version"), opened["format_version"]) == (1, 8)
    write = {"way": stored.pop("mode"), "cursor": stored.pop("cursor")}
    assert opened["write"] == write | {"key_is_unique": False, "repaired_days": None}
    assert opened["statistics"] | {"days": ["2026-01-05"]} == stored.pop("tally")  # now every day of its span counts
    coverage = {"signature": json.loads(SHAPE) | {"places": {}}, "span": stored.pop("coverage")["span"]}
    assert opened["coverage"] == coverage | {"above_id": None, "id_mark": None}
    assert {name: opened[name] for name, value in stored.items() if value} == {n: v for n, v in stored.items() if v}
    assert opened["owner"]["source"] == "db_065f0b602b.t"


@pytest.mark.parametrize(
    ("changes", "write"),
    [
        ({"mode": "replace", "allow_empty": True, "cursor": None}, ReplaceAll(allow_empty=True)),
        ({"mode": "upsert"}, UpsertKeys()),
        ({"mode": "append", "kind": "query", "coverage": None}, Append()),
        (
            {"mode": "upsert", "kind": "repair", "gone": {"files": [], "rows": 2, "scanned_at": "2026-01-06T00:00Z"}},
            RepairKeys(deletes="remove", deleted=DeletedKeys(rows=2, scanned_at=datetime(2026, 1, 6, tzinfo=UTC))),
        ),
    ],
)
def test_each_stored_mode_becomes_its_way_to_write(changes, write):
    assert Batch.model_validate(json.loads(BATCH) | changes).write == write


def test_a_stored_repair_keeps_its_days_and_a_stored_batch_what_it_hides():
    changes = {"kind": "repair", "repaired_days": ["2026-01-05", None], "hashed": ["v"], "excluded": ["note"]}
    batch = Batch.model_validate(json.loads(BATCH) | changes)
    assert batch.write.repaired_days == (date(2026, 1, 5), None)
    assert (batch.hidden, batch.in_clear) == ({"v": "hash", "note": "exclude"}, ["id", "upd"])


def test_a_stored_shard_keeps_its_count():
    stored = '{"format_version": 1, "files": [], "tally": {"rows": 7}, "oldest_in_source": null}'
    assert Extraction.model_validate_json(stored).statistics.rows == 7


def test_newer_formats_are_refused(replica, t):
    t.create().put_days(1)
    batch = replica.extract()
    replica.servers.area(replica.table()).seal(batch.but(format_version=9))
    with pytest.raises(RowferryError, match="staged by a newer rowferry"):
        replica.load_folder(batch.folder)
    replica.run()
    replica.warehouse.run(f"UPDATE {replica.warehouse.schema}._rowferry_ledger SET format_version = 9")
    with pytest.raises(RowferryError, match="written by a newer rowferry"):
        replica.run()
