"""The page and the forms, in Chromium, on a real API server."""

import json
import re
import signal
import time
from types import SimpleNamespace
from urllib.parse import quote

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.page import HOSTILE, MAX_LAG_SECONDS, PASSWORDS, TENANTS, TICKED
from tests.support.service import Follow


@pytest.fixture(scope="module")
def tab(world):
    """The administrator's, who has typed the password. It keeps the address of all that it asks for."""
    page = world.visitor().new_page()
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
    expect(page.get_by_text("Read at")).to_be_visible()
    page.get_by_role("searchbox").fill("shop")
    expect(page.locator("tbody:visible .state")).to_have_text(["failed", "overdue", "never loaded", "ok", "ok"])
    failed, late, _, followed, healthy = page.locator("tbody:visible").all()
    expect(failed).to_contain_text(f"{world.schema}.{HOSTILE}")
    expect(failed.locator(".note")).to_contain_text(
        re.compile(f"Failed at .*{re.escape(HOSTILE)}.*NUL character.*on_unfit")
    )
    assert "987654" not in failed.inner_text() and not page.locator("img").count()
    expect(late).to_contain_text(re.compile(r"3h.*has not arrived", re.S))
    expect(followed).to_contain_text(re.compile(r"0s\s+log lag"))
    expect(healthy.locator("td")).to_contain_text(["ok", "3", "match", "shop.healthy"])
    expect(healthy.get_by_role("img")).to_have_accessible_name(re.compile(r"Loads: 2 new, .*; 1 written, 0 deleted"))

    page.locator("label[data-state=ok]").click()
    expect(page.locator("tbody:visible")).to_have_count(2)
    page.get_by_role("searchbox").fill("HEALTH")
    page.locator("tbody:visible").get_by_role("link").click()
    expect(tab).to_have_url(f"{world.url}/dags/shop.healthy")
    expect(tab.get_by_role("button", name="Trigger").first).to_be_visible()
    assert [url for url in tab.requested if not url.removeprefix("blob:").startswith(world.url)] == []


@pytest.mark.parametrize("cookie", [None, "not-a-token"])
def test_without_a_login_the_page_and_its_data_are_refused(world, cookie):
    context = world.visitor()
    for method, path in (("GET", ""), ("GET", "status.json"), ("POST", "refresh")):
        context.add_cookies([{"name": "_token", "value": cookie, "url": world.url}] if cookie else [])
        answer = context.request.fetch(f"/rowferry/{path}", method=method)
        assert answer.status in (401, 403) and world.schema not in answer.text()


def test_a_user_sees_only_the_tables_of_the_dags_that_they_may_read(world):
    sales = world.visitor("sales")
    (shop,) = world.configs_seen_by(sales).values()
    assert [table["target"] for table in shop["status"]["tables"]] == [f"{world.schema}.healthy"]
    others = r"\.late|\.followed|onerror|stale(?!_copies)|shop-verify|bills|part_|lock_|orders"
    for text in (json.dumps(shop), sales.request.get("/rowferry/").text()):
        assert "healthy" in text and not re.search(others, text)
    page = world.page("sales")
    expect(page.locator("tbody th")).to_have_text([re.compile(r"\.healthy")])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_views_leave_redshift_alone_until_a_refresh_or_a_run(world):
    admin = world.visitor("admin")

    def rows():
        tables = world.configs_seen_by(admin)["shop"]["status"]["tables"]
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


def test_a_stale_password_is_named_and_tried_once(world):
    admin = world.visitor("admin")
    for _ in range(2):
        admin.request.post("/rowferry/refresh")
        problem = world.configs_seen_by(admin)["stale"]["problem"]
    assert "Correct the connection" in problem and "Stale1234" not in problem
    assert len(world.refusing.sent) == 1


