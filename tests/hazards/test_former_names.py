"""Hiding a column clears its former names and no other column, or stops to ask."""

import pytest

from tests.support.tenants import ORDERS
from tests.takeover.migrations import alter, delete
from tests.takeover.old_tools import MODES, UPD

UPSERT = MODES["upsert"]


@pytest.fixture
def loaded(replica):
    def start(mode="upsert"):
        replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, visits INT, salary INT, note TEXT)")
        replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'(DEFAULT, {n}, {n}, 500{n}, 1)' for n in range(30))}")
        replica.configure(**MODES[mode]).capture()

    return start


def filled(replica, *names):
    return replica.warehouse.rows(f"SELECT {', '.join(f'COUNT({each})' for each in names)} FROM {replica.target()}")[0]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("place", ["note", "salary"])
def test_a_copy_that_took_its_name_is_cleared(replica, loaded, mode, place):
    loaded(mode)
    alter(replica, f"ADD wider INT AFTER {place}; UPDATE t SET wider = salary")
    alter(replica, "DROP salary, RENAME COLUMN wider TO salary")
    replica.configure(**MODES[mode], exclude=["salary"]).capture()
    assert filled(replica, "visits", "salary", "wider") == (30, 0, 0)


@pytest.mark.parametrize("added", ["extra", "api_token"])
def test_a_dropped_neighbour_whose_place_it_takes_is_kept(replica, loaded, added):
    loaded()
    alter(replica, f"DROP visits, RENAME COLUMN salary TO pay; ALTER TABLE t ADD {added} TEXT AFTER pay")
    replica.configure(**UPSERT, exclude=["pay"]).capture()
    assert filled(replica, "visits", "salary") == (30, 0)


@pytest.mark.parametrize(
    ("changes", "hidden", "stale"),
    [
        (["DROP visits, ADD bonus INT DEFAULT 0"], "bonus", "visits"),
        (["RENAME COLUMN salary TO card_pin", "COMMENT 'x'; UPDATE t SET card_pin = -1 - id"], "card_pin", "salary"),
        (["DROP visits, CHANGE salary pay INT, ADD x INT AFTER pay; UPDATE t SET pay = -1 - id"], "pay", "salary"),
        (["CHANGE visits hits INT, CHANGE salary pay INT", "COMMENT 'x'; UPDATE t SET pay = NULL"], "pay", "salary"),
        (
            ["CHANGE visits hits INT, CHANGE salary pay INT; UPDATE t SET pay = -1 - id", "RENAME COLUMN pay TO due"],
            "due",
            "salary",
        ),
    ],
    ids=["only a default is shared", "the new name was held back", "every value changed", "emptied", "renamed twice"],
)
def test_the_run_stops_where_values_leave_a_doubt(replica, loaded, changes, hidden, stale):
    loaded()
    alter(replica, changes[0])
    replica.configure(**UPSERT, include=[hidden] * (hidden == "card_pin")).capture()
    alter(replica, *changes[1:])
    stopped = replica.configure(**UPSERT, exclude=[hidden]).call("run")
    assert stopped.status and f"the hidden column '{hidden}' has its place" in stopped.text
    assert filled(replica, "visits", "salary") == (30, 30)
    replica.configure(**UPSERT, exclude=[hidden, stale], include=["visits"] * (stale != "visits")).capture()
    assert filled(replica, hidden, stale) == (0, 0)


@pytest.mark.parametrize("is_loaded_first", [False, True])
def test_a_neighbour_that_was_renamed_with_it_is_kept_though_they_share_a_value(replica, is_loaded_first):
    people = ", ".join(f"({n}, 'First{n}', 'Last{n}')" for n in range(2, 30))
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, fname TEXT, lname TEXT)")
    replica.mysql.run(f"INSERT INTO t VALUES {people}, (30, 'James', 'Brown'), (31, 'Ann', 'James')")
    replica.configure(mode="replace").capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN fname TO given, RENAME COLUMN lname TO family")
    if is_loaded_first:
        alter(replica, "COMMENT 'x'", "COMMENT 'x'; UPDATE t SET family = id WHERE id < 9")
        assert "'fname' has left" in replica.configure(mode="replace", exclude=["family"]).call("run").text
    replica.configure(mode="replace", exclude=["family"], include=["fname"] * is_loaded_first).capture()
    assert filled(replica, "fname", "lname") == (30, 0)


