"""The `replica` fixture: one MySQL database replicated into one warehouse schema."""

import json
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime

import pytest
import yaml

from rowferry import Replication, RowferryError, TablesFailedError
from rowferry.config import load_config
from rowferry.discover.discovery import discover
from rowferry.errors import BatchGoneError
from rowferry.model.window import Interval
from rowferry.planning.plan import plan_table
from rowferry.redshift.session import Target
from rowferry.run import query
from rowferry.run.follower import Follower
from rowferry.run.groups import commit_groups
from rowferry.run.handover import Listing
from rowferry.run.loading import load
from rowferry.run.planner import plan
from rowferry.run.reads import extract_all, read_rows
from rowferry.run.request import Request
from rowferry.run.runner import extract_and_load, run
from tests.support.calling import rowferry


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def raising(outcomes):
    for error in (each for each in outcomes.values() if isinstance(each, RowferryError)):
        raise error
    return outcomes


def first_error_raised(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except TablesFailedError as failure:
        raise failure.errors[0] from None


class Cycles:
    """`follow`, one cycle at a time."""

    def __init__(self, catalog):
        self.catalog, self.follower = catalog, Follower()

    def advance(self):
        return self.follower.advance(self.catalog, self.catalog.tables)


class Replica:
    """Methods work on the config's first table unless they are given another."""

    def __init__(self, mysql, warehouse, sandbox, connections, folder):
        self.mysql, self.warehouse, self.sandbox, self.connections = mysql, warehouse, sandbox, connections
        self.path = folder / "replica.yaml"
        self.replication = None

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
        self.replication = Replication(self.config, connections=self.connections)
        self.servers = self.replication._servers
        return self

    def close(self):
        if self.replication:
            self.replication.close()

    def source(self):
        """The session with which the next run reads."""
        return self.servers.source(self.table().conn_id)

    @contextmanager
    def mysql_clock_shifted(self, seconds):
        """Needs a login that is no administrator's, since `init_connect` passes those by."""
        self.mysql.run(f"SET GLOBAL init_connect = 'SET timestamp = UNIX_TIMESTAMP() + {seconds}'")
        try:
            with self.reopen().source() as source:
                assert abs((source.clock() - datetime.now(UTC)).total_seconds() - seconds) < 60
            yield
        finally:
            self.mysql.run("SET GLOBAL init_connect = ''")
            self.reopen()

    def table(self, name=None):
        return self.config.entry(name) if name else self.config.entries[0]

    def interval(self, first, last=None):
        """Days are ISO text; None is "up to now"."""
        if first is None:
            return None
        return Interval.of_days(date.fromisoformat(first), date.fromisoformat(last or first), self.config.zone)

    def run(self, first=None, last=None, *, table=None, **options):
        call, days = (self.replication.backfill, (first, last)) if last else (self.replication.run, (first,))
        results = first_error_raised(call, *days, tables=self.table(table).label, **options)
        return next(each for each in results if each.target.endswith(f".{self.table(table).target}"))

    def capture(self, *tables, **options):
        """Runs these tables, or all. Returns their results, or raises the first one's error."""
        return first_error_raised(self.replication.run, tables=tables or None, **options)

    def verify(self, *, table=None, **options):
        (report,) = first_error_raised(self.replication.verify, tables=self.table(table).label, **options)
        return report

    def follower(self):
        return Cycles(discover(self.servers))

    # Airflow's tasks take these steps apart, so that other loads can come in between. Here no DAG has to run for that.

    def run_request(self, **request):
        """Runs all tables with options that only the product's own callers set. Returns the results by id."""
        catalog = discover(self.servers)
        return raising(run(catalog, Request(catalog.tables, **request), extract_and_load))

    def load_anyway(self, first=None, last=None, *, reload=False):
        """As `run` does, even if the table has not changed."""
        reloaded = [self.table().id] if reload else []
        outcomes = self.run_request(interval=self.interval(first, last), reload=reloaded, spares_unchanged=False)
        return outcomes[self.table().id]

    def plan(self):
        return plan_table(discover(self.servers), self.table())

    def job(self, *tables, **request):
        """Plans these tables, or all, for one commit."""
        catalog = discover(self.servers)
        request = Request(catalog.select(tables or None), spares_unchanged=False, commits_together=True, **request)
        (group,) = commit_groups(catalog, request)
        return plan(group, request)

    def extract_all(self, *tables, **request):
        return extract_all(self.job(*tables, **request)).staged

    def extract(self, first=None, last=None, *, table=None):
        staged = self.extract_all(self.table(table).label, interval=self.interval(first, last))
        return raising(staged)[self.table(table).id]

    def read(self, select, condition=None):
        """Stages one key range, with one thread."""
        with self.source() as source, source.snapshot():
            return read_rows(self.servers, source, select.plan.described, select.batch, [condition], workers=1)

    def load_pieces(self, batch, *pieces):
        return self.load_folder(self.servers.area(self.table()).seal(batch.made_of(pieces)).folder)

    def load_all(self, staged):
        """Returns each table's result or error, and reads nothing again."""
        catalog = discover(self.servers)
        request = Request([table for table in catalog.tables if table.id in staged], handed_over=staged)
        return {id: each for g in commit_groups(catalog, request) for id, each in load(plan(g, request)).staged.items()}

    def load(self, batch, *, table=None):
        return raising(self.load_all({self.table(table).id: batch}))[self.table(table).id]

    def load_folder(self, folder, *, table=None):
        own = self.table(table)
        found = Listing(batch_folders={own.id: folder}, columns={}).outcomes(self.servers, [own])
        return self.load(found.get(own.id, BatchGoneError("It is gone.")), table=table)

    def extract_query(self, sql, *more, area=None, **options):
        with self.source() as source:
            return query.extract_query(source, area or self.servers.area(self.table()), sql, *more, **options)

    def load_query(self, batch, mode="replace", *, target=None, **options):
        servers, target = self.servers, Target(self.config.target.schema_name, target or self.table().target)
        with servers.warehouse() as warehouse:
            return query.load_query(warehouse, target, batch, servers.bucket, servers.copy_source, mode, **options)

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
