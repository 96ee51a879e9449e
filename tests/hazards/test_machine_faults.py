"""A fault of the machine that runs rowferry fails the table that meets it, and no other."""

import errno
import tempfile
from pathlib import Path

import pytest

from rowferry.extract.convert import Converter
from rowferry.load.temporary import Copy

TABLES = "".join(
    f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT); INSERT INTO {name} VALUES (1, 1), (2, 2);"
    for name in ("large", "small", "polled")
)


def assert_fails_alone(replica, cause):
    done = replica.call("run")
    assert done.status == 1 and cause in " ".join(done.err.split()), done.text
    assert replica.ids(table="small") == replica.ids(table="polled") == [1, 2, 3]
    large, *others = replica.call("status", "--json").json["tables"]
    assert large["state"] == "failed" and cause in large["failure"]["cause"]
    assert [each["state"] for each in others] == ["ok", "ok"]


@pytest.mark.parametrize("fault", ["no folder", "full"])
def test_no_room_for_temporary_files(replica, monkeypatch, tmp_path, fault):
    replica.mysql.run(TABLES)
    replica.configure({"large": {"mode": "binlog"}, "small": {"mode": "binlog"}, "polled": {}}).call("run")
    replica.mysql.run("INSERT small VALUES (3, 3); INSERT polled VALUES (3, 3)")
    replica.mysql.run("TRUNCATE large; INSERT large VALUES (1, 7), (2, 7)")  # which leads to a resync
    with monkeypatch.context() as patch:
        if fault == "no folder":
            patch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        elif Path("/dev/full").exists():
            patch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("r+b"))  # noqa: SIM115
        else:
            pytest.skip("needs /dev/full")
        assert_fails_alone(replica, "set TMPDIR")
    assert replica.call("run").status == 0
    assert replica.rows("id, v", table="large") == [(1, 7), (2, 7)]


@pytest.mark.parametrize(
    ("mode", "step", "fault", "cause"),
    [
        ("replace", "convert", MemoryError(), "ran out of memory"),
        ("binlog", "convert", MemoryError(), "ran out of memory"),
        ("replace", "copy", OSError(errno.EMFILE, "Too many open files"), "ulimit -n"),
        ("binlog", "copy", OSError(errno.EIO, "Input/output error"), "Input/output error"),
    ],
)
def test_no_memory_or_another_fault_in_one_table(replica, monkeypatch, mode, step, fault, cause):
    replica.mysql.run(TABLES)
    replica.configure({"large": {"mode": mode}, "small": {"mode": "binlog"}, "polled": {}}).call("run")
    replica.mysql.run("INSERT large VALUES (3, 3); INSERT small VALUES (3, 3); INSERT polled VALUES (3, 3)")
    owner, name = {"convert": (Converter, "convert"), "copy": (Copy, "run")}[step]
    original = getattr(owner, name)

    def failing(self, *arguments):
        if (self.layout.label if step == "convert" else arguments[2]).endswith((".large", "several tables")):
            raise fault
        return original(self, *arguments)

    monkeypatch.setattr(owner, name, failing)
    assert_fails_alone(replica, cause)
