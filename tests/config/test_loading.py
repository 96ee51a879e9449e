from datetime import date, timedelta

import pytest

from rowferry.config import Config, load_config
from rowferry.errors import ConfigError
from tests.support.calling import rowferry

HEAD = """\
name: nightly
source:
  database: prod
staging:
  bucket: my-bucket
target:
  schema: raw
"""
CONFIG = HEAD + "tables:\n  nps:\n    cursor: created_at\n"
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "nightly.yaml"


@pytest.fixture
def load(path):
    def write_and_load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path)

    return write_and_load


MISTAKES = {
    "missing key": (CONFIG.replace("name: nightly\n", ""), "name: is missing", "Add it"),
    "misspelt key": (CONFIG + "    lookbak: 1h\n", "tables.nps.lookbak", "Write `lookback`"),
    "unknown key": (CONFIG + "    zzz: 1\n", "tables.nps.zzz", "Use one of: mode"),
    "repeated key": (CONFIG + "  nps:\n", "line 11: 'nps' is given twice", "give each key once"),
    "wrong word": (CONFIG + "    mode: merge\n", "tables.nps.mode: is 'merge'", "'upsert', 'window' or 'binlog'"),
    "wrong number": (CONFIG + "retries: many\n", "retries: is 'many'", "a whole number"),
    "number too large": (CONFIG + "    readers: 99\n", "tables.nps.readers", "less than or equal to 64"),
    "wrong flag": (CONFIG + "catchup: maybe\n", "catchup: is 'maybe'", "true or false"),
    "time with no unit": (CONFIG + "    lookback: 90\n", "tables.nps.lookback", "Give it a unit"),
    "hours or minutes": (CONFIG + "    lookback: 1:30\n", "tables.nps.lookback", "as in 30m"),
    "negative time": (CONFIG + "    lookback: -1h\n", "tables.nps.lookback", "as in 30m"),
    "milliseconds are no minutes": (CONFIG + "    lookback: 500ms\n", "tables.nps.lookback", "as in 30m"),
    "no lag at all": (CONFIG + "max_lag: 0\n", "max_lag", "1 second"),
    "ambiguous day": (CONFIG + "start_date: 01/02/2026\n", "start_date", "YYYY-MM-DD"),
    "wrong schedule": (CONFIG + "schedule: sometimes\n", "schedule", "five cron fields"),
    "schedule that never comes": (CONFIG + "schedule: 0 0 31 2 *\n", "schedule", "five cron fields"),
    "unquoted preset": (CONFIG + "schedule: @daily\n", "line 11", "quote values that begin with @"),
    "wrong zone": (CONFIG + "timezone: Berlin\n", "timezone", "Europe/Berlin"),
    "bucket as URL": (CONFIG.replace("my-bucket", "s3://b/x"), "staging.bucket", "bare name"),
    "unset variable": (CONFIG.replace("my-bucket", "${NOT_SET}"), "staging.bucket", "NOT_SET is not set. Export"),
    "no cursor": (HEAD + "tables: {nps: {mode: upsert}}", "tables.nps", "needs a `cursor`"),
    "one target twice": (CONFIG + "  old.NPS:\n", "'nps' and 'old.NPS'", "`target`"),
    "reserved target": (CONFIG + "  _rowferry_ledger:\n", "tables._rowferry_ledger", "with `target`"),
    "half a name": (CONFIG + "  prod.:\n", "tables.prod.", "`database.table`"),
    "mask as list": (CONFIG + "    mask: [email]\n", "tables.nps.mask", "{email: hash"),
    "tables as list": (HEAD + "tables: [nps]", "tables", "`key: value` lines"),
    "no tables": (HEAD + "tables: {}", "tables: is empty", "Give it a value"),
    "tab": (CONFIG + "\tmode: upsert\n", "line 11", "Indent with spaces"),
    "no-break space": (CONFIG.replace("name: ", "name:\xa0"), "line 1: a no-break space", "an ordinary one"),
    "no-break indent": (CONFIG.replace("  database", "\xa0\xa0database"), "line 3: a no-break space", "ordinary"),
    "tag": (CONFIG + "retries: !!int x\n", "line 11", "quote values"),
    "empty file": ("", "expected keys", "`rowferry init`"),
    "not UTF-8": ((CONFIG + "# café\n").encode("latin-1"), "cannot be read as text", "Save it as UTF-8"),
    "too large": (CONFIG + "#" * 2_000_000, "2,000,000 bytes", "Split it"),
    "too deep": ("a: " + "[" * 2000, "nested too deeply", "config"),
    "exploding aliases": (ALIASES, "repeated too much", "Remove the aliases"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_with_its_file_key_and_cure(path, mistake):
    text, where, cure = MISTAKES[mistake]
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    done = rowferry("plan", path)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith(f"Error: {path}") and where in done.err and cure in done.err, done.err


@pytest.mark.parametrize("command", ["run", "verify", "plan", "doctor", "status"])
def test_a_missing_file_is_a_wrong_call(path, command):
    done = rowferry(command, path)
    assert done.status == 2 and f"{path}: No such file" in done.err


@pytest.mark.parametrize(
    "line", ["password: hunter2", "conn_id: mysql://me:hunter2@db/prod", "iam_role: aws_secret_access_key=hunter2"]
)
def test_a_pasted_credential_is_refused_and_not_repeated(path, line):
    path.write_text(CONFIG.replace("  schema: raw\n", f"  schema: raw\n  {line}\n"))
    done = rowferry("doctor", path)
    assert done.status == 2 and f"target.{line.split(':')[0]}" in done.err and "hunter2" not in done.err


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        f"---\n{CONFIG}defaults:\nalerts:\n\n",
        CONFIG.replace("cursor: created_at", "cursor: [created_at]\n    mode: UPSERT"),
    ],
    ids=["Notepad", "PowerShell's >", "empty sections", "other spellings"],
)
def test_a_file_as_people_save_it_reads_the_same(load, saved):
    assert list(map(dict, load(saved).entries)) == list(map(dict, load(CONFIG).entries))


