"""A table read as several key ranges, by threads or by shards, gives each row once."""

from functools import partial

import pytest

from rowferry.errors import BatchGoneError, SchemaError
from rowferry.run import partitions
from rowferry.run.ranges import key_ranges


def partitioned(replica):
    job = replica.job()
    record = partitions.start(replica.servers, *job.reads)
    read = partial(partitions.read, job.group.catalog, replica.table(), record.folder)
    return record.folder, len(record.job.conditions), read


KEYS = {
    "skewed": ("id BIGINT UNSIGNED, PRIMARY KEY (id)", "IF(id < 990, id, 18446744073709550000 + id)"),
    "composite": ("a INT, b DATETIME, PRIMARY KEY (a, b)", "id > 900, upd"),
    "text": ("id VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY", "CONCAT(ELT(1 + id % 5, 'a', 'B', '_', 'é', ''''), id)"),
    "enum second": ("a INT, b ENUM('z', 'a'), PRIMARY KEY (a, b)", "id DIV 2, 1 + id % 2"),
    "nullable index": ("id INT, KEY (id)", "NULLIF(id DIV 10, 7)"),
}


@pytest.mark.parametrize(("columns", "values"), KEYS.values(), ids=KEYS)
def test_ranges_share_the_rows_evenly(replica, t, columns, values):
    t.create().put_many(1000)
    replica.mysql.run(f"CREATE TABLE u (n INT, {columns}); INSERT INTO u SELECT id, {values} FROM t; ANALYZE TABLE u")
    replica.configure({"u": {"readers": 4}}, top={"source": {"max_connections": 2}})
    conditions = key_ranges(replica.servers, replica.plan(), 4)
    sizes = [replica.mysql.rows(f"SELECT COUNT(*) FROM u WHERE {condition}")[0][0] for condition in conditions]
    assert len(sizes) == 4
    assert all(200 < size < 300 for size in sizes)
    replica.run()
    assert replica.rows("n") == [(n,) for n in range(1000)]


def test_no_more_connections_than_the_limit_are_opened(replica, t, monkeypatch):
    opened, connect = [], replica.connections.mysql
    monkeypatch.setattr(replica.connections, "mysql", lambda conn_id: opened.append(conn_id) or connect(conn_id))
    t.create(readers=8, top={"source": {"max_connections": 2}}).put_many(1000)
    assert replica.run().rows_written == 1000
    assert len(opened) == 2


def test_shards_are_published_together_and_one_can_be_repeated(replica, t):
    t.create(shards=3).put_many(1000)
    folder, count, read = partitioned(replica)
    for number in (0, 1, 0):
        read(number)
    with pytest.raises(BatchGoneError):
        replica.load_folder(folder)
    t.put(5000, None)
    read(2)
    replica.load_folder(folder)
    assert (count, replica.ids()) == (3, [*range(1000), 5000])


def test_shard_refuses_a_table_that_changed_after_the_split(replica, t):
    t.create(shards=2).put_many(10)
    _, _, read = partitioned(replica)
    replica.mysql.run("ALTER TABLE t ADD more INT")
    with pytest.raises(SchemaError, match="changed after it was split"):
        read(0)
