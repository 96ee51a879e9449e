"""Exact replication of MySQL tables to Amazon Redshift through S3. Start with `Replication`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rowferry.replication import Check, Erasure, Preview, Replication, Report, Result, Status, TableStatus

from rowferry.errors import RowferryError, TablesFailedError

__all__ = [
    "Check",
    "Erasure",
    "Preview",
    "Replication",
    "Report",
    "Result",
    "RowferryError",
    "Status",
    "TableStatus",
    "TablesFailedError",
]


def __getattr__(name: str) -> Any:
    """The engine is imported on first use, since Airflow imports this package in every process."""
    if name not in __all__:
        raise AttributeError(f"module 'rowferry' has no attribute '{name}'")
    return getattr(import_module("rowferry.replication"), name)


def __dir__() -> list[str]:
    return __all__
