"""The `world` fixture: a real API server, with configs whose tables are in each kind of trouble, and its visitors."""

import json
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from rowferry import Replication
from rowferry.errors import TablesFailedError
from rowferry.sandbox.processes import write_private
from rowferry.shipped import shipped_path
from tests.support.databases import MySqlDatabase, Warehouse
from tests.support.relay import Relay

HOSTILE = "<img src=x onerror=alert(1)>"
TICKED = "a`b`c"
TENANTS = ("ada", "bob", "cyd")
MAX_LAG_SECONDS = 20
PASSWORDS = {"admin": "admin-password", "sales": "sales-password"}
ONE_DAG_FOR_SALES = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class Manager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        is_closed = user.username == "sales" and details and details.id not in (None, "shop.healthy")
        return not is_closed and super().is_authorized_dag(user=user, details=details, **rest)
"""


class World(SimpleNamespace):
    def configure(self, name, tables, *, source=None, target=None, **top):
        """Returns the config's path."""
        systems = {
            "source": {"database": self.mysql.name} | (source or {}),
            "staging": {"bucket": self.bucket},
            "target": {"schema": self.schema} | (target or {}),
        }
        (path := self.folder / "config" / f"{name}.yaml").write_text(
            yaml.safe_dump({"name": name, **systems, "tables": tables, **top})
        )
        return path

    def create(self, *tables):
        for name in (each.replace("`", "``") for each in tables):
            self.mysql.run(f"CREATE TABLE `{name}` (id INT PRIMARY KEY, v TEXT)")
            self.mysql.run(f"INSERT INTO `{name}` (id) VALUES (1), (2)")

    def add_shop(self):
        """Leaves `late` three hours old, and the hostile table with a failure after its first load."""
        tables = {"healthy": {"cursor": "id", "cursor_unit": "id"}, "late": {"schedule": "@hourly"}, "new": None}
        self.create(*(loaded := ["healthy", "late", "followed", HOSTILE]))
        with Replication(self.configure("shop", tables | {"followed": {"mode": "binlog"}, HOSTILE: None})) as shop:
            shop.run(tables=loaded)
            self.mysql.run(f"INSERT INTO healthy VALUES (3, ''); INSERT INTO `{HOSTILE}` VALUES (987654, CHAR(0))")
            with pytest.raises(TablesFailedError):
                shop.run(tables=["healthy", HOSTILE])
            shop.verify(tables="healthy")
        three_hours_old = "read_at = DATEADD(hour, -3, read_at) WHERE table_name = 'late'"
        self.warehouse.run(f"UPDATE {self.schema}._rowferry_ledger SET {three_hours_old}")

    def add_tenants(self, stack):
        """The last one's table is dropped after it was loaded, and a fourth has never had it."""
        for name in (*TENANTS, "dee"):
            self.mysql.run(f"CREATE DATABASE {self.mysql.name}_{name}")
            stack.callback(self.mysql.run, f"DROP DATABASE {self.mysql.name}_{name}")
            self.mysql.run(f"CREATE TABLE {self.mysql.name}_{name}.plans (id INT PRIMARY KEY)")
        for count, name in enumerate(TENANTS, 1):
            self.mysql.run(f"CREATE TABLE {self.mysql.name}_{name}.bills (id INT PRIMARY KEY)")
            self.mysql.run(f"INSERT INTO {self.mysql.name}_{name}.bills SELECT id FROM healthy LIMIT {count}")
        source = {"database": f"{self.mysql.name}_*"}
        load(self.configure("tenants", {"b*s": {"mode": "binlog"}, "plans": {"mode": "binlog"}}, source=source))
        self.mysql.run(f"DROP TABLE {self.mysql.name}_{TENANTS[-1]}.bills")

    def add_others(self):
        self.create("part_1", "part_2", "lock_1", "lock_2", "marked", "orders", TICKED)
        load(self.configure("parts", {"part_*": None}, source={"conn_id": "parts"}, retries=0, schedule=None))
        load(self.configure("locked", {"lock_*": None}, source={"conn_id": "locked"}))
        load(self.configure("odd", {"marked": None, TICKED: None}))
        self.mysql.run("DROP TABLE `a``b``c`")
        with pytest.raises(TablesFailedError):
            load(self.folder / "config" / "odd.yaml")
        self.configure("live", {"orders": {"mode": "binlog"}}, schedule=None, max_lag=f"{MAX_LAG_SECONDS}s")
        self.configure("stale", {"t": None}, target={"schema": "s", "conn_id": "stale"})
        self.configure("gone", {"u": None})

    def visitor(self, user=None, **options):
        context = self.browser.new_context(base_url=self.url, locale="en-GB", **options)
        context.set_default_timeout(120_000)
        if user:
            token = context.request.post("/auth/token", data={"username": user, "password": PASSWORDS[user]})
            context.add_cookies([{"name": "_token", "value": token.json()["access_token"], "url": self.url}])
        return context

    def configs_seen_by(self, context):
        def read():
            configs = context.request.get("/rowferry/status.json").json()["configs"]
            return not any(each["is_being_read"] for each in configs) and {each["name"]: each for each in configs}

        return self.airflow.wait_until(read, "the readings")

    def page(self, user="admin", **options):
        """The page by itself, once every config has been read."""
        self.configs_seen_by(context := self.visitor(user, **options))
        (page := context.new_page()).goto("/rowferry/")
        return page

    def row(self, page, table):
        return page.locator(f"tbody[data-names^='{self.schema}.{table} ']")


