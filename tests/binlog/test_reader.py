"""What a LogReader yields for each kind of change and transaction."""

# ruff: noqa: F401, F811 (the fixtures are imported)
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rowferry.binlog import dump
from rowferry.binlog.changes import LoggedTable
from tests.binlog.logs import log, notices, story

pytestmark = pytest.mark.server_matters

UNREADABLE = ("unreadable", "")


def kinds(entries):
    return [entry[0] for entry in entries]


def test_inserts_updates_and_deletes(log):
    assert log.after(
        "INSERT INTO t VALUES (1, 'a'), (2, NULL); UPDATE t SET v = '' WHERE id = 2;"
        "UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2"
    ) == [
        ("UPSERT", "1", "a"),
        ("UPSERT", "2", None),
        ("UPSERT", "2", ""),
        ("DELETE", "1", None),
        ("UPSERT", "3", "a"),
        ("DELETE", "2", None),
    ]


def test_keys_compare_as_bytes(log):
    log.mysql.run("CREATE TABLE k (n INT, id VARCHAR(5) PRIMARY KEY); INSERT INTO k VALUES (1, 'a')")
    assert log.after("UPDATE k SET id = 'A'", [log.table("k")]) == [("DELETE", None, "a"), ("UPSERT", "1", "A")]


def test_only_listed_tables_and_columns_arrive(log):
    log.mysql.run("CREATE TABLE u (a TEXT, id INT PRIMARY KEY, b DOUBLE, c INT); CREATE TABLE T LIKE t")
    table = log.table("u", only=("id", "b", "c"))
    id, b, c = table.columns
    absent = [replace(table, name=f"u{number}") for number in range(10_000)]
    reader = log.reader([*absent, replace(table, columns=(c, replace(b, format=None), id)), table, log.table()])
    log.mysql.run("INSERT INTO T VALUES (5, 'x'); INSERT INTO u VALUES ('a', 1, 2, 3)")
    [chunk] = log.to_end(reader)
    assert {number: story([replace(chunk, changes={0: changes})]) for number, changes in chunk.changes.items()} == {
        10_000: [("UPSERT", "3", None, "1")],
        10_001: [("UPSERT", "1", "2", "3")],
    }


def test_names_in_any_case_where_the_server_ignores_it(log, monkeypatch):
    table, connect = log.table(), dump.Dump.__init__

    def as_with_lower_case_table_names(self, *arguments):  # the setting is fixed when a server is installed
        connect(self, *arguments)
        self.ignores_case = True

    shouted = LoggedTable(table.database.upper(), "T", table.columns)
    assert log.after("INSERT INTO t VALUES (1, 'a')", [shouted]) == []
    monkeypatch.setattr(dump.Dump, "__init__", as_with_lower_case_table_names)
    assert log.after("INSERT INTO t VALUES (2, 'b')", [shouted]) == [("UPSERT", "2", "b")]


def test_one_statement_changes_several_tables(log):
    log.mysql.run(
        "CREATE TABLE u LIKE t; CREATE TRIGGER copy AFTER INSERT ON t FOR EACH ROW INSERT INTO u VALUES (NEW.id, 'u')"
    )
    entries = log.after("INSERT INTO t VALUES (1, 't'); DELETE t, u FROM t JOIN u", [log.table(), log.table("u")])
    assert entries == [("UPSERT", "1", "t"), ("UPSERT", "1", "u"), ("DELETE", "1", None), ("DELETE", "1", None)]


def test_hidden_columns_and_partitions(log):
    hidden = "UNIQUE (v)" if log.mysql.is_mariadb else "KEY ((LENGTH(v)))"
    log.mysql.run(
        f"CREATE TABLE h (id INT PRIMARY KEY, v TEXT, {hidden});"
        "CREATE TABLE p (id INT PRIMARY KEY, v TEXT) PARTITION BY HASH (id) PARTITIONS 2"
    )
    for name in "hp":
        sql = f"INSERT INTO {name} VALUES (1, 'a'); UPDATE {name} SET id = 2, v = 'b'; DELETE FROM {name}"
        expected = [("UPSERT", "1", "a"), ("DELETE", "1", None), ("UPSERT", "2", "b"), ("DELETE", "2", None)]
        assert log.after(sql, [log.table(name)]) == expected