@pytest.mark.parametrize(
    "values",
    ["visits = id < 6, salary = id < 4", "visits = IF(id < 5, salary, NULL)", "visits = salary + (id < 2)"],
    ids=["flags", "a sparse copy", "nearly equal"],
)
def test_a_related_column_that_stood_beside_it_is_not_cleared_unasked(replica, loaded, values):
    loaded()
    alter(replica, f"COMMENT 'x'; UPDATE t SET {values}", "DROP visits")
    before = filled(replica, "visits")
    assert "some of its values" in replica.configure(**UPSERT, exclude=["salary"]).call("run").text
    replica.configure(**UPSERT, exclude=["salary"], include=["visits"]).capture()
    assert filled(replica, "visits", "salary") == (*before, 0)


@pytest.mark.parametrize(
    "change",
    ["CHANGE visits vip INT, CHANGE salary pay INT", "DROP visits, CHANGE salary pay INT; UPDATE t SET pay = 1 - pay"],
    ids=["both are renamed", "it is recoded"],
)
def test_flags_beside_it_are_never_cleared_unasked(replica, loaded, change):
    loaded()
    alter(replica, "COMMENT 'x'; UPDATE t SET visits = MOD(id, 2), salary = MOD(id, 3) = 0")
    replica.mysql.run(f"ALTER TABLE t {change}")
    assert "has its place" in replica.configure(**UPSERT, exclude=["pay"]).call("run").text
    replica.configure(**UPSERT, exclude=["pay", "salary"], include=["visits", *["vip"] * ("vip" in change)]).capture()
    assert filled(replica, "visits", "salary") == (30, 0)


@pytest.mark.parametrize("is_loaded_first", [False, True])
def test_each_column_that_was_merged_into_it_is_cleared_or_asked_about(replica, loaded, is_loaded_first):
    loaded()
    alter(replica, "COMMENT 'x'; UPDATE t SET salary = NULL WHERE id < 8")
    replica.mysql.run("ALTER TABLE t ADD pay INT AFTER id; UPDATE t SET pay = COALESCE(salary, visits)")
    replica.mysql.run("ALTER TABLE t DROP visits, DROP salary")
    if is_loaded_first:
        replica.capture()
    assert "'visits' has left" in replica.configure(**UPSERT, exclude=["pay", "salary"]).call("run").text
    replica.configure(**UPSERT, exclude=["pay", "salary", "visits"]).capture()
    assert filled(replica, "visits", "salary") == (0, 0)


def test_renamed_answers_the_question_and_reaches_earlier_names(replica, loaded):
    loaded()
    alter(replica, "RENAME COLUMN salary TO pay", "ADD cents INT; UPDATE t SET cents = 100 * pay", "DROP pay")
    replica.configure(**UPSERT, exclude=["cents"], renamed={"pay": "cents"}).capture()
    assert filled(replica, "visits", "salary", "pay") == (30, 0, 0)


def country(salt):
    return f"ELT(1 + MOD(CRC32(MD5(CONCAT(id, '{salt}'))), 4), 'DE', 'FR', 'US', 'IT')"


@pytest.mark.parametrize(
    ("change", "hidden"), [("DROP a", "b"), ("CHANGE a shipped_to TEXT, CHANGE b citizen_of TEXT", "citizen_of")]
)
def test_a_column_with_the_same_few_values_in_other_rows_is_kept(replica, loaded, change, hidden):
    loaded()
    alter(replica, f"ADD a TEXT AFTER id, ADD b TEXT; UPDATE t SET a = {country('a')}, b = {country('b')}", change)
    replica.configure(**UPSERT, exclude=[hidden]).capture()
    assert filled(replica, "a", "b") == (30, 0)


