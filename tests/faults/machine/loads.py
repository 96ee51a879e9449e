"""What one load knows of a key: the changes that it must have seen, and those that it may have."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cached_property

from tests.faults.machine.config import Entry
from tests.faults.machine.targets import Copy
from tests.faults.machine.values import Values

LOOKBACK, DAY = timedelta(hours=1), timedelta(days=1)


@dataclass(frozen=True)
class Step:
    row: dict | None
    is_sure: bool  # the log showed it
    last: dict | None = None  # what a transaction wrote before it deleted the row


@dataclass
class Life:
    """A key's time in MySQL, from an insert to a delete."""

    rows: list = field(default_factory=list)  # from the last that the load surely knows of
    is_known: bool = False
    was_filtered: bool = False  # it has failed the `where`
    has_ended: bool = False
    has_surely_ended: bool = False


@dataclass(frozen=True)
class Load:
    """`kind` is "run", "reload", "repair" (straight after a run), or "part", which need not notice anything."""

    copy: Copy
    entry: Entry
    values: Values
    kind: str
    since: int  # the tick at which the call began
    tick: int  # the one that it is taken to show
    day: datetime | None
    has_log: bool  # all of it since the last load
    begun_at: int | None = None  # a polled table may go on with pieces from then, and catches up by its cursor
    read_from: int | None = None  # each of its pieces may show another tick from then on

    @property
    def discards(self):
        return self.entry.mode == "replace" or self.kind == "reload"

    def identity(self, row):
        return row["id"], row["made"] if self.entry.mode == "window" else None

    @cached_property
    def rows(self):
        return {self.identity(row): row for row in self.copy.table.rows_at(self.tick).values()}

    def steps(self, identity):
        """They begin with the row as it was at the last load, or for a polled table, when the call began."""
        is_polled = self.entry.mode != "binlog"
        start = self.since if is_polled or self.copy.seen is None else self.copy.seen
        first = self.copy.table.change_at(identity[0], start)
        steps = [Step(first and first.row, is_sure=False)]
        for change in (each for each in self._changes(identity) if each.tick > start):
            if self._is_shown(change, identity):
                last = None if change.row else next(filter(None, reversed(change.rows)), None)
                steps.append(Step(change.row, is_sure=True, last=last))
            else:
                within = () if is_polled else filter(None, change.rows[:-1])  # a key that returns at once has not left
                steps += [Step(row, is_sure=False) for row in (*within, change.row)]
        return [Step(None, False) if each.row and self.identity(each.row) != identity else each for each in steps]

    def lives(self, identity, held):
        lives = []
        if held:
            flagged = held.is_flagged
            lives.append(Life([held], is_known=True, has_ended=flagged, has_surely_ended=flagged))
        for step in self.steps(identity):
            if row := step.row or step.last:
                if not lives or lives[-1].has_ended:
                    lives.append(Life())
                life = lives[-1]
                life.is_known |= step.is_sure
                life.was_filtered |= not self.entry.wants(row)
                life.rows = [*(() if step.is_sure else life.rows), *filter(self.entry.wants, [row])]
                if held and held["n"] == -row["n"] and not step.is_sure:  # a cascade knows only the damaged copy
                    life.rows += filter(self.entry.wants, [row | {"n": held["n"]}])
            if not step.row and lives and not lives[-1].has_ended:
                lives[-1].has_ended, lives[-1].has_surely_ended = True, step.is_sure
        return lives

    def notices(self, identity):
        """Whether the load has to leave the key as MySQL has it."""
        mode, row, changes = self.entry.mode, self.rows.get(identity), self._changes(identity)
        if self.read_from is not None and any(each.tick > self.read_from for each in changes):
            return False
        may_be_behind = self.begun_at is not None and any(each.tick > self.begun_at for each in changes)
        if self.kind == "repair" or (self.kind == "reload" and not may_be_behind):
            return True
        if mode == "binlog" and self.copy.shape is None:
            return True
        is_new = bool(changes) and changes[-1].tick > (self.copy.seen or 0)
        if mode == "binlog":
            is_sound = identity[0] not in self.copy.damaged
            # An earlier load may have passed a delete under `deletes: keep`, and left no sign of it.
            return is_sound and bool(row or (is_new and changes[-1].tick > self.copy.blind_until))
        if self.kind == "part" or (mode != "replace" and identity[0] in self.copy.damaged):
            return False
        if mode == "replace":
            return True
        if mode == "ids":
            seen = self.tick if may_be_behind and changes[0].tick <= self.begun_at else self.copy.seen or 0
            earlier = (id for id, own in self.copy.table.changes.items() if own and own[0].tick <= seen)
            return bool(row) and identity[0] > max(earlier, default=0)
        if not (row or (mode == "window" and is_new)):
            return False
        cursor = identity[1] if mode == "window" else row["upd"]
        if cursor is None or (self.day and self.day <= cursor < self.day + DAY):
            return True
        earliest = changes[-1].horizon - LOOKBACK
        if mode == "window":
            earliest = datetime.combine(earliest, time()) - timedelta(microseconds=1)
        return not self.is_beyond_the_day(cursor) and (
            (self.copy.seen is None and not may_be_behind) or cursor > earliest
        )

    def is_beyond_the_day(self, cursor):
        return bool(self.day and cursor and self.entry.mode in ("upsert", "window") and cursor >= self.day + DAY)

    def rereads(self, cursor):
        """New columns, hiding or a new `where` have all that was loaded read again, whatever the day."""
        role = "made" if self.entry.mode == "window" else "upd"
        changes = (each for own in self.copy.table.changes.values() for each in own if each.row and each.row[role])
        loaded = (each.row[role] for each in changes if each.tick <= self.copy.blind_until)
        if self.entry.mode == "window":  # it reads whole days
            return self.values.is_reshaped and any(cursor.date() <= each.date() for each in loaded)
        return self.values.is_reshaped and any(cursor <= each for each in loaded)

    def is_purged(self, identity):
        """Whether the row is older than the source's oldest, at each tick at which the call may have looked."""
        made = identity[1]
        return [made is not None and (oldest is None or made < oldest) for oldest in self._oldest]

    @cached_property
    def _oldest(self):
        states = (self.copy.table.rows_at(tick).values() for tick in range(self.since, self.tick + 1))
        dates = ([row["made"] for row in rows if row["made"] and self.entry.wants(row)] for rows in states)
        return [min(each, default=None) for each in dates]

    def _changes(self, identity):
        changes = [each for each in self.copy.table.changes.get(identity[0], ()) if each.tick <= self.tick]
        own = [index for index, each in enumerate(changes) if each.row and self.identity(each.row) == identity]
        # In `window` mode, what the id does after this row has left is another row's matter.
        return changes[: own[-1] + 2] if own and self.entry.mode == "window" else changes

    def _is_shown(self, change, identity):
        copy = self.copy
        if not (self.has_log and copy.follows_log and self.entry.mode == "binlog" and not self.entry.where):
            return False
        is_due = change.tick > max(copy.blind_until, copy.erased_at.get(identity[0], 0)) and self.kind != "reload"
        return is_due and change.is_logged
