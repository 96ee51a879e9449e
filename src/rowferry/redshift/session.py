"""One connection to Redshift, in autocommit mode, with explicit transactions."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from rowferry.connections import Connections
from rowferry.errors import ConfigError, RowferryError
from rowferry.link import Link, Opened
from rowferry.redshift.errors import redshift_errors


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def placeholders(values: Collection[object]) -> str:
    return ", ".join(["%s"] * len(values))


def literal(value: str | datetime) -> str:
    """Quotes a value, for statements in which Redshift accepts no bound parameter."""
    if isinstance(value, datetime):
        return f"CAST('{value.astimezone(UTC).replace(tzinfo=None)}' AS TIMESTAMP)"
    if "\\" in value:
        raise ConfigError(f"Redshift would read the backslash in '{value}' as an escape. Choose a name without one.")
    return "'" + value.replace("'", "''") + "'"


@dataclass(frozen=True, order=True)
class Target:
    schema: str
    table: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.table}"

    @property
    def sql(self) -> str:
        return quote(self.schema, self.table)

    def column(self, name: str) -> str:
        """Returns the fully qualified column name, since DELETE accepts no table alias."""
        return quote(self.schema, self.table, name)


_SQL_BYTES_IN_A_SESSION = 32 << 20  # the driver keeps every distinct statement's text until it disconnects


class Warehouse(Link):
    def __init__(self, connections: Connections, conn_id: str, aws_conn_id: str | None) -> None:
        super().__init__(f"Redshift connection '{conn_id}'", self._open_session)
        self._log_in = partial(connections.redshift, conn_id, aws_conn_id)
        self.another = partial(Warehouse, connections, conn_id, aws_conn_id)
        self.conn_id = conn_id
        self._second: Warehouse | None = None
        self._sql_bytes = 0

    @property
    def second(self) -> "Warehouse":
        """A session that stays outside this one's transactions, and closes with it."""
        self._second = self._second or self.another()
        return self._second

    @property
    def is_worn(self) -> bool:
        return self._sql_bytes > _SQL_BYTES_IN_A_SESSION or bool(self._second and self._second.is_worn)

    def close(self) -> None:
        self._sql_bytes = 0
        super().close()
        if self._second:
            self._second.close()

    def execute(self, sql: str, parameters: Sequence[Any] | None = None, what: str = "") -> int:
        """Returns the number of rows changed. `what` describes the statement in messages about waiting."""
        return self._run(sql, parameters, lambda cursor: cursor.rowcount, what)

    def rows(self, sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        return self._run(sql, parameters, lambda cursor: [tuple(row) for row in cursor.fetchall()])

    def has_rows(self, relation: str, condition: str = "TRUE") -> bool:
        return bool(self.rows(f"SELECT 1 FROM {relation} WHERE {condition} LIMIT 1"))

    def count(self, relation: str, condition: str = "TRUE") -> int:
        return self.rows(f"SELECT COUNT(*) FROM {relation} WHERE {condition}")[0][0]

    def clock(self) -> datetime:
        """Returns Redshift's time. Reads are ordered by it, because all workers and sources share this clock."""
        return self.rows("SELECT SYSDATE")[0][0].replace(tzinfo=UTC)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        except RowferryError:
            if self.is_open:
                with suppress(RowferryError):
                    self.execute("ROLLBACK")
            raise
        except BaseException:
            self.close()
            raise
        self.execute("COMMIT")

    def _run(self, sql: str, parameters: Sequence[Any] | None, take: Callable[[Any], Any], what: str = "") -> Any:
        def run(cursor: Any) -> Any:
            with redshift_errors(self.conn_id):
                return take(cursor.execute(sql, parameters))

        self._sql_bytes += len(sql)
        return self.call(run, what or f"finish {sql.split(maxsplit=1)[0]}")  # the rest of the SQL may hold values

    def _open_session(self) -> Opened:
        connection = self._log_in()
        with redshift_errors(self.conn_id):
            connection.autocommit = True
            cursor = connection.cursor()  # one for the session, as the driver is slow to make them
            cursor.paramstyle = "format"
            ((process, zone),) = cursor.execute("SELECT PG_BACKEND_PID(), CURRENT_SETTING('timezone')").fetchall()
            if zone != "UTC":
                cursor.execute("SET timezone TO 'UTC'")
        return Opened(cursor, partial(self._close, connection), partial(self._terminate, process))

    def _close(self, connection: Any) -> None:
        with suppress(RowferryError), redshift_errors(self.conn_id):
            connection.close()

    def _terminate(self, process: int) -> None:
        """Ends the session from another connection. Only cancelling would leave its transaction open, holding locks."""
        with redshift_errors(self.conn_id), closing(self._log_in()) as other:
            other.cursor().execute(f"SELECT PG_TERMINATE_BACKEND({process:d})")
