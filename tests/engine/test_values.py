"""Values that other tools change on the way. Each arrives exactly, or is refused; and verification agrees."""

import json
import math
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from rowferry.errors import ConfigError, DataError
from rowferry.model.checksum import token_of
from rowferry.model.types import Form
from rowferry.mysql import checksum
from tests.support.replica import quoted

pytestmark = pytest.mark.server_matters

LAX = "SET SESSION sql_mode = 'ALLOW_INVALID_DATES';"


def fill(replica, definition, *literals):
    rows = ", ".join(f"({id}, {literal})" for id, literal in enumerate(literals, 1))
    replica.mysql.run(f"{LAX} CREATE TABLE t (id BIGINT PRIMARY KEY, v {definition}); INSERT INTO t VALUES {rows}")


def arrived(replica, expression="v", **options):
    replica.configure(**options).run()
    assert replica.verify().outcome == "match"
    return [value for _, value in replica.rows(f"id, {expression}")]


def warehouse_type(replica):
    sql = (
        "SELECT data_type, COALESCE(character_maximum_length, numeric_precision) FROM svv_columns "
        "WHERE table_schema = %s AND table_name = 't' AND column_name = 'v'"
    )
    return replica.warehouse.rows(sql, [replica.warehouse.schema])[0]


def test_null_is_not_any_string_that_looks_like_it(replica):
    fill(replica, "VARCHAR(8)", "NULL", "''", "'  '", "'None'", "'NULL'", "'nan'", r"'\\N'", r"'a\n,\"\t'")
    assert arrived(replica) == [None, "", "  ", "None", "NULL", "nan", r"\N", 'a\n,"\t']


def test_tinyint_1_is_a_number(replica):
    fill(replica, "TINYINT(1)", -3, 0, 1, 7)
    assert [repr(value) for value in arrived(replica)] == ["-3", "0", "1", "7"]


def test_boolean_on_request_refuses_other_numbers(replica):
    fill(replica, "TINYINT(1)", 0, 1, "NULL")
    assert [repr(value) for value in arrived(replica, as_boolean="v")] == ["False", "True", "None"]
    replica.mysql.run("INSERT INTO t VALUES (4, 2)")
    with pytest.raises(DataError, match="id = 4 is not 0 or 1"):
        replica.run()