@pytest.mark.parametrize(("place", "is_loaded_first"), [("", False), ("", True), ("AFTER id", True)])
def test_a_dropped_column_that_shares_a_value_is_not_cleared_unasked(replica, loaded, place, is_loaded_first):
    loaded()
    alter(replica, "ADD fax TEXT AFTER id; UPDATE t SET fax = CONCAT('555-', id)")
    replica.mysql.run(f"ALTER TABLE t DROP fax, ADD mobile TEXT {place}")
    replica.mysql.run("UPDATE t SET mobile = CONCAT(IF(id = 7, '555-', '777-'), id)")
    if is_loaded_first:
        replica.capture()
    assert "'fax' has left" in replica.configure(**UPSERT, exclude=["mobile"]).call("run").text
    replica.configure(**UPSERT, exclude=["mobile"], include=["fax"]).capture()
    assert filled(replica, "fax") == (30,)


@pytest.mark.parametrize(("mode", "past"), [("binlog", "pay"), ("upsert", "salary")])
def test_a_listed_column_keeps_its_past_through_a_rename(replica, loaded, mode, past):
    loaded(mode)
    replica.configure(**MODES[mode], columns=["id", "upd", "salary"]).capture()
    delete(replica, "id = 3")
    replica.mysql.run("ALTER TABLE t RENAME COLUMN salary TO pay")
    assert "has no column 'salary'" in replica.call("run").text
    replica.configure(**MODES[mode], columns=["id", "upd", "pay"]).capture()
    alter(replica, "ADD other INT")
    archived = f"SELECT {past} FROM {replica.companion('deleted')}"
    assert replica.warehouse.rows(archived) == [(5003,)]
    replica.configure(**MODES[mode], columns=["id", "upd"]).capture()
    assert replica.warehouse.rows(archived) == [(None,)]


@pytest.mark.parametrize(("answer", "left"), [({"renamed": {"salary": "cents"}}, 30), ({"exclude": ["salary"]}, 0)])
def test_a_listed_column_that_may_have_been_renamed_is_asked_about(replica, loaded, answer, left):
    loaded()
    replica.configure(**UPSERT, columns=["id", "upd", "salary"]).capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN salary TO cents; UPDATE t SET cents = 100 * cents")
    entry = UPSERT | {"columns": ["id", "upd", "cents"]}
    assert "`renamed: {salary: cents}`" in replica.configure(**entry).call("run").text
    replica.configure(**entry, **answer).capture()
    replica.configure(**entry).capture()
    assert filled(replica, "salary", "cents") == (left, 30)


@pytest.mark.parametrize(("cure", "left"), [({"exclude": ["bonus", "visits"]}, 0), ({"include": ["visits"]}, 30)])
def test_an_answer_under_a_pattern_stops_no_other_table(replica, loaded, cure, left):
    loaded()
    replica.mysql.run(f"CREATE TABLE a ({UPD}, id INT PRIMARY KEY)")
    replica.configure({"*": UPSERT}).capture()
    alter(replica, "DROP visits, ADD bonus INT DEFAULT 0")
    entry = UPSERT | {"exclude": ["bonus"]}
    assert "'visits' has left" in replica.configure({"*": entry}).call("run").text
    assert replica.configure({"*": entry | cure}).call("run").status == 0
    assert replica.warehouse.rows(f"SELECT COUNT(visits) FROM {replica.warehouse.schema}.t") == [(left,)]


def test_renamed_does_not_let_another_sources_name_for_a_hidden_column_through(tenants):
    for tenant, name in (("a", "diagnosis"), ("b", "finding")):
        tenants.add(tenant, f"{ORDERS}; ALTER TABLE orders ADD {name} TEXT; UPDATE orders SET {name} = 'private'")
    said = tenants.configure(exclude=["diagnosis"], renamed={"diagnosis": "finding"}).replica.call("run").text
    assert "has 'finding'" in said
    assert "finding" not in tenants.warehouse.columns("orders")


