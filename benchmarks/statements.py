"""Counts what rowferry sends to the warehouse, whose bill follows statements and commits."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from redshift_connector import Cursor


@contextmanager
def counting_statements() -> Iterator[Counter[str]]:
    """Counts them in the driver, by their first word."""
    counted, execute = Counter[str](), Cursor.execute

    def counting(cursor: Cursor, sql: str, *arguments: Any, **options: Any) -> Any:
        counted[sql.split(maxsplit=1)[0].upper()] += 1
        return execute(cursor, sql, *arguments, **options)

    with mock.patch.object(Cursor, "execute", counting):
        yield counted
