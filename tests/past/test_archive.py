"""By default a deleted row moves to `<table>_deleted`. What holds for both companion tables is tested here too."""

import hmac
from datetime import UTC, datetime, timedelta

import pytest

from rowferry.errors import ConfigError, DataError, OwnershipError, SchemaError
from rowferry.redshift import ledger

SECRET = "a key of more than sixteen characters"
MODES = pytest.mark.parametrize("mode", ["binlog", "upsert", "window"])


def catch_up(replica, **options):
    replica.run(**options)
    return replica.verify(repair=True, allow_mass_delete=True)


def everything(replica, relation, columns="id, v"):
    return replica.warehouse.rows(f"SELECT {columns} FROM {relation} ORDER BY 1, 2")


@pytest.mark.parametrize("mode", ["binlog", "upsert", "window", "replace"])
def test_the_table_equals_the_source_with_no_filter(replica, t, mode):
    t.create(mode=mode).put_many(200)
    replica.run()
    began = datetime.now(UTC).replace(tzinfo=None)
    t.delete(*range(50, 60))
    catch_up(replica)
    assert everything(replica, replica.target(), "id, v, upd") == replica.mysql.rows("SELECT * FROM t ORDER BY id")
    assert set(everything(replica, replica.target(), "1, _rowferry_deleted_at")) == {(1, None)}
    if mode == "replace":
        assert not replica.warehouse.columns("t_deleted")
        return
    assert replica.warehouse.columns("t_deleted") == ["id", "v", "upd", "_rowferry_deleted_at"]
    archived = everything(replica, replica.companion("deleted"), "id, _rowferry_deleted_at")
    assert [id for id, at in archived if at >= began] == list(range(50, 60))


@MODES
def test_a_key_that_leaves_twice_is_archived_twice_and_a_reload_keeps_both(replica, t, mode):
    t.create(mode=mode).put_days(1, 3)
    for value in ("first", "second"):
        t.put(2, "2026-01-04", value)
        catch_up(replica)
        t.delete(2)
        catch_up(replica)
    catch_up(replica, reload=True)
    assert (replica.ids(), everything(replica, replica.companion("deleted"))) == ([1, 3], [(2, "first"), (2, "second")])


@MODES
def test_flagged_rows_move_over_with_their_times_even_if_the_key_returns(replica, t, mode):
    t.create(mode=mode, deletes="flag").put_days(1, 2, 3, 4)
    replica.run()
    t.delete(2, 3)
    catch_up(replica)
    flagged = replica.rows("id, v, _rowferry_deleted_at", deleted=True)
    t.put(3, "2026-01-05", "back")
    replica.configure(mode=mode, cursor="upd").run()
    assert everything(replica, replica.companion("deleted"), "id, v, _rowferry_deleted_at") == flagged != []
    assert everything(replica, replica.target()) == [(1, "x"), (3, "back"), (4, "x")]


def test_a_load_that_fails_leaves_all_three_tables_alone(replica, t, monkeypatch):
    t.create(mode="binlog", history=True).put_days(1, 2)
    replica.run()
    t.delete(1)

    def refuse(*_):
        raise DataError("refused")

    with monkeypatch.context() as patch, pytest.raises(DataError):
        patch.setattr(ledger, "record_all", refuse)
        replica.run()
    assert (replica.ids(), replica.ids(deleted=True), replica.versions("_rowferry_valid_to")) == (
        [1, 2],
        [],
        [(None,)] * 2,
    )


def test_a_queue_that_runs_empty_goes_on_from_the_log(replica, t):
    t.create(mode="binlog").put_days(1)
    for id in (1, 2, 3):
        assert not replica.run().warnings
        t.put_days(id)
        t.delete(id)
    replica.run()
    assert (replica.ids(), replica.ids(deleted=True), replica.call("status").status) == ([], [1, 2, 3], 0)


@pytest.fixture
def with_past(replica, t, monkeypatch):
    """Row 2 is archived, and row 1 has two versions."""
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", SECRET)

    def start(mode="binlog", **columns):
        t.create(mode=mode, history=True, **columns)
        for id in (1, 2, 3):
            t.put(id, "2026-01-01", str(id))
        replica.run()
        t.put(1, "2026-01-02", "11")
        t.delete(2)
        catch_up(replica)

    return start


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_companions_follow_columns_that_are_added_widened_and_dropped(replica, with_past, mode):
    with_past(mode, id="INT PRIMARY KEY", v="VARCHAR(2)")
    replica.mysql.run(
        "ALTER TABLE t MODIFY id BIGINT, MODIFY v VARCHAR(40), ADD more INT;"
        "INSERT INTO t VALUES (5000000000, REPEAT('é', 40), '2026-01-03', 7)"
    )
    replica.run()
    replica.mysql.run("ALTER TABLE t DROP v; DELETE FROM t WHERE more = 7")
    assert catch_up(replica).outcome in ("match", "repaired")
    long = 5000000000, "é" * 40, 7
    assert everything(replica, replica.companion("deleted"), "id, v, more") == [(2, "2", None), long]
    assert replica.versions("id, v, more") == [(1, "1", None), (1, "11", None), (2, "2", None), (3, "3", None), long]


