"""Schemas like those of real applications go from `init` to a right and economical copy, with no edit."""

from datetime import datetime
from pathlib import Path

import pytest
import yaml

from rowferry.config import load_config
from tests.support.calling import rowferry

pytestmark = pytest.mark.slow

DIGITS = "(" + " UNION ".join(f"SELECT {n} AS n" for n in range(10)) + ")"
NUMBERS = f"""
CREATE TEMPORARY TABLE numbers AS SELECT n, TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n HOUR AS at FROM (
    SELECT 1 + a.n + 10 * b.n + 100 * c.n + 1000 * d.n AS n FROM {DIGITS} a, {DIGITS} b, {DIGITS} c, {DIGITS} d
) AS counted;"""
CURSORS = {  # without the log; the other tables are replaced
    "blog": {"wp_posts": ("post_modified_gmt",)},
    "tracker": {"tickets": ("updated_at",), "versions": ("id",)},
    "forum": {"django_admin_log": ("id",), "forum_message": ("modified",)},
    "wiki": {"page": ("page_touched",), "revision": ("rev_id",)},
    "school": {"mdl_grades": ("timemodified", "timecreated"), "mdl_logstore_standard_log": ("id",)},
    "shop": {"product": ("updated_at",)},
}
JOINS = {
    "tracker": "{0}.tickets JOIN {0}.accounts ON accounts.id = account_id",
    "wiki": "{0}.page JOIN {0}.redirect ON rd_title = page_title AND page_title = '喫茶店'",
}


def as_expected(value, is_text):
    if isinstance(value, bytes) and not is_text:
        return value.hex()
    if isinstance(value, bytes | str):
        return (value if isinstance(value, bytes) else value.encode())[:65_535].decode(errors="ignore")
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def assert_copied(mysql, warehouse, table):
    names = [name for name in warehouse.columns(table.target) if not name.startswith("_rowferry")]
    are_text = [name in table.as_text for name in names]
    theirs = mysql.rows(f"SELECT {', '.join(names)} FROM {table.name}")
    ours = warehouse.rows(f"SELECT {', '.join(names)} FROM {warehouse.schema}.{table.target}")
    expected, found = ([tuple(map(as_expected, row, are_text)) for row in rows] for rows in (theirs, ours))
    assert sorted(found, key=str) == sorted(expected, key=str)
    assert "a secret" not in str(found)


@pytest.mark.parametrize("has_log", [True, False])
@pytest.mark.parametrize("application", CURSORS)
def test_from_init_to_verify(init, mysql, warehouse, application, has_log):
    schema, changes = (Path(__file__).parent / f"{application}.sql").read_text().split("-- changes\n")
    mysql.run(NUMBERS + schema.strip())
    path = init(*["--no-binlog"] * (not has_log))
    tables = load_config(path).entries
    assert {table.name: table.cursor for table in tables if table.cursor} == ({} if has_log else CURSORS[application])
    for command in ("doctor", "run"):
        assert (done := rowferry(command, path)).status == 0, done.text
    mysql.run(changes.strip())
    read = {result["source"]: result["rows_read"] for result in rowferry("run", path, "--json").json}
    assert max(read[table.source] for table in tables if table.mode != "replace") < 10
    assert {report["outcome"] for report in rowferry("verify", path, "--json").json} == {"match"}
    for table in tables:
        assert_copied(mysql, warehouse, table)
    if join := JOINS.get(application):
        assert warehouse.rows(f"SELECT 1 FROM {join.format(warehouse.schema)} LIMIT 1")


def test_the_dbt_sources_ask_the_status_view(init, mysql, warehouse, tmp_path):
    mysql.run("CREATE TABLE `Ann's` (id INT); CREATE TABLE `{{ env_var('HOME') }}` (id INT)")
    file = tmp_path / "sources.yml"
    rowferry("run", init("--dbt-sources", file))
    (source,) = yaml.safe_load(written := file.read_text())["sources"]
    table, archive = source["tables"]
    assert (source["schema"], table["name"], archive["name"]) == (warehouse.schema, "ann's", "ann's_deleted")
    assert isinstance(warehouse.rows(table["config"]["loaded_at_query"])[0][0], datetime)
    again = rowferry("init", "--database", mysql.name, "--bucket", "bucket", "--schema", "s", "--dbt-sources", file)
    assert (again.status, again.out, file.read_text()) == (2, "", written)
