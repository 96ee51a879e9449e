"""The demo's Airflow side. Runs the shipped DAGs, and writes what happens as JSON lines to the descriptor in argv."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime

from rowferry.airflow_client import ids
from rowferry.airflow_client.connections import AirflowConnections
from rowferry.airflow_client.internals.process import dags_on_a_new_database
from rowferry.config import Config, load_config
from rowferry.producers.history.places import place_sample
from rowferry.producers.settings import Settings
from rowferry.replication import Replication
from rowferry.sandbox.demo_report import CHANGED_ID, DELETED_ID, LOGGED_COPY
from rowferry.shipped import shipped_path

DAYS = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
PRODUCERS = ("nps_responses", "sensor_etl", "command_history_import")
_UNSEEN_CHANGES = (
    f"UPDATE prod.sensor_readings SET temperature_c = 50, temperature_f = 122 WHERE id = {CHANGED_ID}",
    f"DELETE FROM prod.sensor_readings WHERE id = {DELETED_ID}",
)


def main(tell: Callable[..., None]) -> None:
    dags, connections = dags_on_a_new_database(shipped_path("dags")), AirflowConnections()
    incremental, full = (
        load_config(shipped_path("dags", "config", f"{name}.yaml")) for name in ("incremental", "full")
    )

    def run(day: datetime | None, *dag_ids: str, label: str = "") -> None:
        for dag_id in dag_ids:
            for task in dags[dag_id].tasks:
                task.retries = 0  # a failure should show at once
            if dags[dag_id].test(logical_date=day).state != "success":
                tell(label="Failed", text=dag_id)
                sys.exit(1)
        tell(label=label, text=", ".join(dag_ids))

    for day in DAYS:
        place_sample(Settings(connections), day.date())
        run(day, *PRODUCERS, label=f"{day:%Y-%m-%d}")
        run(day, *(ids.dag_id(incremental, table) for table in incremental.entries))
        run(day, "nps_upsert")

    followed = _in_binlog_mode(incremental)
    with Replication(followed, connections=connections) as replication:
        replication.run()
    with closing(connections.mysql(incremental.source.conn_ids[0])) as mysql:
        for statement in _UNSEEN_CHANGES:
            mysql.query(statement)
        mysql.commit()
    tell(label="In MySQL", text="an old reading is changed, and another deleted")
    with Replication(followed, connections=connections) as replication:
        (result,) = replication.run()
    tell(label="Binary log", text=f"{result.rows_read} changes read, up to {result.position}")
    run(None, ids.verify_dag_id(incremental, str(incremental.defaults.verify_schedule)), label="Repair")
    run(DAYS[-1], *(ids.dag_id(full, table) for table in full.entries), "nps_replace", label="Full copy")

    for config in (incremental, full, followed):
        with Replication(config, connections=connections) as replication:
            for report in replication.verify():
                tell(target=report.target, verdict=report.outcome)


def _in_binlog_mode(like: Config) -> Config:
    schema, table = LOGGED_COPY.split(".")
    target = like.target.model_dump(by_alias=True) | {"schema": schema}
    sections = {"source": like.source, "staging": like.staging, "target": target}
    return Config.model_validate({"name": "binlog", **sections, "tables": {table: {"mode": "binlog"}}})


if __name__ == "__main__":
    with os.fdopen(int(sys.argv[1]), "w") as pipe:
        main(lambda **event: print(json.dumps(event), file=pipe, flush=True))
