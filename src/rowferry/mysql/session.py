"""One read-only connection to MySQL, set up so that values come out as they are stored."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from itertools import repeat
from typing import Any

import pyarrow as pa

from rowferry.connections import Connections
from rowferry.errors import AlteredError
from rowferry.mysql import _columns
from rowferry.mysql.errors import translate
from rowferry.mysql.formats import Format
from rowferry.mysql.link import MySqlLink, native

CHUNK_BYTES = 3 << 20
_CHUNK_CELLS = 1 << 20
_MULTI_STATEMENTS_OFF = 1
_SETTINGS = files(__package__).joinpath("session.sql").read_text()
# Modes that change how stored values are printed or compared, and the combination modes that include them.
_UNWANTED_MODES = {
    *("NO_ZERO_DATE", "NO_ZERO_IN_DATE", "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL", "ONLY_FULL_GROUP_BY"),
    *("TRADITIONAL", "ANSI", "ORACLE", "MAXDB", ""),
}
_Fetched = tuple[int, bool, list[Any]]  # the number of rows, whether they are the last, and the columns' buffers


def quote(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)


def unquoted(name: str) -> str:
    """The quotes depend on the session's `sql_mode` and `sql_quote_show_create`."""
    return name[1:-1].replace(2 * name[0], name[0]) if name.startswith(("`", '"')) else name


def all_of(*conditions: str | None) -> str:
    # The line break ends any trailing SQL comment in a user's condition.
    return (
        " AND ".join(f"({each}\n)" if "--" in each or "#" in each else f"({each})" for each in conditions if each)
        or "TRUE"
    )


@dataclass(frozen=True)
class RawColumn:
    """A column as the server's text or, from the binary protocol, as values that need no parsing."""

    array: pa.Array
    data: bytes

    @property
    def is_text(self) -> bool:
        return bool(self.array.type == pa.binary())

    @classmethod
    def of(cls, array: pa.BinaryArray) -> "RawColumn":
        return cls(array, array.buffers()[2].to_pybytes())


class Source(MySqlLink):
    def __init__(self, connections: Connections, conn_id: str) -> None:
        super().__init__(connections, conn_id, self._prepare_session)
        self._probed: tuple[Any, bool] | None = None
        self._version = ""

    @property
    def version(self) -> str:
        """The server's own. ProxySQL gives another in the handshake, and to a plain SELECT VERSION()."""
        return self.call(lambda _: self._version)

    def rows(self, sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        def fetch(cursor: Any) -> list[tuple[Any, ...]]:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

        return self.with_cursor(fetch)

    def definition_of(self, table: tuple[str, str]) -> str:
        """MariaDB gives a binary column's default as its bytes, which the driver would refuse as text."""
        ((_, definition, *_),) = self._chunks([f"SHOW CREATE TABLE {quote(*table)}"], ())
        return definition.array[0].as_py().decode(errors="replace")

    def clock(self) -> datetime:
        return self.rows("SELECT UTC_TIMESTAMP(6)")[0][0].replace(tzinfo=UTC)

    @contextmanager
    def snapshot(self, *, at_first_read: bool = False) -> Iterator[None]:
        """One that opens `at_first_read` holds back no purge while it waits for a table's lock."""
        self.rows("START TRANSACTION" if at_first_read else "START TRANSACTION WITH CONSISTENT SNAPSHOT")
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            self.close()
            raise

    @property
    def can_prepare(self) -> bool:
        """Whether the binary protocol can be used. A proxy may lack it, and `max_prepared_stmt_count` may forbid it."""

        def attempt(connection: Any) -> bool:
            if not (self._probed and self._probed[0] is connection):
                try:
                    _columns.fetch_typed(_execute("SELECT 'a' LIMIT 0", [Format()], connection), CHUNK_BYTES)
                    self._probed = connection, True
                except RuntimeError:
                    self._probed = connection, False
            return self._probed[1]

        return self.call(attempt)

    def stream(self, queries: Iterable[str], formats: Sequence[Format] = ()) -> Generator[list[RawColumn], None, None]:
        """Yields the queries' rows a few megabytes at a time. Raises unless the server confirms the end of each.

        With `formats`, it uses the binary protocol.
        """
        return self._chunks(queries, formats)

    def _prepare_session(self, connection: Any) -> None:
        connection.autocommit(True)
        connection.set_server_option(_MULTI_STATEMENTS_OFF)
        with connection.cursor() as cursor:
            cursor.execute("SELECT @@session.sql_mode, @@global.version LIMIT 1")
            modes, self._version = cursor.fetchone()
            cursor.execute(_SETTINGS, [",".join(sorted(set(modes.split(",")) - _UNWANTED_MODES))])
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _chunks(self, queries: Iterable[str], formats: Sequence[Format]) -> Generator[list[RawColumn], None, None]:
        begin, fetch = (self._begin_typed, self._fetch_typed) if formats else (self._begin_text, self._fetch_text)
        for query in queries:
            try:
                result, ended = self.call(partial(begin, query, formats)), False
                while not ended:
                    count, ended, buffers = self.call(partial(fetch, result), "send more rows")
                    if count:
                        yield list(map(partial(raw_column, count), buffers, formats or repeat(None)))
                    del buffers
            except BaseException:
                self.close()  # otherwise, freeing the result would first read all the remaining rows
                raise

    def _begin_text(self, query: str, _: object, connection: Any) -> Any:
        connection.query(query)
        return connection.use_result()

    def _fetch_text(self, result: Any, connection: Any) -> _Fetched:
        width = result.num_fields()
        count, ended, buffers = _columns.fetch_text(connection, result, width, _CHUNK_CELLS // width, CHUNK_BYTES)
        if ended and connection.errno():
            raise translate(self.conn_id, connection.errno(), connection.error())
        return count, ended, buffers

    def _begin_typed(self, query: str, formats: Sequence[Format], connection: Any) -> Any:
        with self._statement_errors():
            return _execute(query, formats, connection)

    def _fetch_typed(self, statement: Any, _: object) -> _Fetched:
        with self._statement_errors():
            return _columns.fetch_typed(statement, CHUNK_BYTES)

    @contextmanager
    def _statement_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise translate(self.conn_id, error.args[0], error.args[1].decode(errors="replace")) from None
        except ValueError:
            raise AlteredError(
                f"MySQL connection '{self.conn_id}' sent a value that is not of its column's type, as after an ALTER "
                "TABLE. Nothing was published; run it again."
            ) from None


def _execute(query: str, formats: Sequence[Format], connection: Any) -> object:
    described = [(int(each.kind), each.size, each.scale) for each in formats]
    return _columns.execute(connection, native(connection), query, described, _CHUNK_CELLS // len(formats))


def raw_column(count: int, buffers: tuple[bytes, bytes | None, bytes], format: Format | None = None) -> RawColumn:
    type = format.arrow if format and buffers[1] is None else pa.binary()
    present = [pa.py_buffer(each) for each in buffers if each is not None]
    return RawColumn(pa.Array.from_buffers(type, count, present), buffers[2])