@pytest.mark.parametrize("later", ["dropped", "unlisted", "masked"])
def test_a_listed_columns_former_name_is_hidden_with_it(replica, loaded, later):
    loaded()
    replica.configure(**UPSERT, columns=["id", "upd", "salary"]).capture()
    alter(replica, "ADD cents INT; UPDATE t SET cents = 100 * salary")
    replica.configure(**UPSERT, columns=["id", "upd", "salary", "cents"], renamed={"salary": "cents"}).capture()
    alter(replica, "DROP salary")
    replica.configure(**UPSERT, columns=["id", "upd", "cents"], renamed={"salary": "cents"}).capture()
    replica.configure(**UPSERT, columns=["id", "upd", "cents"]).capture()
    assert filled(replica, "salary", "cents") == (30, 30)
    if later == "dropped":
        replica.mysql.run("ALTER TABLE t DROP cents")
    masking = {"columns": ["id", "upd", "cents"], "mask": {"cents": "null"}}
    replica.configure(**UPSERT, **masking if later == "masked" else {"columns": ["id", "upd"]}).capture()
    assert filled(replica, "salary", "cents") == (0, 0)


def test_the_run_suggests_the_listed_neighbour_that_has_the_values(replica, loaded):
    loaded()
    replica.configure(**UPSERT, columns=["id", "upd", "visits", "salary"]).capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN visits TO hits, RENAME COLUMN salary TO pay")
    entry = UPSERT | {"columns": ["id", "upd", "hits", "pay"]}
    assert "{salary: pay}" in replica.configure(**entry).call("run").text
    assert "{visits: hits}" in replica.configure(**entry, renamed={"salary": "pay"}).call("run").text


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_listed_column_keeps_its_hashes_and_its_mask_through_a_rename(replica, loaded, mode, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    loaded(mode)
    replica.configure(**MODES[mode], columns=["id", "upd", "salary"], mask={"salary": "hash"}).capture()
    delete(replica, "id = 3")
    ((hashed,),) = replica.warehouse.rows(f"SELECT salary FROM {replica.companion('deleted')}")
    replica.mysql.run("ALTER TABLE t RENAME COLUMN salary TO pay")
    entry = MODES[mode] | {"columns": ["id", "upd", "pay"], "renamed": {"salary": "pay"}}
    assert "says that it became 'pay'" in replica.configure(**entry, mask={"salary": "hash"}).call("run").text
    replica.configure(**entry, mask={"pay": "hash"}).capture()
    assert len(hashed) == 64 and hashed in replica.warehouse.rows(f"SELECT * FROM {replica.companion('deleted')}")[0]


@pytest.mark.parametrize("is_under_defaults", [False, True])
def test_a_column_that_another_table_once_had_excuses_no_misspelling(replica, loaded, is_under_defaults):
    loaded()
    alter(replica, "DROP salary")
    replica.mysql.run("CREATE TABLE staff (id INT PRIMARY KEY, salary_eur INT); INSERT INTO staff VALUES (1, 5)")
    hiding = {"exclude": ["salary"]}
    tables = {"t": UPSERT, "staff": {}} if is_under_defaults else {"t": UPSERT, "st*": hiding}
    assert replica.configure(tables, top={"defaults": hiding if is_under_defaults else {}}).call("run").status
    assert not replica.warehouse.columns("staff")


@pytest.mark.parametrize("how", ["hash", "null"])
def test_a_listed_and_masked_column_does_not_arrive_in_clear_under_its_new_name(replica, loaded, how, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    loaded()
    replica.configure(**UPSERT, columns=["id", "upd", "salary"], mask={"salary": how}).capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN salary TO pay")
    assert "put the new name under `columns` and `mask`" in replica.call("run").text
    entry = UPSERT | {"columns": ["id", "upd", "pay"]}
    asked = "`renamed: {salary: pay}`" if how == "hash" else "add 'pay' to `exclude` or `mask`"
    for mask in ({"salary": how}, {}):
        assert asked in replica.configure(**entry, mask=mask).call("run").text
    assert "pay" not in replica.warehouse.columns("t")
    replica.configure(**entry, mask={"pay": how}, renamed={"salary": "pay"}).capture()
    assert filled(replica, "salary", "pay") == (30 * (how == "hash"),) * 2


@pytest.mark.parametrize("cure", [{"columns": ["id", "upd"]}, {"exclude": ["other"]}])
def test_a_listed_and_masked_column_is_dropped_as_another_arrives(replica, loaded, cure):
    loaded()
    entry = UPSERT | {"columns": ["id", "upd", "salary"], "mask": {"salary": None}}
    replica.configure(**entry).capture()
    replica.mysql.run("ALTER TABLE t DROP salary, ADD other TEXT")
    assert replica.call("run").status
    replica.configure(**entry | cure).capture()
    assert "other" not in replica.warehouse.columns("t")


@pytest.mark.parametrize(
    ("type", "value", "copy", "stops"),
    [
        ("INT", "5000 + id", "was", True),
        ("DATE", "'1980-01-01' + INTERVAL id DAY", "was", True),
        ("ENUM('a', 'b', 'c')", "1 + MOD(id, 3)", "was", True),
        ("INT", "id", "29 - id", False),
    ],
    ids=["numbers", "dates", "a few values", "the same numbers in other rows"],
)
def test_a_column_leaves_after_its_values_moved_to_a_hidden_one(replica, loaded, type, value, copy, stops):
    loaded()
    alter(replica, f"ADD was {type} AFTER id; UPDATE t SET was = {value}")
    replica.mysql.run(f"ALTER TABLE t ADD moved {type}; UPDATE t SET moved = {copy}")
    replica.configure(**UPSERT, exclude=["moved"], include=["visits"]).capture()
    replica.mysql.run("ALTER TABLE t DROP was")
    ran = replica.call("run")
    assert (bool(ran.status), "'moved' has its values" in ran.text, filled(replica, "was")) == (stops, stops, (30,))


@pytest.mark.parametrize("hiding", [{"exclude": ["pay"]}, {"columns": ["id", "upd", "pay", "unit"]}])
def test_a_rename_with_another_type_and_a_new_neighbour_is_asked_about(replica, loaded, hiding):
    loaded()
    if "columns" in hiding:
        replica.configure(**UPSERT, columns=["id", "upd", "salary"]).capture()
    replica.mysql.run("ALTER TABLE t CHANGE salary pay DOUBLE, ADD unit CHAR(3) AFTER pay")
    assert "'salary' has left" in replica.configure(**UPSERT, **hiding).call("run").text
    assert filled(replica, "salary") == (30,)


def test_hiding_the_new_name_during_a_move_asks_about_the_old(replica, loaded):
    loaded()
    alter(replica, "ADD pay INT; UPDATE t SET pay = salary")
    entry = UPSERT | {"renamed": {"salary": "pay"}}
    assert "says that it was 'salary'" in replica.configure(**entry, exclude=["pay"]).call("run").text
    replica.configure(**entry, exclude=["pay", "salary"]).capture()
    assert filled(replica, "salary", "pay") == (0, 0)


@pytest.mark.parametrize("is_under_defaults", [False, True])
def test_a_first_load_does_not_copy_the_new_name_of_a_hidden_column(replica, is_under_defaults):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, pay INT, b INT); CREATE TABLE u (id INT, salary INT)")
    line, defaults = {"salary": "pay"}, {"exclude": ["salary"]}
    defaults |= {"renamed": line} if is_under_defaults else {}
    tables = {"t": {"renamed": {"a": "b"} if is_under_defaults else line}, "u": {}}
    assert "says that it became 'pay'" in replica.configure(tables, top={"defaults": defaults}).call("run").text
    assert not replica.warehouse.columns("t")


def test_a_name_between_the_first_and_the_last_is_asked_about(replica, loaded):
    loaded()
    alter(replica, "RENAME COLUMN salary TO pay", "ADD cents INT; UPDATE t SET cents = 100 * pay", "DROP pay")
    entry = UPSERT | {"renamed": {"salary": "cents"}}
    assert "'pay' has left" in replica.configure(**entry, exclude=["cents"]).call("run").text
    replica.configure(**entry, exclude=["cents", "pay"]).capture()
    assert filled(replica, "visits", "salary", "pay") == (30, 0, 0)


def test_a_former_name_that_many_sources_kept_is_cleared_by_exclude(tenants):
    tenants.add("ab", f"{ORDERS}; ALTER TABLE orders ADD diagnosis TEXT; UPDATE orders SET diagnosis = 'private'")
    assert tenants.configure(columns=["id", "upd", "diagnosis"]).replica.call("run").status == 0
    tenants.change("ab", "ALTER TABLE orders RENAME COLUMN diagnosis TO finding")
    for options, left in (({"renamed": {"diagnosis": "finding"}}, "private"), ({"exclude": ["diagnosis"]}, None)):
        assert tenants.configure(columns=["id", "upd", "finding"], **options).replica.call("run").status == 0
        assert tenants.rows("a", "diagnosis") == tenants.rows("b", "diagnosis") == [(left,)] * 3


def test_a_listed_column_keeps_its_past_through_a_rename_that_is_rolled_back(replica, loaded):
    loaded()
    replica.configure(**UPSERT, columns=["id", "upd", "visits", "salary"]).capture()
    for old, new, listed in (("visits", "hits", "salary"), ("salary", "pay", "pay"), ("pay", "salary", "salary")):
        replica.mysql.run(f"ALTER TABLE t RENAME COLUMN {old} TO {new}")
        replica.configure(**UPSERT, columns=["id", "upd", "hits", listed]).capture()
    assert filled(replica, "visits", "salary", "pay") == (30, 30, 30)


@pytest.mark.parametrize("type", ["INT", "VARCHAR(20)"])
def test_a_column_that_leaves_with_a_hidden_ones_values_is_noticed_under_a_where(replica, type):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, ssn {type}, k INT)")
    replica.mysql.run(f"INSERT INTO t (id, ssn) VALUES {', '.join(f'({n}, {700_000 + n})' for n in range(600))}")
    entry = UPSERT | {"where": "id >= 300"}
    replica.configure(**entry).capture()
    replica.mysql.run(f"ALTER TABLE t ADD tax {type}; UPDATE t SET tax = ssn")
    replica.configure(**entry, exclude=["tax"]).capture()
    replica.mysql.run("ALTER TABLE t DROP ssn")
    assert "the hidden column 'tax' has its values" in replica.call("run").text
    replica.configure(**entry, exclude=["tax", "ssn"]).capture()
    assert filled(replica, "id", "ssn") == (300, 0)


