"""Sakila as each of four tools leaves it, with planted errors: the report, the switch, further changes and the undo."""

from collections import Counter

import pytest

from tests.takeover.old_tools import TOOLS, named

# Each has only live rows behind its {names}. {yes} is a true TINYINT(1).
DASHBOARDS = [
    "SELECT COUNT(*), ROUND(SUM(amount) * 100) FROM {payment} AS p",
    "SELECT staff_id, COUNT(*) FROM {payment} AS p GROUP BY 1",
    "SELECT EXTRACT(MONTH FROM payment_date), ROUND(SUM(amount) * 100) FROM {payment} AS p GROUP BY 1",
    "SELECT store_id, COUNT(*) FROM {customer} AS c WHERE active = {yes} GROUP BY 1",
    "SELECT rating, COUNT(*), MAX(length) FROM {film} AS f GROUP BY 1",
    "SELECT first_name, last_name FROM {actor} AS a WHERE actor_id < 12",
    "SELECT name, COUNT(*) FROM {category} AS c JOIN {film_category} AS f ON c.category_id = f.category_id GROUP BY 1",
    "SELECT COUNT(*) FROM {rental} AS r WHERE return_date IS NULL",
    "SELECT country, COUNT(*) FROM {country} AS a JOIN {city} AS b ON a.country_id = b.country_id GROUP BY 1",
    "SELECT email, COUNT(*) FROM {customer} AS c JOIN {payment} AS p ON c.customer_id = p.customer_id GROUP BY 1",
]


def answers(rows, relation, tables, yes):
    names = {name: relation(name) for name in tables}
    return [Counter(rows(each.format(yes=yes, **names))) for each in DASHBOARDS]


@pytest.mark.parametrize("name", TOOLS)
def test_it_names_the_planted_errors_and_the_dashboards_follow_the_switch(replica, old, sakila, name):
    tool, mysql = TOOLS[name], replica.mysql
    has_flags, yes = bool(tool.delete), "1" if name == "dms" else "TRUE"

    def in_warehouse():
        return answers(old.rows, lambda table: f"(SELECT * FROM old.{table} WHERE {tool.live})", sakila, yes)

    def in_mysql():
        return answers(mysql.rows, str, sakila, "1")

    mysql.run(
        "UPDATE customer SET active = 2, last_update = last_update WHERE customer_id = 7;"
        "UPDATE staff SET picture = 'png'"
    )
    old.load(tool, *sakila)
    mysql.run("DELETE FROM payment WHERE payment_id IN (11, 12)")
    old.run(
        f"UPDATE old.payment SET {tool.delete} WHERE payment_id = 11"
        if has_flags
        else "DELETE FROM old.payment WHERE payment_id = 11"
    )
    old.run(
        "UPDATE old.payment SET amount = 99 WHERE payment_id = 20;"
        "UPDATE old.actor SET last_name = 'X' WHERE actor_id = 3;"
        "DELETE FROM old.film_category WHERE film_id = 5"
    )
    replica.configure({"*": {"mode": "binlog"}}).capture()
    mysql.run("UPDATE actor SET first_name = 'LATER' WHERE actor_id = 4")
    replica.capture()
    planted = {
        ("payment", "missed delete", "old", "12", None),
        ("payment", "wrong value", "old", "20", "amount"),
        ("actor", "wrong value", "old", "3", "last_name"),
        ("film_category", "missing row", "old", "5,8", None),
        ("actor", "lag", "old", "4", "first_name"),
        ("actor", "lag", "old", "4", "last_update"),
        *([] if name == "dms" else [("customer", "lossy type", "old", "7", "active")]),
    }
    before, columns, report = in_warehouse(), {table: old.columns(table) for table in sakila}, old.report()
    assert (named(report), report.refusals, report.only_in_old) == (planted, (), ())
    assert {each.tool for each in report.tables} == {tool.name} and before != in_mysql()

    mysql.run("UPDATE customer SET active = 1 WHERE customer_id = 7")
    assert old.call("--yes").status == 0
    assert (in_warehouse(), {table: old.columns(table) for table in sakila}) == (in_mysql(), columns)
    archived = replica.warehouse.rows(f"SELECT payment_id FROM {replica.warehouse.schema}.payment_deleted ORDER BY 1")
    assert archived == [(11,), (12,)][not has_flags :]

    mysql.run(
        "DELETE FROM payment WHERE customer_id = 9; UPDATE customer SET active = 0 WHERE customer_id < 40;"
        "INSERT INTO country (country) VALUES ('Atlantis'); UPDATE city SET country_id = LAST_INSERT_ID() LIMIT 5"
    )
    replica.capture()
    assert in_warehouse() == in_mysql()
    deleted = old.rows(f"SELECT payment_id FROM old.payment WHERE NOT ({tool.live}) ORDER BY 1")
    assert (deleted[:2], len(deleted)) == (([(11,), (12,)], 25) if has_flags else ([], 0))

    assert old.call("--undo").status == 0
    assert (in_warehouse(), old.relations()) == (before, dict.fromkeys(sakila, "BASE TABLE"))
