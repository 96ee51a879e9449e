"""Keeps the traceback of an expected error out of a task's log, where Airflow would put it below the message."""

import sys
from collections.abc import MutableMapping
from typing import Any

import structlog

_EXPECTED = "rowferry_expected"


def without_traceback(error: BaseException) -> BaseException:
    processors = structlog.get_config()["processors"]  # the loggers that already exist share this list
    if _show_only_the_message not in processors:
        processors.insert(0, _show_only_the_message)
    setattr(error, _EXPECTED, True)
    return error


def in_full(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def _show_only_the_message(logger: Any, method: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if event.get("exc_info") is True and (error := sys.exception()) and hasattr(error, _EXPECTED):
        del event["exc_info"]
        event["event"] = in_full(error)
    return event