def test_a_first_load_follows_a_hidden_column_through_two_renames(replica):
    replica.mysql.run("CREATE TABLE t (id INT, comp INT); CREATE TABLE u (salary INT); CREATE TABLE v (pay INT)")
    defaults = {"exclude": ["salary"], "renamed": {"salary": "pay", "pay": "comp"}}
    done = replica.configure({"t": {}, "u": {}, "v": {}}, top={"defaults": defaults}).call("run")
    assert "'salary' is hidden, and `renamed` says that it became 'comp'" in done.text
    assert not replica.warehouse.columns("t")


def test_it_is_noticed_too_if_only_the_history_has_rows_that_fail_the_where(replica, loaded):
    loaded()
    replica.configure(**UPSERT, history=True).capture()
    entry = UPSERT | {"where": "id = 7", "history": True}
    replica.configure(**entry).capture()
    replica.mysql.run("ALTER TABLE t ADD pay INT; UPDATE t SET pay = salary")
    replica.configure(**entry, exclude=["pay"]).capture()
    replica.mysql.run("ALTER TABLE t DROP salary")
    assert "the hidden column 'pay' has its values" in replica.call("run").text


def test_a_column_that_only_the_history_has_is_not_cleared_for_its_vocabulary(replica):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, author TEXT, k INT, locked_by TEXT)")
    rows = (f"(DEFAULT, {n}, '{n}@x', 0, '{(n + 3) % 12}@x')" for n in range(12))
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(rows)}")
    replica.configure(**UPSERT, history=True).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET locked_by = NULL", "DROP locked_by")
    replica.configure(**UPSERT, history=True, mask={"author": None}).capture()
    assert replica.warehouse.rows(f"SELECT COUNT(locked_by) FROM {replica.companion('history')}") == [(12,)]


