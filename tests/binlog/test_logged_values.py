"""A value read from the binary log is, byte for byte, what SELECT gives. ROWFERRY_LONG=1 tries 30 times as many."""

import json
import math
import os
import random
import struct
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from rowferry.binlog.changes import Action
from rowferry.binlog.formats import logged_table
from rowferry.binlog.reader import LogReader
from rowferry.binlog.server import LogServer
from rowferry.errors import ConfigError, TransientError
from rowferry.model.layout import Column, Layout
from rowferry.model.log_position import LogPosition
from rowferry.model.mysql_types import UNMAPPED, rule_for
from rowferry.mysql import queries
from rowferry.mysql.catalog import describe_columns
from rowferry.mysql.session import Source, quote

pytestmark = pytest.mark.server_matters

EXAMPLES = 6_000 if os.environ.get("ROWFERRY_LONG") == "1" else 200
UNICODE = ["utf8mb4", "utf8mb3", "ucs2", "utf16", "utf16le", "utf32"]


class Log:
    """Writes to the table t, and reads it in both ways."""

    def __init__(self, mysql, connections, source):
        self.mysql, self.connections, self.source = mysql, connections, source
        self.server = LogServer.of(source)
        mysql.run("SET SESSION sql_mode = 'ALLOW_INVALID_DATES'")

    def create(self, definitions, options=""):
        columns = "".join(f", v{number} {definition}" for number, definition in enumerate(definitions))
        self.mysql.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY{columns}) {options}")

    def columns(self, bytes_as=None, mask=None):
        id, *others = describe_columns(self.source, self.mysql.name, "t")
        masked = [Column(each, each.name, rule_for(each, bytes_as=bytes_as), mask) for each in others]
        return [Column(id, id.name, rule_for(id)), *masked]

    def table(self, columns):
        return logged_table(self.source, self.mysql.name, "t", columns, columns[:1])

    def read(self, table, sql):
        """Runs the SQL, and returns the chunks that it gives."""
        start = LogPosition(self.server.identity, self.server.end())
        self.mysql.run(sql)
        return list(LogReader(self.connections, "mysql_default", [table], [], start).read(self.server.end()))

    def compare(self, sql, columns=None):
        """Checks every row that the SQL writes, and returns the ids of those that only the server can print."""
        columns = columns or self.columns()
        logged, to_reread = {}, []
        for chunk in self.read(self.table(columns), sql):
            assert not [notice for notice in chunk.notices if notice.kind == "unreadable"]
            for changes in chunk.changes.values():
                for row, action in zip(rows_of(changes.columns), changes.actions.to_pylist(), strict=True):
                    logged[row[0]] = row if action == Action.UPSERT else None
        select = queries.select(Layout("t", tuple(columns)), quote(self.mysql.name, "t"))
        self.selected = [row for chunk in self.source.stream([select]) for row in rows_of(chunk)]
        assert self.selected and len(self.selected) == len(logged)
        for row in self.selected:
            if logged[row[0]] is None:
                to_reread.append(int(row[0]))
            elif logged[row[0]] != row:
                for column, found, expected in zip(columns, logged[row[0]], row, strict=True):
                    assert found == expected, f"{column.source.column_type} {column.source.charset}, id {row[0]}"
        return sorted(to_reread)

    def check(self, literals, **how):
        """Takes SQL literals for each column definition. The shorter lists are filled up with NULL."""
        self.create(literals)
        return self.compare(insert(*literals.values()), self.columns(**how))


def rows_of(columns):
    return zip(*(column.array.to_pylist() for column in columns), strict=True)


def insert(*columns):
    rows = (
        ", ".join(map(str, [id, *(column[id] if id < len(column) else "NULL" for column in columns)]))
        for id in range(max(map(len, columns)))
    )
    return f"INSERT INTO t VALUES ({'), ('.join(rows)})"


def binary(value):
    return f"X'{value.hex()}'"


def text(value):
    return f"_utf8mb4 {binary(value.encode())}"


def many(make):
    return [make() for _ in range(EXAMPLES)]


@pytest.fixture
def log(mysql, connections):
    with Source(connections, "mysql_default") as source:
        yield Log(mysql, connections, source)


@pytest.fixture
def mariadb_log(log):
    if not log.mysql.is_mariadb:
        pytest.skip("only MariaDB has this")
    return log


@pytest.fixture
def rng():
    return random.Random(1)


