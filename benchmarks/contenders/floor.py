"""The client library receives every row and drops it. The variant names the protocol.

No reader with one connection can be faster than the cheaper of the two.
"""

import ctypes
from typing import Any

import MySQLdb
from run_one import Job


def extract(job: Job) -> int:
    with MySQLdb.connect(**job.login, database=job.database, charset="utf8mb4") as connection:
        drop = _drop_binary_rows if job.variant == "binary" else _drop_text_rows
        drop(connection, f"SELECT * FROM {job.table}".encode())
        connection.query("SHOW SESSION STATUS LIKE 'Rows_sent'")
        return int(connection.store_result().fetch_row()[0][1])


def _drop_text_rows(connection: Any, query: bytes) -> None:
    connection.query(query)
    connection.use_result().discard()


def _drop_binary_rows(connection: Any, query: bytes) -> None:
    """mysqlclient has no prepared statements, so this calls the library under it. Closing one drains its rows."""
    library, python = ctypes.CDLL(MySQLdb._mysql.__file__), ctypes.pythonapi
    library.mysql_stmt_init.restype = python.PyCapsule_GetPointer.restype = ctypes.c_void_p
    python.PyCapsule_GetName.restype = ctypes.c_char_p
    capsule = ctypes.py_object(connection._get_native_connection())
    native = ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, python.PyCapsule_GetName(capsule)))
    statement = ctypes.c_void_p(library.mysql_stmt_init(native))
    if library.mysql_stmt_prepare(statement, query, ctypes.c_ulong(len(query))) or library.mysql_stmt_execute(
        statement
    ):
        raise SystemExit(connection.error())
    library.mysql_stmt_close(statement)