def test_partial_images_ask_for_the_row_again(log):
    log.mysql.run("CREATE TABLE u (id INT PRIMARY KEY, n INT, b BLOB); INSERT INTO u VALUES (1, 1, 'b')")
    assert log.after(
        "SET binlog_row_image = NOBLOB; UPDATE u SET n = 2;"
        "SET binlog_row_image = MINIMAL; UPDATE u SET n = 3, b = 'c'; UPDATE u SET id = 2; DELETE FROM u;"
        "INSERT INTO u (id) VALUES (4)",
        [log.table("u")],
    ) == [
        ("REREAD", "1", None, None),
        ("UPSERT", "1", "3", "c"),
        ("DELETE", "1", None, None),
        ("REREAD", "2", None, None),
        ("DELETE", "2", None, None),
        ("REREAD", "4", None, None),
    ]


def test_partial_json_update_asks_for_the_row_again_only_if_its_column_is_listed(log):
    log.needs("MySQL")
    log.mysql.run(
        "CREATE TABLE j (id INT PRIMARY KEY, a JSON, b JSON);"
        "INSERT INTO j VALUES (1, '[1]', JSON_ARRAY(REPEAT('x', 99), 1))"
    )
    sql = "SET binlog_row_value_options = PARTIAL_JSON; UPDATE j SET b = JSON_SET(b, '$[1]', 2)"
    entries = log.after(sql, [log.table("j"), log.table("j", only=("id", "a"))])
    assert sorted(entries) == [("REREAD", "1", None, None), ("UPSERT", "1", "[1]")]


def test_rows_without_their_key_are_unreadable(log):
    log.mysql.run("INSERT INTO t VALUES (1, 'a'); CREATE TABLE d (id INT PRIMARY KEY DEFAULT 1)")
    tables = [log.table(key=("v",)), log.table("d")]
    sql = "SET binlog_row_image = MINIMAL; UPDATE t SET v = 'b'; DELETE FROM t; INSERT INTO d VALUES ()"
    assert log.after(sql, tables) == [UNREADABLE] * 3


def test_unprintable_value_asks_for_the_row_again_and_unprintable_key_is_unreadable(log):
    log.mysql.run("CREATE TABLE e (id INT PRIMARY KEY, v ENUM('a'))")
    by_id, by_label = log.table("e"), log.table("e", key=("v",))
    log.mysql.run("ALTER TABLE e MODIFY v ENUM('a', 'b')")
    assert log.after("INSERT INTO e VALUES (1, 'a'), (2, 'b')", [by_id]) == [
        ("UPSERT", "1", "a"),
        ("REREAD", "2", None),
    ]
    assert log.after("INSERT INTO e VALUES (3, 'a'); INSERT INTO e VALUES (4, 'a'), (5, 'b')", [by_label]) == [
        ("UPSERT", "3", "a"),
        UNREADABLE,
    ]


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ("DROP v", [UNREADABLE]),
        ("MODIFY v INT", [UNREADABLE]),
        ("ADD w VARCHAR(20) AFTER id", [UNREADABLE]),
        ("ADD w INT", [("UPSERT", "2", None)]),
        ("CHANGE v V VARCHAR(20)", [("UPSERT", "2", None)]),
    ],
)
def test_table_map_must_fit(log, change, rows):
    sql = f"INSERT INTO t (id) VALUES (1); ALTER TABLE t {change}; INSERT INTO t (id) VALUES (2)"
    assert log.after(sql) == [("UPSERT", "1", None), ("statement", f"ALTER TABLE t {change}"), *rows]


def test_table_maps_without_names(log):
    with log.setting("binlog_row_metadata", "MINIMAL"):
        assert log.after("INSERT INTO t VALUES (1, 'a')") == [("UPSERT", "1", "a")]


