"""One read-only connection to MySQL, set up so that values come out as they are stored."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from typing import Any

import pyarrow as pa

from rowferry.connections import Connections
from rowferry.mysql import _columns
from rowferry.mysql.errors import translate
from rowferry.mysql.link import MySqlLink

CHUNK_BYTES = 4 << 20
_CHUNK_CELLS = 1 << 20
_MULTI_STATEMENTS_OFF = 1
_SETTINGS = files(__package__).joinpath("session.sql").read_text()
# Modes that change how stored values are printed or compared, and the combination modes that include them.
_UNWANTED_MODES = {
    *("NO_ZERO_DATE", "NO_ZERO_IN_DATE", "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL", "ONLY_FULL_GROUP_BY"),
    *("TRADITIONAL", "ANSI", "ORACLE", "MAXDB", ""),
}


def quote(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)


def all_of(*conditions: str | None) -> str:
    # The line break ends any trailing SQL comment in a user's condition.
    return (
        " AND ".join(f"({each}\n)" if "--" in each or "#" in each else f"({each})" for each in conditions if each)
        or "TRUE"
    )


@dataclass(frozen=True)
class RawColumn:
    """A column as the server's text, in Arrow's layout."""

    array: pa.BinaryArray
    data: bytes

    @classmethod
    def of(cls, array: pa.BinaryArray) -> "RawColumn":
        return cls(array, array.buffers()[2].to_pybytes())


class Source(MySqlLink):
    def __init__(self, connections: Connections, conn_id: str) -> None:
        super().__init__(connections, conn_id, _set_up)

    def rows(self, sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        def fetch(cursor: Any) -> list[tuple[Any, ...]]:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

        return self.with_cursor(fetch)

    def clock(self) -> datetime:
        return self.rows("SELECT UTC_TIMESTAMP(6)")[0][0].replace(tzinfo=UTC)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            self.close()
            raise

    def stream(self, queries: Iterable[str]) -> Generator[list[RawColumn], None, None]:
        """Yields the queries' rows a few megabytes at a time. Raises unless the server confirms the end of each."""
        for query in queries:
            try:
                result, ended = self.call(partial(_begin, query)), False
                while not ended:
                    chunk, ended = self.call(partial(self._next_chunk, result), "send more rows")
                    if chunk:
                        yield chunk
                    del chunk
            except BaseException:
                self.close()  # otherwise, freeing the result would first read all the remaining rows
                raise

    def _next_chunk(self, result: Any, connection: Any) -> tuple[list[RawColumn], bool]:
        width = result.num_fields()
        count, ended, buffers = _columns.fetch(connection, result, width, _CHUNK_CELLS // width, CHUNK_BYTES)
        if ended and connection.errno():
            raise translate(self.conn_id, connection.errno(), connection.error())
        return [raw_column(count, each) for each in buffers if count], ended


def _set_up(connection: Any) -> None:
    connection.autocommit(True)
    connection.set_server_option(_MULTI_STATEMENTS_OFF)
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@session.sql_mode LIMIT 1")
        modes = set(cursor.fetchone()[0].split(",")) - _UNWANTED_MODES
        cursor.execute(_SETTINGS, [",".join(sorted(modes))])
        cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")


def _begin(query: str, connection: Any) -> Any:
    connection.query(query)
    return connection.use_result()


def raw_column(count: int, buffers: tuple[bytes, bytes, bytes]) -> RawColumn:
    return RawColumn(pa.Array.from_buffers(pa.binary(), count, [pa.py_buffer(each) for each in buffers]), buffers[2])