def any_magnitude(rng, bits):
    return rng.getrandbits(rng.randint(1, bits))


def any_double(rng):
    match rng.randrange(4):
        case 0:
            return round(rng.uniform(-1000, 1000), rng.randrange(6))
        case 1:
            return rng.uniform(-10, 10) * 10.0 ** rng.randint(-20, 20)
        case 2:
            return float(f"{rng.randint(-999, 999)}e{rng.randint(-25, 25)}")
    (number,) = struct.unpack("d", rng.randbytes(8))
    return number if math.isfinite(number) else 0.0


def any_decimal(rng, precision, scale):
    def digits(count):
        return "".join(rng.choices(rng.choice(["0123456789", "00000000001"]), k=rng.randint(0, count)))

    return f"{rng.choice('+-')}0{digits(precision - scale)}.{digits(scale)}"


def any_text(rng, longest=20):
    def character():
        point = rng.randrange(rng.choice([0x80, 0x80, 0x800, 0x10000, 0x110000]))
        return " " if 0xD800 <= point < 0xE000 else chr(point)

    return "".join(character() for _ in range(rng.randint(0, longest)))


def any_instant(rng, first, last):
    return f"'{first + (last - first) * rng.random()}'"


def any_time(rng):
    hour, fraction = rng.choice([0, rng.randrange(838)]), str(rng.randrange(10**6)).zfill(6)[: rng.randint(1, 6)]
    return f"'{rng.choice(['', '-'])}{hour}:{rng.randrange(60)}:{rng.randrange(60)}.{fraction}'"


def any_document(rng, depth=3):
    match rng.randrange(7 if depth else 5):
        case 0:
            return rng.choice([None, True, False])
        case 1:
            return rng.choice([1, -1]) * any_magnitude(rng, 64)
        case 2:
            return any_double(rng)
        case 3 | 4:
            return any_text(rng)
        case 5:
            return [any_document(rng, depth - 1) for _ in range(rng.randrange(8))]
    return {any_text(rng, 4): any_document(rng, depth - 1) for _ in range(rng.randrange(8))}


