"""`follow` runs under writes while servers stop, a password rotates, the config is edited and tables are migrated.

It runs only where ROWFERRY_SOAK_MINUTES says for how long, as `make test-service` does.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, takewhile

import MySQLdb
import psutil
import pytest

from tests.support.service import ALERTS, SecretsFile, titles

MINUTES = float(os.environ.get("ROWFERRY_SOAK_MINUTES") or 0)
MAX_LAG_SECONDS, OUTAGE_SECONDS, VERIFY_MINUTES = 40, 50, 7
TABLES = {"orders": {"mode": "binlog", "history": True}, "item*": {"mode": "binlog"}, "visits": {"cursor": "upd"}}
SCHEMA = """
CREATE TABLE orders (id INT PRIMARY KEY, v VARCHAR(20));
CREATE TABLE items (id INT PRIMARY KEY, o INT, v VARCHAR(20), FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE);
CREATE TABLE visits (id INT PRIMARY KEY, v VARCHAR(20), upd TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6));
CREATE USER follower IDENTIFIED BY 'Password0';
GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO follower
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not MINUTES, reason="`make test-service` runs it")]


def keep_writing(login, database, stop):
    """Returns the number of writes. It outlasts MySQL's restarts."""
    chance, writes = random.Random(0), 0
    while not stop.wait(0.5):
        with suppress(MySQLdb.Error), closing(MySQLdb.connect(**login, database=database, autocommit=True)) as session:
            while not stop.wait(0.05):
                id, v = chance.randrange(500), chance.randrange(10**9)
                put = f"(id, v) VALUES ({id}, {v}) ON DUPLICATE KEY UPDATE v = {v}"
                item = f"REPLACE INTO items (id, o, v) SELECT {v % 2000}, id, {v} FROM orders WHERE id = {id}"
                others = [f"INSERT INTO visits {put}", f"DELETE FROM orders WHERE id = {id}"]
                session.query(chance.choice([f"INSERT INTO orders {put}"] * 2 + [item] * 2 + others))
                writes += 1
    return writes


