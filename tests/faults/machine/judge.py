"""Looks at the warehouse after each call of the engine, and holds it against the rules."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.faults.machine import bounds
from tests.faults.machine.bounds import WrongRowsError
from tests.faults.machine.loads import Load
from tests.faults.machine.values import Values

_UNCHANGED = -1


@dataclass
class Call:
    """What the engine was asked, and what it answered."""

    since: int
    kind: str = "run"
    day: datetime | None = None
    chosen: list | None = None  # the copies; by default all
    is_guarded: bool = False  # against mass deletes
    loaded: set = field(default_factory=set)  # by the engine's word
    errors: dict = field(default_factory=dict)
    loaded_by_one: set = field(default_factory=set)  # of two runs; the other has an error
    quiet: set = field(default_factory=set)  # they have not changed, so `follow` may leave them alone
    is_complete: bool = True  # each table that it reads is loaded or has an error
    is_disturbed: bool = False  # a fault explains any error
    is_erasure: bool = False
    passed_over: dict = field(default_factory=dict)  # by copy, the ids whose rows another check looks after


class Judge:
    def __init__(self, source, config, model, warehouse, has_large_tables):
        self.source, self.config, self.model, self.warehouse = source, config, model, warehouse
        self.has_large_tables = has_large_tables  # they are copied in pieces, and hold up no other

    def check(self, call):
        self.warehouse.look()
        self.source.keyless.check(call)
        first_met = [name for name in self.source.names if not self.model.target(name).was_met]
        self.model.note_attempt()
        instants, loaded = defaultdict(dict), defaultdict(list)
        for copy in self.model.copies:
            after = self.warehouse.contents(copy.table.name, copy.table.database)
            entry = self.config.entry_of(copy.table.name)
            if entry and entry.mode == "binlog" and not self.config.has_many_sources:
                copy.contents = self.warehouse.in_present_names(copy.table.name, copy.contents)
            self._check_answer(call, copy)
            ticks = self._ticks_shown(call, copy, after)
            if self._moves_with_others(call, copy):
                instants[copy.table.database][copy.table.name] = ticks
            loaded[copy.table.name].append((copy, after, ticks))
        for database, ticks in instants.items():
            assert set.intersection(*ticks.values()), f"{database}'s tables have not moved together: {ticks}"
        for name, copies in loaded.items():
            has_moved = [self._note(call, *each) for each in copies]
            if any(has_moved):
                self.model.note_load(name, of_all_sources=all(has_moved))
        if call.is_complete and not (call.errors or call.chosen) and call.kind == "run":
            self.model.note_whole_run(first_met)
        self.model.assert_nothing_leaks(self.warehouse.traces())

    def check_nothing_changed(self):
        self.warehouse.look()
        for copy in self.model.copies:
            after = self.warehouse.contents(copy.table.name, copy.table.database)
            bounds.check_unchanged(self.values_of(copy), copy.contents, after)

    def load_of(self, copy, call, tick):
        entry = self.config.entry_of(copy.table.name)
        kind = "run" if call.kind == "reload" and copy not in call.chosen else call.kind
        day = None if self.config.is_consistent else call.day
        has_log = copy.seen is not None and self.source.purged_at <= copy.seen
        is_polled = entry.mode not in ("binlog", "replace") and not self.config.is_consistent
        begun_at, read_from = (copy.begun_at, call.since) if is_polled and self.has_large_tables else (None, None)
        since = call.since if begun_at is None else begun_at
        return Load(copy, entry, self.values_of(copy), kind, since, tick, day, has_log, begun_at, read_from)

    def values_of(self, copy):
        table = copy.table
        is_reshaped = copy.shape != self.model.shape(table)
        entry = self.config.entry_of(table.name)
        has_list = bool(entry and entry.listed)
        return Values(table.columns, self.model.hiding(table.name), self.config.on_unfit, has_list, is_reshaped)

    def is_read(self, copy):
        return copy.table.exists and self.model.is_read(copy.table.name)

    def may_fail(self, call, copy):
        """Under `consistent`, one table's reason is that of all."""
        others = [each for each in self.model.copies if each.table.database == copy.table.database]
        copies = others if self.config.is_consistent else [copy]
        if any(each.table.exists and self.model.is_refused(each.table.name) for each in copies):
            return True
        if any(each.table.exists and self.model.may_ask_about_a_rename(each) for each in copies):
            return True
        ticks = range(call.since, self.source.tick + 1)
        loads = (self.load_of(each, call, tick) for each in copies if self.is_read(each) is not False for tick in ticks)
        return any(_has_reason_to_stop(load, call, self.config.allow_empty) for load in loads)

    def _check_answer(self, call, copy):
        if copy in call.errors:
            assert call.is_disturbed or self.may_fail(call, copy), f"{copy.table} failed: {call.errors[copy]}"
        elif self.is_read(copy) and call.is_complete and copy in (call.chosen or [copy]) and copy not in call.quiet:
            assert copy in call.loaded, f"{copy.table} was not loaded"

    def _ticks_shown(self, call, copy, after):
        """Returns the ticks of which the copy may be a load, with _UNCHANGED if there may have been none."""
        ids = call.passed_over.get(copy, ())
        before, after = (each.without(lambda row: row["id"] in ids) for each in (copy.contents, after))
        is_in_reach = copy in (call.chosen or [copy]) or self.config.is_consistent or call.kind == "part"
        has_failed = copy in call.errors and not (call.is_disturbed or copy in call.loaded_by_one)
        may_load = self.is_read(copy) is not False and is_in_reach and not has_failed
        unloaded = before
        if self.config.has_many_sources and self.is_read(copy) is not False:
            unloaded = bounds.swept(self.values_of(copy), self.config.entry_of(copy.table.name).deletes, before, after)
        ticks, complaints = set(), []
        for tick in [_UNCHANGED, *range(call.since, self.source.tick + 1)]:
            try:
                if tick != _UNCHANGED and may_load:
                    bounds.check_load(self.load_of(copy, call, tick), before, after, ids)
                elif tick == _UNCHANGED and not (may_load and copy in call.loaded | call.loaded_by_one):
                    bounds.check_unchanged(self.values_of(copy), unloaded, after)
                else:
                    continue
                ticks.add(tick)
            except WrongRowsError as error:
                complaints.append(str(error) if tick == _UNCHANGED else f"{error}\n  (as of tick {tick})")
        waits = ", which must not be read" if self.is_read(copy) is False else ""
        assert ticks, f"{copy.table}{waits}: " + "\nOr: ".join(reversed(complaints))
        return ticks

    def _moves_with_others(self, call, copy):
        if not self.is_read(copy) or copy in call.errors or copy in call.quiet or self.may_fail(call, copy):
            return False
        is_logged = self.config.entry_of(copy.table.name).mode == "binlog"
        if self.config.is_consistent and call.kind != "part":
            return True
        if self.has_large_tables and call.is_disturbed:  # only the run's last load brings all of them level
            return False
        return is_logged and copy in (call.chosen or [copy]) and copy.shape is not None

    def _note(self, call, copy, after, ticks):
        """Returns whether it has surely been loaded."""
        entry, has_moved = self.config.entry_of(copy.table.name), _UNCHANGED not in ticks
        copy.contents = after
        if has_moved:
            copy.begun_at = None
        elif self.has_large_tables and copy.begun_at is None and (call.is_disturbed or copy in call.errors):
            copy.begun_at = call.since
        if ticks == {_UNCHANGED}:
            return False
        follows = entry.mode == "binlog" and not entry.where
        copy.follows_log = follows and (has_moved or copy.follows_log)
        copy.blind_until = max(ticks)
        if has_moved or copy.seen is None:
            copy.seen = min(ticks - {_UNCHANGED})
        is_whole = entry.mode == "binlog" or not (call.kind == "part" or (call.day and entry.mode != "replace"))
        if has_moved and is_whole:
            copy.shape, copy.columns = self.model.shape(copy.table), copy.table.columns
        if has_moved and call.kind == "repair":
            copy.damaged = set()
        return has_moved and (call.kind != "part" or entry.mode == "binlog")


def _has_reason_to_stop(load, call, allow_empty):
    wanted = {identity: row for identity, row in load.rows.items() if load.entry.wants(row)}
    if any(map(load.values.is_refused, wanted.values())):
        return True
    if load.discards and not wanted and not allow_empty:
        return True
    if load.entry.mode == "replace":
        return False
    live = [load.identity(row) for row in load.copy.contents.table if not row.is_flagged]
    loses_most = 2 * sum(identity not in wanted for identity in live) > len(live)
    if load.entry.mode == "binlog":
        is_guarded = call.is_guarded or load.copy not in (call.chosen or [load.copy])  # only named tables are let off
        return loses_most and is_guarded and not allow_empty
    return loses_most and load.entry.deletes == "remove" and call.kind != "repair"
