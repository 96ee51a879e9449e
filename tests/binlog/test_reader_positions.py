"""Where a LogReader starts and stops, and what it does with a log that is gone, damaged or cut short."""

# ruff: noqa: F401, F811 (the fixtures are imported)
from dataclasses import replace
from datetime import timedelta

import pytest

from rowferry import waiting
from rowferry.binlog import dump
from rowferry.errors import AccessError, DamagedLogError, LogGapError, StoppedError, TransientError
from rowferry.model.log_position import Place
from tests.binlog.logs import INCIDENT, INSERTS, XID, log, notices, story, wire

pytestmark = pytest.mark.server_matters

TWO_INSERTS = "INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')"
ONE, TWO = ("UPSERT", "1", "a"), ("UPSERT", "2", "b")


def refusal(log, start, error=LogGapError):
    with pytest.raises(error) as raised:
        next(log.reader(start=start).read(log.end()))
    return str(raised.value)


def test_reads_stop_exactly_and_go_on_across_files(log):
    reader = log.reader()
    log.mysql.run("INSERT INTO t VALUES (1, 'a')")
    middle = log.here()
    log.mysql.run("INSERT INTO t VALUES (2, 'b')")
    log.rotate()
    log.mysql.run("INSERT INTO t VALUES (3, 'c')")
    file_end = Place(*log.mysql.rows("SHOW BINARY LOGS")[-2][:2])

    assert story(reader.read(middle.place)) == [ONE]
    assert replace(reader.position, file_created=None) == middle
    assert (story(reader.read(file_end)), reader.position.place) == ([TWO], file_end)
    [chunk] = log.to_end(reader)
    assert chunk.changes[0].sequence.to_pylist() == [reader.sequence] == [3]


def test_only_the_first_read_of_nothing_connects(log, wire):
    reader, end = log.reader(), log.end()
    log.mysql.run(TWO_INSERTS)
    assert list(reader.read(end)) == []
    assert reader.position.place == end and reader.position.file_created
    connections = len(wire.sent)
    assert list(reader.read(end)) == []
    assert len(wire.sent) == connections > 0
    assert story(log.to_end(log.reader(start=reader.position))) == [ONE, TWO]


def test_gtids_are_learned_at_the_start_of_a_file(log):
    reader = log.reader(start=replace(log.here(), gtids=None))
    log.mysql.run(TWO_INSERTS)
    assert story(reader.read(log.end())) == [ONE, TWO]
    assert reader.position.gtids is None
    log.rotate()
    log.mysql.run("DELETE FROM t")
    log.to_end(reader)


def test_anonymous_transaction_makes_the_gtids_unknown(log):
    log.needs("MySQL")
    reader = log.reader()
    with log.without_gtids():
        log.mysql.run(TWO_INSERTS)
        assert (story(reader.read(log.end())), reader.position.gtids) == ([ONE, TWO], None)
        log.rotate()
        assert (list(reader.read(log.end())), reader.position.gtids) == ([], None)
    assert log.to_end(reader) == []


def test_start_by_gtid(log):
    log.mysql.run("INSERT INTO t VALUES (0, 'old')")
    start = replace(log.here(), place=None)
    idle = log.reader(start=start)
    assert log.to_end(idle) == []
    log.mysql.run(TWO_INSERTS)
    assert story(log.to_end(idle)) == story(log.to_end(log.reader(start=start))) == [ONE, TWO]
    log.rotate()
    assert story(log.to_end(log.reader(start=start))) == [ONE, TWO]
    assert log.to_end(log.reader(start=replace(log.here(), place=None))) == []


