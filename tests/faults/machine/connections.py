"""The `connections` of a `Replication`: they lead to the sandbox, and let something happen at a chosen statement."""

import socket
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import MySQLdb
import redshift_connector

from tests.faults.machine.markers import MASK_SECRET


class Killed(BaseException):
    """Nothing more reaches a server, as if the process had ended."""


@dataclass
class Interruption:
    server: str
    verb: str  # the start of the statements that count
    number: int
    is_after: bool
    action: Callable  # gets the connections
    has_happened: bool = False

    def __str__(self):
        return f"{'after' if self.is_after else 'before'} {self.server}'s {self.verb or 'statement'} {self.number}"


class Connections:
    def __init__(self, servers, interruption=None, clock_shift=0):
        self._servers, self._interruption, self._clock_shift = servers, interruption, clock_shift
        self._mysql, self._redshift = [], []
        self._state = threading.Condition()
        self._counted = self._under_way = 0
        self._is_paused = self.is_killed = False

    def mysql(self, conn_id):
        self._check_alive()
        connection = MySQLdb.connect(**self._servers.mysql_login, charset="utf8mb4")
        if self._clock_shift:
            connection.query(f"SET timestamp = UNIX_TIMESTAMP() + {self._clock_shift}")
        self._mysql.append(connection.thread_id())
        connection.query = partial(self._send, "mysql", 0, connection.query)
        return connection

    def redshift(self, conn_id, aws_conn_id=None):
        self._check_alive()
        connection = redshift_connector.connect(**self._servers.redshift_login, max_prepared_statements=0)
        self._redshift.append(connection._usock)
        connection.execute = partial(self._send, "redshift", 1, connection.execute)
        return connection

    def is_serverless(self, conn_id):
        return False

    def s3(self, conn_id):
        return _Guarded(self._servers.s3, self._check_alive)

    def forget(self):
        pass

    forget_aws_keys = forget

    def secret(self, name):
        return MASK_SECRET

    def kill(self):
        self.is_killed = True
        self.cut_redshift()
        raise Killed

    def cut_redshift(self):
        for each in self._redshift:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def cut_mysql(self):
        with MySQLdb.connect(**self._servers.mysql_login) as other:
            for session in self._mysql:
                with suppress(MySQLdb.OperationalError):  # it has ended already
                    other.query(f"KILL {session}")

    @contextmanager
    def paused(self):
        """Holds back the statements of threads that go on by themselves."""
        with self._state:
            self._is_paused = True
            self._state.wait_for(lambda: not self._under_way)
        try:
            yield
        finally:
            with self._state:
                self._is_paused = False
                self._state.notify_all()

    def _check_alive(self):
        if self.is_killed:
            raise Killed

    def _send(self, server, place, send, *arguments):
        interruption, sql = self._interruption, arguments[place]
        with self._state:
            self._state.wait_for(lambda: not self._is_paused)
            self._check_alive()
            self._under_way += 1
            counts = interruption and interruption.server == server and str(sql).startswith(interruption.verb)
            self._counted += bool(counts)
            is_due = counts and self._counted == interruption.number
        try:
            if is_due and not interruption.is_after:
                self._interrupt()
            result = send(*arguments)
            if is_due and interruption.is_after:
                self._interrupt()
            return result
        finally:
            with self._state:
                self._under_way -= 1
                self._state.notify_all()

    def _interrupt(self):
        self._interruption.has_happened = True
        self._interruption.action(self)


class _Guarded:
    def __init__(self, client, check):
        self._client, self._check = client, check

    def __getattr__(self, name):
        self._check()
        return getattr(self._client, name)
