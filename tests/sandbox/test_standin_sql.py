import hashlib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal

import pytest
from redshift_connector import Error

from rowferry.sandbox.postgres_server import find_postgres

TABLE = """CREATE TABLE t (id INTEGER, s VARCHAR(4) ENCODE ZSTD, b VARBYTE(2), d DECIMAL(19,0), c CHAR(2), big BIGINT,
    fixed VARCHAR(4) DEFAULT 'x', coded VARCHAR(4) ENCODE BYTEDICT, pk VARCHAR(4) PRIMARY KEY)
    DISTKEY (id) SORTKEY (s)"""
REFUSED = {
    "INSERT INTO t (s) VALUES ('😀a')": "too long",
    "SELECT CAST('abc' AS VARCHAR(2))": "too long",
    "INSERT INTO t (b) VALUES (FROM_HEX('010203'))": "too long",
    "INSERT INTO t (s) SELECT b FROM t": "is of type",
    "INSERT INTO t (c) VALUES ('é')": "violates",
    "INSERT INTO t (d) VALUES (9223372036854775808)": "violates",
    "SELECT SUM(big) FROM t": "out of range",
    "SELECT STRTOL('8000000000000000', 16)": "out of range",
    "SELECT CAST(id = 1 AS VARCHAR) FROM t": "cannot cast",
    "UPDATE t SET big = 1 FROM t a LEFT JOIN t b ON a.id = b.id WHERE t.id = a.id": "outer join",
    "(SELECT id FROM t LIMIT 1) UNION ALL SELECT id FROM t": "set operation",
    "SELECT id FROM t UNION ALL (SELECT id FROM t LIMIT 1)": "set operation",
    "SELECT MAX(id) OVER (ORDER BY id) FROM t": "ROWS clause",
    "SELECT LEAD(id, 1, 0) OVER (ORDER BY id) FROM t": "with a default",
    "CREATE TABLE u (a BYTEA)": "bytea",
    "CREATE TABLE u (a SERIAL)": "serial",
    "CREATE TABLE u (a INTERVAL)": "interval",
    "CREATE TABLE u (a INTEGER[])": "array",
    "CREATE TABLE u (a VARCHAR(65536))": "65535",
    "CREATE TABLE u (a DECIMAL(39,0))": "precision",
    "CREATE TABLE u (a INTEGER CHECK (a > 0))": "check",
    "CREATE TABLE u (tag INTEGER)": "reserved",
    'CREATE TABLE u ("oid" INTEGER)': "system column",
    'CREATE TABLE u ("A" INTEGER, "a" INTEGER)': "more than once",
    f"CREATE TABLE u ({'é' * 64} INTEGER)": "127 bytes",
    "CREATE TABLE u (a VARBYTE(4)) DISTKEY (a)": "cannot be a distkey",
    "CREATE TABLE u (LIKE t INCLUDING ALL)": "including",
    "CREATE TEMP TABLE u (a INTEGER) ON COMMIT DROP": "syntax",
    "CREATE UNLOGGED TABLE u (a INTEGER)": "UNLOGGED",
    "CREATE INDEX i ON t (id)": "INDEX",
    "ALTER TABLE t ADD COLUMN x INTEGER, ADD COLUMN y INTEGER": "More than one",
    "ALTER TABLE t ADD COLUMN IF NOT EXISTS x INTEGER": "IF NOT EXISTS",
    "ALTER TABLE t ADD COLUMN x INTEGER NOT NULL": "default",
    "ALTER TABLE t ALTER COLUMN id TYPE BIGINT": "only the size",
    "ALTER TABLE t ALTER COLUMN big TYPE VARCHAR(20)": "only the size",
    "ALTER TABLE t ALTER COLUMN s TYPE VARCHAR(9)": "unexpected dependency",
    "CREATE TABLE u AS SELECT s FROM t; ALTER TABLE u ALTER COLUMN s TYPE VARCHAR(3)": "too long",
    "ALTER TABLE t ALTER COLUMN fixed TYPE VARCHAR(9)": "default",
    "ALTER TABLE t ALTER COLUMN coded TYPE VARCHAR(9)": "encoding",
    "ALTER TABLE t ALTER COLUMN pk TYPE VARCHAR(9)": "primary key",
    "ALTER TABLE t ALTER COLUMN id SET NOT NULL": "other than TYPE",
    "ALTER TABLE t DROP COLUMN id": "distkey",
    "ALTER TABLE t DROP COLUMN s": "sortkey",
    "BEGIN; ALTER TABLE t ALTER COLUMN s TYPE VARCHAR(9)": "transaction block",
    "BEGIN; ALTER TABLE t ALTER DISTKEY big": "transaction block",
    "BEGIN; SAVEPOINT a": "SAVEPOINT",
    "BEGIN; LOCK t IN SHARE MODE": "syntax",
    "INSERT INTO t (id) VALUES (1) ON CONFLICT DO NOTHING": "ON CONFLICT",
    "DELETE FROM t RETURNING id": "RETURNING",
    "DELETE FROM t x WHERE x.id = 1": "alias",
    "WITH gone AS (DELETE FROM t) SELECT 1": "inside WITH",
    "SELECT DISTINCT ON (id) id FROM t": "DISTINCT ON",
    "SELECT COUNT(*) FILTER (WHERE id > 0) FROM t": "FILTER",
    "SELECT id FROM t FOR UPDATE": "FOR UPDATE",
    "SELECT * FROM (VALUES (1)) v": "VALUES",
    "SELECT id FROM t WHERE (id, big) IN (SELECT 1, 2)": "row constructor",
    "SELECT id FROM t WHERE id IS DISTINCT FROM 1": "DISTINCT FROM",
    "SELECT id = 1 IS TRUE FROM t": "select list",
    "SELECT STRING_AGG(s, ',') FROM t": "STRING_AGG",
    "SELECT * FROM generate_series(1, 2)": "GENERATE_SERIES",
    "SELECT CONCAT(s, s, s) FROM t": "CONCAT",
    "SELECT s::jsonb FROM t": "jsonb",
    "SELECT NOW() FROM t": "leader node",
    "INSERT INTO t (s) SELECT relname FROM pg_class": "leader node",
    "SELECT * FROM stl_load_errors": "permission denied",
    "COPY t FROM STDIN": "COPY other than",
    "DO $$ BEGIN END $$": "DO",
    "CREATE USER weak PASSWORD 'password'": "upper case",
}


