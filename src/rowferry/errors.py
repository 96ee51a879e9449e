"""All expected failures. The type says whether a retry can help; the message gives the cause and the fix."""

import errno
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_OPEN, _CLOSE = "\x02", "\x03"
_NO_MARKS = str.maketrans("", "", _OPEN + _CLOSE)
_ASK_LESS = "Raise its limits, or lower `source.max_connections` and `readers`."
_CURES = {
    errno.ENOSPC: "Free some disk space, and run it again.",
    errno.EDQUOT: "Free some disk space, and run it again.",
    errno.EMFILE: "Raise the limit on open files (`ulimit -n`), or lower `source.max_connections`.",
    errno.ENOMEM: _ASK_LESS,
}


def private(text: object) -> str:
    """Marks the part of an error's message that may hold a row's values."""
    return f"{_OPEN}{str(text).translate(_NO_MARKS)}{_CLOSE}"


class RowferryError(Exception):
    """A failure that will repeat until someone changes something.

    The whole message goes to the terminal or the task's log. Only `shareable` may go to chat, mail or the ledger.
    """

    retryable = False
    exit_status = 1
    is_recorded = False  # set once the failure is in the ledger
    is_outage = False  # no login was possible, so the server's other tables need not try
    table: str | None = None  # the target that is at fault, where several are loaded together

    def __init__(self, message: str) -> None:
        super().__init__(message.translate(_NO_MARKS))
        self.marked = message  # for quoting in another error's message

    @property
    def shareable(self) -> str:
        return re.sub(f"{_OPEN}[^{_CLOSE}]*{_CLOSE}", "(see the log)", self.marked)


@contextmanager
def blaming(table: str) -> Iterator[None]:
    try:
        with machine_errors():
            yield
    except RowferryError as error:
        error.table = table
        raise


class ConfigError(RowferryError):
    """The call or the config is wrong."""

    exit_status = 2


class DataError(RowferryError):
    """The rows cannot be loaded exactly as they are."""


class SchemaError(RowferryError):
    """The target's columns cannot be changed to match the source's without losing data."""


class ColumnsBehindError(RowferryError):
    """The source's columns have changed since the last load, and the next brings the target up to date."""


class OwnershipError(RowferryError):
    """The target belongs to another source, or does not look like a copy of this one."""


class AccessError(RowferryError):
    """A login, a grant, a table or a bucket is missing."""


class LoginRefusedError(AccessError):
    """A server rejected the user or password. Each rejection may count towards locking the user."""


class WarehouseLoginError(LoginRefusedError):
    """Redshift always counts, and locks a user after five."""


class StaleError(RowferryError):
    """What was read, or was about to be, is out of date. Reading it again helps."""


class BatchGoneError(StaleError):
    """A staged batch is no longer in S3, or may no longer be loaded; it has to be extracted again."""


class DamagedLogError(RowferryError):
    """An event of the binary log is damaged or unknown."""


class MachineError(RowferryError):
    """The machine that runs rowferry lacks memory, disk space or something else that the work needs."""


@contextmanager
def machine_errors() -> Iterator[None]:
    """Turns the machine's faults into ours, so that the table that meets one fails alone and is recorded."""
    try:
        yield
    except MemoryError as error:
        raise MachineError(f"This machine ran out of memory. {_ASK_LESS}") from error
    except OSError as error:
        cure = _CURES.get(error.errno or 0, "Check its disks and limits, and run it again.")
        raise MachineError(f"This machine reported a fault: {error}. {cure}") from error
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise MachineError(f"This machine cannot start another thread. {_ASK_LESS}") from error


class TransientError(RowferryError):
    """A server or the network failed; the same step may work when it is repeated."""

    retryable = True


class ConflictError(TransientError):
    """Another transaction got in the way, and ours was rolled back."""


class AlteredError(StaleError, TransientError):
    """A source table was altered between its plan and its read."""


class LogGapError(TransientError):
    """The server cannot send its binary log from a position. The next attempt finds that out early, and resyncs."""


class StoppedError(RowferryError):
    """The time ran out, or the work was told to stop. Only a new run can help."""

    retryable = True


class SourcesRefusedError(RowferryError):
    """Some sources of a shared target cannot be loaded, and the others can be without them. `errors` is by origin."""

    def __init__(self, errors: Mapping[str, RowferryError]) -> None:
        super().__init__("\n".join(dict.fromkeys(error.marked for error in errors.values())))
        self.errors = errors


@contextmanager
def refusing_sources() -> Iterator[Callable[[str | None], AbstractContextManager[None]]]:
    """Yields a context for each source's checks, and raises their lasting faults together. A lone source's passes."""
    errors: dict[str, RowferryError] = {}

    @contextmanager
    def refusing(origin: str | None) -> Iterator[None]:
        try:
            yield
        except RowferryError as error:
            if error.retryable or not origin:
                raise
            errors[origin] = error

    yield refusing
    if errors:
        raise SourcesRefusedError(errors)


class TablesFailedError(RowferryError):
    """Some tables of a call have failed. `results` has an entry for every table, those that succeeded too."""

    def __init__(self, errors: Sequence[RowferryError], results: list[Any]) -> None:
        # Deduplicate, so that a server that is down is reported once and not for each table.
        super().__init__("\n".join(dict.fromkeys(error.marked for error in errors)))
        self.errors, self.results = errors, results
        self.retryable = any(error.retryable for error in errors)
        self.exit_status = max(error.exit_status for error in errors)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errors, self.results)  # schedulers send errors from one process to another
