"""Fixtures for tests of hidden data: the key of the masks, and a search of everything that a schema has stored."""

import hmac
import io

import pyarrow.parquet as pq
import pytest

SECRET = "a key of more than sixteen characters"


def hashed(text):
    return hmac.new(SECRET.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture
def mask_key(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", SECRET)


@pytest.fixture
def people(replica):
    def create(id="INT PRIMARY KEY", **options):
        replica.mysql.run(f"CREATE TABLE t (id {id}, email VARCHAR(14), phone TEXT, ssn TEXT, note TEXT, upd DATE)")
        for n in range(1, 6):
            row = [n, f"{n}@example.com", f"555-01{n}", f"078-05-{n}", f"2026-01-0{n}"]
            replica.mysql.run("INSERT INTO t VALUES (%s, %s, %s, %s, 'plain', %s)", row)
        return replica.configure(cursor="upd", **options)

    return create


@pytest.fixture
def everything(replica, s3):
    """The text of every table in the schema, and of every object that the schema has in the bucket."""

    def text():
        schema, bucket = replica.warehouse.schema, replica.sandbox.bucket
        tables = replica.warehouse.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])
        found = [replica.warehouse.rows(f'SELECT * FROM {schema}."{name}"') for (name,) in tables]
        for folder in ("staging", "set-aside"):
            for each in s3.list_objects_v2(Bucket=bucket, Prefix=f"rowferry/{folder}/{schema}/").get("Contents", ()):
                body = s3.get_object(Bucket=bucket, Key=each["Key"])["Body"].read()
                found.append(pq.read_table(io.BytesIO(body)).to_pylist() if each["Key"].endswith(".parquet") else body)
        return repr(found)

    return text
