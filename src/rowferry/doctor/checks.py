"""The findings of `rowferry doctor`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from rowferry.errors import RowferryError


@dataclass(frozen=True)
class Address:
    host: str | None
    region: str | None
    ssl: object = None  # the connection's `ssl` extra


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["ok", "warning", "failed", "skipped"]
    message: str  # for a warning or failure: the cause, then the fix
    statements: tuple[str, ...] = ()  # SQL that fixes it
    exit_status: int = 0


@dataclass
class Findings:
    on_check: Callable[[Check], None]
    checks: list[Check] = field(default_factory=list)

    def ok(self, name: str, message: str) -> None:
        self._add(Check(name, "ok", message))

    def warn(self, name: str, message: str, statements: Sequence[str] = ()) -> None:
        if (check := Check(name, "warning", message, tuple(statements))) not in self.checks:  # as for many sources
            self._add(check)

    def fail(self, name: str, error: RowferryError, statements: Sequence[str] = ()) -> None:
        if all(check.message != str(error) for check in self.checks):  # report a fault once, not for each table
            self._add(Check(name, "failed", str(error), tuple(statements), error.exit_status))

    def skip(self, *names: str, needs: str) -> None:
        for name in names:
            self._add(Check(name, "skipped", f"needs {needs}"))

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except RowferryError as error:
            self.fail(name, error)

    def apart(self) -> "Findings":
        """Returns findings that are added to these, and whose `passed` looks only at its own."""
        return Findings(self._add)

    def passed(self, *names: str) -> bool:
        results = {(check.name, check.result) for check in self.checks}
        return all((name, "ok") in results and (name, "failed") not in results for name in names)

    def _add(self, check: Check) -> None:
        self.checks.append(check)
        self.on_check(check)