def test_a_config_that_cannot_be_read_is_named_and_hides_no_other(world):
    world.airflow.query(
        "UPDATE serialized_dag SET data = REPLACE(data, 'conn_id', 'from_a_later_version') WHERE dag_id = 'stale.t'"
    )
    configs = world.configs_seen_by(world.visitor("admin"))
    assert "ValidationError" in configs["stale"]["problem"] and configs["shop"]["status"]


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


def refreshed(page):
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_text("Read at")).to_be_visible()
    return page


def state_of(row):
    return row.locator("tr").first.locator(".state")


def test_a_wrong_password_under_a_pattern_fails_its_tables_and_is_said_once(world):
    page = world.page()
    for row in (world.row(page, name) for name in ("lock_1", "lock_2")):
        expect(state_of(row)).to_have_text("failed")
        assert row.inner_text().count("Access denied") == 1


def test_backticks_in_a_name_stay_text(world):
    (page := world.page()).get_by_role("searchbox").fill(TICKED)
    expect(page.locator("tbody:visible .note")).to_contain_text(TICKED)
    expect(page.locator("tbody:visible code")).to_have_count(0)


def test_each_tenant_can_be_seen_and_found(world):
    page, (healthy, _, dropped) = world.page(), TENANTS
    row, search = world.row(page, "bills"), page.get_by_role("searchbox")
    row.get_by_role("button", name="4 sources").click()
    expect(row.locator(".source .state")).to_have_text(["vanished", "absent", "ok", "ok"])
    expect(row.locator(".source:has([data-state=ok]) [data-label=Rows]")).to_have_text(["1", "2"])
    expect(row.locator(".source:has([data-state=ok]) .lag")).to_have_count(2)
    for name, state in ((dropped, "vanished"), (healthy, "ok"), ("dee", "absent")):
        search.fill(f"_{name} bills")
        expect(page.locator(".source:visible .state")).to_have_text([state])