def test_watches(log):
    log.mysql.run("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    reader = log.reader(watches=[log.watch(0, name="other"), log.watch(0)])
    log.mysql.run("INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'x' WHERE id = 3; DELETE FROM t WHERE id < 3")
    chunks = log.to_end(reader)
    assert kinds(story(chunks)) == ["UPSERT", "UPSERT", "DELETE", "DELETE", "deleted"]
    assert notices(chunks)[0].subject == 1
    for image in ("FULL", "MINIMAL"):
        sql = f"SET binlog_row_image = {image}; UPDATE t SET v = '{image}'; UPDATE t SET id = id + 1"
        assert log.after(sql, [], [log.watch(0)]) == [("updated", "")]


def test_statements_end_their_transactions_exactly(log):
    log.mysql.run("INSERT INTO t VALUES (1, 'a')")
    reader, start = log.reader([log.table(), replace(log.table(), name="copy")]), log.end()
    steps = [
        ("CREATE TABLE copy SELECT * FROM t", ["statement", "UPSERT"]),
        ("CREATE TABLE u (a INT) -- START TRANSACTION", ["statement"]),
        ("TRUNCATE t", ["statement"]),
        ("CREATE TABLE m (a INT AUTO_INCREMENT PRIMARY KEY) ENGINE MyISAM; INSERT INTO m VALUES (1)", ["statement"]),
        (
            "SET binlog_format = STATEMENT, @n = 5; BEGIN; INSERT INTO u VALUES (@n), (RAND()); DELETE FROM t; COMMIT",
            ["statement"] * 2,
        ),
        ("INSERT INTO m VALUES (NULL)", ["statement"]),
    ]
    ends = [log.mysql.run(sql) or log.end() for sql, _ in steps]
    for (_, expected), end in zip(steps, ends, strict=True):
        chunks, first = list(reader.read(end)), reader.sequence - len(expected) + 1
        assert (kinds(story(chunks)), reader.position.place) == (expected, end)
        for notice in notices(chunks):
            assert (notice.database, notice.transaction_place) == (log.mysql.name, start)
            assert notice.transaction_start == first
        start = end
    assert reader.position.gtids == log.executed()


def test_load_data_as_a_statement(log, tmp_path):
    (tmp_path / "rows").write_text("1\ta\n")
    reader = log.reader()
    with log.setting("local_infile", 1), log.mysql._open(database=log.mysql.name, local_infile=True) as loading:
        loading.query("SET binlog_format = STATEMENT")
        loading.query(f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE t")
    [(kind, text)] = story(log.to_end(reader))
    assert kind == "statement" and text.startswith("LOAD DATA") and "INTO TABLE `t`" in text


def test_times(log):
    reader = log.reader()
    log.mysql.run("INSERT INTO t VALUES (1, 'a'); TRUNCATE t")
    [chunk] = log.to_end(reader)
    for moment in (chunk.changes[0].first_logged_at, chunk.notices[0].logged_at):
        assert abs(moment - datetime.now(UTC)) < timedelta(minutes=5)


def test_savepoints(log):
    """The rollback is logged only after a write that cannot be undone; on MySQL, only as a statement with no GTID."""
    log.mysql.run("CREATE TABLE m (a INT) ENGINE MyISAM")
    format, write = ("ROW", "UPSERT") if log.mysql.is_mariadb else ("STATEMENT", "statement")
    with nullcontext() if log.mysql.is_mariadb else log.without_gtids():
        for id, mode in enumerate(["sql_mode = ANSI_QUOTES", "sql_mode = ''", "sql_quote_show_create = 0"]):
            reader = log.reader()
            log.mysql.run(
                f"SET {mode}, binlog_format = {format}; BEGIN; INSERT INTO t VALUES ({id}, 'a'); SAVEPOINT Plain;"
                "SAVEPOINT `É``\"x`; INSERT INTO t VALUES (9, 'b'); INSERT INTO m VALUES (1);"
                'ROLLBACK TO `é``"X`; ROLLBACK TO pLAIN; COMMIT'
            )
            entries = story(reader.read(log.end()))
            assert kinds(entries[:4]) == [write, "savepoint", "savepoint", write]
            assert entries[1:3] == [("savepoint", "plain"), ("savepoint", 'é`"x')]
            assert entries[-2:] == [("rollback_to", 'é`"x'), ("rollback_to", "plain")]


def test_logged_rollback(log):
    log.needs("MariaDB")
    reader = log.reader()
    log.mysql.run(
        "INSERT INTO t VALUES (1, 'a'); BEGIN; INSERT INTO t VALUES (2, 'b');CREATE TEMPORARY TABLE x (a INT); ROLLBACK"
    )
    chunks = log.to_end(reader)
    assert story(chunks) == [("UPSERT", "1", "a"), ("UPSERT", "2", "b"), ("rollback", "")]
    assert notices(chunks)[0].transaction_start == 2


@pytest.mark.parametrize(
    ("xid", "canonical", "outcome"),
    [("'a'", "X'61',X'',1", "commit"), ("X'00FE', 'b', 2000000000", "X'00fe',X'62',2000000000", "rollback")],
)
def test_xa(log, xid, canonical, outcome):
    reader, start = log.reader(), log.end()
    log.mysql.run(f"XA START {xid}; INSERT INTO t VALUES (1, 'a'); XA END {xid}; XA PREPARE {xid}")
    prepared_at = log.end()
    log.mysql.run(f"XA {outcome} {xid}; INSERT INTO t VALUES (2, 'b')")
    prepared = [("UPSERT", "1", "a"), ("xa_prepare", canonical)]
    chunks = list(reader.read(prepared_at))
    assert (story(chunks), notices(chunks)[0].transaction_place) == (prepared, start)

    for chunk in reader.read(log.end()):
        assert story([chunk]) == [(f"xa_{outcome}", canonical), ("UPSERT", "2", "b")]
        again = list(reader.read_transaction_at(start))
    assert (story(again), notices(again)[0].transaction_start, reader.sequence) == (prepared, 5, 6)
    assert replace(reader.position, file_created=None) == log.here()


def test_one_phase_xa_is_a_plain_commit(log):
    sql = "XA START 'a'; INSERT INTO t VALUES (1, 'a'); XA END 'a'; XA COMMIT 'a' ONE PHASE"
    assert log.after(sql) == [("UPSERT", "1", "a")]


def test_statement_texts_beside_rows_are_skipped(log):
    variable = "binlog_annotate_row_events" if log.mysql.is_mariadb else "binlog_rows_query_log_events"
    assert log.after(f"SET {variable} = ON; INSERT INTO t VALUES (1, 'a')") == [("UPSERT", "1", "a")]


def test_compressed_events(log):
    with log.compressing():
        entries = log.after(
            f"INSERT INTO t VALUES (1, '{'a' * 20}'); UPDATE t SET v = '{'b' * 20}'; CREATE TABLE u SELECT * FROM t;"
            "XA START 'a'; DELETE FROM t; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'"
        )
    assert entries[:2] == [("UPSERT", "1", "a" * 20), ("UPSERT", "1", "b" * 20)]
    assert kinds(entries[2:]) == ["statement", "DELETE", "xa_prepare", "xa_commit"]
    assert entries[2][1].startswith("CREATE TABLE `u`")
    logged = log.mysql.rows("SHOW BINLOG EVENTS IN %s", [log.end().file])
    assert {"Transaction_payload", "Update_rows_compressed_v1"} & {kind for _, _, kind, *_ in logged}


@pytest.mark.parametrize("is_compressed", [False, True])
def test_large_transaction_comes_in_bounded_chunks(log, is_compressed):
    log.mysql.run("CREATE TABLE big (id INT PRIMARY KEY, v LONGTEXT)")
    reader, start = log.reader([log.table("big")]), log.end()
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i"
    sql = f"BEGIN; INSERT INTO big {numbers}, REPEAT('x', 20000) FROM n;"
    sql += "INSERT INTO big VALUES (0, REPEAT('y', 17e6)); COMMIT"
    with log.compressing() if is_compressed else nullcontext():
        log.mysql.run(sql)
    *earlier, last = [(chunk.changes[0].columns[1], reader.position.place) for chunk in reader.read(log.end())]
    assert len(earlier) == 3
    assert all(len(column.data) < 3.3e6 and place == start for column, place in earlier)
    assert b"".join(column.data for column, _ in (*earlier, last)) == b"x" * 10_000_000 + b"y" * 17_000_000
    assert reader.position.place == log.end()
    log.rotate()  # so that no other test searches a long file


def test_notices_in_a_chunk_are_bounded(log, monkeypatch):
    monkeypatch.setattr(dump, "CHUNK_BYTES", 4096)
    reader = log.reader([])
    log.mysql.run("BEGIN; INSERT INTO t VALUES (1, 'a');" + "SAVEPOINT a;" * 10 + "COMMIT")
    assert [len(chunk.notices) for chunk in log.to_end(reader)] == [4, 4, 2]