def test_a_flag_that_leaves_is_compared_in_its_own_sources_rows(tenants):
    flags = "CREATE TABLE orders ({}, id INT PRIMARY KEY, is_vip TINYINT, k INT, is_gift TINYINT)"
    for name, shift in (("a", 0), ("b", 1)):
        rows = ", ".join(f"(DEFAULT, {n}, {n % 2}, 0, {(n // 2 + shift) % 2})" for n in range(60))
        tenants.add(name, f"{flags.format(UPD)}; INSERT INTO orders VALUES {rows}")
    assert tenants.configure(exclude=["is_vip"]).replica.call("run").status == 0
    tenants.change("ab", "ALTER TABLE orders DROP is_gift")
    assert tenants.replica.call("run").status == 0


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("rows", [1, 10])
def test_a_small_tables_dropped_column_is_not_cleared_on_its_place_alone(replica, mode, rows):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, visits INT)")
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'(DEFAULT, {n}, {n})' for n in range(rows))}")
    replica.configure(**MODES[mode]).capture()
    alter(replica, "DROP visits, ADD bonus INT; UPDATE t SET bonus = 500 + id")
    stopped = replica.configure(**MODES[mode], exclude=["bonus"]).call("run")
    assert filled(replica, "visits") == (rows,)
    assert stopped.status and "the hidden column 'bonus' has its place" in stopped.text
    replica.configure(**MODES[mode], exclude=["bonus"], include=["visits"]).capture()
    assert filled(replica, "visits", "bonus") == (rows, 0)