def test_values_of_another_kind_stay_under_a_former_name_and_can_be_hidden_there(replica, with_past):
    with_past(v="INT")
    replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(9)")
    with pytest.raises(SchemaError, match="--reload"):
        replica.run()
    assert catch_up(replica, reload=True).outcome == "match"
    both = "id, v, _rowferry_former_1_v"
    assert everything(replica, replica.companion("deleted"), both) == [(2, None, 2)]
    assert replica.versions(both)[:3] == [(1, None, 1), (1, None, 11), (1, "11", None)]
    replica.configure(mode="binlog", history=True, exclude="v").run()
    assert {row[1:] for row in replica.versions(both) + everything(replica, replica.companion("deleted"), both)} == {
        (None, None)
    }


@pytest.mark.parametrize("still_used", [True, False])
@pytest.mark.parametrize("mask", [{"v": "null"}, {"v": "hash"}, {"id": "hash"}])
def test_a_new_mask_reaches_both_companions(replica, with_past, mask, still_used):
    with_past()
    replica.configure(mode="binlog", mask=mask, history=still_used, deletes="archive" if still_used else "remove")
    assert catch_up(replica).outcome == "match"
    ((column, how),) = mask.items()

    def hidden(*texts):
        return sorted(
            hmac.digest(SECRET.encode(), text.encode(), "sha256").hex() if how == "hash" else "" for text in texts
        )

    def held(suffix):
        return sorted(
            value or "" for (value,) in replica.warehouse.rows(f"SELECT {column} FROM {replica.companion(suffix)}")
        )

    assert (held("deleted"), held("history")) == (hidden("2"), hidden("1", "11" if column == "v" else "1", "2", "3"))


@pytest.mark.parametrize(("suffix", "cure"), [("deleted", "`deletes`"), ("history", "`history` off")])
def test_a_name_that_is_taken_is_refused(replica, t, suffix, cure):
    t.create(history=True).put_days(1)
    with pytest.raises(ConfigError, match=f"'t_{suffix}'.*{cure}"):
        replica.configure({"t": {"cursor": "upd", "history": True}, f"t_{suffix}": {}})
    replica.configure(cursor="upd", history=True)
    replica.warehouse.run(
        f"CREATE SCHEMA {replica.warehouse.schema}; CREATE TABLE {replica.companion(suffix)} (id INT)"
    )
    for command in ("plan", "doctor", "run"):
        done = replica.call(command)
        assert (done.status, f"t_{suffix}" in done.text) == (1, True)
    assert not replica.warehouse.columns("t")
    replica.warehouse.run(f"DROP TABLE {replica.companion(suffix)}")
    replica.run()
    with pytest.raises(OwnershipError, match="past rows of another table"):
        replica.configure(target=f"t_{suffix}").run(adopt=True)


def test_init_avoids_such_a_name(replica, init):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE t_deleted LIKE t")
    replica.path = init()
    assert replica.call("run").status == 0


def test_targets_with_the_longest_names_get_companions_of_their_own(replica, t):
    t.create().put_days(1, 2, 3)
    labels = {"t": "a", f"{replica.mysql.name}.t": "b"}
    replica.configure(
        {label: {"mode": "binlog", "target": "x" * 126 + end, "history": True} for label, end in labels.items()}
    )
    replica.capture()
    t.delete(1)
    assert [each.rows_gone for each in replica.capture()] == [1, 1]
    tables = replica.warehouse.rows(
        "SELECT DISTINCT table_name FROM svv_columns WHERE table_schema = %s", [replica.warehouse.schema]
    )
    assert sum(name.endswith(("_deleted", "_history")) for (name,) in tables) == 4


def test_nothing_expires_unless_told_to_and_never_a_current_version(replica, with_past):
    with_past()
    for relation, column in (("deleted", "deleted_at"), ("history", "valid_from"), ("history", "valid_to")):
        name = f"_rowferry_{column}"
        replica.warehouse.run(f"UPDATE {replica.companion(relation)} SET {name} = {name} - INTERVAL '401 days'")
    for keep, archived, versions in ((None, [2], 4), ("402d", [2], 4), ("400d", [], 2)):
        replica.configure(mode="binlog", history=True, keep_history=keep).run()
        assert (replica.ids(deleted=True), len(replica.versions("id"))) == (archived, versions)
    assert replica.verify().outcome == "match"


def test_one_fast_clock_expires_nothing(replica, with_past):
    with_past("upsert")
    batch = replica.configure(cursor="upd", keep_history="30d").extract()
    replica.load(batch.but(started_at=batch.started_at + timedelta(days=365)))
    assert replica.ids(deleted=True) == [2]
