import gzip
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import jsonschema
import pytest
import yaml

from rowferry.config import load_config
from rowferry.config.schema import json_schema
from rowferry.init.propose import propose_table
from rowferry.model.layout import Index, SourceTable
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.sensitive import sensitivity
from rowferry.mysql.session import quote
from rowferry.survey import ServerZone
from tests.support.calling import rowferry

MOVING = "DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"


def test_sakila_goes_from_init_to_status_with_no_edit(init, mysql, sandbox, shared_dir):
    dump = gzip.decompress((shared_dir / "data" / "sakila.sql.gz").read_bytes())
    dump = dump.replace(b"CREATE DATABASE sakila; USE sakila;", b"")
    subprocess.run(["mysql", "-u", sandbox.user, mysql.name], input=dump, check=True)
    cursors = {table.name: (table.mode, table.cursor) for table in load_config(init("--no-binlog")).entries}
    assert cursors.pop("film_text") == ("replace", ())
    assert len(cursors) == 15 and set(cursors.values()) == {("upsert", ("last_update",))}
    path = init()
    assert [table.mode for table in load_config(path).entries] == ["binlog"] * 16
    assert "- password  # likely a credential" in path.read_text()
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())
    for command in ("doctor", "plan", "run", "verify", "status"):
        done = rowferry(command, path)
        assert done.status == 0, done.text
    assert max(map(len, done.out.splitlines())) <= 80
    tables = rowferry("status", path, "--json").json["tables"]
    assert sum(table["rows"] for table in tables) == 47_273
    assert {table["verification"]["outcome"] for table in tables} == {"match"}


def test_upsert_needs_a_key_and_a_cursor_that_the_server_moves(init, mysql):
    tables = {
        "sound": (f"id INT PRIMARY KEY, d DATETIME {MOVING}, at TIMESTAMP {MOVING}", "at", "MySQL sets at"),
        "unique_only": (f"id INT NOT NULL UNIQUE, at TIMESTAMP {MOVING}", "at", "key: [id]"),
        "null_at_first": ("id INT PRIMARY KEY, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP", "at", "MySQL sets"),
        "nullable_key": (f"id INT UNIQUE, at TIMESTAMP {MOVING}", None, "No primary key"),
        "insert_only": ("id INT PRIMARY KEY, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP", None, "No column has ON UPDATE"),
        "only_named": ("id INT PRIMARY KEY, updated_at DATETIME", None, "does not set updated_at"),
        "born_old": (
            "id INT PRIMARY KEY, at TIMESTAMP DEFAULT '2000-01-01 00:00:00' ON UPDATE CURRENT_TIMESTAMP",
            None,
            "fixed default",
        ),
    }
    for name, (columns, _, _) in tables.items():
        mysql.run(f"CREATE TABLE {name} ({columns})")
    path = init("--no-binlog")
    for name, (_, cursor, reason) in tables.items():
        table = load_config(path).entry(name)
        assert (table.mode, table.cursor) == (("upsert", (cursor,)) if cursor else ("replace", ())), name
        assert reason in re.search(rf"^  {name}:\n(    .*\n)+", path.read_text(), re.M)[0]


def test_a_datetime_cursor_is_read_in_the_servers_zone(init, mysql, server_zone):
    server_zone("-05:00")
    mysql.run(f"CREATE TABLE a (id INT PRIMARY KEY, at DATETIME {MOVING})")
    mysql.run(f"CREATE TABLE b (id INT PRIMARY KEY, at TIMESTAMP {MOVING})")
    assert load_config(init("--no-binlog")).timezone == "Etc/GMT+5"
    assert load_config(init("--no-binlog", "--table", "b")).timezone == "UTC"
    server_zone("+03:17")
    assert [table.mode for table in load_config(init("--no-binlog")).entries] == ["replace", "upsert"]