def test_a_dropped_column_that_only_deleted_rows_fill_is_not_cleared_on_its_place_alone(replica, loaded):
    loaded("binlog")
    delete(replica, "id < 5")
    alter(replica, "COMMENT 'x'; UPDATE t SET visits = NULL", "DROP visits, ADD bonus INT DEFAULT 500 AFTER id")
    stopped = replica.configure(**MODES["binlog"], exclude=["bonus"]).call("run")
    assert replica.warehouse.rows(f"SELECT COUNT(visits) FROM {replica.companion('deleted')}") == [(5,)]
    assert stopped.status and "the hidden column 'bonus' has its place" in stopped.text


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize(
    "changes",
    [
        ["DROP visits, ADD tip INT AFTER id; UPDATE t SET tip = 500 + id", "RENAME COLUMN tip TO bonus"],
        ["COMMENT 'x'; UPDATE t SET visits = NULL", "DROP visits, ADD bonus INT AFTER id"],
        ["COMMENT 'x'; UPDATE t SET visits = 0", "DROP visits, ADD bonus INT DEFAULT 0 AFTER id"],
        ["DROP visits, ADD bonus INT AFTER id; UPDATE t SET bonus = IF(id < 12, id, 500 + id)"],
    ],
    ids=["renamed since", "both are empty", "both have the default", "some values agree"],
)
def test_a_dropped_columns_archived_values_are_not_cleared_unasked(replica, loaded, mode, changes):
    loaded(mode)
    delete(replica, "id < 5")
    alter(replica, *changes)
    stopped = replica.configure(**MODES[mode], exclude=["bonus"]).call("run")
    assert replica.warehouse.rows(f"SELECT COUNT(visits) FROM {replica.companion('deleted')}") == [(5,)]
    assert stopped.status and "the hidden column 'bonus' has its place" in stopped.text


@pytest.mark.parametrize("mode", ["binlog", "upsert", "replace"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_an_include_from_before_the_hiding_does_not_keep_a_former_name(replica, loaded, mode, is_kept):
    loaded(mode)
    alter(replica, "ADD reset_token TEXT; UPDATE t SET reset_token = CONCAT('secret', id) WHERE id < 3")
    replica.configure(**MODES[mode], include=["reset_token"]).capture()
    alter(replica, "DROP reset_token, ADD recovery TEXT; UPDATE t SET recovery = IF(id > 27, id, NULL)")
    both = MODES[mode] | {"include": ["reset_token"], "exclude": ["recovery"]}
    stopped = replica.configure(**both).call("run")
    assert stopped.status and "move 'reset_token' from `include` to `exclude`" in stopped.text
    for entry in [MODES[mode], both] if is_kept else [MODES[mode] | {"exclude": ["recovery", "reset_token"]}]:
        replica.configure(**entry).capture()
    assert filled(replica, "reset_token", "recovery") == (3 * is_kept, 0)