@pytest.mark.parametrize("unsigned", [False, True])
@pytest.mark.parametrize(
    ("name", "bits"), [("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)]
)
def test_integers_at_both_ends_beside_a_null(replica, name, bits, unsigned):
    ends = [0, 2**bits - 1] if unsigned else [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
    fill(replica, name + " UNSIGNED" * unsigned, *ends, "NULL")
    assert arrived(replica) == [*ends, None]


@pytest.mark.parametrize(
    ("definition", "values", "type"),
    [
        ("DECIMAL(18,2)", ["9999999999999999.99", "-0.01", "0.00", "100.00"], ("numeric", 18)),
        ("DECIMAL(19,0)", ["9999999999999999999", "10"], ("numeric", 20)),
        ("DECIMAL(38,30)", ["-99999999." + "9" * 30, "0." + "0" * 29 + "1"], ("numeric", 38)),
        ("DECIMAL(6,2) ZEROFILL", ["1.50"], ("numeric", 6)),
    ],
)
def test_decimals_keep_every_digit(replica, definition, values, type):
    fill(replica, definition, *values, "NULL")
    assert arrived(replica) == [*map(Decimal, values), None]
    assert warehouse_type(replica) == type


def test_decimal_too_long_for_redshift_is_exact_text(replica):
    longest = "-" + "9" * 35 + "." + "9" * 30
    fill(replica, "DECIMAL(65,30)", longest)
    assert arrived(replica) == [longest]


def test_float_is_not_cut_to_six_digits(replica):
    fill(replica, "FLOAT", 1234567.875, 0.1, "NULL")
    nearest_float = struct.unpack("f", struct.pack("f", 0.1))[0]
    assert arrived(replica, "CAST(v AS DOUBLE PRECISION)") == [1234567.875, nearest_float, None]


def test_double_with_declared_decimals_is_not_rounded_for_display(replica):
    fill(replica, "DOUBLE(10,2)", 0.07, 1234.56)
    assert arrived(replica) == [value for (value,) in replica.mysql.rows("SELECT v + 0e0 FROM t ORDER BY id")]


@seed(1)
@settings(max_examples=4, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=100, max_size=100))
def test_any_double_arrives_and_its_last_bit_is_checked(replica, values):
    values += [5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, -1.0, 0.5, -0.5, -1.5, 2.0**53, 2.0**0.5]
    values += [sign * math.nextafter(2.0**n, to) for n in (-10, 52) for to in (0, 2.0**n, 1e99) for sign in (1, -1)]
    replica.mysql.run("DROP TABLE IF EXISTS t")
    fill(replica, "DOUBLE", *(f"{value:.17e}" for value in values))
    assert arrived(replica) == values
    column = replica.plan().described.layout.columns[1]
    tokens = replica.mysql.rows(f"SELECT {checksum.token(column, unfit_is_null=False)} FROM t ORDER BY id")
    assert tokens == [(token_of(value, Form.FLOAT),) for value in values]
    neighbours = ", ".join(f"({id}, {math.nextafter(v, 0 if v else 1):.17e})" for id, v in enumerate(values, 1))
    replica.mysql.run(f"REPLACE INTO t VALUES {neighbours}")
    assert replica.verify().changed == len(values)


def test_time_beyond_a_day_is_exact_text(replica):
    fill(replica, "TIME(6)", "'-838:59:59'", "'100:00:00.000001'")
    assert arrived(replica) == ["-838:59:59.000000", "100:00:00.000001"]


def test_dates_at_both_ends_of_the_calendar(replica):
    fill(replica, "DATETIME(6)", "'0001-01-01 00:00:00'", "'9999-12-31 23:59:59.999999'", "'2026-03-29 02:30:00.5'")
    assert arrived(replica) == [datetime.min, datetime.max, datetime(2026, 3, 29, 2, 30, 0, 500_000)]


def test_blob_keeps_every_byte(replica):
    every_byte = bytes(range(256))
    fill(replica, "BLOB", f"X'{every_byte.hex()}'", "''", "NULL")
    assert arrived(replica, "TO_HEX(v)") == [every_byte.hex(), "", None]


def test_last_byte_of_a_long_blob_is_checked(replica):
    fill(replica, "MEDIUMBLOB", "REPEAT('a', 1024000)")
    assert arrived(replica, "OCTET_LENGTH(v)") == [1_024_000]
    replica.mysql.run("UPDATE t SET v = CONCAT(REPEAT('a', 1023999), 'b')")
    assert replica.verify().changed == 1


@pytest.mark.parametrize(
    ("definition", "literals", "expression", "expected"),
    [
        ("BIT(1)", ["b'0'", "b'1'", "NULL"], "v", [False, True, None]),
        ("BIT(63)", [2**63 - 1], "v", [2**63 - 1]),
        ("BIT(64)", [2**64 - 1, 0], "v", [2**64 - 1, 0]),
        ("YEAR", [1901, 2155, 0], "v", [1901, 2155, 0]),
        ("ENUM('b', '가', '')", ["'가'", "'b'", "''"], "v", ["가", "b", ""]),
        ("SET('x', 'y')", ["'y,x'", "''"], "v", ["x,y", ""]),
        ("JSON", ["""'{"a": [1, "é"]}'""", "'null'", "NULL"], "v", ['{"a": [1, "é"]}', "null", None]),
        ("INT(8) ZEROFILL", [42], "v", [42]),
        ("BINARY(3)", ["X'0A'"], "TO_HEX(v)", ["0a0000"]),
        ("GEOMETRY", ["ST_GeomFromText('POINT(1 2)')"], "TO_HEX(v)", [struct.pack("<IBIdd", 0, 1, 1, 1, 2).hex()]),
    ],
)
def test_special_types_follow_the_type_map(replica, definition, literals, expression, expected):
    fill(replica, definition, *literals)
    assert arrived(replica, expression) == expected


@pytest.mark.parametrize(
    ("definition", "text"), [("UUID", "123e4567-e89b-12d3-a456-426655440000"), ("INET4", "10.0.0.1"), ("INET6", "::1")]
)
def test_mariadb_address_types_are_text(replica, definition, text):
    if not replica.mysql.is_mariadb:
        pytest.skip("only MariaDB has this type")
    fill(replica, definition, repr(text))
    assert arrived(replica) == [text]


@pytest.mark.parametrize(("charset", "text"), [("utf8mb4", "😀🚢🧭"), ("latin1", "é€ÿ"), ("euckr", "주문?")])
def test_characters_survive_their_charset(replica, charset, text):
    fill(replica, f"VARCHAR(3) CHARACTER SET {charset}", repr(text))
    assert arrived(replica) == [text]


@pytest.mark.parametrize("definition", ["DATE", "DATETIME", "DATETIME(3)", "TIMESTAMP NULL"])
def test_zero_date_is_null_and_counted(replica, definition):
    fill(replica, definition, "'0000-00-00 00:00:00'", "NULL", "'2026-01-01'")
    assert [value is None for value in arrived(replica)] == [True, True, False]
    assert replica.run(reload=True).zero_dates == 1


SURROGATE = "_utf8mb4 X'EDA080'"
UNFIT = [
    ("DATE", "'1999-00-12'", b"1999-00-12"),
    ("DATE", "'2023-02-31'", b"2023-02-31"),
    ("DATETIME", "'0000-01-01 10:00:00'", b"0000-01-01 10:00:00"),
    ("TEXT", r"'a\0b'", b"a\0b"),
    ("MEDIUMTEXT", "REPEAT('é', 40000)", "é".encode() * 40_000),
    ("VARCHAR(10)", SURROGATE, b"\xed\xa0\x80"),
    ("VARCHAR(10) CHARACTER SET cp1250", "_cp1250 X'6181'", b"\0unmapped:6181"),
    ("LONGBLOB", "REPEAT('a', 1024001)", b"a" * 1_024_001),
]
UNFIT_IDS = ["month 0", "31 February", "year 0", "NUL", "long text", "surrogate", "unmapped code", "long blob"]


@pytest.fixture(params=UNFIT, ids=UNFIT_IDS)
def unfit(request, mysql):
    if SURROGATE in request.param and not mysql.is_mariadb:
        pytest.skip("only MariaDB stores a surrogate")
    return request.param


def test_unfit_value_fails_with_table_column_and_key(replica, unfit):
    definition, literal, _ = unfit
    fill(replica, definition, "NULL")
    replica.configure().run()
    replica.mysql.run(f"{LAX} INSERT INTO t VALUES (2, NULL), (73, {literal})")
    with pytest.raises(DataError, match=rf"{replica.mysql.name}\.t: column 'v' in the row with id = 73 "):
        replica.run()
    assert replica.ids() == [1]


def test_unfit_value_can_be_set_aside_and_got_back(replica, s3, unfit):
    definition, literal, original = unfit
    fill(replica, definition, literal, "'2026-01-02'")
    assert [value is None for value in arrived(replica, on_unfit="set_aside")] == [True, False]
    (_, note), (_, no_note) = replica.rows("id, _rowferry_set_aside")
    bucket, key = json.loads(note)["v"]["original"].removeprefix("s3://").split("/", 1)
    assert s3.get_object(Bucket=bucket, Key=key)["Body"].read() == original
    assert no_note is None


def test_row_too_large_for_copy_is_refused(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a LONGBLOB, b LONGBLOB, c LONGBLOB, d LONGBLOB)")
    replica.mysql.run("SET @blob = REPEAT('a', 1024000); INSERT INTO t VALUES (5, @blob, @blob, @blob, @blob)")
    with pytest.raises(DataError, match="id = 5 has 4,096,000 bytes"):
        replica.configure().run()


@pytest.fixture
def server_setting(mysql):
    before = {}

    def change(name, value):
        before[name] = mysql.rows(f"SELECT @@global.{name}")[0][0]
        mysql.run(f"SET GLOBAL {name} = %s", [value])

    yield change
    for name, value in before.items():
        mysql.run(f"SET GLOBAL {name} = %s", [value])


def test_timestamp_on_a_server_in_tokyo_is_the_same_instant(replica, server_setting):
    server_setting("time_zone", "+09:00")
    insert = "SET time_zone = '+09:00'; INSERT INTO t VALUES (%s, %s); SET time_zone = '+00:00'"
    replica.mysql.run("CREATE TABLE t (id BIGINT PRIMARY KEY, ts TIMESTAMP NULL)")
    replica.mysql.run(insert, [1, "2026-01-01 09:00:00"])
    replica.configure(mode="upsert", cursor="ts").run("2026-01-01")
    replica.mysql.run(insert, [2, "2026-01-02 09:00:00"])
    replica.run("2026-01-02")
    assert replica.rows("id, ts") == [(1, datetime(2026, 1, 1, tzinfo=UTC)), (2, datetime(2026, 1, 2, tzinfo=UTC))]


def test_server_settings_change_neither_values_nor_the_number_of_rows(replica, server_setting):
    fill(replica, "CHAR(5)", "'a'", "''", r"'\\'")
    server_setting("sql_select_limit", 1)
    server_setting("sql_mode", "ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH")
    assert arrived(replica) == ["a", "", "\\"]


@pytest.mark.parametrize("prepared_statements", [0, 100])
def test_the_text_protocol_and_the_binary_one_give_the_same_values(replica, server_setting, prepared_statements):
    cases = {
        "BIGINT UNSIGNED": (2**64 - 1, 2**64 - 1),
        "INT(6) UNSIGNED ZEROFILL": (42, 42),
        "DECIMAL(30,10)": ("-0.0000000001", Decimal("-1e-10")),
        "DOUBLE": ("5e-324", 5e-324),
        "DATETIME(3)": ("'9999-12-31 23:59:59.999'", datetime(9999, 12, 31, 23, 59, 59, 999000)),
        "DATE": ("'0000-00-00'", None),
        "YEAR": (1901, 1901),
        "TIME(1)": ("'-838:59:58.5'", "-838:59:58.5"),
        "TEXT": ("REPEAT('é', 600)", "é" * 600),
    }
    names = [f"c{number}" for number in range(len(cases))]
    literals, expected = zip(*cases.values(), strict=True)
    replica.mysql.run(
        f"{LAX} CREATE TABLE t (id BIGINT PRIMARY KEY, {', '.join(map('{} {}'.format, names, cases))});"
        f"INSERT INTO t VALUES (1, {', '.join(map(str, literals))}); INSERT INTO t (id) VALUES (2)"
    )
    server_setting("max_prepared_stmt_count", prepared_statements)
    executed = "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'"
    before = replica.mysql.rows(executed)
    replica.configure().run()
    assert (replica.mysql.rows(executed) != before) == bool(prepared_statements)
    assert replica.rows(", ".join(["id", *names])) == [(1, *expected), (2, *[None] * len(cases))]


def test_awkward_names_all_load(replica):
    names = ["order", "Mixed Case", 'a"b', "50%", "%s", "{{x}}", "{}", "xmin", "주문", "it's", "a`b", "가" * 60]
    table = 'Order "50%" {{x}} 주문'
    columns = ", ".join("`" + name.replace("`", "``") + "` INT" for name in names)
    replica.mysql.run(f'CREATE TABLE `{table}` ({columns}, upd DATE, PRIMARY KEY (`a"b`, `50%`))')
    replica.mysql.run(f"INSERT INTO `{table}` VALUES ({', '.join(map(str, range(len(names))))}, '2026-01-01')")
    replica.configure({table: {"cursor": "upd"}}).run()
    replica.run()
    in_warehouse = [quoted({"xmin": "xmin_"}.get(name, name.lower())) for name in names[:-1]]
    assert replica.rows(", ".join([*in_warehouse, "upd"])) == [(*range(len(names) - 1), date(2026, 1, 1))]
    replica.mysql.run(f"UPDATE `{table}` SET `%s` = 99, `{names[-1]}` = 99")
    assert len(replica.verify(repair=True).examples[0].columns) == 2
    assert replica.verify().outcome == "match"


def test_tables_that_differ_only_in_case_are_refused_until_one_is_renamed(replica):
    replica.mysql.run("CREATE TABLE A SELECT 1 AS id; CREATE TABLE a SELECT 2 AS id, 3 AS more")
    with pytest.raises(ConfigError, match="'A' and 'a' would both be loaded into 'a'"):
        replica.configure({"A": {}, "a": {}})
    replica.configure({"A": {"target": "upper_a"}, "a": {}})
    replica.run(table="A")
    replica.run(table="a")
    assert (replica.ids(table="A"), replica.rows("id, more", table="a")) == ([1], [(2, 3)])
