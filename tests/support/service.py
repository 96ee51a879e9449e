"""The `follow` fixture: the real command in a process of its own, with its endpoints and its log."""

import json
import os
import signal
import subprocess
import sys
import threading
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rowferry.sandbox.processes import HOST, free_port, is_listening
from tests.log.writers import eventually

ALERTS = {"alerts": {"slack_conn_id": "chat", "email": "oncall@example.org"}}


class Follow:
    def __init__(self, config, *options, env=None):
        self.port, self.out, self.err = free_port(), [], []
        command = [sys.executable, "-m", "rowferry", "follow", config, "--listen", f"{HOST}:{self.port}", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=os.environ | (env or {}), text=True, **pipes)
        self._readers = [
            threading.Thread(target=lines.extend, args=[pipe], daemon=True)
            for lines, pipe in ((self.out, self.process.stdout), (self.err, self.process.stderr))
        ]
        for each in self._readers:
            each.start()

    def until(self, is_true, seconds=60):
        def has_come():
            assert self.process.poll() is None, "".join(self.err)
            return is_true()

        eventually(has_come, seconds)
        return self

    def until_said(self, words, times=1):
        return self.until(lambda: self.said(words) >= times)

    def until_states(self, **counts):
        """Such as `ok=2`."""
        return self.until(lambda: is_listening(self.port) and self.health()[1]["tables"] == counts)

    def said(self, words):
        return sum(words in line for line in self.err)

    def get(self, path):
        connection = HTTPConnection(HOST, self.port, timeout=30)
        try:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def health(self):
        status, text = self.get("/healthz")
        return status, json.loads(text)

    def metric(self, name, **labels):
        samples = (
            each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples
        )
        return next(
            (each.value for each in samples if each.name == name and labels.items() <= each.labels.items()), None
        )

    def end(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if how and self.process.poll() is None:
            self.process.send_signal(how)
        status = self.process.wait(60)
        for each in self._readers:
            each.join()
        self.process.stdout.close()
        self.process.stderr.close()
        return status


@pytest.fixture
def follow(replica):
    started = []

    def start(*options, env=None):
        started.append(Follow(replica.path, *options, env=env))
        return started[-1]

    yield start
    for each in started:
        each.end(signal.SIGKILL)
        print(*each.err[-60:], sep="")


def titles(heard):
    """Of the alerts that both channels have had."""
    subjects = [" ".join(each["Subject"].split()).removeprefix("[rowferry] test: ") for each in heard.mail]
    assert [each["text"] for each in heard.slack][: len(subjects)] == [f"test: {each}" for each in subjects]
    return subjects


class SecretsFile:
    """Airflow's file backend, which wins over the variables, and in which a password can change."""

    def __init__(self, folder):
        self._path, self._connections = folder / "connections.json", {}
        self.env = {
            "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
            "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"connections_file_path": str(self._path)}),
        }

    def put(self, system, **changes):
        connection = json.loads(os.environ[f"AIRFLOW_CONN_{system.upper()}_DEFAULT"]) | changes
        self._connections[f"{system}_default"] = connection | {"extra": json.dumps(connection.get("extra", {}))}
        (draft := self._path.with_suffix(".new")).write_text(json.dumps(self._connections))
        draft.replace(self._path)
