"""Two Airflow DAGs that extract `orders`. The task `extract` notes the time before and after it executes."""

import os
import time
from pathlib import Path

from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator
from airflow.sdk import DAG, Context

from rowferry.airflow.factory import load_dags


def note_time(context: Context, result: object = None) -> None:
    if context["task"].task_id == "extract":
        with Path(os.environ["BENCH_TIMES"]).open("a") as file:
            print(time.perf_counter(), file=file)


timed = {"pre_execute": note_time, "post_execute": note_time}
load_dags(os.environ["BENCH_CONFIG"], default_args=timed)
with DAG("stock", default_args=timed):
    SqlToS3Operator(
        task_id="extract",
        query="SELECT * FROM bench.orders",
        sql_conn_id="mysql_default",
        s3_bucket=os.environ["ROWFERRY_BUCKET"],
        s3_key="bench/stock/rows.csv",
        pd_kwargs={"index": False},
    )