@pytest.mark.parametrize(("sql", "reason"), REFUSED.items(), ids=[sql[:60] for sql in REFUSED])
def test_what_redshift_lacks_is_refused(db, sql, reason):
    db.run(TABLE)
    db.run("INSERT INTO t (id, s, big) VALUES (1, '😀', 9223372036854775807), (2, 'a', 1)")
    with pytest.raises(Error, match=reason):
        db.run(sql)
    db.run("ROLLBACK")
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]


def test_functions_give_redshifts_answers(db):
    expected = {
        "STRTOL(SUBSTRING(MD5('é '), 1, 15), 16)": int(hashlib.md5("é ".encode()).hexdigest()[:15], 16),
        "STRTOL('7fffffffffffffff', 16) - STRTOL('f', 16)": 2**63 - 16,
        "TO_HEX(SUBSTRING(FROM_HEX('00ff10'), 2, 2))": "ff10",
        "LEN('é ') * 10 + OCTET_LENGTH('é ')": 23,
        "CONCAT('a', NULL)": None,
        r"'a\\b\'c'": "a\\b'c",
        "NVL(NULL, RTRIM('1.500', '0'))": "1.5",
        "CAST(2.5 AS DECIMAL)": Decimal(3),
        "POWER(2.0, 3.0) + ROUND(CAST(0.26 AS DOUBLE PRECISION), 1)": 8.3,
        "(SELECT AVG(n) FROM (SELECT 1 AS n UNION SELECT 2) u)": 1,
        "DATEADD(month, 1, '2026-01-31')": datetime(2026, 2, 28),
        "DATEDIFF(day, '2026-01-01 23:59', '2026-01-02 00:01')": 1,
        "DATEDIFF(week, '2026-01-03', '2026-01-04') + DATEDIFF(year, '2025-12-31', '2026-01-01')": 2,
        "DATEDIFF(hour, GETDATE(), SYSDATE) BETWEEN -1 AND 1": True,
        "DATE_TRUNC('week', CAST('2026-01-01' AS DATE))": datetime(2025, 12, 29),
        "CONVERT_TIMEZONE('UTC', 'Asia/Seoul', '2026-01-01')": datetime(2026, 1, 1, 9),
        "TO_CHAR(CAST('0001-02-03' AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US')": "0001-02-03 00:00:00.000000",
        """JSON_EXTRACT_PATH_TEXT('{"a": {"b": "c"}}', 'a', 'b')""": "c",
        "EXTRACT(year FROM CURRENT_TIMESTAMP) > 2000": True,
    }
    assert {sql: db.rows(f"SELECT {sql}")[0][0] for sql in expected} == expected


