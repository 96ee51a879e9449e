"""Work that libraries do once in a real process, and would here do again for each of thousands of runs."""

import gc
import os
from functools import cache, lru_cache

import botocore.hooks
import botocore.loaders
import botocore.session
import pytest
from redshift_connector import core


class _Folders(list):
    """Each boto3 session appends its own data folder."""

    def append(self, folder):
        if folder not in self:
            super().append(folder)


@cache
def _loader(search_path):
    loader = botocore.loaders.create_loader(search_path)
    loader._search_paths = _Folders(loader.search_paths)
    return loader


@pytest.fixture(scope="session", autouse=True)
def aws_models_parsed_once():
    """Each run makes its own S3 client, and with it a botocore session, which keeps these to itself."""
    aliased = botocore.hooks.EventAliaser(None)._alias_event_name
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(botocore.session, "create_loader", _loader)
        patch.setattr(botocore.hooks.EventAliaser, "_alias_event_name", staticmethod(aliased))
        yield


@pytest.fixture(scope="session", autouse=True)
def statements_scanned_once():
    """The driver looks for placeholders character by character."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(core, "convert_paramstyle", lru_cache(1000)(core.convert_paramstyle))
        yield


@pytest.fixture(scope="session", autouse=True)
def s3_clients_made_once():
    """Yields the real maker. A test that changes a connection or AWS's settings gets a client of its own."""
    from rowferry.airflow_client import connections

    made, make = {}, connections.s3_client

    def shared_client(conn_id, **options):
        settings = tuple(sorted(e for e in os.environ.items() if e[0].startswith(("AIRFLOW_CONN_AWS", "AWS_"))))
        if options or conn_id != "aws_default":
            return make(conn_id, **options)
        return made.get(settings) or made.setdefault(settings, make(conn_id))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connections, "s3_client", shared_client)
        yield make


@pytest.fixture
def own_s3_clients(s3_clients_made_once, monkeypatch):
    """For a test that tampers with them."""
    monkeypatch.setattr("rowferry.airflow_client.connections.s3_client", s3_clients_made_once)


def pytest_configure(config):
    """A quick test and its servers take turns, and to wake one on another core costs more than most of its replies.

    So each core gets a worker, whose servers inherit it. Any further worker, and the slow tests, use all cores.
    """
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and config.option.markexpr == "not slow" and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) :][:1] or cores)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the garbage collector from walking through all of Airflow's modules, time after time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