@pytest.mark.parametrize("width", [768, 360])
def test_a_narrow_window_breaks_no_name_and_cuts_no_error_off(world, width):
    page = world.page(viewport={"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert world.row(page, "healthy").locator("th").bounding_box()["height"] < 50  # the name and its source
    assert all(0 <= (box := each.bounding_box())["x"] <= width - box["width"] for each in page.locator(".note").all())


def test_a_refresh_keeps_the_filter_or_leads_to_the_login(world):
    (page := world.page()).get_by_role("searchbox").fill("shop")
    page.locator("label[data-state=ok]").click()
    expect(refreshed(page).get_by_role("searchbox")).to_have_value("shop")
    expect(page.locator("tbody:visible")).to_have_count(2)
    page.context.clear_cookies()
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("[name=password]")).to_be_visible()


@pytest.fixture(scope="module")
def dead_follower(world):
    """Has loaded a new, a changed and a deleted row, and was killed just after the page had been read."""
    config = world.away / "config" / "live.yaml"
    service = Follow(config).until_states(ok=1)
    try:
        world.mysql.run("BEGIN; DELETE FROM orders WHERE id = 1; UPDATE orders SET v = 'new'")
        world.mysql.run("INSERT INTO orders (id) VALUES (3), (4); COMMIT")
        service.until(lambda: service.metric("rowferry_rows_deleted_total"))
        page = refreshed(world.page())
    finally:
        service.end(signal.SIGKILL)
    world.mysql.run("DELETE FROM orders WHERE id = 3")
    return SimpleNamespace(page=page, row=world.row(page, "orders"), died_at=time.monotonic())


def test_a_load_shows_its_new_changed_and_deleted_rows(dead_follower):
    expect(state_of(dead_follower.row)).to_have_text("ok")
    expect(dead_follower.row.locator("[data-label='Recent loads'] small")).to_have_text("2 new, 1 changed, 1 deleted")
    assert "deleted rows are not found" not in dead_follower.page.inner_text("body")


def test_an_old_lag_is_marked_and_a_dead_followers_table_becomes_overdue(dead_follower):
    page, row = dead_follower.page, dead_follower.row
    expect(row.locator(".lag.old")).to_contain_text("ago")
    page.reload()
    assert re.search(r"ago|[1-9]\d*s", row.locator(".lag").inner_text())
    time.sleep(max(dead_follower.died_at + MAX_LAG_SECONDS + 2 - time.monotonic(), 0))
    page.reload()
    expect(state_of(row)).to_have_text("overdue")


def trigger(context, dag_id):
    """Returns the run's address in the API."""
    run = context.request.post(runs := f"/api/v2/dags/{dag_id}/dagRuns", data={"logical_date": None})
    return f"{runs}/{run.json()['dag_run_id']}"


def test_a_task_that_is_marked_failed_fails_its_table_and_leads_to_its_log(world, tab):
    run = trigger(tab, "odd.marked")
    assert tab.request.patch(f"{run}/taskInstances/extract", data={"new_state": "failed"}).ok
    assert tab.request.patch(run, data={"state": "failed"}).ok
    tab.goto("/")
    tab.get_by_role("link", name="rowferry", exact=True).click()
    (page := tab.frame_locator("iframe")).get_by_role("searchbox").fill("marked")
    page.get_by_text("in all").click()
    expect(state_of(row := world.row(page, "marked"))).to_have_text("failed")
    row.get_by_role("link", name="Open the log of extract").click()
    expect(tab).to_have_url(re.compile("/dags/odd.marked/runs/.*/tasks/extract"))
    expect(tab.get_by_role("link", name="Logs")).to_be_visible()


@pytest.fixture(scope="module")
def dag_files(world):
    return world.away.rename(world.folder)


@pytest.mark.usefixtures("dag_files")
def test_a_task_that_is_killed_or_cut_off_under_a_pattern_fails_its_tables(world):
    airflow, page = world.airflow, world.page()
    ((dag_id,),) = airflow.query("SELECT dag_id FROM dag WHERE dag_id LIKE 'parts-%'")
    airflow.query("UPDATE dag SET is_paused = (dag_id != ?)", dag_id)
    airflow.start("scheduler")
    for number, is_killed in enumerate((True, False), 1):
        world.parts.is_silent, world.parts.refusing = is_killed, not is_killed
        trigger(page, dag_id)
        if is_killed:
            running = "SELECT pid FROM task_instance WHERE dag_id = ? AND state = 'running'"
            ((pid,),) = airflow.wait_until(lambda sql=running: airflow.query(sql, dag_id), "the task")
            assert airflow.process("scheduler") in psutil.Process(pid).parents()
            psutil.Process(pid).kill()
        run = airflow.wait_for_runs(dag_id, number, allow_failure=True)[-1]
        world.parts.is_silent = world.parts.refusing = False
        expect(state_of(row := world.row(refreshed(page), "part_2"))).to_have_text("failed")
        link = row.get_by_role("link", name="Open the log of extract").get_attribute("href")
        assert quote(run.run_id, safe="") in link
    airflow.kill("scheduler")


def test_of_a_deleted_and_a_broken_config_only_the_broken_one_is_named(world, dag_files):
    (dag_files / "config" / "gone.yaml").unlink()
    (broken := dag_files / "config" / "odd.yaml").write_text(broken.read_text().replace("tables:", "tabels:"))
    parsed = "SELECT last_parsed_time FROM dag WHERE dag_id = 'shop.healthy'"
    before = world.airflow.query(parsed)
    world.airflow.start("dag-processor")
    world.airflow.wait_until(lambda: world.airflow.query(parsed) != before, "the parse")
    world.airflow.wait_until(lambda: world.airflow.query("SELECT 1 FROM import_error"), "the import error")
    page = world.page()
    expect(page.get_by_role("alert").filter(has_text="no longer parses")).to_have_text([re.compile("Config odd")])
    assert "gone" not in world.configs_seen_by(page.context) and world.row(page, "healthy").count()