def test_bound_values_arrive_exactly(db):
    db.run("CREATE TABLE t (s VARCHAR(9), b VARBYTE(9), d DECIMAL(20,0))")
    db.run("INSERT INTO t VALUES (%s, %s, CAST(%s AS DECIMAL(20,0)))", ["\\N' ", b"\0\xff", str(2**64 - 1)])
    assert db.rows("SELECT * FROM t WHERE b = CAST(%s AS VARBYTE)", [b"\0\xff"]) == [("\\N' ", "00ff", 2**64 - 1)]


def test_parameters_side_by_side_are_not_read_as_dollar_quotes(db):
    assert db.rows("SELECT %s||%s,%s+%s", ["a", "b", 1, 2]) == [("ab", 3)]


def test_keys_are_not_enforced_and_not_null_is(db):
    db.run("CREATE TABLE t (id INTEGER NOT NULL, u INTEGER UNIQUE REFERENCES other (id), PRIMARY KEY (id))")
    db.run("INSERT INTO t VALUES (1, 1), (1, 1)")
    with pytest.raises(Error, match="not-null"):
        db.run("INSERT INTO t VALUES (NULL, 1)")
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]


def test_truncate_commits_the_open_transaction(db):
    db.run("CREATE TABLE kept (a INTEGER); CREATE TABLE emptied (a INTEGER); INSERT INTO emptied VALUES (1)")
    db.run("BEGIN; INSERT INTO kept VALUES (1); TRUNCATE emptied; ROLLBACK")
    assert db.rows("SELECT (SELECT COUNT(*) FROM kept), (SELECT COUNT(*) FROM emptied)") == [(1, 0)]


def test_refused_statement_aborts_the_transaction(db):
    db.run("CREATE TABLE t (a INTEGER); BEGIN; INSERT INTO t VALUES (1)")
    with pytest.raises(Error):
        db.run("SAVEPOINT a")
    db.run("COMMIT")
    assert db.rows("SELECT * FROM t") == []


def test_read_committed_cannot_be_asked_for(db):
    db.run("CREATE TABLE t (a INTEGER); SET default_transaction_isolation TO 'read committed'")
    db.run("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT * FROM t")
    db.connect().cursor().execute(f"INSERT INTO {db.schema}.t VALUES (1)")
    assert db.rows("SELECT * FROM t") == []


@pytest.mark.parametrize(("level", "rows"), [("SERIALIZABLE", 1), ("SNAPSHOT", 2)])
def test_write_skew_is_a_conflict_only_when_serializable(db, level, rows):
    db.run(f"CREATE TABLE t (a INTEGER); ALTER DATABASE dev ISOLATION LEVEL {level}")
    cursors = [db.connect().cursor(), db.connect().cursor()]
    db.run("ALTER DATABASE dev ISOLATION LEVEL SERIALIZABLE")
    for sql in ("BEGIN", f"INSERT INTO {db.schema}.t SELECT COUNT(*) FROM {db.schema}.t", "COMMIT"):
        for cursor in cursors:
            try:
                cursor.execute(sql)
            except Error as error:
                assert error.args[0]["M"] == "1023"
    assert db.rows("SELECT COUNT(*) FROM t") == [(rows,)]


def test_query_after_lock_sees_what_committed_while_it_waited(db):
    db.run("CREATE TABLE t (a INTEGER); BEGIN; LOCK t; INSERT INTO t VALUES (1)")
    waiter = db.connect().cursor().execute("BEGIN")
    with ThreadPoolExecutor() as pool:
        locked = pool.submit(waiter.execute, f"LOCK {db.schema}.t")
        while not locked.done() and not db.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        db.run("COMMIT")
    assert waiter.execute(f"SELECT COUNT(*) FROM {db.schema}.t").fetchone() == [1]


