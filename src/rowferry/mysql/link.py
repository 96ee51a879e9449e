"""A MySQL connection with TCP keepalive, whose session can be killed from a second connection."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import MySQLdb
from MySQLdb.cursors import SSCursor

from rowferry import link
from rowferry.connections import Connections
from rowferry.mysql.errors import mysql_errors
from rowferry.waiting import Result

SessionId = tuple[int, str]  # (id, host): after a failover, the id alone might belong to another session

_ROWS_IN_A_FETCH = 2000
_KEEPALIVE = {
    "TCP_KEEPIDLE": link.KEEPALIVE_IDLE_SECONDS,
    "TCP_KEEPALIVE": link.KEEPALIVE_IDLE_SECONDS,  # the same, on macOS
    "TCP_KEEPINTVL": link.KEEPALIVE_INTERVAL_SECONDS,
    "TCP_KEEPCNT": link.KEEPALIVE_PROBES,
}


class MySqlLink(link.Link):
    def __init__(self, connections: Connections, conn_id: str, set_up: Callable[[Any], None]) -> None:
        super().__init__(f"MySQL connection '{conn_id}'", self._open_session)
        self._log_in, self._set_up = partial(connections.mysql, conn_id), set_up
        self.conn_id = conn_id

    def call(self, action: Callable[[Any], Result], what: str = "answer a query") -> Result:
        return super().call(mysql_errors(self.conn_id)(action), what)

    def with_cursor(self, action: Callable[[Any], Result], what: str = "answer a query") -> Result:
        def use(connection: Any) -> Result:
            with connection.cursor() as cursor:
                return action(cursor)

        return self.call(use, what)

    def each_row(self, sql: str, parameters: Any = None) -> Iterator[tuple[Any, ...]]:
        """Streams a result of any length. The connection is busy until the last row has been fetched."""

        def begin(connection: Any) -> Any:
            cursor = connection.cursor(SSCursor)
            cursor.execute(sql, parameters)
            return cursor

        cursor = self.call(begin)
        try:
            while rows := self.call(lambda _: cursor.fetchmany(_ROWS_IN_A_FETCH), "send more rows"):
                yield from rows
            self.call(lambda _: cursor.close())
        except BaseException:
            self.close()  # otherwise, freeing the result would first read all the remaining rows
            raise

    def _open_session(self) -> link.Opened:
        connection = self._log_in()
        with mysql_errors(self.conn_id):
            _keep_alive(connection)
            self._set_up(connection)
            session = _look_up(connection, connection.thread_id())
        return link.Opened(connection, partial(_close, connection), partial(self._kill, session))

    def _kill(self, session: SessionId | None) -> None:
        if session:
            with closing(self._log_in()) as other, mysql_errors(self.conn_id):
                if _look_up(other, session[0]) == session:
                    other.query(f"KILL {session[0]:d}")


def native(connection: Any) -> Any:
    """The client library's own connection, for the C code."""
    return connection._get_native_connection()


def _close(connection: Any) -> None:
    with suppress(MySQLdb.Error):
        connection.close()


def _keep_alive(connection: Any) -> None:
    with socket.socket(fileno=os.dup(connection.fileno())) as same:
        if same.family in (socket.AF_INET, socket.AF_INET6):
            same.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in filter(partial(hasattr, socket), _KEEPALIVE):
                same.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _KEEPALIVE[option])


def _look_up(connection: Any, number: int) -> SessionId | None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT id, host FROM information_schema.processlist WHERE id = %s LIMIT 1", [number])
        return cursor.fetchone()