def load(path):
    with Replication(path) as replication:
        replication.run()


def _with(relay, **changes):
    (connection,) = relay.env.values()
    return json.dumps(json.loads(connection) | changes)


@pytest.fixture(scope="module")
def world(sandbox, scheduler, tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium: scripts/install-system-packages chromium"
    expect.set_options(timeout=120_000)
    mysql, warehouse = MySqlDatabase(sandbox.login("mysql")), Warehouse(sandbox.login("redshift"))
    folder, home = tmp_path_factory.mktemp("dags"), tmp_path_factory.mktemp("auth")
    world = World(mysql=mysql, warehouse=warehouse, schema=warehouse.schema, bucket=sandbox.bucket, folder=folder)
    for name in ("replication.py", "replication_check.py", "export_requests.py"):
        shutil.copy(shipped_path("dags", name), folder)
    shutil.copytree(shipped_path("dags", "export"), folder / "export")
    (folder / "config").mkdir()
    (home / "one_dag_for_sales.py").write_text(ONE_DAG_FOR_SALES)
    write_private(home / "passwords.json", json.dumps(PASSWORDS))

    with ExitStack() as stack:
        stack.callback(mysql.drop)
        stack.callback(warehouse.drop)
        lines = (stack.enter_context(Relay(sandbox, each)) for each in ("redshift", "redshift", "mysql"))
        world.redshift, world.refusing, world.parts = lines
        with pytest.MonkeyPatch.context() as patch:
            for name in ("PARTS", "LOCKED"):
                patch.setenv(f"AIRFLOW_CONN_{name}", _with(world.parts))
            world.add_shop()
            world.add_tenants(stack)
            world.add_others()
        env = world.redshift.env | {
            "AIRFLOW_CONN_STALE": _with(world.refusing, password="Stale1234"),
            "AIRFLOW_CONN_PARTS": _with(world.parts),
            "AIRFLOW_CONN_LOCKED": _with(world.parts, password="Stale1234", port=sandbox.port("mysql")),
            "PYTHONPATH": str(home),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
            "AIRFLOW__CORE__AUTH_MANAGER": "one_dag_for_sales.Manager",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,sales:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        }
        world.airflow = stack.enter_context(scheduler(folder, env, components=["api-server", "dag-processor"]))
        world.airflow.wait_for_dags("shop.healthy", "stale.t", "export_requests")
        world.airflow.kill("dag-processor")
        world.airflow.query("UPDATE dag SET is_paused = 0 WHERE dag_id LIKE 'shop%' OR dag_id = 'export_requests'")
        world.away = folder.rename(home / "dags")  # as on most installations, the API server has no DAG files
        world.url = world.airflow.env["AIRFLOW__API__BASE_URL"]
        launch = stack.enter_context(sync_playwright()).chromium.launch
        world.browser = launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield world
