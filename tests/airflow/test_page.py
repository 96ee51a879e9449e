"""The page and the forms, in Chromium, on a real API server."""

import json
import re
import shutil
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
PASSWORDS = {"admin": "admin-password", "sales": "sales-password"}
ONE_DAG_FOR_SALES = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class Manager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        is_closed = user.username == "sales" and details and details.id not in (None, "shop.healthy")
        return not is_closed and super().is_authorized_dag(user=user, details=details, **rest)
"""


def load_tables(mysql, warehouse, config):
    """Leaves `late` three hours old, and the hostile table with a failure after its first load."""
    for name in ("healthy", "late", "followed", HOSTILE):
        mysql.run(f"CREATE TABLE `{name}` (id INT PRIMARY KEY, v TEXT); INSERT INTO `{name}` (id) VALUES (1), (2)")
    with Replication(config) as shop:
        shop.run(tables=["healthy", "late", "followed", HOSTILE])
        mysql.run(f"INSERT INTO healthy VALUES (3, ''); INSERT INTO `{HOSTILE}` VALUES (987654, CHAR(0))")
        with pytest.raises(TablesFailedError):
            shop.run(tables=["healthy", HOSTILE])
        shop.verify(tables="healthy")
    warehouse.run(
        f"UPDATE {warehouse.schema}._rowferry_ledger SET read_at = DATEADD(hour, -3, read_at) WHERE table_name = 'late'"
    )


@pytest.fixture(scope="module")
def world(sandbox, scheduler, tmp_path_factory):
    mysql, warehouse = MySqlDatabase(sandbox.login("mysql")), Warehouse(sandbox.login("redshift"))
    folder = tmp_path_factory.mktemp("dags")
    for name in ("replication.py", "export_requests.py"):
        shutil.copy(shipped_path("dags", name), folder)
    shutil.copytree(shipped_path("dags", "export"), folder / "export")
    (folder / "config").mkdir()
    systems = {"source": {"database": mysql.name}, "staging": {"bucket": sandbox.bucket}}
    tables = {"healthy": {"cursor": "id", "cursor_unit": "id"}, "late": {"schedule": "@hourly"}, "new": None}
    tables |= {"followed": {"mode": "binlog"}, HOSTILE: None}
    shop = {"name": "shop", **systems, "target": {"schema": warehouse.schema}, "tables": tables}
    (folder / "config" / "shop.yaml").write_text(yaml.safe_dump(shop))
    stale = {"name": "stale", **systems, "target": {"schema": "s", "conn_id": "stale"}, "tables": {"t": None}}
    (folder / "config" / "stale.yaml").write_text(yaml.safe_dump(stale))
    load_tables(mysql, warehouse, folder / "config" / "shop.yaml")

    home = tmp_path_factory.mktemp("auth")
    (home / "one_dag_for_sales.py").write_text(ONE_DAG_FOR_SALES)
    write_private(home / "passwords.json", json.dumps(PASSWORDS))
    with Relay(sandbox, "redshift") as redshift, Relay(sandbox, "redshift") as refusing:
        (wrong,) = (json.loads(each) | {"password": "Stale1234"} for each in refusing.env.values())
        env = redshift.env | {
            "AIRFLOW_CONN_STALE": json.dumps(wrong),
            "PYTHONPATH": str(home),
            "AIRFLOW__CORE__AUTH_MANAGER": "one_dag_for_sales.Manager",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,sales:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        }
        with scheduler(folder, env, components=["api-server", "dag-processor"]) as airflow:
            airflow.wait_for_dags("shop.healthy", "stale.t", "export_requests")
            shutil.rmtree(folder)  # as on most installations, the API server has no DAG files
            airflow.kill("dag-processor")
            url = airflow.env["AIRFLOW__API__BASE_URL"]
            yield SimpleNamespace(
                airflow=airflow,
                url=url,
                warehouse=warehouse,
                schema=warehouse.schema,
                redshift=redshift,
                refusing=refusing,
            )
    mysql.drop()
    warehouse.drop()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium: scripts/install-system-packages chromium"
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


def visitor(browser, world, user=None):
    context = browser.new_context(base_url=world.url, locale="en-GB")
    context.set_default_timeout(120_000)
    if user:
        token = context.request.post("/auth/token", data={"username": user, "password": PASSWORDS[user]})
        context.add_cookies([{"name": "_token", "value": token.json()["access_token"], "url": world.url}])
    return context


def configs_seen_by(world, context):
    def read():
        configs = context.request.get("/rowferry/status.json").json()["configs"]
        return not any(each["is_being_read"] for each in configs) and {each["name"]: each for each in configs}

    return world.airflow.wait_until(read, "the readings")


@pytest.fixture(scope="module")
def tab(browser, world):
    """The administrator's, who has typed the password. It keeps the address of all that it asks for."""
    page = visitor(browser, world).new_page()
    page.requested = []
    page.on("request", lambda request: page.requested.append(request.url))
    page.goto("/")
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(PASSWORDS["admin"])
    page.locator("[type=submit]").click()
    expect(page.get_by_role("link", name="rowferry", exact=True)).to_be_visible()
    return page


