"""Damage to the warehouse, and the verifications and repairs that have to find it."""

from tests.faults.machine import bounds
from tests.faults.machine.judge import Call


class Proofs:
    def __init__(self, calls):
        self.calls, self.judge, self.chance = calls, calls.judge, calls.chance
        self.source, self.model = calls.source, calls.model

    def damage(self):
        """Someone edits the warehouse."""
        if not (copies := [copy for copy in self.calls.read_copies if copy.contents.table]):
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

    def verify(self):
        """Each verdict has to be true."""
        call = Call(self.source.tick, "part")
        for report in self.calls.outcomes(lambda replication: replication.verify()):
            copy = self.calls.copy_named(report.source)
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
        if copies := [copy for copy in self.calls.read_copies if self.model.is_settled(copy.table.name)]:
            self._repair(
                Call(self.source.tick, "part", is_complete=False), tables=self.chance.choice(copies).table.name
            )

    def run_and_repair(self):
        """Whatever came before, this leaves every table that can go on equal to its source."""
        self.calls.attempt(call := Call(self.source.tick))
        self.judge.check(call)
        if not call.errors:
            self._repair(Call(self.source.tick, "repair", chosen=list(call.loaded)))

    def _repair(self, call, **options):
        self.source.tell(f"  verify(repair=True, {options})")
        for report in self.calls.outcomes(lambda each: each.verify(repair=True, allow_mass_delete=True, **options)):
            copy = self.calls.copy_named(report.source)
            self.source.tell(f"  -> {copy.table}: {report.error or report.outcome}")
            if report.error:
                call.errors[copy] = report.error
            elif call.kind == "repair" and copy in call.chosen:
                assert report.outcome in ("match", "repaired", "nothing compared"), f"after a repair: {report}"
                call.loaded.add(copy)
        self.judge.check(call)
