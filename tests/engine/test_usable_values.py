"""Long text, text in binary columns, binary references, JSON and comments arrive in a form that analysts can use."""

import json

import pytest

from rowferry.errors import ConfigError, DataError, SchemaError

BOTH_WAYS = pytest.mark.parametrize("mode", ["replace", "binlog"])
LIMIT = 65_535


@pytest.fixture(autouse=True)
def mask_secret(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a key of more than sixteen characters")


def start(replica, columns, **options):
    """Loads the empty table, so that in `binlog` mode the rows come from the log."""
    replica.mysql.run(f"CREATE TABLE t ({columns})")
    replica.configure(**options).run()


def put(replica, rows):
    for row in rows:
        replica.mysql.run(f"REPLACE INTO t VALUES ({', '.join(['%s'] * len(row))})", row)
    result = replica.run()
    assert replica.verify().outcome == "match"
    return result


def comments(replica):
    warehouse = replica.warehouse
    sql = "SELECT column_name, remarks FROM svv_columns WHERE table_schema = %s AND table_name = 't'"
    ((own,),) = warehouse.rows(f"SELECT OBJ_DESCRIPTION(CAST('{warehouse.schema}.t' AS regclass))")
    return {name: text for name, text in [("", own), *warehouse.rows(sql, [warehouse.schema])] if text}


@BOTH_WAYS
@pytest.mark.parametrize("type", ["MEDIUMTEXT", "MEDIUMTEXT CHARSET utf16", "MEDIUMBLOB"])
def test_long_text_is_cut_after_its_last_whole_character(replica, s3, mode, type):
    start(replica, f"id INT PRIMARY KEY, v {type}", mode=mode, on_unfit="truncate", as_text="v")
    texts = ["a" * (LIMIT - lead) + each + "é" for each in "aé語😀" for lead in range(7)] + ["a" * LIMIT + "\0"]
    result = put(replica, enumerate([*texts, "\0" + "a" * LIMIT]))
    *rows, with_nul = replica.rows("id, v, _rowferry_set_aside")
    assert [v for _, v, _ in rows] == [text.encode()[:LIMIT].decode(errors="ignore") for text in texts]
    assert (with_nul[1], "truncated" in with_nul[2]) == (None, False)
    notes = {texts[id]: json.loads(note)["v"] for id, _, note in rows if note}
    assert list(notes) == [text for text in texts if len(text.encode()) > LIMIT]
    assert result.values_set_aside == len(notes) + 1
    for text, note in notes.items():
        original = s3.get_object(Bucket=replica.sandbox.bucket, Key=note["original"].split("/", 3)[3])["Body"].read()
        assert (original.decode(), note["truncated"]) == (text, True)


def test_verify_sees_a_change_in_the_start_of_a_cut_text(replica):
    start(replica, "id INT PRIMARY KEY, v TEXT CHARSET latin1", on_unfit="truncate")
    put(replica, [(1, "é" * 40_000)])
    assert replica.rows("v") == [("é" * (LIMIT // 2),)]
    replica.mysql.run("UPDATE t SET v = CONCAT(REPEAT('é', 32766), REPEAT('ü', 7000))")
    assert (replica.verify().changed, replica.verify(repair=True).outcome) == (1, "repaired")


@BOTH_WAYS
def test_binary_columns_arrive_as_text_without_their_padding(replica, mode):
    names = ["title", "code", "body"]
    start(
        replica, "title VARBINARY(20), code BINARY(8), body BLOB, PRIMARY KEY (title, code)", mode=mode, as_text=names
    )
    rows = [("Café", "ab", "語 "), ("Café ", "", None), ("café", "é 345 ", "")]
    put(replica, rows)
    assert set(replica.rows(", ".join(names))) == set(rows)
    replica.mysql.run("SET binlog_row_image = MINIMAL; UPDATE t SET body = 'new'; DELETE FROM t WHERE title = 'Café '")
    put(replica, [])
    assert set(replica.rows(", ".join(names))) == {("Café", "ab", "new"), ("café", "é 345 ", "new")}
    refusal = replica.call("erase", "--table", "t", "--key", "title=Café", "--key", "code=ab")
    assert "still has the row" in refusal.text


@pytest.mark.parametrize("mask", [{}, {"v": "hash"}])
def test_bytes_that_are_not_utf8_are_unfit_as_text(replica, mask):
    start(replica, "id INT PRIMARY KEY, v VARBINARY(9)", as_text="v")
    replica.mysql.run("INSERT INTO t VALUES (1, X'61FF'), (2, X'EDA080'), (3, X'610062'), (4, X'C3'), (5, 'ok')")
    with pytest.raises(DataError, match="not well-formed"):
        replica.run()
    replica.configure(as_text="v", on_unfit="set_aside", mask=mask)
    assert put(replica, []).values_set_aside == (0 if mask else 4)


def test_a_column_that_goes_from_hex_to_text_is_read_again(replica):
    start(replica, "id INT PRIMARY KEY, v VARBINARY(9), upd DATE, KEY (v)", cursor="upd")
    put(replica, [(1, "a", "2026-01-01"), (2, "b", "2026-02-01")])
    assert replica.rows("v") == [("61",), ("62",)]
    replica.configure(cursor="upd", as_text="v").run()
    assert replica.rows("v") == [("a",), ("b",)]


@pytest.mark.parametrize(("option", "said"), [("as_text", "not a binary string"), ("as_super", "holds no text")])
def test_a_column_of_another_type_is_refused(replica, option, said):
    with pytest.raises(ConfigError, match=f"{option}: 'id' .*{said}"):
        start(replica, "id INT", **{option: "id"})


@BOTH_WAYS
@pytest.mark.parametrize("is_hashed", [False, True])
def test_a_binary_foreign_key_joins_to_its_parent(replica, mode, is_hashed):
    replica.mysql.run(
        "CREATE TABLE p (id BINARY(16) PRIMARY KEY);"
        "CREATE TABLE t (id INT PRIMARY KEY, p_id BINARY(16), other BINARY(2), FOREIGN KEY (p_id) REFERENCES p (id))"
    )
    masks = {"t": {"mask": {"p_id": "hash"}}, "p": {"mask": {"id": "hash"}}}
    replica.configure(masks if is_hashed else dict.fromkeys(masks), top={"defaults": {"mode": mode}})
    replica.call("run")
    replica.mysql.run("INSERT INTO p VALUES (X'00FF'), (X'01'); INSERT INTO t VALUES (7, X'00FF', X'AB')")
    assert [replica.call(command).status for command in ("run", "verify")] == [0, 0]
    joined = f"{replica.target('t')} AS t JOIN {replica.target('p')} AS p ON p.id = t.p_id"
    assert replica.warehouse.rows(f"SELECT t.id, OCTET_LENGTH(other) FROM {joined}") == [(7, 2)]


def test_a_loaded_binary_column_keeps_its_form_when_an_index_comes_or_goes(replica):
    start(replica, "id INT PRIMARY KEY, a BINARY(1), b BINARY(1), KEY (a)", mode="binlog")
    replica.mysql.run("ALTER TABLE t DROP KEY a, ADD KEY (b)")
    put(replica, [(1, b"a", b"b")])
    assert replica.rows("OCTET_LENGTH(a), OCTET_LENGTH(b)") == [(2, 1)]
    replica.warehouse.run(f"ALTER TABLE {replica.target()} DROP COLUMN b")
    put(replica, [])
    assert replica.rows("a, b") == [("61", "62")]


def test_a_loaded_text_that_becomes_binary_is_never_mixed_with_hex(replica):
    start(replica, "id INT PRIMARY KEY, v VARCHAR(9), w VARCHAR(9), upd DATE, KEY (v)", cursor="upd")
    put(replica, [(1, "a", "a", "2026-01-01"), (2, "b", "b", "2026-02-01")])
    replica.mysql.run("ALTER TABLE t MODIFY v VARBINARY(9)")
    put(replica, [])
    replica.mysql.run("ALTER TABLE t MODIFY w VARBINARY(9)")
    with pytest.raises(SchemaError):
        replica.run()


def parsed(replica):
    return [text and json.loads(text) for _, text in replica.rows("id, JSON_SERIALIZE(_rowferry_super_v)")]


@pytest.mark.parametrize("mode", ["replace", "upsert", "window", "binlog"])
def test_json_gets_a_super_column_beside_its_text(replica, t, mode):
    t.create(v="TEXT", mode=mode, history=True)
    put(replica, [(1, '{"a":  [1, 2]}', "2026-01-01"), (2, "no JSON", "2026-01-02"), (3, "[]", "2026-02-01")])
    replica.configure(mode=mode, cursor="upd", history=True, as_super="v")
    put(replica, [(4, '"new"', "2026-02-01")])
    assert (parsed(replica), replica.rows("id, v")[0]) == ([{"a": [1, 2]}, None, [], "new"], (1, '{"a":  [1, 2]}'))
    replica.configure(mode=mode, cursor="upd", history=True)
    t.delete(3)
    t.put(4, "2026-02-01", "4")
    replica.run()
    replica.verify(repair=True)
    assert parsed(replica) == [{"a": [1, 2]}, None, 4]


@pytest.mark.parametrize("hiding", [{"exclude": "v"}, {"mask": {"v": "hash"}}, {"columns": ["id", "upd"]}])
def test_hiding_clears_the_super_column_too(replica, t, hiding):
    t.create(as_super="v", deletes="flag")
    put(replica, [(1, "[1]", "2026-01-01"), (2, "[2]", "2026-01-02"), (3, "[3]", "2026-01-03")])
    t.delete(1)
    replica.verify(repair=True)
    replica.configure(cursor="upd", as_super="v", deletes="flag", **hiding).run()
    assert replica.warehouse.rows(f"SELECT COUNT(*), COUNT(_rowferry_super_v) FROM {replica.target()}") == [(3, 0)]


@BOTH_WAYS
def test_comments_follow_the_source_and_spare_those_written_in_redshift(replica, mode):
    awkward = "App\\Model's \\'; DROP TABLE t; -- %s 100% é\n$1 :a"
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY COMMENT 'key', a INT COMMENT %s, b INT COMMENT 'b', c INT COMMENT 'c', "
        "d INT COMMENT 'd', e INT COMMENT 'hidden') COMMENT 'Orders'",
        [awkward],
    )
    replica.configure(mode=mode, exclude="e")
    put(replica, [(1,) * 6])
    assert comments(replica) == {"": "Orders", "id": "key", "a": awkward, "b": "b", "c": "c", "d": "d"}
    replica.warehouse.run(f"COMMENT ON COLUMN {replica.target()}.b IS 'by an analyst'")
    replica.mysql.run("ALTER TABLE t MODIFY a INT COMMENT 'a', MODIFY b INT COMMENT 'b2', MODIFY c INT, COMMENT 'All'")
    replica.run()
    expected = {"": "All", "id": "key", "a": "a", "b": "by an analyst", "d": "d"}
    assert comments(replica) == expected
    replica.mysql.run("ALTER TABLE t MODIFY d BIGINT COMMENT 'd'")
    assert (replica.run().schema_changes, comments(replica)) == (("widen column d from INTEGER to BIGINT",), expected)
    assert "COMMENT ON" not in replica.call("plan").text
