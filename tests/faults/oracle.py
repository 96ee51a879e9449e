"""What the warehouse must hold, worked out from plain SELECTs on both databases and with none of rowferry's code."""

import hmac
import io
from collections import Counter
from itertools import groupby

import pyarrow.parquet as pq

MASK_KEY = "a key of more than sixteen characters"
SECRET_PREFIX = "secret-"


class Oracle:
    """For the table t(id, v, n, upd, secret, ...), where `n` grows with each write."""

    def __init__(self, replica, s3, mode, deletes, keyed):
        self.replica, self.s3, self.mode, self.deletes, self.keyed = replica, s3, mode, deletes, keyed
        self.written = Counter()  # the most copies that the source has had of each row
        self.may_leave = Counter()  # how many of them a read has found to be gone, and not purged
        self.held = Counter()  # in the warehouse at the last look, live or flagged
        self.versions = {}
        self.history = HistoryOracle(replica, "t", "id, upd" if mode == "window" else "id")

    def identity(self, row):
        id, _, _, upd, *_ = row
        return tuple(row[:4]) if not self.keyed else (id, upd) if self.mode == "window" else (id,)

    def source_rows(self, more=()):
        return self.replica.mysql.rows(f"SELECT {', '.join(['id, v, n, upd', *more])} FROM t")

    def target_rows(self, more=(), condition="TRUE"):
        columns = ", ".join(["id, v, n, upd", *more])
        return self.replica.warehouse.rows(f"SELECT {columns} FROM {self.replica.target()} WHERE {condition}")

    def target_columns(self):
        return columns_of(self.replica.warehouse, "t")

    def purged(self, source):
        """Gives the test of whether a date is older than the source's oldest."""
        oldest = min((upd for _, _, _, upd, *_ in source if upd), default=None)
        return lambda upd: self.mode == "window" and upd is not None and (oldest is None or upd < oldest)

    def note_that_the_source_is_read(self):
        source = self.source_rows()
        present, is_purged = Counter(map(self.identity, source)), self.purged(source)
        self.written |= present
        gone = self.written - present
        self.may_leave |= Counter({row: count for row, count in gone.items() if not is_purged(row[-1])})

    def difference(self, added, hiding):
        """(rows that the copy lacks, live rows that it should not have)."""
        more = [*added, *(["secret"] if hiding != "exclude" else [])]
        if not set(more) <= self.target_columns():
            return "a column is missing"
        source = self.source_rows(more)
        is_purged = self.purged(source)
        expected = Counter(
            (*row[:-1], masked(row[-1], hiding)) if hiding in ("null", "hash") else row for row in source
        )
        live = Counter(row for row in self.target_rows(more, "_rowferry_deleted_at IS NULL") if not is_purged(row[3]))
        return (expected - live, live - expected) if expected != live else None

    def assert_nothing_is_lost_doubled_or_older(self):
        if not self.target_columns():
            return
        rows = self.target_rows(["_rowferry_deleted_at"])
        archived = []
        if self.deletes == "archive" and self.mode != "replace":
            assert not any(row[-1] for row in rows), "a flagged row is still in the table"
            archived = self.replica.warehouse.rows(f"SELECT id, v, n, upd FROM {self.replica.companion('deleted')}")
        held, flagged = (Counter(self.identity(row) for row in rows if not only or row[-1]) for only in (False, True))
        held += Counter(map(self.identity, archived))
        flagged += Counter(set(map(self.identity, archived)))  # a row may leave again after it has returned
        if self.mode != "replace":
            vanished = self.held - held
            assert not (vanished - self.may_leave if self.deletes == "remove" else vanished), "rows have vanished"
        assert not flagged - self.may_leave, "rows that never left the source, or were purged, are flagged"
        assert not Counter(self.identity(row) for row in rows if not row[-1]) - self.written, (
            "rows are doubled or foreign"
        )
        self.held = held
        if self.keyed:
            versions = {self.identity(row): row[2] for row in rows}
            assert all(n >= self.versions.get(row, 0) for row, n in versions.items()), "a row went back in time"
            self.versions |= versions

    def assert_no_secret_remains(self):
        assert_no_secret_remains(self.replica, self.s3, "t")


class HistoryOracle:
    """For a table whose column `n` grows with each write."""

    def __init__(self, replica, table, key):
        self.replica, self.table, self.key = replica, table, key
        self.past = set()

    def assert_sound(self, *, is_current=True):
        warehouse, history = self.replica.warehouse, f"{self.replica.warehouse.schema}.{self.table}_history"
        if not columns_of(warehouse, f"{self.table}_history"):
            return
        own = "_rowferry_version, _rowferry_valid_from, _rowferry_valid_to"
        rows = warehouse.rows(f"SELECT {own}, n, {self.key} FROM {history}")
        for key, versions in groupby(sorted(rows, key=lambda row: (repr(row[4:]), row[0])), lambda row: row[4:]):
            numbers, starts, ends, *_ = zip(*versions, strict=True)
            assert numbers == tuple(range(1, len(numbers) + 1)), f"{key} has the versions {numbers}"
            times = [time for pair in zip(starts, ends, strict=True) for time in pair]
            times[-1] = times[-1] or times[-2]
            assert None not in times and times == sorted(times), f"the versions of {key} overlap: {times}"
        assert self.past <= set(rows), f"past versions have changed: {self.past - set(rows)}"
        self.past = {row for row in rows if row[2]}
        if is_current:
            live = f"SELECT n, {self.key} FROM {warehouse.schema}.{self.table} WHERE _rowferry_deleted_at IS NULL"
            assert Counter(row[3:] for row in rows if not row[2]) == Counter(warehouse.rows(live))


def columns_of(warehouse, table):
    return set(warehouse.columns(table))


def assert_no_secret_remains(replica, s3, table):
    for name in (table, f"{table}_deleted", f"{table}_history"):
        for column in (each for each in columns_of(replica.warehouse, name) if each.endswith("secret")):
            values = replica.warehouse.rows(f"SELECT {column} FROM {replica.warehouse.schema}.{name}")
            assert SECRET_PREFIX not in repr(values), f"{name} shows a hidden value"
    bucket, prefix = replica.sandbox.bucket, f"rowferry/staging/{replica.warehouse.schema}/{table}/"
    for each in s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", ()):
        if each["Key"].endswith(".parquet"):
            rows = pq.read_table(io.BytesIO(s3.get_object(Bucket=bucket, Key=each["Key"])["Body"].read()))
            assert SECRET_PREFIX not in repr(rows.to_pylist()), "a staged file shows a hidden value"


def masked(value, hiding):
    return hmac.new(MASK_KEY.encode(), value.encode(), "sha256").hexdigest() if hiding == "hash" else None