def test_catalog_describes_types_and_keys_through_changes(db):
    db.run('CREATE TABLE "T" (a TEXT, b VARBYTE(255), d DECIMAL, z TIMESTAMPTZ NOT NULL) DISTKEY (a) SORTKEY (z, a)')
    db.run(
        "ALTER TABLE t RENAME COLUMN a TO s; ALTER TABLE t ADD COLUMN w TEXT; ALTER TABLE t ALTER w TYPE VARCHAR(300)"
    )
    columns = "column_name, data_type, character_maximum_length, numeric_precision, numeric_scale, is_nullable"
    assert db.rows(f"SELECT {columns} FROM svv_columns WHERE table_schema = %s ORDER BY 1", [db.schema]) == [
        ("b", "binary varying", None, None, None, "YES"),
        ("d", "numeric", None, 18, 0, "YES"),
        ("s", "character varying", 256, None, None, "YES"),
        ("w", "character varying", 300, None, None, "YES"),
        ("z", "timestamp with time zone", None, None, None, "NO"),
    ]
    keys = """SELECT column_name, distkey, sortkey FROM svv_redshift_columns
        WHERE schema_name = %s AND table_name = %s AND (distkey OR sortkey > 0) ORDER BY 1"""
    db.run("CREATE TABLE twin (LIKE t); ALTER TABLE t ALTER DISTKEY d; ALTER TABLE t ALTER COMPOUND SORTKEY (d)")
    assert db.rows(keys, [db.schema, "twin"]) == [("s", True, 2), ("z", False, 1)]
    assert db.rows(keys, [db.schema, "t"]) == [("d", True, 1)]


def test_information_schema_shows_keys_to_the_owner_alone(db, loader):
    db.run(f"CREATE TABLE t (a INTEGER PRIMARY KEY); GRANT ALL ON t TO {loader.name}")
    keys = f"SELECT column_name FROM information_schema.key_column_usage WHERE table_schema = '{db.schema}'"
    assert db.rows(keys) == [("a",)]
    assert not db.connect(user=loader.name, password=loader.password).cursor().execute(keys).fetchall()


def test_late_binding_view_does_not_hold_a_column_in_place(db):
    db.run("CREATE TABLE t (a INTEGER, b INTEGER); CREATE VIEW bound AS SELECT a FROM t")
    db.run(f"CREATE VIEW late AS SELECT a, b FROM {db.schema}.t WITH NO SCHEMA BINDING")
    readers = """SELECT v.relname, a.attname FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
        JOIN pg_class v ON v.oid = r.ev_class JOIN pg_namespace n ON n.oid = v.relnamespace
        JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid WHERE n.nspname = %s"""
    assert db.rows(readers, [db.schema]) == [("bound", "a")]
    db.run("ALTER TABLE t DROP COLUMN b")


def test_long_names_that_share_63_bytes_stay_apart(db):
    table, first, second = "t" * 127, "é" * 63 + "a", "é" * 63 + "b"
    db.run(f'CREATE TABLE {table} ("{first}" INTEGER, "{second}" INTEGER); INSERT INTO {table} VALUES (1, 2)')
    cursor = db.connect().cursor().execute(f'SELECT "{second}" FROM {db.schema}.{table}')
    assert (cursor.description[0][0], cursor.fetchone()) == (second, [2])
    listed = "SELECT column_name FROM svv_columns WHERE table_name = %s ORDER BY ordinal_position"
    assert db.rows(listed, [table]) == [(first,), (second,)]
    assert db.rows("SELECT relname FROM pg_class WHERE relname = %s", [table]) == [(table,)]


def test_psql_can_query_and_describe(db):
    db.run("CREATE TABLE t (word VARCHAR(9)); INSERT INTO t VALUES ('ferry')")
    commands = ["-c", f"SELECT LEN(word) * 111 FROM {db.schema}.t", "-c", f"\\d {db.schema}.t", "-c", "\\dn"]
    done = subprocess.run([find_postgres() / "psql", "-X", *commands], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "555" in done.stdout
    assert "character varying(9)" in done.stdout