def test_tags_and_domains(log):
    if not log.mysql.is_mariadb and log.mysql.rows("SELECT @@version LIKE '8.0.%'")[0][0]:
        pytest.skip("tags came with MySQL 8.3")
    one, other, plain = (
        ("gtid_domain_id = 7", "gtid_domain_id = 8, server_id = 9", "gtid_domain_id = 0")
        if log.mysql.is_mariadb
        else ("gtid_next = 'AUTOMATIC:x'", f"gtid_next = 'AUTOMATIC:{'Y' * 32}'", "gtid_next = AUTOMATIC")
    )
    assert log.after(f"SET {one}; INSERT INTO t VALUES (0, 'old'); SET {plain}; DELETE FROM t")
    start = replace(log.here(), place=None)
    log.mysql.run(f"SET {other}; INSERT INTO t VALUES (1, 'a'); SET {one}; INSERT INTO t VALUES (2, 'b')")
    assert story(log.to_end(log.reader(start=start))) == [ONE, TWO]
    log.rotate()
    log.to_end(log.reader(start=replace(log.here(), place=Place(log.end().file, 4), gtids=None)))


def test_checksums_may_come_and_go(log):
    reader = log.reader()
    with log.setting("binlog_checksum", "NONE"):
        unchecked = log.reader()
        log.mysql.run("INSERT INTO t VALUES (1, 'a')")
    log.mysql.run("INSERT INTO t VALUES (2, 'b')")
    assert story(log.to_end(reader)) == story(log.to_end(unchecked)) == [ONE, TWO]


def test_places_where_no_transaction_begins(log):
    start = log.here()
    log.mysql.run(TWO_INSERTS)
    file, offset = start.place.file, start.place.offset
    second_event = log.mysql.rows("SHOW BINLOG EVENTS IN %s FROM %s", [file, offset])[1][1]
    for wrong in (offset + 1, offset + 7, second_event, log.end().offset + 1, 2**32 + offset):
        assert f"from {file}:{wrong}" in refusal(log, replace(start, place=Place(file, wrong)))
    for place in (Place(file, 4), Place(file, second_event), log.end()):
        with pytest.raises(LogGapError):
            next(log.reader().read_transaction_at(place))


def test_purged_log(log):
    start = log.here()
    log.mysql.run(TWO_INSERTS)
    log.rotate()
    while log.server.files() != [log.end().file]:  # an earlier dump may take a moment to let go of its file
        log.mysql.run("PURGE BINARY LOGS TO %s", [log.end().file])
    assert "error 1236" in refusal(log, start)
    assert "error 1236" in refusal(log, replace(start, place=None))


def test_another_file_or_server(log):
    start = log.here()
    log.mysql.run(TWO_INSERTS)
    assert "another one" in refusal(log, replace(start, file_created=1))
    assert "not elsewhere" in refusal(log, replace(start, server="elsewhere"), TransientError)
    foreign = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1" if log.mysql.is_mariadb else "0-1-1"
    assert "another kind of server" in refusal(log, replace(start, place=None, gtids=foreign))


def test_grants(log, reader, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_PLAIN", *reader.env.values())
    log.conn_id = "plain"
    assert "Grant REPLICATION SLAVE, REPLICATION CLIENT" in refusal(log, log.here(), AccessError)
    log.mysql.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.name}")
    assert log.after(TWO_INSERTS) == [ONE, TWO]


def test_waits_for_a_place_that_is_not_sent_until_the_deadline(log):
    reader, beyond = log.reader(), replace(log.end(), offset=log.end().offset + 1)
    with pytest.raises(StoppedError), waiting.deadline(timedelta(seconds=0.3)):
        list(reader.read(beyond))


@pytest.mark.parametrize("ends_before", ["a transaction", "a commit"])
def test_dump_that_ends_early_is_repeated(log, wire, ends_before):
    commits = []

    def end_once(event):
        commits.extend([event] * (event.type == XID))
        if event.type != XID or len(commits) > 1:
            return [event]
        return [event, None] if ends_before == "a transaction" else [None]

    wire.rewrite = end_once
    voided = [] if ends_before == "a transaction" else [ONE, ("rollback", "")]
    assert log.after(TWO_INSERTS) == [*voided, ONE, TWO]


