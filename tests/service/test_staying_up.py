"""`follow` outlasts a broken config, a rotated password and a server that is down, and has one standby at work."""

import os
import signal
import time
from contextlib import suppress
from functools import partial

import MySQLdb
import pytest

from tests.support.calling import connection
from tests.support.service import SecretsFile, titles

pytestmark = pytest.mark.slow


def arrives(service, replica, id):
    replica.mysql.run(f"INSERT INTO t (id, v) VALUES ({id}, 'secret')")
    service.until(lambda: id in replica.ids())


def test_a_bad_config_leaves_the_last_good_one_running(replica, shop, follow, heard):
    service, good = follow().until_states(ok=2), replica.path.read_text()
    spoilers = [
        lambda path: path.write_text(good.replace("tables:", "tabels:")),
        lambda path: path.write_text(""),
        lambda path: path.unlink(),
        lambda path: path.write_text(good + 'tags: "\\U00110000"'),
        lambda path: path.write_text(good[: good.index("tables:") + 4]),
    ]
    for number, spoil in enumerate(spoilers, 1):
        spoil(replica.path)
        if number > 1:  # which spares the wait for it to settle
            service.process.send_signal(signal.SIGHUP)
        arrives(service.until_said("ERROR The last good config goes on", number), replica, 10 + number)
    assert (service.metric("rowferry_config_broken"), service.health()[0]) == (1, 200)
    replica.path.write_text(good)
    service.until(lambda: len(heard.mail) == 2)
    assert titles(heard) == ["its file broken", "its file recovered"]


def test_an_edit_counts_by_its_content_once_the_file_has_settled(replica, shop, follow, heard):
    service, good, before = follow().until_states(ok=2), replica.path.read_text(), replica.path.stat()
    replica.path.write_text(good[:30])
    time.sleep(0.6)
    replica.path.write_text(f"{good}# only a comment\n")
    time.sleep(2.6)
    assert service.said("Reloading") == 0
    shop({"t": {"exclude": "v"}, "u": {}})
    os.utime(replica.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    service.until(lambda: set(replica.rows("v")) == {(None,)})
    service.process.send_signal(signal.SIGHUP)
    assert (service.until_said("Reloading", 2).until_states(ok=2).end(), heard.mail) == (0, [])


@pytest.fixture
def secrets(tmp_path):
    return SecretsFile(tmp_path)


def test_a_password_that_has_rotated_is_looked_up_before_it_counts(replica, shop, follow, heard, reader, secrets):
    replica.mysql.run(f"GRANT ALL ON *.* TO {reader.name}")
    secrets.put("mysql", login=reader.name, password=reader.password)
    service = follow(env=secrets.env).until_states(ok=2)
    refusals = partial(replica.mysql.rows, "SHOW GLOBAL STATUS LIKE 'Aborted_connects'")
    before = refusals()
    replica.mysql.run(f"ALTER USER {reader.name} IDENTIFIED BY 'Rotated1'")
    for (id,) in replica.mysql.rows(f"SELECT id FROM information_schema.PROCESSLIST WHERE user = '{reader.name}'"):
        with suppress(MySQLdb.OperationalError):  # it has ended by itself
            replica.mysql.run(f"KILL {id}")
    service.until(lambda: refusals() != before)
    time.sleep(2)  # the secret follows its server
    secrets.put("mysql", login=reader.name, password="Rotated1")
    arrives(service, replica, 10)
    assert (service.said("ERROR"), heard.mail) == (0, [])


def test_a_refused_login_is_not_repeated_until_it_changes(replica, shop, follow, heard, relay, secrets):
    redshift = relay("redshift")
    secrets.put("redshift", password="Stale1234")
    service = follow(env=secrets.env).until_said("password authentication failed", 4).until(lambda: heard.mail)
    assert (len(redshift.sent), service.health()[0], service.said("Stale1234")) == (1, 503, 0)
    secrets.put("redshift")
    service.until_states(ok=2).until(lambda: len(heard.mail) == 2)
    assert [each.split()[-1] for each in titles(heard)] == ["failed", "recovered"]


@pytest.mark.parametrize("tables", [{"t": {}}, {"t*": {}}], ids=str)
def test_it_waits_for_a_mysql_that_is_down_at_the_start(replica, shop, follow, relay, tables):
    shop(tables)
    mysql = relay("mysql")
    mysql.refusing = True
    service = follow().until_said("ERROR MySQL connection")
    assert (service.health()[0], service.get("/livez")[0]) == (503, 200)
    mysql.refusing = False
    service.until_states(ok=1)
    replica.mysql.run("DELETE FROM t WHERE id > 1")
    service.until(lambda: replica.warehouse.rows(f"SELECT id FROM {replica.warehouse.schema}.t") == [(1,)])


def test_a_lasting_fault_ends_it_only_as_it_starts(replica, shop, follow, settings, heard):
    assert follow(env=connection("mysql", password="wrong")).end(None) == 1
    service = follow().until_states(ok=2)
    settings(binlog_format="MIXED")
    service.until_states(failed=2)
    settings(binlog_format="ROW")
    service.until_states(ok=2).until(lambda: len(heard.mail) == 2)


def test_a_second_follower_stands_by_and_takes_over(replica, shop, follow):
    first = follow().until_states(ok=2)
    second = follow().until_said("its standby")
    arrives(first, replica, 10)
    assert (second.out, second.health()[1]["role"], second.metric("rowferry_standby")) == ([], "standby", 1)
    first.process.send_signal(signal.SIGHUP)
    arrives(first.until_said("Reloading"), replica, 11)
    assert second.out == []
    first.end(signal.SIGKILL)
    arrives(second.until_said("takes over"), replica, 12)


def test_followers_of_other_tables_both_work(shop, follow):
    for each in [follow("--table", name) for name in "tu"]:
        each.until_states(ok=1)