class Soak:
    """Each of its events returns the number of alerts that it should cause, recoveries included."""

    def __init__(self, replica, server, lines, secrets):
        self.replica, self.server, self.lines, self.secrets = replica, server, lines, secrets
        self.round, self.service = 0, None
        self.configure()
        secrets.put("mysql", login="follower", password="Password0")

    def configure(self):
        top = {"max_lag": f"{MAX_LAG_SECONDS}s", "schedule": "* * * * *", "tags": f"round-{self.round}"}
        defaults = {"verify_schedule": f"*/{VERIFY_MINUTES} * * * *"}
        self.replica.configure(TABLES, top=ALERTS | top | {"defaults": defaults})

    def sql(self, statements):
        self.server.mysql.run(f"USE {self.replica.mysql.name}; {statements}")

    def wait(self, seconds):
        end = time.monotonic() + seconds
        self.service.until(lambda: time.sleep(0.5) or time.monotonic() > end, seconds + 10)

    def restart_mysql(self):
        self.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 1")  # or a crash loses commits that the log has
        self.wait(2)
        self.server.kill(grace_seconds=60 * (self.round % 2))
        self.server.start()
        return 0

    def stop_mysql(self):
        self.server.kill(grace_seconds=60)
        self.wait(OUTAGE_SECONDS)
        self.server.start()
        return 2

    def cut_off(self, name):
        self.lines[name].refusing = True
        self.lines[name].cut()
        self.wait(OUTAGE_SECONDS)
        self.lines[name].refusing = False
        return 2

    def stop_s3(self):
        return self.cut_off("s3")

    def stop_warehouse(self):
        return self.cut_off("redshift")

    def rotate_password(self):
        self.sql(f"ALTER USER follower IDENTIFIED BY 'Password{self.round}'")
        self.secrets.put("mysql", login="follower", password=f"Password{self.round}")
        self.sql("KILL USER follower" if self.server.mysql.is_mariadb else "DO 0")
        return 0

    def edit_config(self):
        reloads = self.service.said("Reloading")
        self.configure()
        self.service.until_said("Reloading", reloads + 1)
        return 0

    def break_config(self):
        good = self.replica.path.read_text()
        self.replica.path.write_text(good.replace("tables:", "tabels:"))
        self.wait(8)
        self.replica.path.write_text(good)
        return 2

    def migrate(self):
        n = self.round
        self.sql(f"ALTER TABLE orders ADD a{n} INT DEFAULT {n}, MODIFY v VARCHAR({20 + n})")
        self.sql(f"ALTER TABLE visits ADD c{n} INT; ALTER TABLE items ADD b{n} INT, ADD INDEX (b{n})")
        self.wait(3)
        self.sql(f"ALTER TABLE orders RENAME COLUMN a{n} TO renamed{n}; ALTER TABLE items MODIFY b{n} SMALLINT")
        return 0

    EVENTS = restart_mysql, stop_s3, rotate_password, stop_warehouse, edit_config, stop_mysql, break_config, migrate

    def settle(self):
        def is_current():
            time.sleep(0.5)
            lags = (self.service.metric("rowferry_lag_seconds", table=name) for name in ("orders", "items"))
            return self.service.health()[1]["tables"] == {"ok": 3} and all(lag < 10 for lag in lags)

        self.wait(10)
        self.service.until(is_current, 180)

    def resources(self, s3):
        """The least of several looks, since a load that is under way holds more."""
        process, looks = psutil.Process(self.service.process.pid), []
        for _ in range(20):
            prefix = f"rowferry/staging/{self.replica.warehouse.schema}/"
            staged = s3.list_objects_v2(Bucket=self.replica.sandbox.bucket, Prefix=prefix)["KeyCount"]
            counts = len(process.net_connections()), process.num_fds(), process.num_threads()
            looks.append((process.memory_info().rss // 10**6, *counts, staged))
            self.wait(0.2)
        names = "MB", "connections", "open files", "threads", "staged files"
        return dict(zip(names, map(min, zip(*looks, strict=True)), strict=True))

    def rows_verified(self):
        """By each verification's result."""
        entries = f"{self.replica.warehouse.schema}._rowferry_ledger WHERE kind IN ('verify', 'verify_slice')"
        return dict(
            self.replica.warehouse.rows(f"SELECT outcome, SUM(COALESCE(rows_read, 0)) FROM {entries} GROUP BY 1")
        )

    def is_equal(self, table):
        database, schema = self.replica.mysql.name, self.replica.warehouse.schema
        names = [name for name, *_ in self.server.mysql.rows(f"SHOW COLUMNS FROM {database}.{table}") if name != "upd"]
        if not set(names) <= set(self.replica.warehouse.columns(table)):
            return False
        theirs = self.server.mysql.rows(f"SELECT {', '.join(names)} FROM {database}.{table}")
        ours = self.replica.warehouse.rows(f"SELECT {', '.join(names)} FROM {schema}.{table}")
        return theirs and Counter(theirs) == Counter(ours)


@pytest.mark.timeout(60 * MINUTES + 1800)
def test_it_never_exits_stays_flat_alerts_once_and_ends_equal(
    replica, start_server, point_at, relay, heard, follow, s3, tmp_path, caplog
):
    caplog.set_level("WARNING", "mail.log")
    point_at(server := start_server())
    replica.mysql.run(SCHEMA)
    replica.configure(TABLES)
    soak = Soak(replica, server, {name: relay(name) for name in ("s3", "redshift")}, SecretsFile(tmp_path))
    stop, end, used, wrong = threading.Event(), time.monotonic() + 60 * MINUTES, [], []
    with ThreadPoolExecutor() as pool:
        writes = pool.submit(keep_writing, server.login, replica.mysql.name, stop)
        try:
            soak.service = follow(env=soak.secrets.env).until_states(ok=3)
            for soak.round in takewhile(lambda _: time.monotonic() < end, count(1)):
                for event in Soak.EVENTS:
                    before, expected = len(heard.mail), event(soak)
                    soak.settle()
                    soak.wait(2)
                    told = titles(heard)[before:]
                    if [each.endswith("recovered") for each in told] != [False, True][:expected]:
                        wrong.append((soak.round, event.__name__, told))
                        print(wrong[-1], *soak.service.err[-25:], flush=True)
                used.append(soak.resources(s3))
                print(f"Round {soak.round}: {used[-1]}, {len(heard.mail)} alerts and recoveries so far", flush=True)
        finally:
            stop.set()
    soak.service.until(lambda: time.sleep(1) or all(map(soak.is_equal, ("orders", "items", "visits"))), 120)
    print(f"{writes.result():,} writes")
    assert (soak.service.said("Traceback"), soak.service.end(), wrong) == (0, 0, [])
    print(f"Rows verified: {(verified := soak.rows_verified())}")
    assert verified.keys().isdisjoint({"differs", "repaired"})  # a repair would have hidden a lost row
    assert sum(verified.values()) or MINUTES < 2 * VERIFY_MINUTES
    early, late = used[: len(used) // 3 + 1], used[-len(used) // 3 :]
    growth = {name: min(each[name] for each in late) - max(each[name] for each in early) for name in used[0]}
    assert {name: more for name, more in growth.items() if more > (10 if name == "MB" else 0)} == {}
