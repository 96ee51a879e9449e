"""The `pieces` fixture: small tables count as large, and a test can step in after each piece."""

import sys
from itertools import count

import pytest

from rowferry.compare import sums
from rowferry.extract import pieces as sizes
from rowferry.model import checksum
from rowferry.run.log.pieces import copying
from rowferry.run.log.pieces.meanwhile import LoggedMeanwhile
from rowferry.run.pieces import reader
from rowferry.run.pieces.record import LOG, Record
from tests.log.writers import eventually


class Killed(BaseException):
    """Nothing tidies up after it, as after SIGKILL."""


def shrink(set, large_rows, rows_in_a_piece):
    for name, value in {"LARGE_ROWS": large_rows, "FIRST_ROWS": rows_in_a_piece, "MOST_ROWS": rows_in_a_piece}.items():
        set(sizes, name, value)
    set(copying, "SECONDS_BETWEEN_LOOKS", 0.02)
    set(reader, "SECONDS_BETWEEN_LOOKS", 0.02)
    set(sums, "SECONDS_BETWEEN_SAVES", 0)
    set(checksum, "IDS_IN_A_BLOCK", 2)


def shrunk_command(large_rows, rows_in_a_piece):
    """The start of a command line for `rowferry`, in a process of its own."""
    shrinking = f"from tests.support.pieces import shrink; shrink(setattr, {large_rows}, {rows_in_a_piece})"
    return [sys.executable, "-c", f"{shrinking}; from rowferry.cli import main; main()"]


class Pieces:
    """A table of 50 rows is large, and a piece has 20. A range that is summed counts as a piece too."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.saved, self._actions, self._numbers = monkeypatch, 0, {}, count(1)
        shrink(monkeypatch.setattr, 50, 20)
        save_partition, save_sums, create = Record.save_partition, sums.Bookmark.save, Record.__init__

        def count_one():
            self.saved = next(self._numbers)
            self._actions.pop(self.saved, lambda: None)()

        def opening(record, *arguments, **options):
            create(record, *arguments, **options)
            self.record = record

        monkeypatch.setattr(Record, "__init__", opening)
        monkeypatch.setattr(Record, "save_partition", lambda *given: (save_partition(*given), count_one()))
        monkeypatch.setattr(sums.Bookmark, "save", lambda *given: (save_sums(*given), count_one()))

    def after(self, more, action):
        """Calls it once so many more pieces have been recorded."""
        self._actions[self.saved + more] = action

    def kill_after(self, more, call):
        def kill():
            raise Killed

        self.after(more, kill)
        with pytest.raises(Killed):
            call()

    def until_log_is_staged(self, mysql):
        """By the copy that is under way."""
        mysql.run("FLUSH BINARY LOGS")
        newest, record = mysql.rows("SHOW BINARY LOGS")[-1][0], self.record
        eventually(lambda: (place := record.read(LOG, LoggedMeanwhile).reached.position.place) and place.file == newest)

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