def test_a_zone_known_only_by_its_abbreviation_keeps_its_summer_time():
    berlin = ZoneInfo("Europe/Berlin")
    moments = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(weeks=week) for week in range(53)]
    offsets = {moment: moment.astimezone(berlin).utcoffset() for moment in moments}
    zone = ZoneInfo(ServerZone("CET", offsets).standard_name())
    assert [datetime(2026, month, 1, tzinfo=zone).utcoffset().seconds for month in (1, 7)] == [3600, 7200]
    assert ServerZone("Europe/Berlin", offsets).standard_name() == "Europe/Berlin"


@pytest.mark.parametrize(("options", "cursor"), [([], ()), (["--no-binlog"], ("${HOME}",))])
def test_awkward_names_stay_text_and_the_config_runs(init, mysql, options, cursor):
    names = ["no", "null", "007", "${HOME}", "a.b", "Users", "users", "#x: [y", "_rowferry_x", "語" * 45, "a\nb: c"]
    for name in names:
        columns = f"`on` INT NOT NULL UNIQUE, `${{HOME}}` TIMESTAMP {MOVING}, `_rowferry_${{X}}` INT, `e\nmail` TEXT"
        mysql.run(f"CREATE TABLE {quote(name)} ({columns}); INSERT INTO {quote(name)} (`on`) VALUES (7)")
    path = init(*options)
    tables = {table.name: table for table in load_config(path).entries}
    assert set(tables) == set(names)
    assert {(t.cursor, t.key, t.exclude) for t in tables.values()} == {(cursor, ("on",), ("_rowferry_${X}",))}
    assert tables["users"].target == "users"
    done = rowferry("run", path, "--json")
    assert [result["rows_read"] for result in done.json] == [1] * len(names), done.err
    assert [table["rows"] for table in rowferry("status", path, "--json").json["tables"]] == [1] * len(names)


def test_a_database_with_a_dot_in_its_name(init, mysql):
    database = f"{mysql.name}.v2"
    mysql.run(f"CREATE DATABASE `{database}`; CREATE TABLE `{database}`.`a.b` (x INT)")
    try:
        (table,) = load_config(init(database=database)).entries
    finally:
        mysql.run(f"DROP DATABASE `{database}`")
    assert (table.database, table.name) == (database, "a.b")


def test_a_column_of_an_unknown_type_is_excluded_with_the_key_that_holds_it():
    # Every type of the servers that the tests run on has a rule, so this catalog is made up.
    columns = (
        SourceColumn("doc", "xmltype", nullable=False),
        SourceColumn("at", "timestamp", extra="on update current_timestamp()"),
    )
    table = SourceTable("db", "t", columns, (Index("PRIMARY", ("doc",), unique=True),))
    proposal = propose_table(table, "t", (), lambda: True, lambda _: False, zone_is_known=True)
    assert proposal.mode == "replace"
    assert "xmltype" in proposal.exclude["doc"]


def test_the_masks_work_once_they_are_uncommented(init, mysql, warehouse):
    mysql.run(
        f"CREATE TABLE t (email VARCHAR(50) PRIMARY KEY, phone BIGINT, at TIMESTAMP {MOVING});"
        "INSERT INTO t (email, phone) VALUES ('a@example.com', 5550101)"
    )
    path = init()
    path.write_text(re.sub(r"^    # (mask:|  )", r"    \1", path.read_text(), flags=re.M))
    assert rowferry("run", path, env={"AIRFLOW_VAR_ROWFERRY_MASK_SECRET": "k" * 32}).status == 0
    assert warehouse.rows(f"SELECT LEN(email), LEN(phone) FROM {warehouse.schema}.t") == [(64, 64)]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("secret", "password passwordHash encrypted_password api_key APIKey reset_token client_secret cvv user_pass"),
        ("secret", "user_activation_key remember_digest accesstoken sesskey cc_number_enc card_number cc_exp_year"),
        ("personal", "email billing_email firstName phone_number date_of_birth ip_address ssn tax_id cc_last_4"),
        (None, "id name address_id passenger shipping description password_changed_at is_mobile token_count"),
        (None, "email_sent send_email key meta_key cc_type company tokenizer"),
    ],
)
def test_sensitive_columns_are_told_by_whole_words(kind, names):
    assert {name for name in names.split() if sensitivity(SourceColumn(name, "varchar")) != kind} == set()


