"""Forgetting a person: the deletes in MySQL, the call of `erase`, and what it has to remove."""

import rowferry
from tests.faults.machine.judge import Call
from tests.faults.machine.markers import hashed, marker_of


class Erasures:
    def __init__(self, calls):
        self.calls, self.judge, self.writer, self.chance = calls, calls.judge, calls.writer, calls.chance
        self.source, self.model = calls.source, calls.model

    def erase(self):
        if not (chosen := self._some_row()):
            return
        table, id = chosen
        with self.writer.committing(table.database) as transaction:
            self._delete(transaction, table, id)
        for copy in self._copies_of(table):
            self._erase(copy, id, self._descendants(copy, {id}, surely=True) | {copy: {id}})

    def erase_the_past(self):
        if not (chosen := self._some_row()):
            return
        table, id = chosen
        if id in table.rows:
            with self.writer.committing(table.database) as transaction:
                self.writer.update(transaction, table, id)
            copy = self._copies_of(table)[0]
            self._erase(copy, id, {copy: {id}}, past=True)

    def _some_row(self):
        """Mostly one that has children. Erasure waits for a table that cannot go on, which is not tried here."""
        call = Call(self.source.tick, is_guarded=True)
        if any(self.judge.may_fail(call, copy) for copy in self.calls.read_copies):
            return None
        copies = [copy for copy in self.calls.read_copies if copy.contents.rows]
        if not copies:
            return None
        copy = copies[0] if self.chance.random() < 0.5 else self.chance.choice(copies)
        return copy.table, self.chance.choice(sorted({row["id"] for row in copy.contents.rows}))

    def _copies_of(self, table):
        """The table's own, and those that it left behind under former names."""
        alike = [c for c in self.model.copies if (c.table.database, c.table.family) == (table.database, table.family)]
        return [c for c in alike if c.table is table] + [c for c in alike if not c.table.exists and c.contents.rows]

    def _delete(self, transaction, table, id):
        if self.chance.random() < 0.3:  # by hand, as an application does
            for child in self._children(table):
                transaction.write(child, f"DELETE FROM {child} WHERE {child.columns['parent']} = %s", [id])
        transaction.write(table, f"DELETE FROM {table} WHERE id = %s", [id])

    def _children(self, table):
        tables = self.source.tables(table.database)
        is_original = table is next(each for each in tables if each.family == table.family)
        return [each for each in tables if each.parent == table.family and is_original]

    def _descendants(self, copy, ids, *, surely):
        """Rows that MySQL lacks must go if the warehouse links them to the person. Any that ever did so may."""
        found = {}
        for child in self.model.copies:
            table = child.table
            if not (table.database == copy.table.database and table.parent == copy.table.family):
                continue
            if not surely:
                own = {row["id"] for row in table.written if row["parent"] in ids}
            elif copy.table.exists and table in self._children(copy.table) and self.judge.is_read(child):
                own = {row["id"] for row in child.contents.rows if row["parent"] in ids} - table.rows.keys()
            else:
                continue
            found |= {child: own} | self._descendants(child, own, surely=surely)
        return found

    def _erase(self, copy, id, due, **options):
        table, call = copy.table, Call(self.source.tick, "part", is_complete=False, is_guarded=True)
        if self.calls.config.has_many_sources:
            options["source"] = table.database
        self.source.tell(f"  erase({table.name}, id={id!r}, {options})")
        alike = [c for c in self.model.copies if (c.table.database, c.table.family) == (table.database, table.family)]
        call.passed_over = self._descendants(copy, {id}, surely=False) | {each: {id} for each in alike}
        try:
            with self.calls.open() as replication:
                assert replication.erase(table.name, [{"id": id}], yes=True, **options).erased
        except rowferry.RowferryError as error:
            self.source.tell(f"  -> {error}")
            assert self._may_refuse(call, copy, id), f"`erase` failed: {error}"
            call.passed_over, due = {}, {}
        for each, ids in due.items():
            self._forbid(each, ids, keeps_present_row="past" in options)
        before = {each: each.contents for each in call.passed_over}
        self.judge.check(call)
        for each, ids in call.passed_over.items():
            self._check_rest(each, ids, due.get(each, ()), before[each], is_past="past" in options)

    def _may_refuse(self, call, copy, id):
        return any(self.judge.may_fail(call, each) for each in self.calls.read_copies)

    def _forbid(self, copy, ids, *, keeps_present_row):
        def markers(rows):
            return {marker_of(value) for row in rows if row["id"] in ids for value in row.values()} - {None}

        # A row that took another key has new markers, so none is shared with a row that stays.
        erased = markers(copy.table.written) - markers(copy.table.rows.values() if keeps_present_row else ())
        target = self.model.target(copy.table.name)
        target.erased |= erased | set(map(hashed, erased))
        target.traces -= target.erased

    def _check_rest(self, copy, ids, due, before, *, is_past):
        for id in ids:
            rows, now = [row for row in copy.contents.rows if row["id"] == id], copy.table.rows.get(id)
            if id in due:
                left = [row for row in rows if not (is_past and row["n"] == now["n"])]
                assert not left, f"{copy.table}: `erase` has left {left[:3]}"
            elif now and copy.table.exists and self.judge.is_read(copy):
                entry = self.calls.config.entry_of(copy.table.name)
                was_live = any(row["id"] == id and row["n"] == now["n"] for row in before.table if not row.is_flagged)
                is_live = any(row["id"] == id for row in copy.contents.table)
                assert is_live or not (was_live and entry.wants(now)), (
                    f"{copy.table}: `erase` took {id}, which MySQL has"
                )
            copy.erased_at[id] = self.source.tick