def test_closing_a_read_closes_its_connection_and_the_next_voids_the_half_read_transaction(log, monkeypatch):
    opened, log_in = [], log.connections.mysql
    monkeypatch.setattr(log.connections, "mysql", lambda conn_id: opened.append(log_in(conn_id)) or opened[-1])
    monkeypatch.setattr(dump, "CHUNK_BYTES", 1)
    reader, start = log.reader(), log.end()
    log.mysql.run(TWO_INSERTS)
    reading = reader.read(log.end())
    assert (story([next(reading)]), reader.position.place) == ([ONE], start)
    assert opened[-1].open
    reading.close()
    assert not opened[-1].open
    chunks = log.to_end(reader)
    assert story(chunks) == [("rollback", ""), ONE, TWO]
    assert (notices(chunks)[0].transaction_start, notices(chunks)[0].transaction_place) == (1, start)


def test_transaction_that_breaks_off_is_voided(log, wire):
    reader, start = log.reader(), log.here()
    log.mysql.run("INSERT INTO t VALUES (1, 'a')")
    wire.rewrite = lambda event: [replace(event, type=99, flags=0x80) if event.type == XID else event]
    log.rotate()
    assert story(reader.read(log.end())) == [ONE, ("rollback", "")]
    assert (reader.position.place, reader.position.gtids) == (log.end(), start.gtids)


def test_incident(log, wire):
    wire.rewrite = lambda event: [replace(event, type=INCIDENT) if event.type in INSERTS else event]
    assert log.after("INSERT INTO t VALUES (1, 'a')") == [("incident", "")]


def test_offsets_go_on_beyond_4_gb(log, wire):
    """A dump by GTID may skip any distance, so the relay need not send gigabytes."""
    reader = log.reader(start=replace(log.here(), place=None))
    start = log.end()
    log.mysql.run(TWO_INSERTS)
    shift = 2**32 - start.offset - 100
    wire.rewrite = lambda event: [
        replace(event, end_offset=(event.end_offset + shift) % 2**32) if event.end_offset > start.offset else event
    ]
    until = Place(start.file, log.end().offset + shift)
    assert story(reader.read(until)) == [ONE, TWO]
    assert reader.position.place == until and until.offset > 2**32


def flipped(event):
    logged = bytes(event)
    return logged[:-5] + bytes([logged[-5] ^ 1]) + logged[-4:]


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (flipped, "does not match its checksum"),
        (lambda event: bytes(event)[:-1], "is not as long as its header says"),
        (lambda event: replace(event, type=99), "is of a type that rowferry does not know"),
        (lambda event: replace(event, body=event.body[:-2] + b"\x09a"), "has a value of an impossible length"),
        (lambda event: replace(event, end_offset=event.end_offset - 1), "does not follow the one before it"),
    ],
)
def test_damaged_event(log, wire, damage, finding):
    reader, start = log.reader(), log.here()
    log.mysql.run("INSERT INTO t VALUES (1, 'a')")
    wire.rewrite = lambda event: [damage(event) if event.type in INSERTS else event]
    with pytest.raises(
        DamagedLogError, match=f"at {start.place.file}:[0-9]+. The event there {finding}.* Run it again"
    ):
        next(reader.read(log.end()))
    assert reader.position == start


def test_connection_that_is_cut_or_stalls(log, wire):
    reader = log.reader()
    log.mysql.run(TWO_INSERTS)
    wire.rewrite = lambda event: [event] if event.type != XID else wire.cut() or []
    with pytest.raises(TransientError):
        next(reader.read(log.end()))
    wire.rewrite = lambda event: [event]
    wire.stall_after(reader.position.place.file.encode())
    with pytest.raises(StoppedError), waiting.deadline(None, is_stopped=wire.stalled.is_set):
        next(reader.read(log.end()))
    assert story(log.to_end(reader)) == [ONE, TWO]
