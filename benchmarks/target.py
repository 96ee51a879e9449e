"""The schema on the stand-in that the benchmark loads into."""

from typing import Any

import redshift_connector

from benchmarks.tables import DATABASE
from rowferry.sandbox.instance import Sandbox

SCHEMA = "bench"


def config(sandbox: Sandbox, tables: dict[str, Any]) -> dict[str, Any]:
    sections = {"source": {"database": DATABASE}, "staging": {"bucket": sandbox.bucket}, "target": {"schema": SCHEMA}}
    return sections | {"name": "bench", "tables": tables}


def connect(sandbox: Sandbox) -> redshift_connector.Connection:
    connection = redshift_connector.connect(**sandbox.login("redshift"))
    connection.autocommit = True
    return connection


def execute(sandbox: Sandbox, *statements: str) -> None:
    with connect(sandbox) as connection:
        for statement in statements:
            connection.cursor().execute(statement)


def forget(sandbox: Sandbox) -> None:
    execute(sandbox, f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")