def test_patterns_choose_tables_and_a_view_must_be_named(init, mysql):
    for name in ("order_items", "order_tmp", "users"):
        mysql.run(f"CREATE TABLE {name} (id INT)")
    mysql.run("CREATE VIEW order_view AS SELECT id FROM users")
    path = init("--table", "ORDER_*", "--exclude-table", "*_tmp")
    assert [table.name for table in load_config(path).entries] == ["order_items"]
    assert "Left out: order_view" in path.read_text()
    assert rowferry("run", init("--table", "order_view")).status == 0


def test_a_table_that_may_not_be_read_is_left_out(init, mysql, reader):
    mysql.run("CREATE TABLE a (id INT); CREATE TABLE b (id INT)")
    mysql.run(f"GRANT SELECT ON a TO {reader.name}; GRANT INSERT ON b TO {reader.name}")
    path = init(env=reader.env)
    assert [table.name for table in load_config(path).entries] == ["a"]
    assert "Left out: b" in path.read_text()


@pytest.mark.parametrize(
    ("more", "status", "said"),
    [
        (["--table", "nope*"], 2, "matches 'nope*'. It has: t"),
        (["--exclude-table", "secrets"], 2, "matches 'secrets'"),
        (["--exclude-table", "*"], 2, "no table to replicate"),
        (["--bucket", "s3://b/x"], 2, "bare name"),
        (["--iam-role", "copy"], 2, "Give its ARN"),
        (["--source-conn-id", "nope"], 2, "AIRFLOW_CONN_NOPE"),
        (["--database", "no_such_database"], 1, "Unknown database"),
    ],
)
def test_a_wrong_call_prints_no_config(mysql, more, status, said):
    mysql.run("CREATE TABLE t (id INT)")
    done = rowferry("init", "--database", mysql.name, "--bucket", "some-bucket", "--schema", "s", *more)
    assert (done.status, done.out) == (status, "")
    assert said in done.err


def test_the_modeline_names_the_file_that_the_comment_has_you_write(mysql, sandbox):
    mysql.run("CREATE TABLE t (id INT)")
    done = rowferry("init", "--database", mysql.name, "--bucket", "${ROWFERRY_BUCKET}", "--schema", "s", "--json")
    modeline, _, command, *_ = done.json["config"].splitlines()
    file = modeline.removeprefix("# yaml-language-server: $schema=")
    assert command.split()[1:] == ["rowferry", "schema", ">", file] and not Path(file).is_absolute()
    document = yaml.safe_load(done.json["config"])
    assert document["staging"]["bucket"] == "${ROWFERRY_BUCKET}"
    jsonschema.validate(document, json.loads(rowferry("schema").out))


@pytest.mark.parametrize("options", [[], ["--no-binlog"]])
def test_many_plain_tables_become_one_pattern(init, mysql, options):
    plain = [f"plain_{n}" for n in range(20)]
    mysql.run(
        "; ".join(f"CREATE TABLE {name} (id INT PRIMARY KEY, v LONGTEXT)" for name in (*plain, "a_tmp", "b1", "_c"))
    )
    mysql.run("CREATE TABLE users (id INT PRIMARY KEY, password TEXT); CREATE VIEW v AS SELECT 1")
    path = init(*options, "-x", "*_tmp", "-x", "b?")
    document = yaml.safe_load(path.read_text())
    assert (list(document["tables"]), document["skip"]) == (["*", "_c", "users"], ["*_tmp", "b1"])
    mysql.run("CREATE TABLE new (id INT PRIMARY KEY); CREATE TABLE new_tmp (id INT)")
    mysql.run("INSERT INTO plain_7 VALUES (1, REPEAT('x', 70000))")
    loaded = {each["source"].split(".")[1] for each in rowferry("run", path, "--json").json if not each["error"]}
    assert loaded == {*plain, "_c", "users", "new"}
