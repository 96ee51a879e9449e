"""`rowferry takeover --yes` and `--undo`, and the views' life in between."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from rowferry import TakeoverRefusedError
from rowferry.redshift.in_place import handover
from rowferry.redshift.session import Warehouse
from tests.log.writers import eventually
from tests.support.databases import unique_name
from tests.takeover.old_tools import SYNCED, TOOLS

SHOWN = "SELECT id, _fivetran_deleted FROM old.order_lines ORDER BY 1"
BEFORE = [(1, False), (2, False), (3, True), (4, False)]
AFTER = [(1, False), (2, False), (3, True), (4, True)]
UNSWITCHED = {"order_lines": "BASE TABLE"}


def refusal(old, **options):
    with pytest.raises(TakeoverRefusedError) as refused:
        old.switch(**options)
    assert old.relations()["order_lines"] == "BASE TABLE"
    return str(refused.value)


@pytest.mark.parametrize("options", [{}, {"deletes": "flag"}, {"mode": "replace"}], ids=str)
def test_deleted_rows_are_carried_over_and_out_again(replica, lines, options):
    (old := lines(**options)).switch()
    assert (old.rows(SHOWN), replica.ids(deleted=True)) == (AFTER, [3, 4])
    assert old.rows("SELECT unit_price, is_gift FROM old.order_lines WHERE id IN (2, 3) ORDER BY 1") == [
        (2.2, True),
        (3.3, False),
    ]
    replica.mysql.run("INSERT INTO OrderLines (id) VALUES (3)")
    replica.capture()
    assert (old.rows(SHOWN)[2:], replica.verify().outcome) == ([(3, False), (4, True)], "match")
    old.report(undo=True)
    assert (old.rows(SHOWN), old.relations(), replica.ids(deleted=True)) == (BEFORE, UNSWITCHED, [])


def test_a_deleted_value_that_is_longer_than_mysql_now_allows_is_kept_whole(replica, lines):
    (old := lines()).run("UPDATE old.order_lines SET buyer_mail = REPEAT('x', 250) WHERE id = 3")
    old.switch()
    assert old.rows("SELECT LENGTH(buyer_mail) FROM old.order_lines WHERE id = 3") == [(250,)]


def test_the_view_follows_added_renamed_and_widened_columns(replica, lines, loader):
    (old := lines()).run(
        f"GRANT USAGE ON SCHEMA {old.schema} TO {loader.name}; GRANT SELECT ON old.order_lines TO {loader.name}"
    )
    old.switch()
    for migration in (
        "ADD taxRate INT DEFAULT 7",
        "RENAME COLUMN unitPrice TO netPrice",
        "MODIFY buyerMail VARCHAR(500), MODIFY id BIGINT",
    ):
        replica.mysql.run(f"ALTER TABLE OrderLines {migration}")
        replica.capture()
    replica.mysql.run("INSERT INTO OrderLines (id, buyerMail, netPrice) VALUES (5000000000, REPEAT('é', 500), 5)")
    replica.capture()
    assert [name for name, _ in old.columns("order_lines")][-3:] == ["_fivetran_synced", "tax_rate", "net_price"]
    newest = f"SELECT LENGTH(buyer_mail), unit_price, net_price, tax_rate FROM {old.schema}.order_lines WHERE id > 9"
    reader = replica.warehouse.connect(user=loader.name, password=loader.password).cursor()
    assert reader.execute(newest).fetchall() == ([500, 5, 5, 7],)


def test_a_view_that_was_dropped_is_not_made_again(replica, lines):
    (old := lines()).switch()
    old.run("DROP VIEW old.order_lines")
    replica.mysql.run("ALTER TABLE OrderLines ADD n INT DEFAULT 1")
    replica.capture()
    assert "order_lines" not in old.relations()


def test_views_on_the_old_table_read_the_new_data_and_are_bound_again_by_the_undo(replica, lines):
    (old := lines()).run(
        "CREATE VIEW old.live AS SELECT id FROM old.order_lines WHERE NOT _fivetran_deleted "
        "AND buyer_mail NOT IN ('a', 'b');"
        "CREATE VIEW old.counted AS SELECT COUNT(*) AS n FROM old.live WHERE id IN (1, 2, 4);"
        "CREATE VIEW old.late AS SELECT n FROM old.counted WITH NO SCHEMA BINDING"
    )
    assert [(each.name.partition(".")[2], each.kind) for each in old.switch().dependents] == [
        ("counted", "view"),
        ("late", "late-binding view"),
        ("live", "view"),
    ]
    replica.mysql.run("DELETE FROM OrderLines WHERE id = 1")
    replica.capture()
    assert old.rows("SELECT * FROM old.late") == [(1,)]
    old.report(undo=True)
    assert old.rows("SELECT * FROM old.late") == [(3,)]
    assert [each.kind for each in old.report().dependents] == ["view", "late-binding view", "view"]


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("CREATE MATERIALIZED VIEW old.totals AS SELECT COUNT(*) FROM old.order_lines", ".totals would go stale"),
        ("ATTACH RLS POLICY own_rows ON old.order_lines TO PUBLIC", "own_rows"),
        ("GRANT SELECT (id) ON old.order_lines TO PUBLIC", "single columns"),
        ("UPDATE old.order_lines SET _fivetran_synced = GETDATE() WHERE id = 1", "Stop the old tool"),
        ("UPDATE old.order_lines SET buyer_mail = MD5(buyer_mail)", "hashes of buyermail"),
    ],
)
def test_it_is_refused_with_the_cause(lines, sql, named):
    (old := lines()).run(sql)
    assert named in refusal(old)


def test_a_pipeline_that_leaves_no_times_is_seen_to_write(lines, monkeypatch):
    (old := lines()).run("ALTER TABLE old.order_lines DROP COLUMN _fivetran_synced")
    monkeypatch.setattr(
        "rowferry.waiting.sleep", lambda _: old.run("UPDATE old.order_lines SET unit_price = unit_price + 1")
    )
    assert "changed while" in refusal(old)


def test_the_readers_pass_to_the_view_and_back(replica, lines, loader):
    old, role = lines(), unique_name("role")
    old.run(f"CREATE ROLE {role}; GRANT ROLE {role} TO {loader.name}; GRANT USAGE ON SCHEMA {old.schema} TO PUBLIC")
    old.run(f"GRANT SELECT ON old.order_lines TO ROLE {role}")

    def readable():
        tables = (f"{old.schema}.{name}" for name in sorted(old.relations()))
        return [old.rows(f"SELECT HAS_TABLE_PRIVILEGE('{loader.name}', '{each}', 'SELECT')")[0][0] for each in tables]

    assert old.switch().tables[0].readers == (f'ROLE "{role}"',)
    assert readable() == [False, True]  # the table that was set aside, and the view
    old.report(undo=True)
    assert readable() == [True]


def test_a_loader_that_does_not_own_the_table_is_told_what_to_ask_for(replica, old, lines, loader):
    replica.configure({"OrderLines": {"mode": "binlog"}})
    old.run(f"CREATE SCHEMA {replica.warehouse.schema} AUTHORIZATION {loader.name}")
    assert replica.call("run", env=loader.env).status == 0
    for _ in range(2):
        asked = [each.partition("run: ")[2] for each in old.call("--yes", "--json", env=loader.env).json["refusals"]]
        assert old.relations() == UNSWITCHED and all(asked)
        old.run(";".join(asked))
    assert (old.call("--yes", env=loader.env).status, old.rows(SHOWN)) == (0, AFTER)
    assert (old.call("--undo", env=loader.env).status, old.rows(SHOWN)) == (0, BEFORE)


def test_a_superuser_switches_for_the_loader_who_then_keeps_the_view(replica, old, lines, loader):
    replica.configure({"OrderLines": {"mode": "binlog"}})
    old.run(f"CREATE SCHEMA {replica.warehouse.schema} AUTHORIZATION {loader.name}")
    old.run(f"GRANT USAGE, CREATE ON SCHEMA {old.schema} TO {loader.name}")
    assert replica.call("run", env=loader.env).status == 0
    old.switch()
    replica.mysql.run("ALTER TABLE OrderLines ADD n INT DEFAULT 1")
    assert (replica.call("run", env=loader.env).status, old.rows("SELECT SUM(n) FROM old.order_lines")) == (0, [(2,)])
    assert "superuser" in old.call("--undo", env=loader.env).err


@pytest.mark.parametrize("undoes", [False, True], ids=["switch", "undo"])
def test_it_is_safe_to_kill_after_any_statement_and_to_repeat(replica, lines, monkeypatch, undoes):
    (old := lines()).run("CREATE VIEW old.v AS SELECT id, _fivetran_deleted FROM old.order_lines")
    old.switch() if undoes else None
    execute, left = Warehouse.execute, [0]

    def execute_then_die(self, sql, *rest):
        changed = execute(self, sql, *rest)
        left[0] -= sql.startswith(("COMMIT", "CREATE VIEW", "CREATE OR", "DROP VIEW")) or old.schema in sql
        if not left[0]:
            left[0] = -1
            raise KeyboardInterrupt
        return changed

    monkeypatch.setattr(Warehouse, "execute", execute_then_die)
    for left[0] in count(1):
        try:
            replica.reopen()
            old.report(yes=True, undo=undoes)
            break
        except KeyboardInterrupt:
            assert old.rows(SHOWN) == old.rows("SELECT * FROM old.v ORDER BY 1") in (BEFORE, AFTER)
    monkeypatch.undo()
    assert (old.rows(SHOWN), replica.ids(deleted=True)) == ((BEFORE, []) if undoes else (AFTER, [3, 4]))
    assert not undoes or old.report().dependents[0].kind == "view"


def test_undo_takes_out_the_rows_of_a_switch_that_was_killed_half_way(replica, old, half_switched):
    assert (old.relations(), replica.ids(deleted=True)) == (UNSWITCHED, [3, 4])
    assert [each.state for each in old.report(undo=True).tables] == ["put back"]
    assert (old.rows(SHOWN), replica.ids(deleted=True), old.report(undo=True).tables) == (BEFORE, [], ())


def test_a_query_that_waits_for_the_switch_sees_the_carried_rows(replica, lines, monkeypatch):
    old, rename, reader = lines(), handover.rename, replica.warehouse.connect().cursor()

    def begin_reading_then_rename(*arguments):
        reader.execute("BEGIN")
        reader.execute(f"SELECT COUNT(*) FROM {replica.target()}")  # which takes the snapshot
        rename(*arguments)

    monkeypatch.setattr(handover, "rename", begin_reading_then_rename)
    old.switch()
    seen = reader.execute(SHOWN.replace("old.", f"{old.schema}.")).fetchall()
    reader.execute("COMMIT")
    assert list(map(tuple, seen)) == AFTER


def test_airbyte_shows_deleted_rows_if_any_of_its_tables_kept_some(replica, old):
    for table in "ab":
        replica.mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1), (2)")
    old.load(TOOLS["airbyte"], "a", "b").run(f"UPDATE old.a SET _ab_cdc_deleted_at = '{SYNCED.isoformat()}Z'")
    replica.configure({"b": {"mode": "binlog"}}).capture()
    old.switch()
    replica.mysql.run("DELETE FROM b WHERE id = 2")
    replica.capture()
    assert old.rows("SELECT id, _ab_cdc_deleted_at IS NULL FROM old.b ORDER BY 1") == [(1, True), (2, False)]


def test_a_reader_sees_the_old_table_or_the_view_while_follow_runs(replica, lines):
    old, stop = lines(), threading.Event()

    def read(cursor):
        seen = set()
        while not stop.wait(0.005):
            seen.add(cursor.execute(f"SELECT COUNT(*) FROM {old.schema}.order_lines WHERE id < 9").fetchone()[0])
        return seen

    def keep_loading():
        with type(replica.replication)(replica.path, connections=replica.connections) as other:
            for results in other.follow(is_stopped=stop.is_set):
                assert [each.error for each in results] == [None]

    with ThreadPoolExecutor() as pool:
        seen, loading = pool.submit(read, replica.warehouse.connect().cursor()), pool.submit(keep_loading)
        try:
            for id, undo in enumerate((False, True, False), 10):
                replica.mysql.run(f"INSERT INTO OrderLines (id) VALUES ({id})")
                old.report(yes=True, undo=undo)
            replica.mysql.run("ALTER TABLE OrderLines ADD n INT DEFAULT 1")
            eventually(lambda: "n" in dict(old.columns("order_lines")))
        finally:
            stop.set()
    assert (seen.result(), loading.result()) == ({4}, None)


def test_retire_waits_for_the_view_and_takes_the_old_table_with_it(replica, lines):
    (old := lines()).switch()
    done = replica.call("retire", "-t", "orderlines", "--yes")
    assert (done.status, f"{old.schema}.order_lines" in done.err) == (2, True)
    old.run("DROP VIEW old.order_lines")
    assert (replica.call("retire", "-t", "orderlines", "--yes").status, old.relations()) == (0, {})


def test_fivetrans_history_mode_maps_onto_our_history(replica, old):
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'paid'), (3, 'right')"
    )
    times = ", ".join(f"_fivetran_{each} TIMESTAMP" for each in ("start", "end", "synced"))
    old.run(f"CREATE TABLE old.t (id INT, v VARCHAR(256), _fivetran_active BOOLEAN, {times})")
    for_ever = "9999-12-31 23:59:59.999"
    for id, v, start, end in (
        (1, "placed", "2026-01-01", "2026-01-01 23:59:59.999"),
        (1, "paid", "2026-01-02", None),
        (2, "gone", "2026-01-01", "2026-01-03"),
        (3, "wrong", "2026-01-01", None),
    ):
        old.run(f"INSERT INTO old.t VALUES ({id}, '{v}', {not end}, '{start}', '{end or for_ever}', '{SYNCED}')")
    versions = "SELECT id, v, _fivetran_active, _fivetran_start, _fivetran_end FROM old.t ORDER BY 1, 4"
    before = old.rows(versions)
    replica.configure(mode="binlog").capture()
    assert "history: true" in old.report().refusals[0]
    replica.configure(mode="binlog", history=True).capture()
    ours = replica.versions("id, v, _rowferry_valid_from")
    old.switch()
    assert old.rows(versions)[:3] == before[:3]
    replica.mysql.run("UPDATE t SET v = 'sent' WHERE id = 1; INSERT INTO t VALUES (2, 'back')")
    replica.capture()
    assert [row[1] for row in old.rows(versions) if row[2]] == ["sent", "back", "right"]
    then = "SELECT v FROM old.t WHERE '2026-01-02 12:00' BETWEEN _fivetran_start AND _fivetran_end ORDER BY id"
    assert (old.rows(then), replica.verify().outcome) == ([("paid",), ("gone",), ("wrong",)], "match")
    old.report(undo=True)
    assert [row for row in replica.versions("id, v, _rowferry_valid_from") if row[1] not in ("sent", "back")] == ours


def test_under_a_where_first_versions_are_dated_back_and_no_other_is_carried(replica, old):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, 'hidden')")
    times = ", ".join(f"_fivetran_{each} TIMESTAMP" for each in ("start", "end", "synced"))
    old.run(f"CREATE TABLE old.t (id INT, v VARCHAR(256), _fivetran_active BOOLEAN, {times})")
    for row in ("1, 'a'", "2, 'hidden'"):
        old.run(f"INSERT INTO old.t VALUES ({row}, TRUE, '2026-01-01', '9999-12-31', '{SYNCED}')")
    replica.configure(mode="binlog", history=True, where="id = 1").capture()
    old.switch()
    assert old.rows("SELECT v, _fivetran_start = '2026-01-01' FROM old.t") == [("a", True)]
