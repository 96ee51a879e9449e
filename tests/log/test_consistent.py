"""Under `consistent: true`, tables in any mode show one instant of the source, or none moves."""

import threading
from itertools import count

import pytest

from rowferry.binlog import server as log_server
from rowferry.extract.table import DescribedTable

COLUMNS = "id INT AUTO_INCREMENT PRIMARY KEY, note TEXT, upd TIMESTAMP(6) NOT NULL DEFAULT NOW(6)"
SALE = "BEGIN; INSERT INTO orders (note) VALUES (''); INSERT INTO items (note) VALUES (''); COMMIT"
MODES = {
    "replace": {"mode": "replace"},
    "upsert": {"cursor": "upd", "readers": 2},
    "id": {"cursor": "id"},
    "window": {"mode": "window", "cursor": "upd"},
    "binlog": {"mode": "binlog"},
}
PAIRS = pytest.mark.parametrize(
    "modes", [("replace", "upsert"), ("window", "id"), ("binlog", "upsert"), ("replace", "binlog")], ids="+".join
)


@pytest.fixture
def shop(replica):
    def start(modes):
        replica.mysql.run(f"CREATE TABLE orders ({COLUMNS}); CREATE TABLE items LIKE orders; {SALE}")
        replica.configure({"orders": MODES[modes[0]], "items": MODES[modes[1]]}, top={"consistent": True})

    return start


def run(replica, *options, status=0):
    done = replica.call("run", "--json", *options)
    assert done.status == status, done.text
    orders, items = (replica.ids(table=name) for name in ("orders", "items"))
    assert orders == items
    return len(orders)


@PAIRS
@pytest.mark.parametrize("is_placed", [True, False])
@pytest.mark.slow
def test_sales_during_the_read_arrive_whole_or_not_at_all(replica, shop, monkeypatch, request, modes, is_placed):
    shop(modes)
    if not is_placed:
        request.getfixturevalue("unplaced_snapshots")
    sell, turn, sales = replica.mysql.session(), threading.Lock(), count(2)

    def after_a_sale(step):
        def sell_then_step(*arguments):
            with turn:
                sell(SALE)
                next(sales)
            return step(*arguments)

        return sell_then_step

    with monkeypatch.context() as patch:
        patch.setattr(DescribedTable, "stream", after_a_sale(DescribedTable.stream))
        patch.setattr(log_server, "identity_of", after_a_sale(log_server.identity_of))
        counts = [run(replica), run(replica, "--table", "items"), run(replica, "--date", "2020-01-01")]
    assert counts[0] < counts[1] < counts[2] < run(replica) == next(sales) - 1
    assert replica.call("verify").status == 0


@PAIRS
@pytest.mark.parametrize("unfit", ["orders", "items"])
def test_if_one_table_cannot_go_on_none_moves(replica, shop, staged_keys, modes, unfit):
    shop(modes)
    run(replica)
    replica.mysql.run(f"{SALE}; UPDATE {unfit} SET note = CHAR(0) WHERE id = 2")
    assert (run(replica, status=1), staged_keys()) == (1, [])
    assert {each["state"] for each in replica.call("status", "--json").json["tables"]} == {"failed"}
    replica.mysql.run(f"UPDATE {unfit} SET note = ''")
    assert run(replica) == 2


@pytest.fixture
def staged_keys(replica, s3):
    prefix = f"rowferry/staging/{replica.warehouse.schema}/"
    return lambda: s3.list_objects_v2(Bucket=replica.sandbox.bucket, Prefix=prefix).get("Contents", [])


def test_a_refused_load_and_a_reload_move_the_others_alike(replica, shop):
    shop(("replace", "upsert"))
    run(replica)
    replica.mysql.run("DELETE FROM orders; INSERT INTO items (note) VALUES ('')")
    assert run(replica, status=1) == 1
    replica.mysql.run("INSERT INTO orders VALUES (1, '', NOW()), (2, '', NOW())")
    assert [each["error"] for each in replica.call("plan", "--json", "--table", "items", "--reload").json] == [None] * 2
    assert run(replica, "--table", "items", "--reload") == 2


def test_what_cannot_show_one_instant_is_refused(replica, shop):
    shop(("binlog", "replace"))
    assert "would have to read 'items' for every load" in replica.cli("follow").stderr
    replica.mysql.run("ALTER TABLE items ENGINE = MyISAM")
    for command in ("doctor", "run"):
        assert "MyISAM table, which cannot be read at the same instant" in replica.call(command, "--json").out
