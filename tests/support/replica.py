"""The `replica` fixture: one MySQL database replicated into one warehouse schema."""

import json
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial

import pytest
import yaml

from rowferry.capture.group import Capture, repair_in_group
from rowferry.capture.options import Options
from rowferry.config import load_config
from rowferry.plan.window import Interval
from rowferry.replicate import Replicator
from rowferry.verify import verify
from tests.support.calling import rowferry


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Replica:
    """Methods work on the config's first table unless they are given another."""

    def __init__(self, mysql, warehouse, sandbox, connections, folder):
        self.mysql, self.warehouse, self.sandbox, self.connections = mysql, warehouse, sandbox, connections
        self.path = folder / "replica.yaml"
        self.replicator = None

    def configure(self, tables=None, *, top=None, **options):
        """`configure(mode="upsert", cursor="upd")` is short for `configure({"t": {...}})`."""
        document = {
            "name": "test",
            "source": {"database": self.mysql.name},
            "staging": {"bucket": self.sandbox.bucket},
            "target": {"schema": self.warehouse.schema, "iam_role": self.sandbox.copy_role},
            "tables": tables or {"t": options},
        }
        for key, value in (top or {}).items():
            document[key] = document.get(key, {}) | value if isinstance(value, dict) else value
        self.path.write_text(yaml.safe_dump(document, sort_keys=False))
        return self.reopen()

    def reopen(self):
        """Starts afresh, as a new process would."""
        self.close()
        self.config = load_config(self.path)
        self.replicator = Replicator(self.config, self.connections)
        return self

    def close(self):
        if self.replicator:
            self.replicator.close()

    @contextmanager
    def mysql_clock_shifted(self, seconds):
        """Needs a login that is no administrator's, since `init_connect` passes those by."""
        self.mysql.run(f"SET GLOBAL init_connect = 'SET timestamp = UNIX_TIMESTAMP() + {seconds}'")
        try:
            with self.reopen().replicator.source() as source:
                assert abs((source.clock() - datetime.now(UTC)).total_seconds() - seconds) < 60
            yield
        finally:
            self.mysql.run("SET GLOBAL init_connect = ''")
            self.reopen()

    def table(self, name=None):
        return self.config.table(name) if name else self.config.tables[0]

    def interval(self, first, last=None):
        """Days are ISO text; None is "up to now"."""
        if first is None:
            return None
        return Interval.of_days(date.fromisoformat(first), date.fromisoformat(last or first), self.config.zone)

    def run(self, first=None, last=None, *, table=None, **options):
        if self.table(table).follows_log:
            return self.capture(self.table(table).label, **options)[0]
        return self.replicator.run(self.table(table), self.interval(first, last), **options)

    def capture(self, *tables, **options):
        """Runs these `binlog` tables, or all. Returns their results, or raises the first one's error."""
        chosen = self.config.select(tables or None)
        named = {option: [table.target for table in chosen] for option, is_set in options.items() if is_set}
        outcomes = Capture(self.replicator, Options(**named)).run(chosen)
        for error in (each for each in outcomes.values() if isinstance(each, Exception)):
            raise error
        return [outcomes[table.target] for table in chosen]

    def extract(self, first=None, last=None, *, table=None):
        plan = self.replicator.plan(self.table(table), self.interval(first, last))
        return self.replicator.extract(self.replicator.with_ids(plan))

    def extract_changes(self):
        """The batches of all tables, which are in `binlog` mode, by target."""
        return Capture(self.replicator).extract(self.config.tables)

    def load(self, batch, *, table=None):
        return self.replicator.load(self.table(table), batch)

    def verify(self, *, table=None, **options):
        chosen = self.table(table)
        group = self.config.tables if self.config.consistent else [chosen]
        mend = partial(repair_in_group, self.replicator, group, chosen, options.get("allow_mass_delete", False))
        return verify(self.replicator, chosen, mend=mend, **options)

    def target(self, table=None):
        """The target's quoted name."""
        return f"{quoted(self.warehouse.schema)}.{quoted(self.table(table).target)}"

    def companion(self, suffix, table=None):
        return f"{quoted(self.warehouse.schema)}.{quoted(f'{self.table(table).target}_{suffix}')}"

    def rows(self, columns, *, table=None, deleted=False):
        """The target's live rows, or its flagged and archived ones, in the order of the first column."""
        sql = f"SELECT {columns} FROM {self.target(table)} WHERE _rowferry_deleted_at IS {'NOT ' * deleted}NULL"
        if deleted and self.warehouse.columns(f"{self.table(table).target}_deleted"):
            sql += f" UNION ALL SELECT {columns} FROM {self.companion('deleted', table)}"
        return self.warehouse.rows(f"{sql} ORDER BY 1")

    def versions(self, columns, *, table=None):
        return self.warehouse.rows(
            f"SELECT {columns} FROM {self.companion('history', table)} ORDER BY id, _rowferry_version"
        )

    def ids(self, **options):
        return [id for (id,) in self.rows("id", **options)]

    def command(self, command, *arguments):
        return [sys.executable, "-m", "rowferry", command, str(self.path), *arguments]

    def cli(self, command, *arguments, env=None):
        """Runs the real command on this config, in a process of its own."""
        return subprocess.run(self.command(command, *arguments), capture_output=True, text=True, env=env, check=False)

    def call(self, command, *arguments, env=None):
        """The same in this process, which is quicker."""
        return rowferry(command, self.path, *arguments, env=env)

    def cli_json(self, command, *arguments):
        return json.loads(self.cli(command, *arguments, "--json").stdout)


@pytest.fixture
def replica(mysql, warehouse, sandbox, connections, tmp_path):
    replica = Replica(mysql, warehouse, sandbox, connections, tmp_path)
    yield replica
    replica.close()


@pytest.fixture
def init(mysql, warehouse, sandbox, tmp_path):
    """Runs `rowferry init > config.yaml`, and gives the file."""

    def run(*more, database=None, env=None):
        places = ["--database", database or mysql.name, "--bucket", sandbox.bucket, "--schema", warehouse.schema]
        done = rowferry("init", *places, *more, env=env)
        assert done.status == 0, done.text
        (tmp_path / "config.yaml").write_text(done.out)
        return tmp_path / "config.yaml"

    return run
