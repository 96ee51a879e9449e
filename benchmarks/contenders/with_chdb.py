"""chdb's `mysql()` straight into its `s3()`, as Parquet with rowferry's compression."""

import os

import chdb.session
from run_one import Job


def extract(job: Job) -> None:
    source = "'{host}:{port}', '{}', '{}', '{user}', '{password}'".format(job.database, job.table, **job.login)
    file = "'{AWS_ENDPOINT_URL}/{}/{}/rows.parquet', '{AWS_ACCESS_KEY_ID}', '{AWS_SECRET_ACCESS_KEY}'"
    chdb.session.Session().query(
        f"INSERT INTO FUNCTION s3({file.format(job.bucket, job.prefix, **os.environ)}, 'Parquet') "
        f"SELECT * FROM mysql({source}) SETTINGS output_format_parquet_compression_method = 'snappy'"
    )
