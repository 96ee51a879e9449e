"""What a run does before its load: look-ups in both databases, the read, the files and the manifest."""

from contextlib import closing
from typing import Any

from run_one import Job

from rowferry.airflow.connections import AirflowConnections  # here, as imports are not timed
from rowferry.config import Config
from rowferry.discover.discovery import discover
from rowferry.errors import RowferryError
from rowferry.load.batch import Batch
from rowferry.run.reads import extract_all
from rowferry.run.request import Request
from rowferry.run.runner import run
from rowferry.servers import Servers

VARIANTS: dict[str, dict[str, Any]] = {
    "": {},  # mode `replace`, which reads one snapshot
    "readers": {"readers": 2},
    "pieces": {"cursor": "id", "cursor_unit": "id"},
}


def staged_by(job: Job, options: dict[str, Any]) -> Batch:
    config = Config.model_validate(
        {
            "name": "bench",
            "source": {"database": job.database},
            "staging": {"bucket": job.bucket, "prefix": job.prefix},
            "target": {"schema": "bench"},
            "tables": {job.table: options},
        }
    )
    with closing(Servers(config, AirflowConnections())) as servers:
        catalog = discover(servers)
        request = Request(catalog.tables, spares_unchanged=False)
        (staged,) = run(catalog, request, lambda planned: extract_all(planned).staged).values()
    if isinstance(staged, RowferryError):
        raise staged
    return staged


def extract(job: Job) -> None:
    staged_by(job, VARIANTS[job.variant])
