"""What the copies of `Writer`'s tables must hold, from plain SELECTs on both databases and none of rowferry's code."""

from collections import Counter
from dataclasses import dataclass, field

from tests.faults.binlog_writer import TABLES, UNFIT
from tests.faults.oracle import HistoryOracle, assert_no_secret_remains, columns_of, masked

CONDITIONS = {None: lambda n: True, "n % 3 > 0": lambda n: n % 3 > 0, "MOD(n, 2) = 0": lambda n: n % 2 == 0}


@dataclass
class Copy:
    """One table's options, and what is known of its copy."""

    deletes: str
    where: str | None = None
    history: bool = False
    mode: str = "binlog"
    hiding: str | None = None
    is_hidden: bool = False  # a run has applied `hiding`
    is_mixed: bool = False  # an upsert has written, so it need not be one state of the source
    is_damaged: bool = False
    may_be_reloaded: bool = False  # one was asked for, and the next load that succeeds does it
    state: int = 0  # the earliest of the source's states that it may show
    held: set = field(default_factory=set)  # keys, live, flagged or archived
    past_conditions: set = field(default_factory=set)

    def options(self):
        hiding = {None: {}, "exclude": {"exclude": "secret"}}.get(self.hiding, {"mask": {"secret": self.hiding}})
        options = {"mode": self.mode, "cursor": "upd", "deletes": self.deletes, "where": self.where}
        return options | hiding | {"history": self.history}

    @property
    def keeps_deleted_rows(self):
        return self.deletes == "keep" or self.mode == "upsert"


class LogOracle:
    def __init__(self, replica, s3, writer, copies):
        self.replica, self.s3, self.writer, self.copies = replica, s3, writer, copies
        self._created = set()
        self._histories = {table: HistoryOracle(replica, table, "id") for table in TABLES}

    def target_rows(self, table, columns="n, v, parent_id, upd"):
        """The live rows and the flagged ones, by key."""
        if table not in self._created and not columns_of(self.replica.warehouse, table):
            return {}, {}
        self._created.add(table)
        rows = self.replica.warehouse.rows(
            f"SELECT id, _rowferry_deleted_at, {columns} FROM {self.replica.target(table)}"
        )
        assert len({id for id, *_ in rows}) == len(rows), f"{table} has a key twice"
        return [{id: tuple(rest) for id, at, *rest in rows if bool(at) == flagged} for flagged in (False, True)]

    def differing_keys(self, table):
        """Compares every column with MySQL's present rows."""
        copy = self.copies[table]
        names = ["n", "v", "parent_id", "upd", *self.writer.added[table], *["secret"] * (copy.hiding != "exclude")]
        source = self.replica.mysql.rows(f"SELECT id, {', '.join(names)} FROM {table}")
        expected = {id: tuple(row) for id, *row in source if CONDITIONS[copy.where](row[0])}
        if copy.hiding in ("null", "hash"):
            expected = {id: (*row[:-1], masked(row[-1], copy.hiding)) for id, row in expected.items()}
        if not set(names) <= columns_of(self.replica.warehouse, table):
            return {id: (row, "a column is missing") for id, row in expected.items()}
        live, _ = self.target_rows(table, ", ".join(names))
        keys = expected.keys() if copy.keeps_deleted_rows else expected.keys() | live.keys()
        return {id: (expected.get(id), live.get(id)) for id in keys if expected.get(id) != live.get(id)}

    def has_unfit_value(self, table, since):
        is_wanted = CONDITIONS[self.copies[table].where]
        rows = (row for state in self.writer.states[since:] for row in state[table].values())
        return any(v == UNFIT and is_wanted(n) for n, v, *_ in rows)

    def assert_equal(self, table):
        differing = self.differing_keys(table)
        assert not differing, f"{table} differs, as key: (source, copy): {str(differing)[:2000]}"

    def assert_one_instant(self, tables, since):
        """The tables show the same one of the source's states, which is number `since` or a later one."""
        intact = (table for table in tables if not self.copies[table].is_damaged)
        shown = {table: self._states_shown(table, self.target_rows(table)[0], since) for table in intact}
        assert not shown or set.intersection(*shown.values()), f"no one state from {since} on is shown: {shown}"

    def assert_invariants(self):
        for table in TABLES:
            copy, (live, flagged) = self.copies[table], self.target_rows(table)
            archived, past = (self._past_rows(table, suffix) for suffix in ("deleted", "history"))
            versions = {n for n, *_ in (live | flagged).values()} | {n for _, n in archived + past}
            self._histories[table].assert_sound(is_current=not copy.is_damaged)
            assert not versions & self.writer.uncommitted, f"{table} has values that were never committed"
            assert copy.deletes == "flag" or not flagged, f"{table} has flagged rows"
            held = live.keys() | flagged.keys() | {id for id, _ in archived}
            may_lose_rows = copy.deletes == "remove" or copy.may_be_reloaded
            assert may_lose_rows or copy.held <= held, f"{copy.held - held} vanished from {table}"
            copy.held = held
            if archived and len(copy.past_conditions) == 1:  # with another `where`, an unchanged row may return
                self._assert_archived_once(table)
            if copy.is_hidden:
                assert_no_secret_remains(self.replica, self.s3, table)
            if not (copy.is_mixed or copy.is_damaged):
                shown = self._states_shown(table, live, copy.state)
                assert shown, f"{table} shows no state that the source has had since number {copy.state}: {live}"
                copy.state = min(shown)

    def _assert_archived_once(self, table):
        tables = self.replica.target(table), self.replica.companion("deleted", table)
        rows = Counter(row for each in tables for row in self.replica.warehouse.rows(f"SELECT id, n, upd FROM {each}"))
        twice = [row for row, times in rows.items() if times > 1]
        assert not twice, f"{table} and its archive have these rows twice: {twice}"

    def _past_rows(self, table, suffix):
        exists = columns_of(self.replica.warehouse, f"{table}_{suffix}")
        return (
            self.replica.warehouse.rows(f"SELECT id, n FROM {self.replica.companion(suffix, table)}") if exists else []
        )

    def _states_shown(self, table, live, since):
        copy = self.copies[table]

        def shows(rows, where):
            wanted = {id: row for id, row in rows.items() if CONDITIONS[where](row[0])}
            return wanted.items() <= live.items() if copy.deletes == "keep" else wanted == live

        states = list(enumerate(self.writer.states))[since:]
        return {number for number, state in states if any(shows(state[table], each) for each in copy.past_conditions)}
