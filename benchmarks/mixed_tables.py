"""Small tables of several shapes, and rounds of inserts, updates and deletes in all of them."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

from benchmarks.tables import DATABASE

ROWS = 100
CHANGED_ROWS = 3  # a round inserts so many, updates so many and deletes so many


@dataclass(frozen=True)
class _Shape:
    key: str
    columns: dict[str, tuple[str, str]]  # for each name: its type, and its value as SQL over the row number `seq`


_COMMON = {"number": ("INT NOT NULL", "seq"), "revision": ("INT NOT NULL", "0")}
_MOMENT = "TIMESTAMP '2026-01-01 00:00:00' + INTERVAL seq * 1000003 MICROSECOND"
_SHAPES = (
    _Shape(
        "id",
        {
            "id": ("BIGINT", "seq"),
            "amount": ("DECIMAL(12,2)", "CRC32(seq) / 100"),
            "status": ("ENUM('new', 'paid', 'shipped')", "seq % 3 + 1"),
            "placed_at": ("DATETIME(6)", _MOMENT),
        },
    ),
    _Shape(
        "code",
        {
            "code": ("VARCHAR(40)", "MD5(seq)"),
            "title": ("VARCHAR(200)", "CONCAT('Café 😀 ', seq)"),
            "body": ("TEXT", "IF(seq % 4, REPEAT(MD5(seq), 10), NULL)"),
            "published": ("DATE", "DATE '2026-01-01' + INTERVAL seq DAY"),
        },
    ),
    _Shape(
        "account, region",
        {
            "account": ("INT", "seq DIV 4"),
            "region": ("CHAR(2)", "ELT(seq % 4 + 1, 'de', 'fr', 'jp', 'us')"),
            "rate": ("DECIMAL(30,10)", "CRC32(seq) / 7"),
            "weight": ("DOUBLE", "seq / 3e0"),
        },
    ),
    _Shape(
        "id",
        {
            "id": ("INT UNSIGNED", "seq"),
            "content": ("BLOB", "REPEAT(UNHEX(MD5(seq)), 20)"),
            "size": ("BIGINT UNSIGNED", "18446744073709551615 - seq"),
            "seen_at": ("TIMESTAMP(6) NULL", _MOMENT),
        },
    ),
    _Shape(
        "uuid",
        {
            "uuid": ("BINARY(16)", "UNHEX(MD5(seq))"),
            "settings": ("JSON", "JSON_OBJECT('seq', seq)"),
            "is_active": ("TINYINT(1)", "seq % 2"),
        },
    ),
)


class MixedTables:
    """Each row has its `number`, and the highest tells which round a copy has reached."""

    def __init__(self, connection: Any, count: int) -> None:
        self._cursor = connection.cursor()
        self._shapes = dict(zip((f"mixed_{number:03}" for number in range(count)), cycle(_SHAPES)))
        self.names = list(self._shapes)
        self.highest_number = ROWS

    def __enter__(self) -> "MixedTables":
        self._cursor.execute("SET sql_log_bin = 1")
        self._cursor.execute(f"CREATE DATABASE IF NOT EXISTS {DATABASE} CHARACTER SET utf8mb4")
        self._cursor.execute(f"USE {DATABASE}")
        for name, shape in self._shapes.items():
            columns = ", ".join(f"{column} {type}" for column, (type, _) in (shape.columns | _COMMON).items())
            self._cursor.execute(f"CREATE OR REPLACE TABLE {name} ({columns}, PRIMARY KEY ({shape.key}))")
            self._insert(name, 1, ROWS)
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.execute(f"DROP TABLE {', '.join(self.names)}")

    def change(self) -> None:
        """Commits one round as one transaction, so that one cycle finds all of it."""
        newest = self.highest_number
        self._cursor.execute("BEGIN")
        for name in self.names:
            self._cursor.execute(f"UPDATE {name} SET revision = revision + 1 WHERE number > {newest - CHANGED_ROWS}")
            self._cursor.execute(f"DELETE FROM {name} WHERE number <= {newest - ROWS + CHANGED_ROWS}")
            self._insert(name, newest + 1, newest + CHANGED_ROWS)
        self._cursor.execute("COMMIT")
        self.highest_number += CHANGED_ROWS

    def _insert(self, name: str, first: int, last: int) -> None:
        values = ", ".join(value for _, value in (self._shapes[name].columns | _COMMON).values())
        self._cursor.execute(f"INSERT INTO {name} SELECT {values} FROM seq_{first}_to_{last}")