def test_values_are_understood_in_their_usual_spellings(load):
    config = load(
        CONFIG + "    lookback: 1 Hour 30 mins\nstart_date: 2026/1/5\ntimezone: europe/berlin\nschedule: hourly"
    )
    assert config.entries[0].lookback == timedelta(minutes=90)
    assert (config.start_date, config.timezone, config.schedule) == (date(2026, 1, 5), "Europe/Berlin", "0 * * * *")


def test_names_that_yaml_would_convert_stay_text(load):
    config = load(HEAD + "tables:\n  no:\n  null:\n  007: {exclude: [on, 1.50]}\n  other.a.b:\n")
    assert [table.source for table in config.entries] == ["prod.no", "prod.null", "prod.007", "other.a.b"]
    assert config.entry("007").exclude == ("on", "1.50")


def test_a_variable_is_never_read_as_yaml(load, monkeypatch):
    monkeypatch.setenv("FILTER", "a = 'x: [#'")
    assert load(CONFIG + "    where: ${FILTER} ${UNSET:-AND b} $${c}\n").entries[0].where == "a = 'x: [#' AND b ${c}"


def test_a_table_cannot_unhide_what_the_defaults_hide(load):
    (table,) = load(CONFIG + "    exclude: a\n    mask: {b: hash}\ndefaults: {exclude: c, mask: {d: null}}").entries
    assert (table.exclude, table.mask) == (("c", "a"), {"b": "hash", "d": "null"})


def test_500_tables_load_and_are_each_resolved_once(load, monkeypatch):
    from rowferry.config import models

    resolved, resolve = [], models.resolve_table
    monkeypatch.setattr(
        models, "resolve_table", lambda *given, **more: resolved.append(given) or resolve(*given, **more)
    )
    config = load(HEAD + "tables:\n" + "".join(f"  t{n}:\n    cursor: at\n    key: [a, b]\n" for n in range(500)))
    assert len(config.called("t49?", config.entries)) == 10 and config.entry("t499").mode == "upsert"
    assert len(resolved) == 500


def test_long_defaults_for_many_tables_are_refused_before_they_are_multiplied(tmp_path):
    path = tmp_path / "many.yaml"
    names, tables = (", ".join(f"{letter}{n}" for n in range(count)) for letter, count in (("c", 20_000), ("t", 9_000)))
    path.write_text(
        "name: many\nsource: {database: db}\nstaging: {bucket: bucket}\ntarget: {schema: raw}\n"
        f"defaults: {{exclude: [{names}]}}\ntables: {{{tables}}}\n"
    )
    with pytest.raises(ConfigError, match="20,000 names for each of 9,000 tables are over the limit"):
        load_config(path)


def test_a_config_comes_back_whole_from_its_json(load):
    more = """\
    lookback: 1.5s
    keep_history: 36500d
    mask: {a: null, b: hash}
    schedule: null
    where: note = '$${X}'
  "log_*":
  other: {lookback: 0, columns: [id]}
defaults: {exclude: ssn, verify_schedule: never}
start_date: 2026/1/5
timeout: 1h 30m
"""
    config = load(CONFIG.replace("prod", "[a, b*]") + more)
    again = Config.model_validate_json(config.to_json())
    assert (again.model_dump(), again.entries) == (config.model_dump(), config.entries)
