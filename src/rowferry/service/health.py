"""What the service knows of each table. The jobs write it, and the alerts and the endpoints read it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple, Self

from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.model.schedule import Due
from rowferry.model.state import Checkpoint
from rowferry.outcomes import merged
from rowferry.status.state import State, due_of, is_sound, state_of, why_overdue

LONGEST_HICCUP = timedelta(seconds=10)  # a fault that may pass fails no table for so long


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Fault:
    cause: str  # with no row values
    may_pass: bool = False
    since: datetime = field(default_factory=_now)

    @classmethod
    def of(cls, error: RowferryError, earlier: "Fault | None") -> Self:
        return cls(error.shareable, error.retryable, earlier.since if earlier else _now())


@dataclass(frozen=True)
class Known:
    table: Table
    fresh_as_of: datetime | None = None
    unknown_since: datetime | None = field(default_factory=_now)  # None once `fresh_as_of` can be relied on
    fault: Fault | None = None
    unread: tuple[State, str] | None = None  # why no run reads it
    checkpoint: Checkpoint | None = None
    loading_since: datetime | None = None  # of a scheduled load, which may yet put it right

    @property
    def has_vanished(self) -> bool:
        return self.unread is not None and self.unread[0] == "vanished"

    def current_as_of(self, moment: datetime | None) -> Self:
        return replace(self, fresh_as_of=moment, unknown_since=None, fault=None, unread=None)

    def failing(self, error: RowferryError) -> Self:
        return replace(self, fault=Fault.of(error, self.fault))


class Trouble(NamedTuple):
    name: str  # of what it is about
    kind: str
    cause: str
    is_alarming: bool = True  # if not, it only keeps an earlier alert from ending
    needs_a_person: bool = False  # that is news, even while an outage's alert lasts


@dataclass(frozen=True)
class Condition:
    known: Known
    name: str
    state: State
    reason: str | None
    lag_seconds: float | None  # at most; that is the age of the last moment at which it was known to be current
    is_alarming: bool

    @property
    def needs_a_person(self) -> bool:
        fault = self.known.fault
        return self.state == "differs" or (self.state == "failed" and fault is not None and not fault.may_pass)


class Health:
    """Each job replaces its own entries whole, so that readers need no lock."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.tables: dict[str, Mapping[str, Known]] = {}  # by the job's name, and then by the table's id
        self.differences: dict[str, Mapping[str, int]] = {}
        self.warnings: dict[str, Mapping[str, Trouble]] = {}  # these leave a table's state as it is
        self.log_expiries: Mapping[str, datetime] = {}
        self.retired: Collection[str] = ()  # the ids of vanished tables whose copies have been dropped

    def hand_over(self, config: Config, jobs: Iterable[str]) -> None:
        """Keeps what it knows for those jobs that go on under the config."""
        names, self.config = set(jobs), config
        self.tables = {name: each for name, each in self.tables.items() if name in names}
        self.differences = {name: each for name, each in self.differences.items() if name in names}
        self.warnings = {name: each for name, each in self.warnings.items() if name in names}
        self.log_expiries = self.log_expiries if names else {}

    def vanished(self) -> set[str]:
        return {id for own in list(self.tables.values()) for id, each in own.items() if each.has_vanished}

    def name_of(self, table: Table) -> str:
        target = f"{self.config.target.schema_name}.{table.target}"
        return f"{target} from {table.origin}" if table.origin else target

    def conditions(self) -> list[Condition]:
        config, now, differences = self.config, _now(), merged(list(self.differences.values()))

        # Where two jobs know of a table, a fault counts, and else the one that reads it.
        entries = (entry for own in list(self.tables.values()) for entry in own.items())
        known = dict(sorted(entries, key=lambda entry: (bool(entry[1].fault), not entry[1].unread)))

        @cache
        def due(schedule: str | None, follows_log: bool) -> Due:
            return due_of(config, schedule, config.max_lag if follows_log else None, now)

        return [
            self._condition(each, due(each.table.schedule, each.table.follows_log), differences.get(id, 0), now)
            for id, each in known.items()
            if not (each.has_vanished and id in self.retired)
        ]

    def troubles(self) -> dict[object, Trouble]:
        found: dict[object, Trouble] = {
            each.known.table.id: Trouble(
                each.name, each.state, each.reason or "", each.is_alarming, each.needs_a_person
            )
            for each in self.conditions()
            if not is_sound(each.state)
        }
        return found | {(job, id): each for job, own in list(self.warnings.items()) for id, each in own.items()}

    def _condition(self, known: Known, due: Due, differences: int, now: datetime) -> Condition:
        table, fault, max_lag = known.table, known.fault, self.config.max_lag
        reached = known.unknown_since or known.fresh_as_of
        has_failed = bool(fault and not (fault.may_pass and now - fault.since < LONGEST_HICCUP))
        state = state_of(reached, due, has_failed=has_failed, differs=bool(differences))
        if state == "ok" and known.unknown_since:
            state = "unknown"
        reasons: Mapping[State, str | None] = {
            "overdue": why_overdue(due, max_lag if table.follows_log else None, self.config.zone),
            "differs": f"differences: {differences:,}. See `rowferry verify --repair`.",
            "never loaded": "its first load has not ended.",
            "unknown": "it has not been looked at yet.",
        }
        reason = fault.cause if fault and state in ("failed", "overdue", "unknown") else reasons.get(state)
        if known.unread:
            state, reason = known.unread
        is_late = due.is_missed_by(reached) or bool(fault and not known.fresh_as_of and now - fault.since > max_lag)
        is_alarming = state in ("overdue", "differs") or bool(
            state == "failed" and fault and (is_late or not fault.may_pass)
        )
        is_catching_up = bool(known.loading_since and now - known.loading_since < max_lag)
        lag = max((now - known.fresh_as_of).total_seconds(), 0) if known.fresh_as_of else None
        return Condition(known, self.name_of(table), state, reason, lag, is_alarming and not is_catching_up)
