"""The producers' MySQL sessions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import Any, TypeVar

from more_itertools import chunked

from rowferry.errors import AccessError, TransientError
from rowferry.mysql.link import MySqlLink
from rowferry.producers.settings import Settings
from rowferry.producers.statements import statements

BATCH_ROWS = 10_000
LOCK_WAIT_SECONDS = 3600
_SQL = statements("mysql", "producer_session.sql")
_Item = TypeVar("_Item")


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    return chunked(items, BATCH_ROWS)


class Session(MySqlLink):
    def run(self, sql: str, parameters: Any = None) -> int:
        """Returns the number of rows changed."""
        return int(self.with_cursor(methodcaller("execute", sql, parameters)))

    def run_for_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for batch in batches(rows):
            self.with_cursor(methodcaller("executemany", sql, batch))

    def value(self, sql: str, parameters: Any = None) -> Any:
        rows = list(self.each_row(sql, parameters))
        return rows[0][0] if rows else None

    def commit(self) -> None:
        self.call(methodcaller("commit"), "commit")


@contextmanager
def session(settings: Settings, database: str, *, lock: str | None = None) -> Iterator[Session]:
    """A session in `database`, which is created if missing. What has not been committed at the end is rolled back.

    Sessions that name the same `lock` take turns, whichever machine they run on.
    """
    is_new = True

    def set_up(connection: Any) -> None:
        nonlocal is_new
        if not is_new:  # a second connection would have neither the lock nor the transaction
            raise TransientError(f"MySQL connection '{settings.conn_id}' was lost. Run this again.")
        is_new = False
        connection.autocommit(True)  # so that no snapshot starts before we hold the lock
        connection.query(_SQL["set_up"])

    def take_lock(cursor: Any) -> bool:
        cursor.execute(_SQL["lock"], [lock, LOCK_WAIT_SECONDS])
        return cursor.fetchone() == (1,)

    with Session(settings.connections, settings.conn_id, set_up) as mysql, _errors(database):
        if not mysql.value(_SQL["find_database"], [database]):
            mysql.run(_SQL["create_database"].format(database="`" + database.replace("`", "``") + "`"))
        mysql.call(methodcaller("select_db", database))
        if lock and not mysql.with_cursor(take_lock, f"grant {database}.{lock}, which another run is writing"):
            raise TransientError(
                f"Another run has been writing {database}.{lock} for {LOCK_WAIT_SECONDS} seconds. "
                "Run this again when it has ended."
            )
        mysql.call(methodcaller("autocommit", False))
        yield mysql


@contextmanager
def _errors(database: str) -> Iterator[None]:
    try:
        yield
    except AccessError as error:
        if "Grant SELECT" not in str(error):
            raise
        raise AccessError(
            f"{error} A producer also needs CREATE, INSERT, UPDATE, DELETE and DROP on '{database}'; "
            "ROWFERRY_PRODUCER_CONN_ID can name a connection that has them."
        ) from None
