"""One random history, made from its seed alone. A call of the engine costs most, so much happens between two."""

import random
import secrets
from dataclasses import dataclass

from tests.faults.machine.calls import Calls
from tests.faults.machine.chance import pick, varied
from tests.faults.machine.config import Config
from tests.faults.machine.edits import Editor
from tests.faults.machine.erasures import Erasures
from tests.faults.machine.faults import Faults
from tests.faults.machine.following import Following
from tests.faults.machine.judge import Judge
from tests.faults.machine.keyless import Keyless
from tests.faults.machine.migrations import Migrations
from tests.faults.machine.proofs import Proofs
from tests.faults.machine.source import Source
from tests.faults.machine.targets import Model
from tests.faults.machine.warehouse import Warehouse
from tests.faults.machine.writes import Writer

ROUNDS = 4
_SCHEMAS = [
    ["people", "orders"],
    ["people", "orders"],
    ["people", "orders", "items"],
    ["people", "orders", "tags"],
    ["people", "tags"],
]


@dataclass(frozen=True)
class Servers:
    """The sandbox, with connections that outlast a history."""

    mysql_login: dict
    redshift_login: dict
    bucket: str
    copy_role: str
    mysql: object
    other_mysql: object
    redshift: object
    s3: object


class History:
    def __init__(self, servers, seed, folder, has_large_tables=False):
        self.chance = chance = random.Random(seed)
        self.steps, name = [], f"h{secrets.token_hex(3)}"
        self.source = source = Source(servers.mysql, self.steps.append)
        self.warehouse = Warehouse(servers.redshift, servers.s3, servers.bucket, name)
        systems = {
            "source": {"database": f"{name}_*" if chance.random() < 0.3 else f"{name}_m"},
            "staging": {"bucket": servers.bucket, "prefix": name},
            "target": {"schema": name, "iam_role": servers.copy_role},
        }
        on_unfit = chance.choice(["fail", "fail", "set_aside", "truncate"])
        config = Config(folder / "machine.yaml", systems, chance.random() < 0.15, on_unfit, chance.random() < 0.7)
        self.config, model = config, Model(source, config)
        source.keyless = self.keyless = Keyless(source, config, self.warehouse, chance)
        self.writer, self.editor = Writer(source, chance), Editor(source, config, model, chance)
        self.migrations = Migrations(source, config, model, chance, name)
        self.calls = Calls(servers, Judge(source, config, model, self.warehouse, has_large_tables), self.writer, chance)
        self.faults, self.proofs, self.erasures = Faults(self.calls), Proofs(self.calls), Erasures(self.calls)
        self._settings = {}

    def play(self):
        self._begin()
        events, calls = varied(self.chance, self._events()), varied(self.chance, self._calls())
        self._do(self.chance.choice([*[self.calls.run] * 6, self.calls.run_for_a_day, self.faults.run_and_fail]))
        for _ in range(ROUNDS):
            self._happen(events)
            self._do(pick(self.chance, calls))
        self._happen(events)
        self._do(self.writer.correct_unfit_values)
        self._do(self.proofs.run_and_repair)

    def close(self):
        self.source.query("ROLLBACK")
        for name, value in self._settings.items():
            self.source.query(f"SET GLOBAL {name} = %s", [value])
        for database in self.source.databases:
            self.source.query(f"DROP DATABASE {database}")
        self.warehouse.drop()

    def _begin(self):
        compression = "log_bin_compress" if self.source.is_mariadb else "binlog_transaction_compression"
        for name, values in {"binlog_row_metadata": ["FULL", "MINIMAL"], compression: [0, 0, 1]}.items():
            self._settings[name] = self.source.query(f"SELECT @@global.{name}")[0][0]
            self.source.execute(f"SET GLOBAL {name} = %s", [self.chance.choice(values)])
        database = self.migrations.create_database()
        for name in self.chance.choice(_SCHEMAS):
            self.migrations.create_table(database, name)
        self.keyless.create_table(database)
        self.writer.fill(database)
        self.add_source()
        self.editor.begin()

    def add_source(self):
        if database := self.migrations.add_source():
            self.keyless.create_table(database)
            self.writer.fill(database)

    def follow(self):
        migrations = self.migrations
        events = {self.writer.transact: 20, self.writer.purge: 1, migrations.harmless_statement: 2}
        events |= {migrations.widen_column: 1, migrations.rotate_log: 1}
        Following(self.calls).follow(between_loads=lambda: self._happen(events))

    def _events(self):
        writer, migrations, editor = self.writer, self.migrations, self.editor
        return {
            writer.transact: 100,
            writer.purge: 3,
            writer.write_unfit_value: 2,
            writer.correct_unfit_values: 3,
            self.add_source: 1,
            migrations.add_column: 3,
            migrations.drop_column: 2,
            migrations.rename_column: 2,
            migrations.widen_column: 1,
            migrations.harmless_statement: 3,
            migrations.write_elsewhere_by_statement: 1,
            migrations.truncate: 1,
            migrations.copy_table: 1,
            migrations.rename_table: 2,
            migrations.swap_in_a_copy: 1,
            migrations.rotate_log: 1,
            migrations.purge_log: 0.5,
            self.keyless.alter: 3,
            self.keyless.truncate: 0.5,
            self.keyless.change_deletes: 1,
            self.keyless.mask: 1,
            editor.hide: 4,
            editor.list_columns: 1,
            editor.reveal: 3,
            editor.set_where: 2,
            editor.delete_a_line: 3,
            editor.delete_an_entry: 2,
            editor.name_a_table: 3,
            editor.skip: 1,
            editor.change_mode: 2,
            editor.change_deletes: 2,
            editor.switch_history: 1,
            self.proofs.damage: 1,
        }

    def _calls(self):
        calls, faults, proofs = self.calls, self.faults, self.proofs
        return {
            calls.run: 6,
            calls.run_part: 2,
            calls.run_for_a_day: 2,
            faults.run_and_fail: 4,
            faults.run_among_writes: 2,
            faults.run_and_be_overtaken: 1,
            faults.run_beside_xa: 1,
            faults.run_under_a_wrong_clock: 0.5,
            faults.run_another_source: 0.5,
            faults.run_with_a_column_revoked: 0.5,
            self.follow: 2,
            proofs.verify: 1,
            proofs.repair_one_table: 1,
            proofs.run_and_repair: 1,
            self.erasures.erase: 3,
            self.erasures.erase_the_past: 1,
        }

    def _happen(self, events):
        for _ in range(self.chance.choice([2, 8, 14, 14, 20])):
            self._do(pick(self.chance, events))

    def _do(self, step):
        self.steps.append(f"{step.__name__}, at tick {self.source.tick}")
        step()
