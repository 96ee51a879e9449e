"""rivet's full export, as Parquet with rowferry's compression, under the profile that does not throttle."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from run_one import Job


def extract(job: Job) -> None:
    destination = {
        "type": "s3",
        "bucket": job.bucket,
        "prefix": f"{job.prefix}/",
        "region": os.environ["AWS_DEFAULT_REGION"],
        "endpoint": os.environ["AWS_ENDPOINT_URL"],
        "access_key_env": "AWS_ACCESS_KEY_ID",
        "secret_key_env": "AWS_SECRET_ACCESS_KEY",
    }
    export = {"name": job.table, "table": job.table, "mode": "full", "format": "parquet", "compression": "snappy"}
    source = {
        "type": "mysql",
        "url_env": "SOURCE_URL",
        "tuning": {"profile": "fast"},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rivet.yaml").write_text(
            json.dumps({"source": source, "exports": [export | {"destination": destination}]})
        )
        command = [Path(sys.executable).with_name("rivet"), "run", "--config", "rivet.yaml"]
        subprocess.run(command, cwd=folder, env=os.environ | {"SOURCE_URL": job.url("mysql")}, check=True)
