"""What the demo shows at its end. It reads both databases with their plain drivers, and not through the engine."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import MySQLdb
import redshift_connector
from MySQLdb.constants import FIELD_TYPE
from rich import box
from rich.table import Column, Table
from rich.text import Text

from rowferry.console import out
from rowferry.producers.statements import statements
from rowferry.sandbox.instance import Sandbox

Row = tuple[Any, ...]

LOGGED_COPY = "raw_binlog.sensor_readings"
CHANGED_ID, DELETED_ID = 1, 2
_COPIES = {
    "prod.nps": ("raw_data.nps", "raw_full.nps", "by_hand.nps_upsert", "by_hand.nps_replace"),
    "prod.sensor_readings": ("raw_data.sensor_readings", "raw_full.sensor_readings"),
    "history_db.cmd_usage": ("raw_data.cmd_usage", "raw_full.cmd_usage"),
}
_QUESTIONS = {
    "sensor_temperatures": "Temperature of each sensor, by day",
    "top_commands": "The most used commands, by day",
    "nps": "Net Promoter Score, by day",
}
_MOST_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Pair:
    source: str
    target: str
    source_rows: list[Row]
    target_rows: list[Row]

    @property
    def is_equal(self) -> bool:
        return Counter(self.source_rows) == Counter(self.target_rows)


def heading(text: str) -> None:
    out.print(Text(f"\n{text}", "bold underline"))


def show(sandbox: Sandbox, verdicts: Mapping[str, str]) -> bool:
    """Prints the report. Returns whether every copy matches, both cell by cell and in `verify`'s `verdicts`."""
    with (
        closing(MySQLdb.connect(**sandbox.login("mysql"), charset="utf8mb4")) as mysql,
        closing(redshift_connector.connect(**sandbox.login("redshift"))) as warehouse,
    ):
        warehouse.autocommit = True
        pairs = [read_pair(mysql, warehouse, source, target) for source in _COPIES for target in _COPIES[source]]
        _show_samples([pair for pair in pairs if pair.target.startswith("raw_data.")])
        is_equal = show_totals(pairs, verdicts)
        is_equal &= show_logged_changes(read_pair(mysql, warehouse, "prod.sensor_readings", LOGGED_COPY))
        _show_answers(warehouse.cursor())
    return is_equal


def read_pair(mysql: Any, warehouse: Any, source: str, target: str) -> Pair:
    cursor = mysql.cursor()
    cursor.execute("SET time_zone = '+00:00'")
    cursor.execute(f"SELECT * FROM {source} LIMIT 0")
    # Both servers round a 4-byte float when they print it.
    is_float = {name: code == FIELD_TYPE.FLOAT for name, code, *_ in cursor.description}
    here = ", ".join(f"`{name}` + 0e0" if widen else f"`{name}`" for name, widen in is_float.items())
    there = ", ".join(f'CAST("{name}" AS FLOAT8)' if widen else f'"{name}"' for name, widen in is_float.items())
    cursor.execute(f"SELECT {here} FROM {source}")
    copied = warehouse.cursor().execute(f"SELECT {there} FROM {target} WHERE _rowferry_deleted_at IS NULL")
    return Pair(source, target, list(cursor.fetchall()), [tuple(map(_in_utc, row)) for row in copied.fetchall()])


def show_totals(pairs: Sequence[Pair], verdicts: Mapping[str, str]) -> bool:
    heading("Every table")
    rows = [Column("Rows", justify="right") for _ in range(2)]
    grid = _grid("MySQL", rows[0], "Warehouse", rows[1], "Cells", "verify")
    for pair in pairs:
        cells = Text("equal", "green") if pair.is_equal else Text("differ", "bold red")
        verdict = verdicts.get(pair.target, "")
        counts = f"{len(pair.source_rows):,}", f"{len(pair.target_rows):,}"
        colour = "green" if verdict == "match" else "bold red"
        grid.add_row(pair.source, counts[0], pair.target, counts[1], cells, Text(verdict, colour))
    out.print(grid)
    return all(pair.is_equal and pair.source_rows for pair in pairs) and set(verdicts.values()) == {"match"}


def show_logged_changes(pair: Pair) -> bool:
    heading("From the binary log: an update that moved no cursor, and a delete")
    grid = _grid("id", f"MySQL {pair.source}", f"Warehouse {pair.target}")
    for id in (CHANGED_ID, DELETED_ID):
        sides = (
            next((f"{at}, {celsius:g} C" for key, _, at, celsius, *_ in rows if key == id), "deleted")
            for rows in (pair.source_rows, pair.target_rows)
        )
        grid.add_row(str(id), *sides)
    out.print(grid)
    out.print("With no repair, this copy " + ("equals its source." if pair.is_equal else "differs from its source."))
    return pair.is_equal


def _show_samples(pairs: Iterable[Pair]) -> None:
    heading("Some rows, side by side")
    for number, pair in enumerate(pairs):
        if number:
            out.print()
        grid = _grid(*(Column(title, width=36) for title in (f"MySQL {pair.source}", f"Warehouse {pair.target}")))
        for rows in zip(_sample(pair.source_rows), _sample(pair.target_rows), strict=False):
            grid.add_row(*(" ".join(map(_shown, row[:3])) for row in rows))
        out.print(grid)


def _sample(rows: Iterable[Row]) -> list[Row]:
    ordered = sorted(rows, key=lambda row: row[:3])
    return [ordered[0], ordered[len(ordered) // 2], ordered[-1]] if ordered else []


def _show_answers(cursor: Any) -> None:
    for sql in statements("redshift", "analyst_views.sql").values():
        cursor.execute(sql)
    for name, sql in statements("redshift", "analyst_queries.sql").items():
        rows = cursor.execute(sql).fetchall()
        cut = f" (the first {_MOST_ROWS_SHOWN} of {len(rows)} rows)" if len(rows) > _MOST_ROWS_SHOWN else ""
        heading(_QUESTIONS.get(name, name) + cut)
        grid = _grid(*(column[0] for column in cursor.description))
        for row in rows[:_MOST_ROWS_SHOWN]:
            grid.add_row(*map(_shown, row))
        out.print(grid)


def _grid(*columns: Column | str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)


def _in_utc(value: Any) -> Any:
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) and value.tzinfo else value


def _shown(value: Any) -> str:
    return "NULL" if value is None else str(value)
