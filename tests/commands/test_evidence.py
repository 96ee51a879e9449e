"""`--report FILE` of `verify`, `erase` and `takeover`."""

import re
from html import unescape
from importlib.metadata import version

import pytest

from tests.takeover.old_tools import TOOLS, OldCopy

HOSTILE = "<script>t"


@pytest.fixture
def filed(replica, tmp_path):
    """Runs a command on a table of people. Returns its exit status, and the report's text with | between the cells."""
    replica.mysql.run(
        f"CREATE TABLE `{HOSTILE}` (id INT PRIMARY KEY, mail VARCHAR(20) UNIQUE, pin CHAR(4));"
        f"INSERT INTO `{HOSTILE}` VALUES (987651, 'ada@x.org', 'a'), (987652, 'bob@x.org', 'b'),"
        "(987653, 'cyd@x.org', 'c')"
    )
    replica.configure({HOSTILE: {"mode": "binlog", "exclude": "pin"}}).capture()

    def call(*arguments):
        done = replica.call(*arguments, "--report", path := tmp_path / "report.html")
        html = path.read_text()
        assert not re.search(r"98765\d|@x\.org|<script|src=|href=", html) and version("rowferry") in html
        assert re.search(r"Ended</th><td>\d{4}-\d\d-\d\d [\d:]+ UTC", html)
        return done.status, unescape(re.sub(r"(<[^>]*>\s*)+", "|", html))

    return call


def position_of(replica):
    return replica.replication.status().tables[0].log.position


def test_verify_files_its_counts_position_and_omissions(replica, filed):
    replica.warehouse.run(f"UPDATE {replica.target()} SET mail = 'eve@x.org' WHERE id = 987651")
    status, text = filed("verify")
    assert (status, "pin (excluded)" in text) == (1, True)
    assert re.search(rf"{HOSTILE}\|differs\|{position_of(replica)}\|.* UTC\|3\|0\|0\|0\|1\|", text)


def test_erase_files_what_it_removed_and_could_not_search_without_a_key(replica, filed):
    replica.mysql.run(
        f"UPDATE `{HOSTILE}` SET id = 987659 WHERE id = 987651; DELETE FROM `{HOSTILE}` WHERE id = 987659"
    )
    replica.capture()
    status, text = filed("erase", "-t", HOSTILE, "--key", "id=987659", "--yes")
    assert (status, "_deleted|1|" in text, "under another key" in text, "snapshots" in text) == (1, True, True, True)
    assert position_of(replica) in text


def test_a_failure_is_filed_too(filed):
    status, text = filed("erase", "-t", HOSTILE, "--key", "id=987651", "--yes")
    assert (status, "Outcome|failed" in text) == (1, True)


def test_takeover_files_each_pair(replica, filed, s3):
    (old := OldCopy(replica, s3).load(TOOLS["fivetran"], HOSTILE)).run(
        f'UPDATE old."{HOSTILE}" SET mail = NULL WHERE id = 987651'
    )
    status, text = filed("takeover", "--from", old.schema, "--yes")
    old.run(f"DROP SCHEMA {old.schema} CASCADE")
    assert (status, "|switched|match|" in text, "1 wrong value (old)" in text, "not compared: pin" in text) == (
        0,
        True,
        True,
        True,
    )


def test_nothing_is_done_if_the_file_is_taken(replica, filed, tmp_path):
    (path := tmp_path / "taken.html").write_text("filed")
    assert (replica.call("verify", "--report", path).status, path.read_text()) == (2, "filed")
    assert replica.replication.status().tables[0].verification is None
