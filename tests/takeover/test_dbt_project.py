"""Real dbt builds a project that was written for Fivetran's tables, before and after the switch.

It runs only where ROWFERRY_DBT names the program, as `make test-takeover` does.
"""

import json
import os
import subprocess

import pytest
import yaml

DBT = os.environ.get("ROWFERRY_DBT")
MODELS = {
    "stg_lines": """SELECT id, buyer_mail, unit_price, is_gift, _fivetran_synced
        FROM {{ source('shop', 'order_lines') }} WHERE NOT _fivetran_deleted""",
    "revenue": """{{ config(materialized='table') }}
        SELECT is_gift, COUNT(*) AS lines, ROUND(SUM(unit_price), 2) AS total FROM {{ ref('stg_lines') }} GROUP BY 1""",
    "cancelled": """{{ config(bind=False) }}
        SELECT id FROM {{ source('shop', 'order_lines') }} WHERE _fivetran_deleted""",
}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DBT, reason="`make test-takeover` runs it")]


@pytest.fixture
def dbt(replica, old, tmp_path):
    (models := tmp_path / "models").mkdir()
    for name, sql in MODELS.items():
        (models / f"{name}.sql").write_text(sql)
    table = {"name": "order_lines", "columns": [{"name": "id", "data_tests": ["unique", "not_null"]}]}
    (models / "shop.yml").write_text(
        yaml.safe_dump({"sources": [{"name": "shop", "schema": old.schema, "tables": [table]}]})
    )
    login = replica.sandbox.login("redshift")
    output = {name: login[name] for name in ("host", "port", "user", "password")}
    output |= {"type": "redshift", "dbname": login["database"], "schema": old.schema, "sslmode": "disable"}
    (tmp_path / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": output}}}))
    (tmp_path / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", "profile": "shop"}))

    def run(*arguments):
        env = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        done = subprocess.run([DBT, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_it_builds_unchanged_and_takes_our_sources(replica, lines, dbt, tmp_path):
    old, revenue = lines(history=True), "SELECT * FROM old.revenue ORDER BY 1"
    dbt("build")
    assert old.rows(revenue) == [(False, 2, 5.5), (True, 1, 2.2)]
    old.switch()
    replica.mysql.run(
        "UPDATE OrderLines SET unitPrice = 9 WHERE id = 2; ALTER TABLE OrderLines ADD n INT COMMENT '{{ x'"
    )
    replica.capture()
    (tmp_path / "models" / "sources.yml").write_text(replica.call("dbt-sources").out)
    dbt("build")
    assert old.rows(revenue) == [(False, 1, 1.1), (True, 1, 9)]
    assert old.rows("SELECT * FROM old.cancelled ORDER BY 1") == [(3,), (4,)]
    dbt("source", "freshness")
    results = json.loads((tmp_path / "target" / "sources.json").read_text())["results"]
    assert [(each["unique_id"], each["status"]) for each in results] == [("source.shop.test.orderlines", "pass")]
