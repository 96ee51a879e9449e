"""Output that all commands share: results on stdout, progress and errors on stderr."""

import json
import logging
from typing import Any

from rich.console import Console
from rich.text import Text

# Names and values are users' text, so markup is off: style with `Text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def show_log(name: str, level: int, *, prefix: str = "", style: str | None = None) -> None:
    """Prints that logger's messages to stderr, and nowhere else."""

    class ToStderr(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            err.print(prefix + record.getMessage(), style=style, soft_wrap=True)

    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [ToStderr()], False
    logger.setLevel(level)


def print_error(error: object) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), str(error)), soft_wrap=True)


def print_json(value: Any) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, fallback=str), indent=2, ensure_ascii=False))


def verdict_style(outcome: str) -> str:
    return {"match": "green", "repaired": "green", "behind": "yellow", "nothing compared": "yellow"}.get(outcome, "red")
