"""Reads the sandbox's binary log, directly or through a relay that can rewrite its events."""

import json
import struct
import time
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from rowferry import waiting
from rowferry.binlog import gtids
from rowferry.binlog.changes import Action, Watch
from rowferry.binlog.formats import logged_table
from rowferry.binlog.reader import LogReader
from rowferry.binlog.server import LogServer
from rowferry.model.layout import Column
from rowferry.model.log_position import LogPosition
from rowferry.model.mysql_types import rule_for
from rowferry.mysql.catalog import describe_columns
from rowferry.mysql.session import Source
from tests.support.relay import VARIABLES, Relay

HEADER = struct.Struct("<IBIIIH")
XID, INCIDENT, PAYLOAD = 16, 26, 40
INSERTS = (23, 30)


class Log:
    def __init__(self, mysql, connections, source):
        self.mysql, self.connections, self.source = mysql, connections, source
        self.server, self.conn_id = LogServer.of(source), source.conn_id
        self.end = self.server.end

    def table(self, name="t", *, key=("id",), only=None):
        described = describe_columns(self.source, self.mysql.name, name)
        listed = [each for each in described if not only or each.name in only]
        columns = [
            Column(each, each.name, rule_for(each, bytes_as="hex" if each.name in key else None)) for each in listed
        ]
        return logged_table(self.source, self.mysql.name, name, columns, [each for each in columns if each.name in key])

    def watch(self, *ordinals, name="t"):
        return Watch(self.mysql.name, name, ordinals)

    def executed(self):
        variable = "gtid_binlog_pos" if self.mysql.is_mariadb else "gtid_executed"
        return gtids.canonical(self.mysql.rows(f"SELECT @@global.{variable}")[0][0])

    def here(self):
        return LogPosition(self.server.identity, self.end(), gtids=self.executed())

    def reader(self, tables=None, watches=(), start=None):
        tables = [self.table()] if tables is None else tables
        return LogReader(self.connections, self.conn_id, tables, watches, start or self.here())

    def after(self, sql, tables=None, watches=()):
        """Runs the SQL and returns its story. Every such read must end at the server's own position."""
        reader = self.reader(tables, watches)
        self.mysql.run(sql)
        return story(self.to_end(reader))

    def to_end(self, reader):
        chunks = list(reader.read(self.end()))
        assert replace(reader.position, file_created=None) == self.here()
        return chunks

    def rotate(self):
        self.mysql.run("FLUSH BINARY LOGS")
        self.settle()

    def settle(self):
        """MariaDB adds a checkpoint to a new file a moment after it has begun it."""
        file = self.end().file
        while self.mysql.is_mariadb and not any(
            (kind, info) == ("Binlog_checkpoint", file)
            for _, _, kind, _, _, info in self.mysql.rows("SHOW BINLOG EVENTS IN %s", [file])
        ):
            self.mysql.run("DO SLEEP(0.01)")

    @contextmanager
    def setting(self, name, value):
        [(before,)] = self.mysql.rows(f"SELECT @@global.{name}")
        self.mysql.run(f"SET GLOBAL {name} = %s", [value])
        try:
            self.settle()
            yield
        finally:
            self.mysql.run(f"SET GLOBAL {name} = %s", [before])
            self.settle()

    @contextmanager
    def without_gtids(self):
        with (
            self.setting("gtid_mode", "ON_PERMISSIVE"),
            self.setting("gtid_mode", "OFF_PERMISSIVE"),
            self.setting("gtid_mode", "OFF"),
            self.setting("enforce_gtid_consistency", "OFF"),
        ):
            yield

    @contextmanager
    def compressing(self):
        if self.mysql.is_mariadb:
            with self.setting("log_bin_compress", 1), self.setting("log_bin_compress_min_len", 10):
                yield
        else:
            self.mysql.run("SET binlog_transaction_compression = ON")
            yield
            self.mysql.run("SET binlog_transaction_compression = OFF")

    def needs(self, server):
        if self.mysql.is_mariadb != (server == "MariaDB"):
            pytest.skip(f"only {server} has this")


def story(chunks):
    """Changes as ("UPSERT", value, ...) and notices as ("kind", text), in the order of their numbers."""
    numbered = []
    for chunk in chunks:
        numbered += [(notice.sequence, (notice.kind, notice.text.decode())) for notice in chunk.notices]
        for changes in chunk.changes.values():
            texts = [column.array.cast("string").to_pylist() for column in changes.columns]
            names = [Action(action).name for action in changes.actions.to_pylist()]
            numbered += zip(changes.sequence.to_pylist(), zip(names, *texts, strict=True), strict=True)
    assert len(dict(numbered)) == len(numbered)
    return [entry for _, entry in sorted(numbered)]


def notices(chunks):
    return [notice for chunk in chunks for notice in chunk.notices]


@dataclass(frozen=True)
class Event:
    """An event of a log that has checksums."""

    timestamp: int
    type: int
    server_id: int
    end_offset: int
    flags: int
    body: bytes

    @classmethod
    def of(cls, logged):
        timestamp, type, server_id, _, end_offset, flags = HEADER.unpack_from(logged)
        return cls(timestamp, type, server_id, end_offset, flags, logged[HEADER.size : -4])

    def __bytes__(self):
        size = HEADER.size + len(self.body) + 4
        checked = HEADER.pack(self.timestamp, self.type, self.server_id, size, self.end_offset, self.flags) + self.body
        return checked + struct.pack("<I", zlib.crc32(checked))


class Wire(Relay):
    """`rewrite(event)` gives what to send in its place: a list of Events or bytes, where None ends the dump."""

    def rewrite(self, event):
        return [event]

    def wait_until_idle(self):
        waiting.until(
            "the relay's connections to close", lambda _: time.sleep(0.001) or not self._sockets, timedelta(seconds=10)
        )

    def _pump(self, source, sink, sent, is_stalled):
        super()._pump(source if sent is not None else _Rewritten(source, self), sink, sent, is_stalled)


class _Rewritten:
    def __init__(self, server, wire):
        self.shutdown, self._wire = server.shutdown, wire
        self._packets = self._rewritten(server.makefile("rb"))

    def recv(self, _):
        return next(self._packets, b"")

    def _rewritten(self, stream):
        count = 0  # of the dump's packets, which are numbered
        with stream:
            while header := stream.read(4):
                packet = stream.read(int.from_bytes(header[:3], "little"))
                is_event = packet[:1] == b"\0" and packet[10:14] == struct.pack("<I", len(packet) - 1)
                if not count and not is_event:
                    yield header + packet
                    continue
                rewritten = self._wire.rewrite(Event.of(packet[1:])) if is_event else []
                packets = [b"\xfe\0\0\0\0" if each is None else b"\0" + bytes(each) for each in rewritten]
                for each in packets if is_event else [packet]:
                    count += 1
                    yield len(each).to_bytes(3, "little") + bytes([count % 256]) + each


@pytest.fixture
def log(mysql, connections):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))")
    with Source(connections, "mysql_default") as source:
        log = Log(mysql, connections, source)
        log.rotate()  # so that the file holds nothing of other tests
        yield log


@pytest.fixture
def wire(log, sandbox, monkeypatch):
    """Leads the log's readers through a Wire, with no TLS."""
    with Wire(sandbox, "mysql") as wire:
        connection = json.loads(wire.env[VARIABLES["mysql"]])
        connection["extra"] |= {"ssl_mode": "DISABLED"}
        monkeypatch.setenv("AIRFLOW_CONN_WIRE", json.dumps(connection))
        log.conn_id = "wire"
        yield wire