def test_the_page_shows_problems_first_with_their_cure_and_leads_to_each_dag(tab, world):
    tab.get_by_role("link", name="rowferry", exact=True).click()
    page = tab.frame_locator("iframe")
    expect(page.locator("tbody .state")).to_have_text(["failed", "overdue", "never loaded", "ok", "ok"])
    expect(page.get_by_text("Read at")).to_be_visible()
    failed, late, _, followed, healthy = page.locator("tbody").all()
    expect(failed).to_contain_text(f"{world.schema}.{HOSTILE}")
    expect(failed.locator(".note")).to_contain_text(
        re.compile(f"Failed at .*{re.escape(HOSTILE)}.*NUL character.*on_unfit")
    )
    assert "987654" not in failed.inner_text() and not page.locator("img").count()
    expect(late).to_contain_text(re.compile(r"3h.*has not arrived", re.S))
    expect(followed).to_contain_text(re.compile(r"0s\s+log lag"))
    expect(healthy.locator("td")).to_contain_text(["ok", "3", "match", "shop.healthy"])
    expect(healthy.get_by_role("img")).to_have_accessible_name(re.compile(r"Rows read: 2, \d"))

    page.get_by_text("2 ok").click()
    expect(page.locator("tbody:visible")).to_have_count(2)
    page.get_by_role("searchbox").fill("HEALTH")
    page.locator("tbody:visible").get_by_role("link").click()
    expect(tab).to_have_url(f"{world.url}/dags/shop.healthy")
    expect(tab.get_by_role("button", name="Trigger").first).to_be_visible()
    assert [url for url in tab.requested if not url.removeprefix("blob:").startswith(world.url)] == []


@pytest.mark.parametrize("cookie", [None, "not-a-token"])
def test_without_a_login_the_page_and_its_data_are_refused(browser, world, cookie):
    context = visitor(browser, world)
    for method, path in (("GET", ""), ("GET", "status.json"), ("POST", "refresh")):
        context.add_cookies([{"name": "_token", "value": cookie, "url": world.url}] if cookie else [])
        answer = context.request.fetch(f"/rowferry/{path}", method=method)
        assert answer.status in (401, 403) and world.schema not in answer.text()


def test_a_user_sees_only_the_tables_of_the_dags_that_they_may_read(browser, world):
    sales = visitor(browser, world, "sales")
    (shop,) = configs_seen_by(world, sales).values()
    assert [table["target"] for table in shop["status"]["tables"]] == [f"{world.schema}.healthy"]
    for text in (json.dumps(shop), sales.request.get("/rowferry/").text()):
        assert "healthy" in text and not re.search(r"\.late|followed|onerror|stale(?!_copies)|shop-verify", text)


