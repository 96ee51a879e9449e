"""Exact replication of MySQL tables to Amazon Redshift through S3. Start with `Replication`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rowferry.doctor.checks import Check
    from rowferry.erase.erasure import Erasure
    from rowferry.load.result import Result
    from rowferry.preview.preview import Preview
    from rowferry.replication import Replication
    from rowferry.retire import Retirement
    from rowferry.status.status import Status, TableStatus
    from rowferry.takeover.result import Takeover, TakeoverRefusedError
    from rowferry.verify.report import Report

from rowferry.errors import RowferryError, TablesFailedError

__all__ = [
    "Check",
    "Erasure",
    "Preview",
    "Replication",
    "Report",
    "Result",
    "Retirement",
    "RowferryError",
    "Status",
    "TableStatus",
    "TablesFailedError",
    "Takeover",
    "TakeoverRefusedError",
]
_MODULES = {
    "Check": "doctor.checks",
    "Erasure": "erase.erasure",
    "Preview": "preview.preview",
    "Replication": "replication",
    "Report": "verify.report",
    "Result": "load.result",
    "Retirement": "retire",
    "Status": "status.status",
    "TableStatus": "status.status",
    "Takeover": "takeover.result",
    "TakeoverRefusedError": "takeover.result",
}


def __getattr__(name: str) -> Any:
    """The engine is imported on first use, since Airflow imports this package in every process."""
    if name not in __all__:
        raise AttributeError(f"module 'rowferry' has no attribute '{name}'")
    return getattr(import_module(f"rowferry.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
