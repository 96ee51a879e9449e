"""What a run is asked to do."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from rowferry.config import Table
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.batch import Batch
from rowferry.load.deleted_keys import DeletedKeys
from rowferry.load.result import Result
from rowferry.model.window import Interval
from rowferry.outcomes import Outcomes
from rowferry.planning.plan import Plan

Display = Callable[[Table], AbstractContextManager[Progress]]


def no_display(table: Table) -> AbstractContextManager[Progress]:
    return nullcontext(no_progress)


@dataclass(frozen=True)
class Repair:
    """Rows of a polled table that are to be read again, though its cursor does not ask for them."""

    plan: Plan  # by which they were found
    conditions: Iterable[str]  # in MySQL, for a table that is loaded by key
    days: Collection[date | None]  # for one in `window` mode
    withdrawn_among: str | None = None  # the rows that may have stopped matching `where`; by default those read
    newest_in_source: datetime | None = None
    stage_deleted_keys: Callable[[str], DeletedKeys | None] = lambda folder: None


@dataclass(frozen=True)
class Request:
    """What it says of single tables is by their ids."""

    tables: Sequence[Table]
    interval: Interval | None = None  # None for all that is new
    reload: Collection[str] = ()
    adopt: Collection[str] = ()
    allow_mass_delete: Collection[str] = ()
    resync: Collection[str] = ()  # `binlog` tables that are compared with MySQL as well
    repairs: Mapping[str, Repair] = field(default_factory=dict)  # if there are any, there is one for each table
    handed_over: Outcomes[Batch | Result] | None = None  # what another process has extracted
    commits_together: bool = False  # polled tables too, though the first then waits for the last
    small: Collection[str] = ()  # polled tables whose reads are too short to be worth a commit each
    spares_unchanged: bool = True  # a table that has not changed needs no load, and keeps its position
    counts_effects: bool = False  # loads also count the new, changed and deleted rows
    leaves_large_copies: bool = False  # a `binlog` table that is large or locked, and is to be read whole, is set aside
    is_for_handover: bool = False  # it stages only, so what it sets aside is left to the load
    is_after_handover: bool = False  # it is that load
    outdated_copies: Counter[str] = field(default_factory=Counter)  # how often pieces were read in vain
    records_failures: bool = True  # in the ledger; otherwise the caller does
    is_dry_run: bool = False
    most_rows_resynced: int | None = None  # a dry run does not read a larger `binlog` table whole
    is_loading: Callable[[], bool] | None = None  # while an earlier load is, the log is read on; it may wait a moment
    made_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    timeout: timedelta | None = None  # for each group of tables
    display: Display = no_display
    progress: Mapping[str, Progress] = field(default_factory=dict)  # by target, while those are on the display

    def progress_of(self, table: Table) -> Progress:
        return self.progress.get(table.target, no_progress)
