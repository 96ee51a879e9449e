"""A copy of `orders` that rowferry has loaded in `binlog` mode, and the changes that are then made to it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import MySQLdb

from benchmarks import tables, target
from rowferry.sandbox.instance import Sandbox

_INSERTS, _UPDATES, _DELETES = 5, 4, 1  # of the transactions in one cycle
_CYCLE = _INSERTS + _UPDATES + _DELETES
MIX = f"{_INSERTS / _CYCLE:.0%} inserts, {_UPDATES / _CYCLE:.0%} updates and {_DELETES / _CYCLE:.0%} deletes"


class LoggedOrders:
    def __init__(self, sandbox: Sandbox, cursor: Any, table: tables.BenchTable) -> None:
        self.sandbox, self.table, self._cursor = sandbox, table, cursor
        self.config_file = sandbox.dir / "binlog.yaml"
        self.highest_id, self._highest_updated, self._highest_deleted = table.rows, 0, 0

    def command(self, name: str) -> list[str]:
        return [sys.executable, "-m", "rowferry", name, str(self.config_file)]

    def run(self, name: str, *options: str) -> str:
        ended = subprocess.run([*self.command(name), *options], capture_output=True, text=True, check=False)
        if ended.returncode:
            raise SystemExit(f"`rowferry {name}` failed:\n{ended.stdout}{ended.stderr}")
        return ended.stdout

    def log_end(self) -> str:
        self._cursor.execute("SHOW MASTER STATUS")
        return "{}:{}".format(*self._cursor.fetchone())

    def change(self, changes: int, transaction_rows: int) -> None:
        """Each transaction is one statement. The last is an insert, so `highest_id` marks the end of them all."""
        cycles, name = changes // (_CYCLE * transaction_rows), self.table.name
        update = f"UPDATE {name} SET status = status % 4 + 1, updated_at = updated_at + INTERVAL 1 DAY"

        def repeated(statement: str, times: int, highest: str) -> str:
            return f"FOR n IN 1..{times} DO {statement}; SET {highest} = {highest} + {transaction_rows}; END FOR"

        def following(highest: str) -> str:
            return f"WHERE id BETWEEN {highest} + 1 AND {highest} + {transaction_rows}"

        self._cursor.execute(f"""
            BEGIN NOT ATOMIC
                DECLARE inserted BIGINT DEFAULT {self.highest_id};
                DECLARE updated BIGINT DEFAULT {self._highest_updated};
                DECLARE deleted BIGINT DEFAULT {self._highest_deleted};
                FOR turn IN 1..{cycles} DO
                    {repeated(f"{update} {following('updated')}", _UPDATES, "updated")};
                    {repeated(f"DELETE FROM {name} {following('deleted')}", _DELETES, "deleted")};
                    {repeated(self._insert(transaction_rows, "inserted"), _INSERTS, "inserted")};
                END FOR;
                SELECT inserted, updated, deleted;
            END
        """)
        self.highest_id, self._highest_updated, self._highest_deleted = self._cursor.fetchone()

    def insert(self, rows: int) -> None:
        self._cursor.execute(self._insert(rows, str(self.highest_id)))
        self.highest_id += rows

    def _insert(self, rows: int, after_id: str) -> str:
        numbers = f"(SELECT {after_id} + seq AS seq FROM seq_1_to_{rows}) AS numbers"
        return f"INSERT INTO {self.table.name} SELECT {self.table.values} FROM {numbers}"


@contextmanager
def logged_orders(sandbox: Sandbox, rows: int) -> Iterator[LoggedOrders]:
    """Afterwards the table, its copy and the server's binary log are gone."""
    table = tables.orders(rows, "logged_orders")
    with MySQLdb.connect(**sandbox.login("mysql"), charset="utf8mb4", autocommit=True) as mysql:
        cursor = mysql.cursor()

        def clear() -> None:
            cursor.execute(f"DROP TABLE IF EXISTS {tables.DATABASE}.{table.name}")
            cursor.execute("RESET MASTER")
            target.forget(sandbox)

        clear()  # after a run that was killed
        try:
            table.ensure(mysql)
            cursor.execute("SET sql_log_bin = 1")
            orders = LoggedOrders(sandbox, cursor, table)
            orders.config_file.write_text(json.dumps(target.config(sandbox, {table.name: {"mode": "binlog"}})))
            orders.run("run")
            yield orders
        finally:
            clear()
