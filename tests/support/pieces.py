"""The `pieces` fixture: small tables count as large, and a test can step in after each piece."""

import sys
from itertools import count

import pytest

from rowferry.extract import pieces as sizes
from rowferry.run.log import copying
from rowferry.run.pieces.record import Record


class Killed(BaseException):
    """Nothing tidies up after it, as after SIGKILL."""


def shrink(set, large_rows, rows_in_a_piece):
    for name, value in {"LARGE_ROWS": large_rows, "FIRST_ROWS": rows_in_a_piece, "MOST_ROWS": rows_in_a_piece}.items():
        set(sizes, name, value)
    set(copying, "SECONDS_BETWEEN_LOOKS", 0.02)


def shrunk_command(large_rows, rows_in_a_piece):
    """The start of a command line for `rowferry`, in a process of its own."""
    shrinking = f"from tests.support.pieces import shrink; shrink(setattr, {large_rows}, {rows_in_a_piece})"
    return [sys.executable, "-c", f"{shrinking}; from rowferry.cli import main; main()"]


class Pieces:
    """A table of 50 rows is large, and a piece has 20."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.saved, self._actions, self._numbers = monkeypatch, 0, {}, count(1)
        shrink(monkeypatch.setattr, 50, 20)
        save = Record.save_partition

        def saving(record, number, partition):
            save(record, number, partition)
            self.saved, self.record = next(self._numbers), record
            self._actions.pop(self.saved, lambda: None)()

        monkeypatch.setattr(Record, "save_partition", saving)

    def after(self, more, action):
        """Calls it once so many more pieces have been recorded."""
        self._actions[self.saved + more] = action

    def kill_after(self, more, call):
        def kill():
            raise Killed

        self.after(more, kill)
        with pytest.raises(Killed):
            call()

    def counted(self, call):
        """Returns the number of pieces that the call reads."""
        before = self.saved
        self.result = call()
        return self.saved - before


@pytest.fixture
def pieces(monkeypatch):
    return Pieces(monkeypatch)


@pytest.fixture
def staged_keys(replica, s3):
    def listed():
        found = s3.list_objects_v2(
            Bucket=replica.sandbox.bucket, Prefix=f"rowferry/staging/{replica.warehouse.schema}/"
        )
        return [each["Key"] for each in found.get("Contents", ())]

    return listed
