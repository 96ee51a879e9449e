"""What a run does before its load: look-ups in both databases, the read, the files and the manifest."""

from typing import Any

from run_one import Job

from rowferry import Replication
from rowferry.airflow.connections import AirflowConnections  # here, as imports are not timed
from rowferry.config import Config


def replication_of(job: Job, options: dict[str, Any]) -> Replication:
    config = Config.model_validate(
        {
            "name": "bench",
            "source": {"database": job.database},
            "staging": {"bucket": job.bucket, "prefix": job.prefix},
            "target": {"schema": "bench"},
            "tables": {job.table: options},
        }
    )
    return Replication(config, connections=AirflowConnections())


def extract(job: Job) -> None:
    with replication_of(job, {"readers": job.variant or 1}) as replication:
        replication.steps.extract(replication.steps.plan(replication.steps.config.tables[0]))
