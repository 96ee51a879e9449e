"""The forms of SQL in loads and checksums that AWS's guide neither shows nor rules out."""

import hashlib

from rowferry.model.types import WarehouseType, varchar
from rowferry.redshift import catalog, checksum
from rowferry.redshift.session import Target

DOUBLE = WarehouseType("DOUBLE PRECISION")


def digests(warehouse, **columns):
    digest = checksum.digest(checksum.CHECKSUM, columns, str)
    return [each for (each,) in warehouse.rows(f"SELECT {digest} FROM t ORDER BY n")]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_checksum_of_text_is_that_of_its_bytes(warehouse):
    short, long = ["", "a ", "😀|é", "x" * 1000], "y" * 65535
    warehouse.run("CREATE TABLE t (n INTEGER, v VARCHAR(65535), w VARCHAR(65535))")
    for number, text in enumerate([*short, long, None]):
        warehouse.run("INSERT INTO t VALUES (%s, %s, %s)", [number, text, text])
    tokens = [*(f"{len(text.encode())}:{text}" for text in short), sha256(long), "N"]
    assert digests(warehouse, v=varchar(65535), w=varchar(65535)) == [sha256(f"{each}|{each}") for each in tokens]


def test_the_logarithm_of_zero_is_never_taken(warehouse):
    warehouse.run("CREATE TABLE t (n INTEGER, v DOUBLE PRECISION); INSERT INTO t VALUES (1, 0), (2, -3), (3, NULL)")
    warehouse.run(f"INSERT INTO t VALUES (4, {-3 * 2**60})")
    assert digests(warehouse, v=DOUBLE) == list(map(sha256, ["0", "-3f0", "N", f"{-3 * 2**51}p61"]))


def test_not_exists_may_be_correlated_by_a_hash(warehouse):
    warehouse.run(
        "CREATE TABLE t (v VARCHAR(9)); CREATE TEMP TABLE s (v VARCHAR(9)); INSERT INTO t VALUES ('a'), ('b');"
        "INSERT INTO s VALUES ('a'), ('c');"
        "INSERT INTO t SELECT v FROM s WHERE NOT EXISTS (SELECT 1 FROM t WHERE MD5(t.v) = MD5(s.v));"
        "DELETE FROM t WHERE NOT EXISTS (SELECT 1 FROM s WHERE t.v = s.v AND MD5(t.v) = MD5(s.v))"
    )
    assert warehouse.rows("SELECT v FROM t ORDER BY 1") == [("a",), ("c",)]


def test_delete_may_use_a_subquery(warehouse):
    warehouse.run(
        "CREATE TABLE t (v INTEGER); INSERT INTO t VALUES (1), (1), (2);"
        "DELETE FROM t USING (SELECT v FROM t GROUP BY v HAVING COUNT(*) > 1) AS repeated WHERE t.v = repeated.v"
    )
    assert warehouse.rows("SELECT v FROM t") == [(2,)]


def test_a_comment_commits_with_its_transaction_and_can_be_read_back(warehouse):
    warehouse.run(
        "CREATE TABLE t (v INTEGER); COMMENT ON TABLE t IS 'kept'; BEGIN; COMMENT ON TABLE t IS 'not'; ROLLBACK"
    )
    assert catalog.comment_on(warehouse, Target(warehouse.schema, "t")) == "kept"
