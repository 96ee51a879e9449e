from unittest.mock import Mock

import pytest

from tests.takeover.old_tools import MODES, TOOLS, UPD, OldCopy

ORDER_LINES = """
CREATE TABLE OrderLines (id INT PRIMARY KEY, buyerMail VARCHAR(40), unitPrice DECIMAL(10,2), isGift TINYINT(1));
INSERT INTO OrderLines VALUES (1, 'ada@x.org', 1.10, 0), (2, 'bob@x.org', 2.20, 1),
    (3, 'cyd@x.org', 3.30, 0), (4, 'dee@x.org', 4.40, 0)
"""


@pytest.fixture
def old(replica, s3, monkeypatch):
    monkeypatch.setattr("rowferry.takeover.quiet.SECONDS_BETWEEN_LOOKS", 0)
    copy = OldCopy(replica, s3)
    yield copy
    copy.run(f"DROP SCHEMA {copy.schema} CASCADE")


@pytest.fixture
def lines(replica, old):
    """Fivetran has marked line 3 as deleted, and missed that line 4 was. Then rowferry copies the other two."""

    def start(top=None, **options):
        replica.configure({"OrderLines": {"mode": "binlog"} | options}, top=top).capture()
        return old

    replica.mysql.run(ORDER_LINES)
    old.load(TOOLS["fivetran"], "OrderLines").run("UPDATE old.order_lines SET _fivetran_deleted = TRUE WHERE id = 3")
    replica.mysql.run("DELETE FROM OrderLines WHERE id > 2")
    return start


@pytest.fixture
def half_switched(replica, lines, monkeypatch):
    """The switch was killed after it had carried the rows over."""
    old = lines()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rowferry.redshift.in_place.handover.rename", Mock(side_effect=KeyboardInterrupt))
        old.switch()
    replica.reopen()


@pytest.fixture
def switched(replica, old):
    """Row 9 is deleted, and only the old table has it. `when` says if the test goes on before or after the switch."""

    def start(columns, rows, left_out=None, when="after", **options):
        replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, {columns})")
        replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'(DEFAULT, {row})' for row in rows)}")
        old.load(TOOLS["fivetran"], "t")
        if left_out:
            old.run(f"ALTER TABLE old.t DROP COLUMN {left_out}")
        if options.get("history"):
            old.as_history()
        replica.mysql.run("DELETE FROM t WHERE id = 9")
        replica.configure(**options or MODES["binlog"]).capture()
        if when != "before":
            old.switch()
        if when == "undone":
            old.report(undo=True)

    return start
