"""Merges the logical date's rows of prod.nps into by_hand.nps_upsert, with the two operators and no config."""

import os
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, CronDataIntervalTimetable

from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator

STAGED = {"s3_bucket": os.environ["ROWFERRY_BUCKET"], "s3_key": "rowferry/staging/nps_upsert"}

with DAG(
    "nps_upsert",
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"depends_on_past": True, "retries": 2, "execution_timeout": timedelta(hours=1)},
    tags=["rowferry", "by hand"],
    description=__doc__,
    doc_md="An example of a hand-written DAG. The run of 5 January begins on the 6th, and merges the rows of the 5th "
    "into `by_hand.nps_upsert` by `id`. Run `nps_responses` first, which creates `prod.nps`.\n\n"
    "Its days load in order, so in the **Backfill** form set **Reprocess Behavior** to **Missing and Errored Runs** "
    "or **All Runs**.",
):
    extract = SqlToS3Operator(
        task_id="extract",
        sql_conn_id="mysql_default",
        query="SELECT * FROM prod.nps WHERE created_at >= '{{ ds }}' AND created_at < '{{ ds }}' + INTERVAL 1 DAY",
        **STAGED,
    )
    load = S3ToRedshiftOperator(
        task_id="load",
        schema="by_hand",
        table="nps_upsert",
        method="UPSERT",
        upsert_keys=["id"],
        iam_role=os.environ.get("ROWFERRY_COPY_ROLE"),
        **STAGED,
    )
    extract >> load
