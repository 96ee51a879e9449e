"""Under a real scheduler, `status` shows a failed day, and the command that it prints frees the days after it."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rowferry.airflow_client.ids import dag_id

DAG_FILE = """
from rowferry.airflow.factory import load_dags

for dag in load_dags({path!r}).values():
    if dag.dag_id == {backfilled!r}:  # it gets no scheduled runs
        dag.catchup, dag.end_date = False, dag.start_date
"""


def test_the_printed_commands_free_the_runs_behind_a_failed_day(orders, mysql, scheduler, tmp_path):
    today = datetime.now(UTC).date()
    options = {"cursor": "upd", "verify_schedule": None}
    top = {"start_date": str(today - timedelta(days=2)), "catchup": True, "retries": 0}
    orders.configure({"roomy": options, "full": options}, top=top)  # neither table exists yet, so the first day fails
    roomy, full = (dag_id(orders.config, table) for table in orders.config.entries)
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "copies.py").write_text(DAG_FILE.format(path=str(orders.path), backfilled=full))

    with scheduler(tmp_path / "dags") as airflow:
        env = os.environ | airflow.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

        def states(dag):
            return [run.state for run in airflow.runs(dag)][:2]

        def stuck_behind():
            done = orders.cli("status", "--json", env=env)
            return [table["dag"]["stuck_behind"] for table in json.loads(done.stdout)["tables"]]

        airflow.wait_for_dags(full)
        days = ["--from-date", today - timedelta(days=2), "--to-date", today - timedelta(days=1)]
        # The run that waits takes the only slot, as the later days of a long backfill take all ten.
        airflow.cli(
            "backfill", "create", "--dag-id", full, *days, "--max-active-runs", 1, "--reprocess-behavior=failed"
        )
        airflow.wait_until(lambda: states(roomy) == states(full) == ["failed", "running"], "the first day to fail")
        found = stuck_behind()
        assert [(each["failed_tasks"], each["runs_waiting"]) for each in found] == [(["extract"], 1)] * 2
        assert [each["command"].split()[0] for each in found] == ["airflow", "rowferry"]

        mysql.run("CREATE TABLE roomy AS SELECT * FROM t; CREATE TABLE `full` AS SELECT * FROM t")
        mysql.run("ALTER TABLE roomy ADD PRIMARY KEY (id); ALTER TABLE `full` ADD PRIMARY KEY (id)")
        airflow.cli("tasks", "clear", full, "--only-failed", "--yes")  # what anyone would try first
        shown = orders.cli("status", env=env).stdout
        assert states(full) == ["queued", "running"]
        for each in found:
            assert f"\n    {each['command']}\n" in shown
            subprocess.run(each["command"], shell=True, env=env, check=True)
        airflow.wait_until(lambda: states(roomy) == states(full) == ["success"] * 2, "both days to load")

        airflow.query("UPDATE dag SET is_paused = 1 WHERE dag_id = ?", full)
        done = orders.cli("status", env=env)
        assert done.returncode == 0 and "stuck" not in done.stdout
        assert f"airflow dags unpause {full}" in done.stdout