def test_views_leave_redshift_alone_until_a_refresh_or_a_run(browser, world):
    admin = visitor(browser, world, "admin")

    def rows():
        tables = configs_seen_by(world, admin)["shop"]["status"]["tables"]
        return next(table["rows"] for table in tables if table["target"].endswith(".late"))

    admin.request.post("/rowferry/refresh")
    before, logins = rows(), len(world.redshift.sent)
    world.warehouse.run(f"DELETE FROM {world.schema}.late WHERE id = 1")
    assert admin.request.get("/rowferry/").ok
    assert (rows(), len(world.redshift.sent)) == (before, logins)
    admin.request.post("/rowferry/refresh")
    assert (before, rows()) == (2, 1)

    world.warehouse.run(f"INSERT INTO {world.schema}.late (id) VALUES (7), (8)")
    run = admin.request.post("/api/v2/dags/shop.late/dagRuns", data={"logical_date": None}).json()
    assert admin.request.patch(f"/api/v2/dags/shop.late/dagRuns/{run['dag_run_id']}", data={"state": "success"}).ok
    world.airflow.wait_until(lambda: rows() == 3, "a reading after the run", timeout=60)


def test_a_stale_password_is_named_and_tried_once(browser, world):
    admin = visitor(browser, world, "admin")
    for _ in range(2):
        admin.request.post("/rowferry/refresh")
        problem = configs_seen_by(world, admin)["stale"]["problem"]
    assert "Correct the connection" in problem and "Stale1234" not in problem
    assert len(world.refusing.sent) == 1


def test_a_config_that_cannot_be_read_or_no_longer_parses_is_named_and_hides_no_other(browser, world):
    admin, airflow = visitor(browser, world, "admin"), world.airflow
    airflow.query(
        "UPDATE serialized_dag SET data = REPLACE(data, 'conn_id', 'from_a_later_version') WHERE dag_id = 'stale.t'"
    )
    configs = configs_seen_by(world, admin)
    assert "ValidationError" in configs["stale"]["problem"] and configs["shop"]["status"]
    airflow.query("UPDATE dag SET is_stale = 1 WHERE dag_id = 'stale.t'")
    assert "stale" not in configs_seen_by(world, admin)  # it was removed
    airflow.query("INSERT INTO import_error (filename, stacktrace) VALUES ('replication_check.py', 'stale.yaml')")
    assert "<b>Config stale.</b> It no longer parses" in admin.request.get("/rowferry/").text()


def test_the_backfill_choices_that_a_dags_docs_name_are_in_the_form_and_work(tab):
    doc = tab.request.get("/api/v2/dags/shop.healthy/details").json()["doc_md"]
    assert "the run of 5 January begins on the 6th" in doc
    tab.goto("/dags/shop.healthy")
    tab.get_by_role("button", name="Trigger").first.click()
    expect(tab.get_by_text("Rebuild the copy from MySQL")).to_be_visible()
    tab.get_by_role("dialog").get_by_text("Backfill", exact=True).click()
    for label in ("Reprocess Behavior", "Missing and Errored Runs", "All Runs", "Missing Runs", "Run Backwards"):
        assert f"**{label}**" in doc
        expect(tab.get_by_text(label, exact=True)).to_be_visible()
    days = {"dag_id": "shop.healthy", "from_date": "2026-01-01T00:00Z", "to_date": "2026-01-02T00:00Z"}
    tried = (days | {"reprocess_behavior": each} for each in ("none", "failed", "completed"))
    assert [tab.request.post("/api/v2/backfills/dry_run", data=each).status for each in tried] == [422, 200, 200]


def test_the_export_form_offers_the_allowed_tables(tab, world):
    tab.goto("/dags/export_requests")
    tab.get_by_role("button", name="Trigger").first.click()
    tab.locator("#element_tables").click()
    expect(tab.get_by_role("option")).to_have_text(["prod.nps", "prod.sensor_readings", "history_db.cmd_usage"])
    tab.get_by_role("option", name="prod.nps").click()
    tab.get_by_test_id("trigger-dag-submit").click()
    sent = "SELECT conf FROM dag_run WHERE dag_id = 'export_requests'"
    ((conf,),) = world.airflow.wait_until(lambda: world.airflow.query(sent), "the run")
    assert json.loads(conf) == {"tables": ["prod.nps"], "format": "parquet", "crawler": None, "email": None}
