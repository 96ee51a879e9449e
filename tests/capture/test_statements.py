import pytest

from rowferry.binlog.statements import Statement


@pytest.mark.parametrize(
    ("text", "default_database", "effect"),
    [
        (b"TRUNCATE orders", "shop", "named"),
        (b"truncate `Shop`.`ORDERS`", "", "named"),
        (b"/* app */ -- why\n ALTER TABLE orders FORCE", "shop", "named"),
        (b"/*!40000 ALTER TABLE `orders` DISABLE KEYS */", "shop", "named"),
        (b"SET STATEMENT lock_wait_timeout=1 FOR TRUNCATE orders", "shop", "named"),
        ("TRUNCATE `zu sätze`".encode("latin-1"), "shop", "named"),
        (b"DROP DATABASE shop", "", "named"),
        (b"DROP SCHEMA orders", "shop", None),
        (b"TRUNCATE orders", "other", None),
        (b"TRUNCATE orders_old", "shop", None),
        (b"GRANT SELECT ON shop.orders TO x", "shop", None),
        (b"CREATE OR REPLACE USER orders", "shop", None),
        (b"# only a comment", "shop", None),
        (b"INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2) ON DUPLICATE KEY UPDATE value = 2", "mysql", None),
        (b"UPDATE anything SET a = 1", "other", "any"),
        (b"/* grant */ delete from x", "other", "any"),
        (b"WITH a AS (SELECT 1) UPDATE x SET a = 1", "other", "any"),
        (b"SELECT `f`()", "other", "any"),
        (b"CREATE TABLE x AS SELECT f()", "other", "any"),
    ],
)
def test_what_a_statement_may_have_changed(text, default_database, effect):
    statement, tables = Statement(text, default_database), [("shop", "orders"), ("shop", "zu sätze")]
    named = "named" if statement.names_any(tables) else None
    assert (None if statement.is_harmless else "any" if statement.may_change_any_table else named) == effect
