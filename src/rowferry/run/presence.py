"""Notes in the ledger that `follow` is at work, since `max_lag` does not hold for a table that only a DAG loads."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.load.result import Result
from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.servers import Servers

RENEWED_AFTER = timedelta(hours=1)

_ENTRIES = "_rowferry_follow"  # in place of a table's name in the ledger
_ALL_TABLES = None  # in place of a table's id


def time_between_heartbeats(*, is_serverless: bool) -> timedelta:
    """On Serverless each is billed as a minute, which comes to an hour a month."""
    return timedelta(hours=12 if is_serverless else 1)


def note_current(warehouse: Warehouse, config: Config, lags: Mapping[str, timedelta]) -> None:
    """Takes targets. The status view then shows them as fresh."""
    clock = warehouse.clock()
    entries = (
        ledger.Entry("follow", "current", source=target, read_at=clock - lag, finished_at=clock)
        for target, lag in lags.items()
    )
    ledger.record(warehouse, Target(config.target.schema_name, _ENTRIES), [*map(ledger.Row, entries)])


class Presence:
    def __init__(self, servers: Servers, *, has_all_tables: bool) -> None:
        self._servers, self._has_all_tables = servers, has_all_tables
        self._noted_at: dict[str | None, float] = {}  # by the table's id

    def renew(self, tables: Sequence[Table], loaded: Iterable[Result]) -> None:
        """Call it only while the warehouse is awake anyway. After a fault, the next call tries again."""
        ids, now = [_ALL_TABLES] if self._has_all_tables else [table.id for table in tables], time.monotonic()
        if all(id in self._noted_at and now - self._noted_at[id] < RENEWED_AFTER.total_seconds() for id in ids):
            return
        config = self._servers.config
        with suppress(RowferryError), self._servers.warehouse() as warehouse:
            clock = max((each.left_as.clock for each in loaded if each.left_as), default=None) or warehouse.clock()
            entries = (
                ledger.Entry("follow", "running", source=config.writer, finished_at=clock, note=id) for id in ids
            )
            ledger.record(warehouse, Target(config.target.schema_name, _ENTRIES), [*map(ledger.Row, entries)])
            self._noted_at = dict.fromkeys(ids, now)


@dataclass(frozen=True)
class Sightings:
    """When `follow` was last seen at work on a config's tables."""

    config: Config
    seen_at: Mapping[str | None, datetime] = field(default_factory=dict)  # by the table's id
    changed_at: Mapping[tuple[str, str], datetime] = field(default_factory=dict)  # by target and source, if later

    @classmethod
    def read(cls, warehouse: Warehouse, config: Config) -> "Sightings":
        entries = quote(config.target.schema_name, LEDGER)
        found = warehouse.rows(
            f"SELECT note, MAX(finished_at) FROM {entries} "
            "WHERE table_name = %s AND source = %s AND finished_at <= SYSDATE GROUP BY note",
            [_ENTRIES, config.writer],
        )
        if not (seen_at := {id: moment.replace(tzinfo=UTC) for id, moment in found}):
            return cls(config)
        loads = warehouse.rows(
            f"SELECT table_name, source, MAX(read_at) FROM {entries} WHERE read_at > {literal(min(seen_at.values()))} "
            "AND (rows_read > 0 OR rows_gone > 0) GROUP BY table_name, source"
        )
        return cls(config, seen_at, {(target, source): at.replace(tzinfo=UTC) for target, source, at in loads})

    def max_lag_of(self, table: Table) -> timedelta | None:
        """None for a table that goes by its schedule."""
        is_unscheduled = table.follows_log and table.schedule is None and "max_lag" in self.config.model_fields_set
        return self.config.max_lag if is_unscheduled or self.is_followed(table) else None

    def is_followed(self, table: Table) -> bool:
        seen_at = max((self.seen_at[id] for id in (_ALL_TABLES, table.id) if id in self.seen_at), default=None)
        if not (table.follows_log and seen_at):
            return False
        # `follow` would have renewed its entry with so late a load, so something else has taken the table over.
        return self.changed_at.get((table.target, table.source), seen_at) <= seen_at + 2 * RENEWED_AFTER
