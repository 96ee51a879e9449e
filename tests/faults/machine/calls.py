"""Calls of the engine, all through `rowferry.Replication`, some with a fault or a write in their midst."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

import rowferry
from tests.faults.machine import bounds
from tests.faults.machine.connections import Connections, Interruption, Killed
from tests.faults.machine.judge import Call
from tests.faults.machine.source import START

_LONGEST_CALL = timedelta(minutes=2)
_YEAR = 365 * 86400


class Calls:
    def __init__(self, servers, judge, writer, chance):
        self.servers, self.judge, self.writer, self.chance = servers, judge, writer, chance
        self.source, self.config, self.model = judge.source, judge.config, judge.model
        self._text = None

    def open(self, connections=None):
        if (text := self.config.text(self.source)) != self._text:
            self.config.path.write_text(text)
            self.source.tell(
                f"  config: {text[text.index('tables:') :] if self._text else text}".replace("\n", "\n    ")
            )
            self._text = text
        self.source.horizon = self.source.clock
        connections = connections or Connections(self.servers)
        return rowferry.Replication(self.config.path, connections=connections, timeout=_LONGEST_CALL)

    def copy_named(self, source):
        return next(copy for copy in self.model.copies if source.endswith(str(copy.table)))

    @property
    def read_copies(self):
        return [copy for copy in self.model.copies if self.judge.is_read(copy)]

    # Runs

    def run(self, **options):
        call = self._call()
        self._run(call, **options)
        self.judge.check(call)

    def run_part(self):
        """One table, or one source."""
        if not self.read_copies:
            return
        table, call = self.chance.choice(self.read_copies).table, self._call()
        if self.config.has_many_sources and self.chance.random() < 0.7:
            options = {"sources": table.database}
            call.chosen = [copy for copy in self.model.copies if copy.table.database == table.database]
        else:
            options = {"tables": table.name}
            call.chosen = [copy for copy in self.model.copies if copy.table.name == table.name]
            call.kind = self.chance.choice(["run", "reload"])
        self._run(call, reload=call.kind == "reload", **options)
        self.judge.check(call)

    def run_for_a_day(self):
        call, days = self._call(), (self.source.clock - START).days
        call.day = START + timedelta(days=self.chance.choice([days, days - 1, self.chance.randint(0, days)]))
        self._run(call, date=call.day.date())
        self.judge.check(call)

    def run_and_fail(self):
        fault = self.chance.choice([*[Connections.kill] * 3, Connections.cut_redshift, Connections.cut_mysql])
        call, interruption = self._call(), self._some_point(fault)
        self.source.tell(f"  {fault.__name__} {interruption}")
        connections = Connections(self.servers, interruption)
        with suppress(Killed):
            self._run(call, connections)
        with connections.paused():
            call.is_disturbed = interruption.has_happened
            call.is_complete &= not connections.is_killed
        self.judge.check(call)

    def run_among_writes(self):
        interruption = Interruption("mysql", "", self.chance.randint(5, 60), True, lambda _: self._write_a_little())
        self.source.tell(f"  writes {interruption}")
        self.run(connections=Connections(self.servers, interruption))

    def run_and_be_overtaken(self):
        """A second run reads later, and loads first."""
        call = self._call()

        def overtake(_):
            self._write_a_little()
            self._run(call)

        self._run(call, Connections(self.servers, Interruption("redshift", "COPY", 1, False, overtake)))
        call.loaded -= call.errors.keys()
        self.judge.check(call)

    def run_beside_xa(self):
        with self.writer.prepared(self.servers.other_mysql.cursor()):
            self.run()

    def run_under_a_wrong_clock(self):
        call, shift = self._call(), self.chance.choice([_YEAR, 86400, -10 * _YEAR])
        self.source.tell(f"  MySQL's clock is off by {shift} seconds")
        self._run(call, Connections(self.servers, clock_shift=shift))
        self.judge.check(call)

    def follow(self, between_loads):
        """It has caught up when a row that was written last has arrived."""
        entries = {copy: self.config.entry_of(copy.table.name) for copy in self.read_copies}
        followed = [copy for copy, entry in entries.items() if entry.mode == "binlog"]
        is_unsure = any(self.judge.is_read(copy) is None for copy in self.model.copies)
        if not followed or is_unsure or (self.config.is_consistent and len(followed) < len(entries)):
            self.run()
            return
        connections, deadline = Connections(self.servers), time.monotonic() + _LONGEST_CALL.total_seconds()
        with self.open(connections) as replication:
            loads = replication.follow(interval=timedelta(0), is_stopped=lambda: time.monotonic() > deadline)
            with closing(loads):
                for is_first in (True, False):
                    with connections.paused():
                        call = Call(self.source.tick, chosen=followed, is_guarded=True)
                        if not is_first:
                            between_loads()
                        awaited = self._write_last_rows(followed)
                    self._await(loads, call, awaited)
                    if call.errors:
                        break
                    with connections.paused():
                        self.judge.check(call)
        if call.errors:
            call.is_complete = False
            self.judge.check(call)

    def run_another_source(self):
        """A config with the same target for another table has to be refused."""
        held = [copy.table for copy in self.read_copies if copy.contents.table]
        if self.config.has_many_sources or len(held) < 2:
            return
        path, (table, other) = self.config.path.with_name("other.yaml"), self.chance.sample(held, 2)
        self.source.tell(f"  {other.name} into {table.name}")
        path.write_text(self.config.text_for(other.name, target=table.name))
        connections = Connections(self.servers)
        with suppress(rowferry.RowferryError), rowferry.Replication(path, connections=connections) as replication:
            replication.run() if self.chance.random() < 0.5 else replication.verify(True, allow_mass_delete=True)
        self.judge.check_nothing_changed()

    def run_with_a_column_revoked(self):
        """It must not pass for a dropped one."""
        shown = [copy for copy in self.read_copies if "note" not in self.model.hiding(copy.table.name)]
        if not (copies := [copy for copy in shown if copy.contents.table and self.model.is_settled(copy.table.name)]):
            return
        table, user = self.chance.choice(copies).table, self.source.databases[0]
        others = ", ".join(name for role, name in table.columns.items() if role != "note")
        self.source.execute(f"CREATE USER {user} IDENTIFIED BY '{user}'")
        self.source.execute(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}")
        self.source.execute(f"GRANT SELECT ({others}) ON {table} TO {user}")
        login = self.servers.mysql_login | {"user": user, "password": user}
        call = Call(self.source.tick)
        self._run(call, Connections(replace(self.servers, mysql_login=login)), tables=table.name)
        self.source.execute(f"DROP USER {user}")
        assert not call.loaded, f"{table} was loaded without a column"
        self.model.note_attempt()
        self.judge.check_nothing_changed()

    # Proof

    def verify(self):
        """Each verdict has to be true."""
        call = Call(self.source.tick, "part")
        for report in self._outcomes(lambda replication: replication.verify()):
            copy = self.copy_named(report.source)
            self.source.tell(f"  {copy.table}: {report.error or report.outcome}")
            if report.error or not self.judge.is_read(copy):
                assert not (self.model.is_settled(copy.table.name) and not self.judge.may_fail(call, copy)), (
                    report.error
                )
                continue
            wrong = bounds.differences(self.judge.load_of(copy, call, call.since), copy.contents)
            assert report.outcome != "match" or len(wrong) <= report.pending, f'"match" is untrue: {copy.table} {wrong}'
            is_tidy = not copy.damaged and not any(row.is_flagged for row in copy.contents.table)
            is_right = is_tidy and not wrong and self.model.is_settled(copy.table.name) and copy.seen == call.since
            assert report.outcome != "differs" or not is_right, f'"differs" is untrue: {report}'
        self.model.note_attempt()

    def repair_one_table(self):
        """With changes pending, which it may bring or leave."""
        if copies := [copy for copy in self.read_copies if self.model.is_settled(copy.table.name)]:
            self._repair(
                Call(self.source.tick, "part", is_complete=False), tables=self.chance.choice(copies).table.name
            )

    def run_and_repair(self):
        """Whatever came before, this leaves every table that can go on equal to its source."""
        self._run(call := Call(self.source.tick))
        self.judge.check(call)
        if not call.errors:
            self._repair(Call(self.source.tick, "repair", chosen=list(call.loaded)))

    def damage(self):
        """Someone edits the warehouse."""
        if not (copies := [copy for copy in self.read_copies if copy.contents.table]):
            return
        copy, warehouse = self.chance.choice(copies), self.judge.warehouse
        row, table = self.chance.choice(sorted(copy.contents.table, key=repr)), copy.table
        target, letter = f"{warehouse.schema}.{table.name}", table.family[0]
        edit = self.chance.choice([f"DELETE FROM {target}", f"UPDATE {target} SET {letter}_n = -{letter}_n"])
        sql = f"{edit} WHERE id = %s AND {letter}_n = %s"
        self.source.tell(f"  in Redshift: {sql % (row['id'], row['n'])}")
        warehouse.execute(sql, [row["id"], row["n"]])
        warehouse.look()
        copy.contents = warehouse.contents(table.name, table.database)
        copy.damaged.add(row["id"])

    def _call(self):
        return Call(self.source.tick, is_guarded=self.chance.random() < 0.3)

    def _outcomes(self, method, connections=None):
        with self.open(connections) as replication:
            try:
                return method(replication)
            except rowferry.TablesFailedError as failure:
                return failure.results

    def _run(self, call, connections=None, **options):
        options["allow_mass_delete"] = not call.is_guarded
        self.source.tell(f"  run({', '.join(f'{name}={value}' for name, value in options.items() if value)})")
        try:
            self._note(call, self._outcomes(lambda replication: replication.run(**options), connections))
        except rowferry.RowferryError as error:
            self.source.tell(f"  -> {error}")
            call.errors |= dict.fromkeys(self.read_copies, str(error))

    def _repair(self, call, **options):
        self.source.tell(f"  verify(repair=True, {options})")
        for report in self._outcomes(lambda each: each.verify(repair=True, allow_mass_delete=True, **options)):
            copy = self.copy_named(report.source)
            self.source.tell(f"  -> {copy.table}: {report.error or report.outcome}")
            if report.error:
                call.errors[copy] = report.error
            elif call.kind == "repair" and copy in call.chosen:
                assert report.outcome in ("match", "repaired", "nothing compared"), f"after a repair: {report}"
                call.loaded.add(copy)
        self.judge.check(call)

    def _note(self, call, results):
        for result in results:
            copy = self.copy_named(result.source)
            self.source.tell(f"  -> {copy.table}: {result.error or result.outcome} {' '.join(result.warnings)}")
            if result.error:
                call.errors[copy] = result.error
            elif result.outcome in ("loaded", "superseded", "already loaded"):
                call.loaded.add(copy)

    def _some_point(self, action):
        verb, most = self.chance.choice(
            [("", 80), ("COPY", 3), ("INSERT", 9), ("DELETE", 4), ("UPDATE", 4), ("COMMIT", 2), ("COMMIT", 4)]
        )
        server = "mysql" if action is Connections.cut_mysql or (not verb and self.chance.random() < 0.5) else "redshift"
        verb, most = ("", 60) if server == "mysql" else (verb, most)
        return Interruption(server, verb, self.chance.randint(1, most), self.chance.random() < 0.5, action)

    def _write_a_little(self):
        for _ in range(3):
            self.source.horizon = self.source.clock
            self.writer.transact()
        self.source.horizon = self.source.clock

    def _write_last_rows(self, followed):
        awaited = {}
        for copy in {copy.table.database: copy for copy in followed}.values():
            awaited[copy] = self.writer.new_id(copy.table)
            with self.writer.committing(copy.table.database) as transaction:
                self.writer.insert(
                    transaction, copy.table, awaited[copy], ok=1, n=3 * 10**6 + 3 * self.source.number() + 1
                )
        return awaited

    def _await(self, loads, call, awaited):
        warehouse = self.judge.warehouse
        for results in loads:
            self._note(call, results)
            if call.errors:
                return
            awaited = {c: id for c, id in awaited.items() if not (c in call.loaded and warehouse.has(c.table.name, id))}
            if not awaited:
                call.since, call.loaded = self.source.tick, set(call.chosen)
                return
        raise AssertionError(f"`follow` has not brought {list(awaited.values())}")
