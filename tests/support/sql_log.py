"""The `sql_log` fixture: the statements that rowferry sends, with what differs from run to run made constant."""

import re
from collections import Counter, defaultdict

import pytest
from redshift_connector import Cursor

from rowferry.mysql.session import Source
from rowferry.redshift.session import Warehouse

_VARYING = {
    r"\d{8}T\d{6}Z-[0-9a-f]{16}": "<batch id>",
    r"(_rowferry_(?:rows|values))_[0-9a-f]{8}": r"\1",
    r"CAST\('[-\d :.]+' AS TIMESTAMP\)": "<time>",
}


def steady(sql):
    for pattern, replacement in _VARYING.items():
        sql = re.sub(pattern, replacement, sql)
    return sql


class SqlLog:
    def __init__(self):
        self.clear()

    def clear(self):
        self.by_session = defaultdict(list)  # what changes Redshift, in the order in which sessions first do
        self.look_ups, self.mysql = [], []

    @property
    def redshift(self):
        return [sql for statements in self.by_session.values() for sql in statements]


@pytest.fixture
def sql_log(monkeypatch):
    log = SqlLog()

    def tap(owner, method, note):
        original = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda self, sql, *rest: original(self, note(self, sql), *rest))

    def noting(find_list):
        return lambda session, sql: find_list(session).append(steady(sql)) or sql

    in_mysql = noting(lambda _: log.mysql)
    tap(Warehouse, "execute", noting(lambda session: log.by_session[session]))
    tap(Warehouse, "rows", noting(lambda _: log.look_ups))
    tap(Source, "each_row", in_mysql)
    tap(Source, "stream", lambda session, queries: (in_mysql(session, sql) for sql in queries))
    return log


@pytest.fixture
def sent(monkeypatch):
    """The first word of each statement to Redshift."""
    words, execute = Counter(), Cursor.execute

    def counting(cursor, sql, *arguments, **options):
        words[sql.split()[0]] += 1
        return execute(cursor, sql, *arguments, **options)

    monkeypatch.setattr(Cursor, "execute", counting)
    return words