def test_integers(log, rng):
    literals = {}
    for name, bits in {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}.items():
        tens = [10**power - less for power in range(20) for less in (0, 1) if 10**power < 2**bits]
        unsigned = [2**bits - 1, 2 ** (bits - 1), *tens, *(any_magnitude(rng, bits) for _ in range(EXAMPLES))]
        literals[f"{name} UNSIGNED"] = literals[f"{name} ZEROFILL"] = unsigned
        literals[name] = [-(2 ** (bits - 1)), *(rng.choice([1, -1]) * (number // 2) for number in unsigned)]
    assert log.check(literals) == []


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_bits_and_years(log, rng, engine):
    literals = {f"BIT({n})": [0, 2**n - 1, *(rng.getrandbits(n) for _ in range(20))] for n in range(1, 65)}
    literals["YEAR"] = [0, *range(1901, 2156)]
    if log.mysql.is_mariadb:
        literals["YEAR(2)"] = literals["YEAR"]
    log.create(literals, f"ENGINE = {engine}")
    assert log.compare(insert(*literals.values())) == []


def test_decimals(log, rng):
    shapes = [(1, 0), (1, 1), (9, 0), (9, 9), (10, 1), (12, 2), (18, 9), (19, 10), (30, 30), (65, 0), (65, 30)]
    shapes += [(precision, rng.randint(0, min(precision, 30))) for precision in range(2, 65, 2)]
    literals = {"DECIMAL(8,2) ZEROFILL": [0, 1.5, 999999.99]}
    for precision, scale in shapes:
        largest, too_small = f"0{'9' * (precision - scale)}.{'9' * scale}", f"-0.{'0' * scale}1"
        generated = [any_decimal(rng, precision, scale) for _ in range(EXAMPLES)]
        literals[f"DECIMAL({precision},{scale})"] = [0, "'-0.0'", largest, f"-{largest}", too_small, *generated]
    assert log.check(literals) == []


@pytest.mark.parametrize("mask", [None, "hash"])
def test_floats(log, rng, mask):
    edges = [0.0, -0.0, 5e-324, 2.225073858507201e-308, 1.7976931348623157e308, 1e23, 2.0**53 + 2, 2.0**50 + 0.25]
    edges += [2.0**power for power in range(-1074, 1024)]
    for digits in ("1", "-1.5", "9.999999999999999", "1.2345678912345677", "-1.2345678912345677"):
        edges += [float(f"{digits}e{power}") for power in [*range(-20, 24), -101, -100, -99, 99, 100, 101]]
    numbers = [f"{number:.17e}" for number in edges + [any_double(rng) for _ in range(10 * EXAMPLES)]]
    definitions = ["DOUBLE", "FLOAT", "DOUBLE(12,3)", "FLOAT(7,2)", "DOUBLE ZEROFILL"]
    assert log.check(dict.fromkeys(definitions, numbers), mask=mask) == []


def temporal_literals(rng):
    odd_days = ["0000-00-00", "0000-01-01", "1999-00-12", "1999-12-00", "2023-02-31", "0001-01-01", "9999-12-31"]
    days = [f"'{day} {time}'" for day in odd_days for time in ("00:00:00", "23:59:59.4999")]
    days += many(lambda: any_instant(rng, datetime(1, 1, 1), datetime(9999, 12, 31)))
    instants = ["0", "'1970-01-01 00:00:01'", "'1970-01-01 00:00:00.5'", "'2038-01-19 03:14:07.4999'"]
    instants += [f"'{datetime(year, 3, 1) - timedelta(seconds=back)}'" for year in range(1970, 2038) for back in (0, 1)]
    instants += many(lambda: any_instant(rng, datetime(1970, 1, 2), datetime(2038, 1, 19)))
    lengths = ["838:59:59", "100:00:00", "99:59:59.999999", "0:0:0", "0:0:1", "0:0:0.000001", "0:0:0.01", "0:0:1.1"]
    times = [f"'{sign}{length}'" for length in lengths for sign in ("", "-")] + many(lambda: any_time(rng))
    return days, instants, times


def test_dates_and_times(log, rng):
    days, instants, times = temporal_literals(rng)
    literals = {"DATE": days}
    for digits in range(7):
        literals |= {f"DATETIME({digits})": days, f"TIMESTAMP({digits}) NULL": instants, f"TIME({digits})": times}
    assert log.check(literals) == []


def create_in_old_format(log, definitions):
    log.mysql.run("SET GLOBAL mysql56_temporal_format = OFF")
    try:
        log.create(definitions)
    finally:
        log.mysql.run("SET GLOBAL mysql56_temporal_format = ON")


def test_old_temporal_formats_without_fractions(mariadb_log, rng):
    create_in_old_format(mariadb_log, ["DATETIME", "TIMESTAMP NULL", "TIME"])
    assert mariadb_log.compare(insert(*temporal_literals(rng))) == []


@pytest.mark.parametrize("definition", ["DATETIME(6)", "TIMESTAMP(1) NULL", "TIME(3)"])
def test_old_temporal_format_with_fractions_is_refused_even_if_not_copied(mariadb_log, definition):
    create_in_old_format(mariadb_log, [definition])
    with pytest.raises(ConfigError, match=r"'v0' .* old format.* ALTER TABLE .* FORCE"):
        mariadb_log.table(mariadb_log.columns()[:1])
    mariadb_log.mysql.run("ALTER TABLE t FORCE")
    assert mariadb_log.compare(insert(["'2026-01-02 03:04:05.678'"])) == []


@pytest.mark.parametrize("bytes_as", [None, "hex", "text"])
def test_bytes(log, rng, bytes_as):
    values = [b"", b"\0", b" ", b"a\0\0", b"a  ", b"\0a", b"\xff" * 300, bytes(range(256)) * 300]
    values += many(lambda: rng.randbytes(any_magnitude(rng, 9)))
    definitions = [f"{kind}({size})" for kind in ("BINARY", "VARBINARY") for size in (0, 1, 16, 255)]
    definitions += ["VARBINARY(256)", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"]
    assert log.check(dict.fromkeys(definitions, tuple(map(binary, values))), bytes_as=bytes_as) == []


def test_geometry(log):
    line, ring = "(0 0, 1.5 -2)", "((0 0, 0 1, 1 1, 0 0))"
    shapes = {"POINT": "(1 2)", "LINESTRING": line, "POLYGON": ring, "MULTIPOINT": line}
    shapes |= {"MULTILINESTRING": f"({line})", "MULTIPOLYGON": f"({ring})", "GEOMETRYCOLLECTION": "(POINT(1 2))"}
    literals = {name: [f"ST_GeomFromText('{name}{shape}')"] for name, shape in shapes.items()}
    assert log.check(literals | {"GEOMETRY": ["ST_GeomFromText('POINT(1 2)', 4326)"]}) == []


def test_vectors(log):
    version = tuple(map(int, log.mysql.rows("SELECT @@version")[0][0].split(".")[:2]))
    if version < ((11, 7) if log.mysql.is_mariadb else (9, 0)):
        pytest.skip("this server has no VECTOR")
    assert log.check({f"VECTOR({n})": [binary(struct.pack(f"<{n}f", *range(n)))] for n in (1, 100)}) == []


@pytest.mark.parametrize("charset", [*UNICODE, "latin1", "euckr"])
def test_text_types(log, rng, charset):
    values = ["", " ", "a  ", " a", "a\0", "a\t", "\u2020", "\u2000 ", "?", "\uffff", "\U0010ffff", "é" * 255]
    values += ["😀" * 255, "x" * 70_000, *many(lambda: any_text(rng))]
    definitions = [f"{kind}({size})" for kind in ("CHAR", "VARCHAR") for size in (0, 1, 63, 64, 128, 255)]
    definitions += ["TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"]
    literals = list(map(text, values))
    log.mysql.run("SET SESSION sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'")
    assert log.check({f"{definition} CHARACTER SET {charset}": literals for definition in definitions}) == []


def test_surrogates_that_a_server_stores(log):
    literals = {"TEXT CHARACTER SET ucs2": ["X'D800'", "X'D83DDE00'"], "TEXT CHARACTER SET utf32": ["X'0000DFFF'"]}
    if log.mysql.is_mariadb:
        literals |= {f"TEXT CHARACTER SET {charset}": ["X'EDA080'"] for charset in ("utf8mb3", "utf8mb4")}
    assert log.check(literals) == []


def test_codes_of_every_character_set(log, rng):
    """The server cuts or mends what is not well-formed. The long run has every code of up to three bytes."""
    longest = {name: size for name, _, _, size in log.mysql.rows("SHOW CHARACTER SET") if name not in UNICODE}
    singles = [bytes([byte]) for byte in range(256)]
    pairs = [bytes([lead, trail]) for lead in range(0x80, 0x100) for trail in range(0x40, 0x100)]
    triples = [b"\x8f" + pair for pair in pairs if min(pair) > 0xA0]
    for size, codes in enumerate([singles, pairs, triples], 1):
        values = singles + rng.sample(codes, min(len(codes), 5 * EXAMPLES))
        values += [b"a?" + b"".join(rng.choices(codes, k=3)) + b"\\z" for _ in range(EXAMPLES)]
        charsets = [name for name in longest if longest[name] >= size]
        literals = list(map(binary, values))
        to_reread = log.check({f"VARCHAR(20) CHARACTER SET {name}": literals for name in charsets})
        # MySQL stores this in eucjpms, but does not convert it as one code.
        assert [values[id] for id in to_reread if b"\x8e\xa0" not in values[id]] == []
        assert any(value.startswith(UNMAPPED) for row in log.selected for value in row if value)


def test_four_byte_code_of_gb18030_is_left_to_the_server(log):
    if log.mysql.is_mariadb:
        pytest.skip("only MySQL has gb18030")
    assert log.check({"TEXT CHARACTER SET gb18030": [text("订单"), text("a😀"), text("주문")]}) == [1, 2]


def listed(labels):
    return ", ".join(
        "'" + label.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'" for label in labels
    )


@pytest.mark.parametrize("charset", ["utf8mb4", "utf16", "latin1", "cp1250"])
def test_labels(log, charset):
    labels = ["", "Mixed Case", "it's", "''", "a\\n", "\\", "a\nb\r", "a\0b", '\t\x1a"', "é€", " x'61'", "compressed)"]
    literals = {
        f"ENUM({listed([*labels, 'a,b', 'a' + chr(39) + ',' + chr(39)])}) CHARACTER SET {charset}": range(15),
        f"SET({listed(labels)}) CHARACTER SET {charset}": [*range(64), 2**12 - 1],
        f"SET('a', '', 'b') CHARACTER SET {charset}": range(8),
    }
    assert log.check(literals) == []


def test_many_labels(log, rng):
    literals = {f"ENUM({listed(f'e{i}' for i in range(n))})": [0, 1, n - 1, n] for n in (1, 255, 256, 1000)}
    for n in (1, 8, 9, 16, 17, 24, 25, 32, 33, 64):
        literals[f"SET({listed(f's{i}' for i in range(n))})"] = [0, 2**n - 1, *(rng.getrandbits(n) for _ in range(20))]
    assert log.check(literals) == []


@pytest.mark.parametrize("definition", ["ENUM('a', 'b😀', 'c?')", "SET('a', 'b😀', 'c?') CHARACTER SET utf16"])
def test_label_with_an_emoji_never_becomes_a_question_mark(log, definition):
    assert log.check({definition: [1, 2, "'c?'"]}) == ([] if log.mysql.is_mariadb else [1, 2])


@pytest.mark.parametrize(
    ("definition", "to_reread"),
    [
        ("ENUM('a', 'b?') CHARACTER SET latin1", []),
        ("ENUM('a', X'81') CHARACTER SET cp1250", [1]),
        ("ENUM('a', X'FF') CHARACTER SET binary", [1]),
        ("ENUM('a', X'C3A9') CHARACTER SET binary", []),
        ("ENUM('a', X'F09F9880') CHARACTER SET binary", [1]),
    ],
)
def test_label_that_the_catalog_may_have_changed_is_left_to_the_server(log, definition, to_reread):
    assert log.check({definition: [1, 2]}) == to_reread


def test_label_added_later_is_left_to_the_server(log):
    log.create(["ENUM('a')"])
    chunks = log.read(log.table(log.columns()), f"ALTER TABLE t MODIFY v0 ENUM('a', 'b'); {insert([1, 2])}")
    actions = [action for chunk in chunks for each in chunk.changes.values() for action in each.actions.to_pylist()]
    assert actions == [Action.UPSERT, Action.REREAD]


def test_json_documents(log, rng):
    ends = [sign * 2**bits + step for bits in (15, 16, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0)]
    members = [*ends, 1.0, -0.0, 1e15, 1e100, 1.5e-15, "".join(map(chr, range(256))), "x" * 200, {}, [], None, True]
    documents = [*members, members, [*members, "x" * 70_000], {"k" * 300: members, "": "x" * 70_000}]
    documents += [[False] * 30_000, "\x01" * 999, {"b": 1, "aa": 2, "a": 3, "é": 4}, *many(lambda: any_document(rng))]
    depth = 31 if log.mysql.is_mariadb else 100
    texts = [*map(json.dumps, documents), "[" * depth + "]" * depth]
    assert log.check({"JSON": [f"CONVERT({text(each)} USING utf8mb4)" for each in texts]}) == []


def test_sql_values_inside_json(log, rng):
    if log.mysql.is_mariadb:
        pytest.skip("MariaDB stores JSON as text")
    days, instants, times = temporal_literals(rng)
    decimals = ["1.50", "0.0", "-0.001", "9" * 65, *many(lambda: any_decimal(rng, 40, 20))]
    literals = {"DATE": days, "DATETIME(6)": days, "TIMESTAMP(3) NULL": instants, "TIME(6)": times, "YEAR": [2026]}
    literals |= {"DECIMAL(40,20)": decimals, "BIT(9)": [300], "FLOAT": [0.1], "ENUM('a')": [1]}
    literals |= {kind: [binary(rng.randbytes(n)) for n in range(180)] for kind in ("BLOB", "VARBINARY(200)", "BINARY")}
    log.create(literals)
    log.mysql.run(f"{insert(*literals.values())}; ALTER TABLE t ADD j JSON")
    names = ", ".join(f"v{number}" for number in range(len(literals)))
    assert log.compare(f"UPDATE t SET j = JSON_ARRAY({names}, X'00FF', (SELECT 'a'))") == []
    assert log.check({"JSON": [f"CAST({number} AS JSON)" for number in decimals]}) == []


def test_json_column_that_was_given_no_value(log):
    if log.mysql.is_mariadb:
        pytest.skip("MariaDB stores JSON as text")
    log.create(["JSON NOT NULL"])
    assert log.compare("INSERT INTO t (id) VALUES (1)") == []


def test_json_changed_in_place(log):
    log.create(["JSON"])
    log.mysql.run(insert([text(json.dumps({"a": "long " * 20, "b": [1, 2.5, "three"], "c": 70_000}))]))
    assert log.compare("UPDATE t SET v0 = JSON_REMOVE(JSON_SET(v0, '$.a', 'short', '$.c', 1), '$.b[1]')") == []


def test_uuids_and_addresses(mariadb_log, rng):
    def address():
        return b"".join(
            rng.choice([b"\0\0", b"\0\0", b"\xff\xff", any_magnitude(rng, 16).to_bytes(2)]) for _ in range(8)
        )

    every_gap = [b"".join(bytes([0, gaps >> i & 1]) for i in range(8)) for gaps in range(256)]
    embedded = [bytes(10) + middle + end for middle in (b"\0\0", b"\xff\xff") for end in (bytes(4), b"\1\2\0\0")]
    uuids = [bytes(16), b"\xff" * 16, b"\1" + bytes(15), *many(lambda: rng.randbytes(16))]
    literals = {"INET6": every_gap + embedded + many(address), "UUID": uuids}
    literals["INET4"] = [bytes(4), b"\x0a\0\0\0", b"\1\2  ", *many(lambda: rng.randbytes(4))]
    assert mariadb_log.check({name: list(map(binary, values)) for name, values in literals.items()}) == []


@pytest.mark.parametrize("definition", ["VARCHAR(255)", "VARBINARY(254)", "VARBINARY(255)", "TEXT", "LONGBLOB"])
def test_compressed_value_is_decompressed(mariadb_log, definition):
    literals = ["''", "'short é'", "REPEAT('a', 200)"]
    assert mariadb_log.check({f"{definition} COMPRESSED": literals, "INT": [1, 2, 3]}) == []


def test_columns_that_are_not_copied_are_skipped(log):
    point, day = "ST_GeomFromText('POINT(1 2)')", "'2026-01-02 03:04:05.678'"
    numbers = [
        "TINYINT",
        "SMALLINT",
        "MEDIUMINT",
        "INT",
        "BIGINT",
        "FLOAT",
        "DOUBLE",
        "DECIMAL(30,7)",
        "BIT(9)",
        "YEAR",
    ]
    literals = dict.fromkeys([*numbers, "ENUM('a')", "SET('a')", "CHAR(100)", "VARCHAR(9)", "TEXT"], (1,))
    literals |= dict.fromkeys(["DATE", "TIME(1)", "DATETIME(3)", "TIMESTAMP(5) NULL"], (day,))
    literals |= {"JSON": ["'[1]'"], "POINT": [point]}
    if log.mysql.is_mariadb:
        literals |= dict.fromkeys(["VARCHAR(300) COMPRESSED", "BLOB COMPRESSED"], ("REPEAT('a', 300)",))
    log.create(literals | {"CHAR(4)": None})
    id, masked, *_, last = log.columns()
    assert log.compare(insert(*literals.values(), ["'last'"]), [id, replace(masked, mask="null"), last]) == []


def test_generated_and_invisible_columns(log):
    log.create(["INT", "INT AS (v0 + 1) VIRTUAL", "CHAR(9) AS (CONCAT(v0, 'é')) STORED", "INT DEFAULT 7 INVISIBLE"])
    hidden = "ADD u TEXT, ADD UNIQUE (u)" if log.mysql.is_mariadb else "ADD INDEX ((v0 * 2))"
    log.mysql.run(f"ALTER TABLE t {hidden}; ALTER TABLE t ADD later INT DEFAULT 8")
    assert (
        log.compare("INSERT INTO t (id, v0) VALUES (1, 1), (2, NULL), (3, 3); UPDATE t SET v0 = 5 WHERE id = 3") == []
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("INT", "BIGINT"),
        ("FLOAT", "DOUBLE"),
        ("DECIMAL(10,2)", "DECIMAL(10,3)"),
        ("BIT(3)", "BIT(4)"),
        ("TIME(3)", "TIME(4)"),
        ("CHAR(1)", "CHAR(65)"),
        ("CHAR(1) CHARACTER SET latin1", "ENUM('1')"),
        ("VARCHAR(10)", "VARCHAR(10) CHARACTER SET latin1"),
        ("TEXT", "MEDIUMTEXT"),
    ],
)
def test_altered_column_is_noticed(log, before, after):
    log.create([before])
    columns = log.columns()
    chunks = log.read(log.table(columns), f"ALTER TABLE t MODIFY v0 {after}; {insert([1])}")
    assert "unreadable" in [notice.kind for chunk in chunks for notice in chunk.notices]
    assert not any(chunk.changes for chunk in chunks)
    if "latin1" not in after:
        with pytest.raises(TransientError, match="was altered"):
            log.table(columns)
