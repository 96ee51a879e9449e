from typing import Any

Buffers = tuple[bytes, bytes | None, bytes]  # a column's validity, its offsets unless it is typed, and its data

def fetch_text(
    connection: Any, result: Any, column_count: int, max_rows: int, max_bytes: int, /
) -> tuple[int, bool, list[Buffers]]:
    """The row count, whether the result ended (or broke), and the columns."""

def execute(connection: Any, native: Any, sql: str, formats: list[tuple[int, int, int]], max_rows: int, /) -> object:
    """Returns a statement. This and `fetch_typed` raise RuntimeError with the server's error code and text."""

def fetch_typed(statement: object, max_bytes: int, /) -> tuple[int, bool, list[Buffers]]:
    """As `fetch_text`. Raises ValueError for a value that its format cannot hold."""
