"""The benchmark's tables. They are deterministic."""

from dataclasses import dataclass
from typing import Any

DATABASE = "bench"


@dataclass(frozen=True)
class BenchTable:
    name: str
    rows: int
    columns: dict[str, tuple[str, str]]  # for each name: its type, and its value as SQL over the row number `seq`
    index: str | None = None

    @property
    def values(self) -> str:
        return ", ".join(value for _, value in self.columns.values())

    def ensure(self, connection: Any) -> None:
        """Builds it under another name first, so that an interrupted build is not taken for the table."""
        cursor = connection.cursor()
        cursor.execute("SET sql_log_bin = 0")
        cursor.execute(f"CREATE DATABASE IF NOT EXISTS {DATABASE} CHARACTER SET utf8mb4")
        cursor.execute(f"USE {DATABASE}")
        if cursor.execute("SHOW TABLES LIKE %s", [self.name.replace("_", r"\_")]):
            return
        definitions = [f"{name} {type}" for name, (type, _) in self.columns.items()]
        cursor.execute("DROP TABLE IF EXISTS building")
        cursor.execute(f"CREATE TABLE building ({', '.join(definitions)})")
        if self.rows:
            cursor.execute(f"INSERT INTO building SELECT {self.values} FROM {_numbers(connection, self.rows)}")
        connection.commit()
        if self.index:
            cursor.execute(f"ALTER TABLE building ADD KEY ({self.index})")
        cursor.execute(f"RENAME TABLE building TO {self.name}")
        cursor.execute(f"ANALYZE TABLE {self.name}")


def _numbers(connection: Any, count: int) -> str:
    """Returns SQL for a table whose column `seq` counts from 1."""
    if "MariaDB" in connection.get_server_info():
        return f"seq_1_to_{count}"
    connection.cursor().execute(f"SET cte_max_recursion_depth = {count}")
    return f"(WITH RECURSIVE n (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n LIMIT {count}) TABLE n) AS numbers"


_ID = {"id": ("BIGINT PRIMARY KEY", "seq")}
_NEW_YEAR = "TIMESTAMP '2026-01-01 00:00:00'"
_ORDER = _ID | {
    "customer_id": ("INT NOT NULL", "CRC32(seq) % 100000"),
    "status": ("ENUM('new', 'paid', 'shipped', 'refunded') NOT NULL", "seq % 4 + 1"),
    "amount": ("DECIMAL(12,2) NOT NULL", "CRC32(seq + 1) % 10000000 / 100"),
    "discount": ("DOUBLE", "IF(seq % 3, CRC32(seq + 2) % 1000 / 1e3, NULL)"),
    "is_gift": ("TINYINT NOT NULL", "NOT seq % 7"),
    "email": ("VARCHAR(100) NOT NULL", "CONCAT('user', CRC32(seq + 3) % 1000000, '@example.com')"),
    "note": ("VARCHAR(255)", """IF(seq % 5, CONCAT('주문 "', MD5(seq), '", ', LEFT(SHA1(seq), seq % 40)), NULL)"""),
    "ship_date": ("DATE", "IF(seq % 9, DATE '2026-01-01' + INTERVAL seq % 300 DAY, NULL)"),
    "created_at": ("DATETIME NOT NULL", f"{_NEW_YEAR} + INTERVAL 10 * seq SECOND"),
    "updated_at": ("DATETIME(6) NOT NULL", f"{_NEW_YEAR} + INTERVAL 10000123 * seq MICROSECOND"),
}
_WIDE_KINDS = [
    ("INT", "CRC32(seq + {n}) % 1000000"),
    ("DECIMAL(12,2)", "CRC32(seq + {n}) % 1000000 / 100"),
    ("VARCHAR(20)", "IF((seq + {n}) % 4, HEX(CRC32(seq + {n})), NULL)"),
    ("DATETIME", _NEW_YEAR + " + INTERVAL CRC32(seq + {n}) % 30000000 SECOND"),
    ("DOUBLE", "CRC32(seq + {n}) % 100000 / 8e0"),
]
_PROSE = "CONCAT_WS(' ', " + ", ".join(f"SHA2(seq * 16 + {n}, 256), 'and so, 그리고 \"then\"'" for n in range(16)) + ")"


def orders(rows: int = 2_000_000, name: str = "orders") -> BenchTable:
    return BenchTable(name, rows, _ORDER, index="updated_at")


ORDERS = orders()
MANY_ORDERS = orders(20_000_000, "many_orders")
WIDE = BenchTable(
    "wide", 200_000, _ID | {f"c{n}": (_WIDE_KINDS[n % 5][0], _WIDE_KINDS[n % 5][1].format(n=n)) for n in range(1, 100)}
)
TEXTS = BenchTable(
    "texts", 150_000, _ID | {"title": ("VARCHAR(100)", "SHA1(seq)"), "body": ("TEXT", f"REPEAT({_PROSE}, 1 + seq % 3)")}
)
MEGABYTES = BenchTable("megabytes", 1000, _ID | {"body": ("MEDIUMBLOB", "REPEAT(UNHEX(SHA2(seq, 512)), 15625)")})
