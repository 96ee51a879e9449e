"""The `unplaced_snapshots` fixture."""

from dataclasses import replace

import pytest

from rowferry.binlog import server


@pytest.fixture
def unplaced_snapshots(monkeypatch):
    """Keeps MariaDB from saying where in the log a snapshot lies, as MySQL cannot."""
    of = server.LogServer.of
    monkeypatch.setattr(server.LogServer, "of", lambda source: replace(of(source), places_snapshots=False))
    monkeypatch.setattr(server, "_SECONDS_AFTER_ACKNOWLEDGEMENT", 0)
