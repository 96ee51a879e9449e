"""Another contender, which the variant names, with its imports on the clock.

A worker has imported Airflow before it forks a task. The task imports what its DAG file and its operator need.
"""

import importlib
from dataclasses import replace

import airflow.sdk.execution_time.task_runner  # noqa: F401
from run_one import Job


def extract(job: Job) -> None:
    *dag_file_imports, contender = job.variant.split(",")
    for module in dag_file_imports:
        importlib.import_module(module)
    importlib.import_module(contender).extract(replace(job, variant=""))
