"""Counts what rowferry sends to the warehouse, whose bill follows statements and commits."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from redshift_connector import Cursor

from rowferry.sandbox.standin.pace import is_write


@contextmanager
def counting_statements() -> Iterator[Counter[str]]:
    """Counts them in the driver, by their first word."""
    counted, execute = Counter[str](), Cursor.execute

    def counting(cursor: Cursor, sql: str, *arguments: Any, **options: Any) -> Any:
        counted[sql.split(maxsplit=1)[0].upper()] += 1
        return execute(cursor, sql, *arguments, **options)

    with mock.patch.object(Cursor, "execute", counting):
        yield counted


@contextmanager
def noting_autocommits() -> Iterator[list[str]]:
    """Lists the first word of each write outside a transaction, which is a commit too."""
    noted, execute = list[str](), Cursor.execute

    def noting(cursor: Cursor, sql: str, *arguments: Any, **options: Any) -> Any:
        if is_write(sql) and not cursor._c.in_transaction:
            noted.append(sql.split(maxsplit=1)[0].upper())
        return execute(cursor, sql, *arguments, **options)

    with mock.patch.object(Cursor, "execute", noting):
        yield noted
