"""Copies all of prod.nps to by_hand.nps_replace, with the two operators and no config."""

import os
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, CronDataIntervalTimetable

from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator

STAGED = {"s3_bucket": os.environ["ROWFERRY_BUCKET"], "s3_key": "rowferry/staging/nps_replace"}

with DAG(
    "nps_replace",
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": 2, "execution_timeout": timedelta(hours=1)},
    tags=["rowferry", "by hand"],
    description=__doc__,
    doc_md="An example of a hand-written DAG. Each run replaces `by_hand.nps_replace` with the result of its query. "
    "Run `nps_responses` first, which creates `prod.nps`.",
):
    extract = SqlToS3Operator(
        task_id="extract",
        sql_conn_id="mysql_default",
        query="SELECT * FROM prod.nps",
        **STAGED,
    )
    load = S3ToRedshiftOperator(
        task_id="load",
        schema="by_hand",
        table="nps_replace",
        method="REPLACE",
        iam_role=os.environ.get("ROWFERRY_COPY_ROLE"),
        **STAGED,
    )
    extract >> load
