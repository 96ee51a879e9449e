import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

from rowferry.producers.history.places import place_sample, places
from rowferry.producers.sensors.steps import produce_sensors
from rowferry.shipped import shipped_path

FILES = ("sensor_etl.py", "sensor_chain.py", "command_history.py", "nps_responses.py")
PARSE = """
import json, runpy, sys
from airflow.sdk import DAG

def refuse_connections(event, arguments):
    assert event != "socket.connect", arguments

made, enter = [], DAG.__enter__
DAG.__enter__ = lambda dag: made.append(dag) or enter(dag)
sys.addaudithook(refuse_connections)
for path in sys.argv[1:]:
    runpy.run_path(path)
assert not {"pandas", "pyarrow", "MySQLdb", "s3fs"} & set(sys.modules)
print(json.dumps({
    dag.dag_id: [dag.schedule is not None, sorted(f"{t.task_id}>{n}" for t in dag.tasks for n in t.downstream_task_ids)]
    for dag in made
}))
"""


def test_parsing_is_light_and_gives_the_steps_in_order():
    paths = [shipped_path("dags", name) for name in FILES]
    done = subprocess.run([sys.executable, "-c", PARSE, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "sensor_etl": [True, ["create_table>extract", "extract>transform", "transform>load"]],
        "sensor_extract": [True, ["extract>trigger_sensor_transform"]],
        "sensor_transform": [False, ["transform>trigger_sensor_load"]],
        "sensor_load": [False, ["create_table>load"]],
        "command_history_import": [
            True,
            ["create_tables>load_raw", "load_raw>load_typed", "load_typed>mark_done", "wait_for_file>create_tables"],
        ],
        "command_history_parquet": [True, ["wait_for_import>write_parquet"]],
        "nps_responses": [True, []],
    }


def test_every_producer_completes_under_a_real_scheduler(scheduler, settings, environment, s3_files, query, tmp_path):
    settings = replace(settings, files=s3_files)
    dags = tmp_path / "dags"
    dags.mkdir()
    for name in FILES:
        shutil.copy(shipped_path("dags", name), dags)

    with scheduler(dags, env=environment) as airflow:
        airflow.wait_for_dags("command_history_import", "sensor_load", "sensor_etl", "nps_responses")
        airflow.wait_until(
            lambda: any(state == "up_for_reschedule" for _, _, state, _ in airflow.tasks("command_history_import")),
            "the sensor to give up its worker",
        )
        [run] = airflow.runs("command_history_import")
        day = run.logical_date.date()
        assert run.data_interval_end - run.logical_date == timedelta(days=1)
        place_sample(settings, day)

        airflow.cli("dags", "trigger", "nps_responses")
        for dag_id in ("sensor_extract", "sensor_transform", "sensor_load", "sensor_etl"):
            airflow.wait_for_runs(dag_id)
        airflow.cli("dags", "trigger", "sensor_load")  # with no parameters, it takes the latest file
        for dag_id in ("command_history_import", "command_history_parquet"):
            airflow.wake_sensors()
            airflow.wait_for_runs(dag_id)
        manual, _ = airflow.wait_for_runs("nps_responses", count=2)
        airflow.wait_for_runs("sensor_load", count=2)

        assert (run.run_id, "wait_for_file", "success", 1) in airflow.tasks("command_history_import")
        logs = "".join(airflow.logs().values())
        assert f"There is no file at {s3_files}/history/incoming/{day}.csv yet" in logs  # and no part of it is masked
        assert f"rowferry produce history FILE --date {day} --place-only" in logs and "gives up at" in logs
        assert "2 dates became 1970-01-01, and 2 counts became -1" in logs

    assert manual.logical_date is None
    assert query("SELECT DISTINCT DATE(created_at) FROM nps ORDER BY 1") == [(day,), (day + timedelta(days=1),)]
    # Both forms of the sensor pipeline have loaded this day.
    _, again = produce_sensors(settings, day)
    assert (again.inserted, again.removed) == (0, 0)
    assert query("SELECT COUNT(*), MAX(id) FROM sensor_readings") == [(again.rows, again.rows)]
    assert query("SELECT tmp_dt, COUNT(*) FROM cmd_usage GROUP BY 1") == [(str(day), 17)]
    where = places(settings, day)
    assert where.parquet_marker.exists()
    assert {file.path.split("/")[-2] for file in where.parquet.files()} == {"dt=1970-01-01", f"dt={day}"}
