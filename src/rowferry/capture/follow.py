"""Runs `binlog` tables again and again. It remembers their plans, so an unchanged table costs the warehouse nothing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache, partial

from rowferry import waiting
from rowferry.binlog.server import LogServer
from rowferry.capture.followed import Followed
from rowferry.capture.group import Capture
from rowferry.capture.options import Outcomes
from rowferry.capture.requests import noting_incomplete_log
from rowferry.config import Table
from rowferry.errors import AlteredError, BatchGoneError, RowferryError, TransientError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import placeholders, quote
from rowferry.replicate import Replicator, Result, targets
from rowferry.retries import outcome_of

SECONDS_BETWEEN_SAVES = 3600  # of the position of a table that does not change
SECONDS_BETWEEN_PLANS = 600  # of a table that does, to notice what the log does not show
SECONDS_BETWEEN_SEARCHES = 10  # for the tables that the patterns match
_REST = 20  # searches are at least so many times as far apart as one takes
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 300  # before a table that has failed is tried again
_FIRST_RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS = 1, 16
_LEAST_POLL_SECONDS = 0.05
_TIME_FOR_A_LAST_SAVE = timedelta(seconds=20)


@dataclass
class _Memory:
    followed: Followed | None = None
    plan_until: float = 0
    saved_at: float = field(default_factory=time.monotonic)
    has_failed: bool = False  # `status` says so until its next load
    was_overtaken: bool = False  # since its last load
    paused_until: float = 0
    pause: float = FIRST_PAUSE_SECONDS


def follow(
    steps: Replicator,
    find_tables: Callable[[], Sequence[Table]],
    interval: timedelta,
    timeout: timedelta,
    is_stopped: Callable[[], bool],
) -> Iterator[Outcomes[Result]]:
    """Yields the outcomes of each load. Outlasts any fault that may pass, and raises for one of the whole source."""
    pause, tables, search_at = _FIRST_RECONNECT_SECONDS, find_tables(), time.monotonic() + SECONDS_BETWEEN_SEARCHES
    may_find_more = steps.config.patterns or steps.config.source.has_many
    with closing(Follower(steps, tables)) as follower:
        while not is_stopped():
            next_at = time.monotonic() + max(interval.total_seconds(), _LEAST_POLL_SECONDS)
            try:
                with waiting.deadline(timeout, "the binary log", is_stopped):
                    if may_find_more and (began := time.monotonic()) > search_at:
                        follower.take(tables := find_tables())
                        search_at = began + max(SECONDS_BETWEEN_SEARCHES, _REST * (time.monotonic() - began))
                    outcomes = follower.advance()
                pause = _FIRST_RECONNECT_SECONDS
            except RowferryError as error:
                if is_stopped():
                    break
                outcomes = {table.id: error for table in tables}
                may_pass = error.retryable or isinstance(error, BatchGoneError)
                if pause == _LONGEST_RECONNECT_SECONDS // 2 or not may_pass:  # once, and not for a hiccup
                    follower.record_failures(outcomes)
                if not may_pass:
                    raise
                steps.connections.forget()
                next_at, pause = time.monotonic() + pause, min(2 * pause, _LONGEST_RECONNECT_SECONDS)
            if outcomes:
                yield outcomes
            with waiting.deadline(None, is_stopped=is_stopped):
                waiting.sleep(next_at - time.monotonic())
        outcomes = {}
        with suppress(RowferryError), waiting.deadline(_TIME_FOR_A_LAST_SAVE):
            outcomes = follower.advance(is_last=True) if follower.has_unsaved_files() else {}
        if outcomes:
            yield outcomes


class Follower:
    def __init__(self, steps: Replicator, tables: Sequence[Table]) -> None:
        self._capture, self._tables = Capture(steps), tables
        self._source = self._capture.new_source()
        self._memories = {table.id: _Memory() for table in tables}
        self._unlogged: str | None = None  # as the server last had it

    def close(self) -> None:
        self._source.close()

    def take(self, tables: Sequence[Table]) -> None:
        """Goes on with these tables, and keeps what it knows of those that it had."""
        same = {(t.source, t.id) for t in tables} & {(t.source, t.id) for t in self._tables}
        known = {id: self._memories[id] for _, id in same}
        self._capture, self._tables = Capture(self._capture.steps), tables
        self._memories = {table.id: known.get(table.id) or _Memory() for table in tables}

    def has_unsaved_files(self) -> bool:
        """Whether a table's stored position is in an earlier file, and no table waits for a long read."""
        known, newest = [each.followed for each in self._memories.values()], LogServer.of(self._source).end().file
        going_on = (each for each in known if each and not (each.obstacle or each.doubt))
        places = [each.stored.position.place for each in going_on if each.stored]
        return len(places) == len(known) and any(place and place.file != newest for place in places)

    def advance(self, *, is_last: bool = False) -> Outcomes[Result]:
        """Loads what is new, and returns the outcomes of the tables that were loaded or have failed."""
        for is_second_try in (False, True):
            try:
                with noting_incomplete_log(self._capture.steps):
                    outcomes = self._advance(is_last)
                break
            except RowferryError as error:
                # An ALTER, a load by another process or a connection that idled too long only need new plans.
                self._source.close()
                self._drop_plans()
                if is_second_try or not isinstance(error, BatchGoneError | TransientError):
                    raise
        for table in self._capture.out_of_date(self._tables, outcomes):  # the same, for one of many sources
            memory = self._memories[table.id]
            if table.origin and not memory.was_overtaken:
                memory.plan_until, memory.was_overtaken = 0, True
                outcomes.pop(table.id, None)
        self.record_failures(outcomes)
        now = time.monotonic()
        for memory in (self._memories[name] for name, each in outcomes.items() if isinstance(each, RowferryError)):
            memory.plan_until, memory.paused_until = 0, now + memory.pause
            memory.pause = min(2 * memory.pause, LONGEST_PAUSE_SECONDS)
        return outcomes

    def record_failures(self, outcomes: Outcomes[Result]) -> None:
        self._capture.record_failures(outcomes)
        for name, outcome in outcomes.items():
            self._memories[name].has_failed = isinstance(outcome, RowferryError)

    def _drop_plans(self) -> None:
        for memory in self._memories.values():
            memory.plan_until = 0

    def _advance(self, is_last: bool) -> Outcomes[Result]:
        server, now = LogServer.of(self._source), time.monotonic()
        if server.unlogged != self._unlogged:
            self._unlogged = server.unlogged
            self._drop_plans()
        paused = {table.id: table for table in self._tables if self._memories[table.id].paused_until > now}
        waiting_sources = {table.origin for table in paused.values() if self._capture.steps.config.consistent}
        memories = {
            t.id: self._memories[t.id] for t in self._tables if not (t.id in paused or t.origin in waiting_sources)
        }
        remembered = [id for id, each in memories.items() if each.plan_until]
        planned = self._planned(server, memories)
        end = server.end()
        is_due = partial(self._is_due, server.identity, end.file, cache(server.files), is_last)

        def is_current(each: Followed | RowferryError) -> bool:
            position = each.reached.position if isinstance(each, Followed) and each.reached else None
            is_there = position and (position.server, position.place) == (server.identity, end)
            if not (is_there and isinstance(each, Followed)):
                return False
            return not (each.obstacle or each.doubt or each.repairs or is_due(each))

        if all(map(is_current, planned.values())):
            return {}
        staged, quiet = self._capture.stage(server, planned, is_due)
        with self._capture.discarded_on_failure(staged):
            self._check_plans_have_lasted(remembered, staged)
            if any(isinstance(each, Batch) for each in staged.values()):
                self._check_loads_have_lasted([id for id in remembered if id in quiet])
            outcomes = self._capture.load(staged)
        for name, memory in memories.items():
            batch, result = staged.get(name), outcomes.get(name)
            if name in quiet and memory.followed:
                memory.followed = replace(memory.followed, reached=quiet[name])
            elif isinstance(batch, Batch) and isinstance(result, Result):
                self._memories[name] = _after_load(memory, batch, result)
        return outcomes

    def _check_plans_have_lasted(self, remembered: Sequence[str], staged: Outcomes[Batch]) -> None:
        """A table that only needs a new plan moves with the others, so all start again."""
        for outcome in map(staged.get, remembered):
            if isinstance(outcome, AlteredError):
                raise outcome

    def _check_loads_have_lasted(self, quiet: Sequence[str]) -> None:
        """A warehouse that is restored from a snapshot forgets loads. Only its own next load would tell a table so."""
        stored = (each.stored for id in quiet if (each := self._memories[id].followed))
        if not (last_loads := sorted({each.batch_id for each in stored if each and each.batch_id})):
            return
        ledger = quote(self._capture.steps.config.target.schema_name, LEDGER)
        sql = f"SELECT COUNT(DISTINCT batch_id) FROM {ledger} WHERE batch_id IN ({placeholders(last_loads)})"
        with self._capture.steps.warehouse() as warehouse:
            found = outcome_of(partial(warehouse.rows, sql, last_loads))  # the ledger itself may be gone
        if found != [(len(last_loads),)]:
            raise BatchGoneError("The warehouse has lost some loads, as after a restore from a snapshot. Run it again.")

    def _planned(self, server: LogServer, memories: dict[str, _Memory]) -> Outcomes[Followed]:
        unplanned = [t for t in self._tables if t.id in memories and not memories[t.id].plan_until]
        states = targets.made_ready(self._capture.steps, unplanned)
        fresh = self._capture.plan(server, unplanned, states) if unplanned else {}
        for name, new in fresh.items():
            memory, old = memories[name], memories[name].followed
            if isinstance(new, Followed):
                memory.followed = replace(new, reached=old.reached) if old and old.stored == new.stored else new
                memory.plan_until = time.monotonic() + SECONDS_BETWEEN_PLANS
        errors = {name: each for name, each in fresh.items() if isinstance(each, RowferryError)}
        return {name: each.followed for name, each in memories.items() if each.followed} | errors

    def _is_due(
        self, server: str, newest_file: str, files: Callable[[], list[str]], is_last: bool, followed: Followed
    ) -> bool:
        """Whether to load an unchanged table: to put news on record, or lest a restart need a purged file."""
        memory, stored = self._memories[followed.plan.described.table.id], followed.stored
        place = stored.position.place if stored and stored.position.server == server else None
        if followed.hidden_now or memory.has_failed or not place:
            return True
        is_old = time.monotonic() - memory.saved_at > SECONDS_BETWEEN_SAVES
        return place.file != newest_file and (is_last or is_old or place.file not in files())


def _after_load(memory: _Memory, batch: Batch, result: Result) -> _Memory:
    """Only an ordinary load leaves the plan good for the next."""
    write, followed = batch.write, memory.followed
    assert followed and isinstance(write, ApplyChanges)
    is_ordinary = result.outcome == "loaded" and not (write.mended or write.is_complete or result.schema_changes)
    state, signature = followed.plan.state, followed.plan.signature
    recorded = state.recorded.but(checkpoint=write.end, signature=signature, latest_read_at=batch.read_at)
    followed = Followed(replace(followed.plan, state=replace(state, recorded=recorded)), followed.source, write.end)
    return _Memory(followed, memory.plan_until if is_ordinary and time.monotonic() < memory.plan_until else 0)
