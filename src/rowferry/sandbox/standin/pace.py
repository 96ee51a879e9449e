"""Makes statements take the times that we assume of Redshift. None of them was measured there."""

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rowferry.sandbox.standin.steps import Copy, Passed, Script, Step

STATEMENT_SECONDS, COPY_SECONDS, COMMIT_SECONDS = 0.2, 2.0, 1.0
ASSUMED_TIMES = f"{STATEMENT_SECONDS:g} s a statement, {COPY_SECONDS:g} s a COPY, {COMMIT_SECONDS:g} s a commit"

_COMMIT = re.compile(r"\s*(commit|end)\b", re.I)
_WRITE = re.compile(
    r"\s*(insert|update|delete|merge|copy|create|alter|drop|grant|revoke|comment|truncate|vacuum|analyze|refresh)\b",
    re.I,
)
_QUERY = re.compile(r"\s*(select|with)\b", re.I)
_WRITE_IN_A_QUERY = re.compile(r"\b(into|update|delete)\b", re.I)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def is_write(sql: str) -> bool:
    return bool(_WRITE_IN_A_QUERY.search(_QUOTED.sub("", sql)) if _QUERY.match(sql) else _WRITE.match(sql))


class Pace:
    """All sessions share one. It delays only while the file `switch` exists, so changing it needs no restart."""

    def __init__(self, switch: Path | None, sleep: Callable[[float], None] = time.sleep) -> None:
        self._switch, self._sleep = switch, sleep
        self._commit_queue = threading.Lock()

    def wait_before(self, step: Step, *, in_transaction: bool) -> None:
        """The wait comes first, so that no other session sees a commit's rows early."""
        if not (self._switch and self._switch.exists()) or step == Passed(""):
            return
        is_commit = in_transaction and isinstance(step, Passed) and _COMMIT.match(step.sql)
        if not is_commit:
            self._sleep(COPY_SECONDS if isinstance(step, Copy) else STATEMENT_SECONDS)
        if is_commit or _commits_by_itself(step, in_transaction):
            with self._commit_queue:
                self._sleep(COMMIT_SECONDS)


def _commits_by_itself(step: Step, in_transaction: bool) -> bool:
    match step:
        case Passed():
            return not in_transaction and is_write(step.sql)
        case Script():
            return step.commits or (not in_transaction and step.tag != "SET")
        case Copy():
            return not in_transaction
