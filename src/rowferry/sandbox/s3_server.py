"""moto's S3 server, with its objects kept in a folder while it is stopped. Arguments: port, bucket, folder."""

import json
import logging
import os
import shutil
import signal
import sys
from pathlib import Path

from moto import backends
from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_api import state_manager
from moto.s3.models import S3Backend, s3_backends
from moto.server import ThreadedMotoServer

from rowferry.sandbox.processes import HOST

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def _restore(backend: S3Backend, folder: Path) -> None:
    index = folder / "index.json"
    for name, bucket in json.loads(index.read_text()).items() if index.exists() else ():
        backend.create_bucket(name, bucket["region"])
        for key, file in bucket["files"].items():
            backend.put_object(name, key, (folder / file).read_bytes())


def _save(backend: S3Backend, folder: Path) -> None:
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    index = {}
    for name, bucket in list(backend.buckets.items()):
        files: dict[str, str] = {}
        for key in list(bucket.keys):
            if stored := backend.get_object(name, key):
                files[key] = f"{name}-{len(files)}"
                (draft / files[key]).write_bytes(stored.value)
        index[name] = {"region": bucket.region_name, "files": files}
    (draft / "index.json").write_text(json.dumps(index))
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


def main(port: str, bucket: str, folder: str) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    state_manager.set_transition("glue::crawl", {"progression": "time", "seconds": 1})  # by default it never ends
    backends.list_of_moto_modules = set(backends.list_of_moto_modules()).copy  # or each request lists a large folder
    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    _restore(backend, Path(folder))
    if bucket not in backend.buckets:
        backend.create_bucket(bucket, "us-east-1")
    ThreadedMotoServer(HOST, int(port), verbose=False).start()
    signal.sigwait(_STOP_SIGNALS)
    _save(backend, Path(folder))
    os._exit(0)  # requests still in progress would hold the process


if __name__ == "__main__":
    main(*sys.argv[1:])
