"""No deleted line of the config, and no rename or copy of a table, shows what was kept back."""

import pytest

from rowferry import Replication, RowferryError
from tests.support.hidden import hashed

pytestmark = pytest.mark.usefixtures("mask_key")

USERS = """
CREATE TABLE users (id INT PRIMARY KEY, city TEXT, email VARCHAR(80), pw TEXT, consented INT, upd DATE);
INSERT INTO users VALUES (1, 'Oslo', 'ana@example.com', 'hunter2', 1, '2026-01-01'),
                         (2, 'Refusenik', 'bo@example.com', 'hunter3', 0, '2026-01-01');
CREATE TABLE products (id INT PRIMARY KEY, name TEXT, price INT, upd DATE);
INSERT INTO products VALUES (1, 'tea', 3, '2026-01-01')
"""
MODES = {"binlog": {"mode": "binlog"}, "upsert": {"cursor": "upd"}, "replace": {}}
COLUMNS = {"exclude": ["pw"], "mask": {"email": "hash"}}
HIDING = COLUMNS | {"where": "consented = 1"}
BINLOG = MODES["binlog"]


@pytest.fixture
def shop(replica):
    replica.mysql.run(USERS)
    return replica


@pytest.fixture
def leaks(everything):
    return lambda: [each for each in ("@example.com", "hunter", "Refusenik") if each in everything()]


def run(replica, tables=None, *options, **top):
    done = (replica.configure(tables, top=top) if tables else replica).call("run", "--json", *options)
    assert done.status == 0, done.text
    return {each["source"].rpartition(".")[2]: each for each in done.json}


def outcomes(results):
    return {name: each["outcome"] for name, each in results.items()}


def select(replica, table, columns="id"):
    return replica.warehouse.rows(f"SELECT {columns} FROM {replica.warehouse.schema}.{table} ORDER BY 1")


def states(replica):
    return {
        each["source"].rpartition(".")[2]: each["state"] for each in replica.call("status", "--json").json["tables"]
    }


@pytest.mark.parametrize("mode", MODES)
def test_an_entry_that_is_commented_out_beside_a_pattern_reveals_nothing(shop, leaks, mode):
    run(shop, {"*": MODES[mode], "users": MODES[mode] | HIDING})
    waiting = run(shop, {"*": MODES[mode]})
    assert outcomes(waiting) == {"products": "loaded", "users": "waiting"}
    assert "it had a `where`" in waiting["users"]["warnings"][0]
    assert states(shop) == {"products": "ok", "users": "waiting"}
    assert all("it had a `where`" in shop.call(command).out for command in ("plan", "verify"))
    assert "it had a `where`" in shop.call("doctor", "--json").out
    shop.mysql.run("INSERT INTO users VALUES (3, 'Rome', 'cy@example.com', 'hunter4', 1, '2026-01-02')")
    named = run(shop, {"*": MODES[mode], "users": MODES[mode] | {"where": "consented = 1"}})
    assert [each.split()[1] for each in named["users"]["warnings"]] == ["'email'", "'pw'"]
    assert select(shop, "users", "id, email") == [(1, hashed("ana@example.com")), (3, hashed("cy@example.com"))]
    assert (leaks(), shop.call("verify").status) == ([], 0)


def test_a_waiting_table_goes_on_once_it_is_named(shop, leaks):
    run(shop, {"*": BINLOG, "users": BINLOG | HIDING})
    run(shop, {"*": BINLOG})
    run(shop, {"*": BINLOG, "users": BINLOG})
    assert leaks() == ["Refusenik"]


def test_an_entry_from_init_that_is_commented_out_reveals_nothing(replica, init, everything):
    replica.mysql.run("CREATE TABLE users (id INT PRIMARY KEY, pwd TEXT); INSERT INTO users VALUES (1, 'hunter2')")
    replica.path.write_text(init().read_text())
    assert replica.call("run").status == 0
    lines = replica.path.read_text().splitlines()
    replica.path.write_text("\n".join(line for line in lines if "exclude" not in line and "pwd" not in line))
    assert "'pwd' stays hidden" in replica.call("run").out
    assert "hunter2" not in everything()


@pytest.mark.parametrize(
    "hiding", [COLUMNS, {"mask": {"email": None, "pw": None}}, {"columns": ["id", "city", "consented", "upd"]}]
)
@pytest.mark.parametrize("then", ["", "drop the target", "name another target"])
def test_only_include_reveals_a_column(shop, leaks, hiding, then):
    run(shop, {"users": BINLOG | hiding})
    entry = BINLOG | ({"target": "people"} if then == "name another target" else {})
    if then == "drop the target":
        shop.warehouse.run(f"DROP TABLE {shop.warehouse.schema}.users")
    shop.mysql.run("UPDATE users SET email = CONCAT('new-', email), pw = 'hunter9'")
    run(shop, {"users": entry})
    assert leaks() == ["Refusenik"]
    run(shop, {"users": entry | {"include": "email"}})
    assert select(shop, entry.get("target", "users"), "email") == [("new-ana@example.com",), ("new-bo@example.com",)]
    assert "hunter" not in leaks()


def test_an_include_from_before_the_mask_does_not_lift_it(shop, leaks):
    run(shop, {"users": COLUMNS | {"include": "email"}})
    assert (
        "take it off `include`" in run(shop, {"users": {"exclude": "pw", "include": "email"}})["users"]["warnings"][0]
    )
    assert "@example.com" not in leaks()
    run(shop, {"users": {"exclude": "pw"}})
    run(shop, {"users": {"exclude": "pw", "include": "email"}})
    assert "@example.com" in leaks()


@pytest.mark.parametrize("fallback", [{}, {"where": "id > 0"}])
def test_a_deleted_where_is_refused_until_all_rows_are_asked_for(shop, leaks, fallback):
    run(shop, {"users": BINLOG | HIDING}, defaults=fallback)
    refused = shop.configure({"users": BINLOG | COLUMNS}, top={"defaults": fallback}).call("run")
    assert (refused.status, "`where: TRUE`" in refused.err, leaks()) == (2, True, [])
    run(shop, {"users": BINLOG | COLUMNS | {"where": "TRUE"}})
    assert select(shop, "users") == [(1,), (2,)]
    run(shop, {"users": BINLOG | COLUMNS})


def test_deleted_lines_reveal_nothing_of_many_sources(tenants, leaks):
    tenants.add("ab", USERS).configure(tables={"users": BINLOG | COLUMNS})
    assert {each.outcome for each in tenants.call("run")} == {"loaded"}
    tenants.add("c", USERS).configure(tables={"*": BINLOG})
    for _ in range(2):
        assert {each.outcome for each in tenants.call("run")} == {"loaded"}
    assert tenants.rows("c", "email", "users", "id = 1") == [(hashed("ana@example.com"),)]
    assert leaks() == ["Refusenik"]


@pytest.mark.parametrize(
    ("entry", "hiding", "change"),
    [
        ("users", HIDING, "CREATE TABLE user_backup LIKE users; INSERT INTO user_backup SELECT * FROM users"),
        ("users", {"columns": ["id"]}, "CREATE TABLE user_backup (PRIMARY KEY (id)) SELECT * FROM users"),
        ("users", HIDING, "CREATE TABLE user_backup (PRIMARY KEY (id)) SELECT id, city, email FROM users"),
        ("Users", HIDING, "CREATE TABLE user_backup (PRIMARY KEY (id)) SELECT * FROM Users"),
        ("users", HIDING, "RENAME TABLE users TO user_backup; CREATE TABLE users LIKE user_backup"),
    ],
)
@pytest.mark.parametrize("is_first_run", [False, True])
def test_a_copy_of_a_table_with_hidden_data_waits(shop, leaks, entry, hiding, change, is_first_run):
    if entry != "users":
        shop.mysql.run(f"RENAME TABLE users TO {entry}")
    tables = {"*": BINLOG, entry: BINLOG | hiding | {"allow_empty": True}}
    if not is_first_run:
        run(shop, tables)
    shop.mysql.run(change)
    results = run(shop, tables)
    assert outcomes(results) == {entry: "loaded", "products": "loaded", "user_backup": "waiting"}
    assert f"mostly those of {shop.mysql.name}.{entry}" in results["user_backup"]["warnings"][0]
    assert leaks() == []
    run(shop, tables | {"user_backup": BINLOG})
    assert select(shop, "user_backup") == [(1,), (2,)]
    assert set(leaks()) <= {"Refusenik"}


@pytest.mark.server_matters
def test_a_renamed_table_keeps_its_columns_hidden(shop, leaks):
    run(shop, {"*": BINLOG, "users": BINLOG | COLUMNS})
    shop.mysql.run("RENAME TABLE users TO members")
    assert outcomes(run(shop, {"*": BINLOG})) == {"products": "loaded", "members": "waiting"}
    run(shop, {"members": BINLOG})
    assert (select(shop, "members"), leaks()) == ([(1,), (2,)], ["Refusenik"])


def test_a_table_that_is_renamed_with_its_hidden_column_reveals_nothing(shop, everything):
    run(shop, {"*": BINLOG, "users": BINLOG | {"exclude": "email", "include": "pw"}})
    shop.mysql.run("RENAME TABLE users TO members; ALTER TABLE members RENAME COLUMN email TO contact")
    assert outcomes(run(shop, {"*": BINLOG}))["members"] == "waiting"
    assert "'contact' is not copied" in " ".join(run(shop, {"*": BINLOG, "members": BINLOG})["members"]["warnings"])
    assert "@example.com" not in everything()


def test_a_table_that_is_renamed_before_its_first_load_keeps_its_columns_hidden(shop, leaks):
    shop.mysql.run("RENAME TABLE users TO members")
    assert shop.configure({"*": BINLOG, "users": BINLOG | COLUMNS}).call("run").status == 1
    assert set(leaks()) <= {"Refusenik"}


def test_a_copy_in_place_of_a_loaded_table_is_refused(shop, leaks):
    run(shop, {"*": {}, "users": HIDING})
    shop.mysql.run("DROP TABLE products; CREATE TABLE products (PRIMARY KEY (id)) SELECT * FROM users")
    assert "mostly those of" in shop.call("run").err
    assert leaks() == []


def test_a_hidden_column_that_is_renamed_or_copied_stays_hidden(shop, leaks):
    run(shop, {"users": BINLOG | HIDING})
    shop.mysql.run("ALTER TABLE users ADD old_email TEXT; UPDATE users SET old_email = email")
    assert "'old_email' is not copied" in run(shop)["users"]["warnings"][-1]
    shop.mysql.run("ALTER TABLE users RENAME COLUMN pw TO word")
    for entry in (HIDING, {"where": "consented = 1"}):
        refused = shop.configure({"users": BINLOG | entry}).call("run")
        assert ("'word' is new" in refused.err, leaks()) == (True, [])


def test_a_skipped_table_waits_when_a_half_saved_config_lacks_skip(shop, leaks):
    def first_load(**top):
        with Replication(shop.configure({"*": BINLOG}, top=top).path, connections=shop.connections) as replication:
            loads = replication.follow()
            results = next(loads)
            loads.close()
        return {each.source.rpartition(".")[2]: each.outcome for each in results}

    assert first_load(skip=["users"]) == {"products": "loaded"}
    shop.mysql.run("UPDATE products SET price = 4")
    assert first_load() == {"products": "loaded", "users": "waiting"}
    assert (states(shop), leaks()) == ({"products": "ok", "users": "waiting"}, [])
    assert outcomes(run(shop, {"*": BINLOG, "users": BINLOG}))["users"] == "loaded"


def test_a_skipped_table_that_is_renamed_waits(shop, leaks):
    shop.mysql.run("CREATE TABLE products_tmp LIKE products")
    run(shop, {"*": {}}, skip=["users", "*_tmp"])
    shop.mysql.run("RENAME TABLE users TO staff; CREATE TABLE products_2026 LIKE products")
    assert outcomes(run(shop)) == {"products": "loaded", "products_2026": "loaded", "staff": "waiting"}
    assert leaks() == []


def test_a_skipped_source_waits_until_it_is_named(tenants):
    tenants.add("ab").configure(top={"skip": [f"{tenants.prefix}b.*"]}).run()
    assert {name: each.outcome for name, each in tenants.configure().run().items()} == {"a": "loaded", "b": "waiting"}
    tenants.configure(top={"source": {"database": [f"{tenants.prefix}*", f"{tenants.prefix}b"]}}).sync()
    assert tenants.counts() == {"a": 3, "b": 3}


@pytest.mark.parametrize("hiding", [{"columns": ["id"]}, {"exclude": "contact"}, {"mask": {"contact": "hash"}}])
@pytest.mark.parametrize("is_run_between", [False, True])
def test_hiding_a_renamed_column_clears_its_former_name(shop, leaks, hiding, is_run_between):
    entry = BINLOG | {"history": True, "exclude": "pw"}
    run(shop, {"users": entry})
    for change in ("DELETE FROM users WHERE id = 2", "ALTER TABLE users RENAME COLUMN email TO mail, DROP consented"):
        shop.mysql.run(change)
        run(shop)
    shop.mysql.run("ALTER TABLE users RENAME COLUMN mail TO contact")
    if is_run_between:
        run(shop)
    run(shop, {"users": entry | hiding})
    assert "@example.com" not in leaks()
    assert select(shop, "users_deleted", "consented") == [(None if "columns" in hiding else 0,)]


@pytest.mark.parametrize("email", ["bo@example.com", "f" * 64])
def test_mask_unmask_mask_hashes_each_value_once(shop, email):
    entry = BINLOG | {"history": True, "exclude": "pw"}
    shop.mysql.run("UPDATE users SET email = %s WHERE id = 2", [email])
    run(shop, {"users": entry | {"mask": {"email": "hash"}}})
    shop.mysql.run("DELETE FROM users WHERE id = 1")
    run(shop)
    run(shop, {"users": entry | {"include": "email"}})
    run(shop, {"users": entry | {"mask": {"email": "hash"}}})
    assert select(shop, "users_deleted", "email") == [(hashed("ana@example.com"),)]
    assert set(select(shop, "users_history", "email")) == {(hashed("ana@example.com"),), (hashed(email),)}


@pytest.mark.parametrize("place", ["table", "defaults"])
def test_an_excluded_column_that_is_dropped_gives_a_warning(shop, place):
    own, defaults = ({"exclude": "pw"}, {}) if place == "table" else ({}, {"exclude": "pw"})
    run(shop, {"users": BINLOG | own, "products": BINLOG}, defaults=defaults)
    shop.mysql.run("ALTER TABLE users DROP pw; DELETE FROM users WHERE id = 2")
    warnings = run(shop)["users"]["warnings"]
    assert place == "defaults" or "the hidden column 'pw' has left the source" in warnings[-1]
    shop.mysql.run("ALTER TABLE users ADD age INT DEFAULT 7")
    run(shop)
    assert select(shop, "users", "id, age") == [(1, 7)]


@pytest.mark.parametrize(
    ("before", "after", "top"),
    [
        ({"*": {"include": "email"}, "users": COLUMNS}, {"*": {"include": "email"}}, {}),
        ({"users": {"columns": ["id"]}}, {"users": {}}, {"defaults": {"columns": ["id", "email"]}}),
    ],
)
def test_a_request_on_which_a_table_only_falls_back_reveals_nothing(shop, leaks, before, after, top):
    for tables in (before, after, after):
        run(shop, tables, **top)
    assert set(leaks()) <= {"Refusenik"}


def test_a_table_that_returns_to_its_first_target_hides_what_the_second_did(shop, leaks):
    run(shop, {"users": {}})
    run(shop, {"users": COLUMNS | {"target": "people"}})
    run(shop, {"users": {}})
    assert leaks() == ["Refusenik"]


def test_an_entry_whose_first_load_failed_reveals_nothing_when_it_is_commented_out(shop, leaks, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "short")
    assert shop.configure({"*": {}, "users": HIDING}).call("run").status == 2
    assert (outcomes(run(shop, {"*": {}}))["users"], leaks()) == ("waiting", [])


def test_a_listed_source_that_was_skipped_waits_too(tenants):
    def run_with(names, **top):
        source = {"database": [tenants.prefix + name for name in names]}
        return {name: each.outcome for name, each in tenants.configure(top=top | {"source": source}).run().items()}

    tenants.add("ab")
    run_with("ab", skip=[f"{tenants.prefix}b.*"])
    assert run_with("ab") == {"a": "loaded", "b": "waiting"}
    run_with("a")
    assert run_with("ab") == {"a": "loaded", "b": "loaded"}


def test_a_copy_under_the_name_of_a_dropped_table_waits(shop, leaks):
    run(shop, {"*": {}, "users": HIDING})
    shop.warehouse.run(f"DROP TABLE {shop.warehouse.schema}.products")
    shop.mysql.run("DROP TABLE products; CREATE TABLE products SELECT * FROM users")
    assert (outcomes(run(shop))["products"], leaks()) == ("waiting", [])


def test_a_shared_link_makes_no_table_the_copy_of_another(shop, everything):
    shop.mysql.run(
        "CREATE TABLE salaries SELECT 1 AS id, 1 AS user_id, 'NO93' AS iban, 1 AS paid;"
        "CREATE TABLE badges (id INT, user_id INT, name TEXT); INSERT INTO badges VALUES (1, 1, 'gold')"
    )
    run(shop, {"*": {}}, skip="salaries")
    shop.mysql.run(
        "RENAME TABLE salaries TO pay; CREATE TABLE wishes SELECT id, user_id, name, 1 AS status FROM badges"
    )
    assert [name for name, outcome in outcomes(run(shop)).items() if outcome == "waiting"] == ["pay"]
    assert "NO93" not in everything()


@pytest.mark.server_matters
@pytest.mark.parametrize(
    "change",
    [
        "CHANGE email contact VARCHAR(80), ADD email TEXT",
        "DROP city, CHANGE pw city TEXT AFTER consented",
        "ADD lowered VARCHAR(80) AS (LOWER(email)) STORED",
    ],
)
def test_no_alter_moves_a_hidden_column_into_the_open(shop, leaks, change):
    run(shop, {"users": HIDING})
    shop.mysql.run(f"ALTER TABLE users {change}")
    assert "`include`" in shop.call("run").text
    assert leaks() == []


def test_a_dropped_column_is_not_taken_for_the_hidden_one_in_its_place(shop):
    shop.mysql.run("ALTER TABLE products ADD fax TEXT; UPDATE products SET fax = '555'")
    run(shop, {"users": {}, "products": {}}, defaults={"exclude": "pw"})
    shop.mysql.run("ALTER TABLE products DROP fax, ADD pw TEXT")
    run(shop)
    assert select(shop, "products", "fax") == [("555",)]


@pytest.mark.parametrize(
    ("change", "answer", "is_kept"),
    [("UPDATE users SET contact = id", "exclude", False), ("DELETE FROM users", "include", True)],
)
def test_a_column_whose_name_and_values_have_all_changed_is_neither_cleared_nor_kept_unasked(
    shop, everything, change, answer, is_kept
):
    entry = BINLOG | {"history": True, "allow_empty": True}
    run(shop, {"users": entry})
    shop.mysql.run(f"ALTER TABLE users RENAME COLUMN email TO contact; {change}")
    shop.configure({"users": entry | {"exclude": "contact"}})
    assert "If it was renamed, add 'email' to `exclude`" in shop.call("run").text
    run(shop, {"users": entry | {"exclude": "contact"} | {answer: ["email", "contact"][: 1 if is_kept else 2]}})
    assert ("@example.com" in everything()) == is_kept
    run(shop)


@pytest.mark.parametrize("first", ["DELETE FROM users", "UPDATE users SET email = NULL"])
def test_a_source_with_no_values_does_not_decide_that_a_shared_column_was_not_renamed(tenants, everything, first):
    tenants.add("ab", USERS).change("a", first)
    tenants.configure(tables={"users": BINLOG}).call("run")
    assert "@example.com" in everything()
    tenants.change("ab", "ALTER TABLE users RENAME COLUMN email TO contact")
    results = tenants.configure(tables={"users": BINLOG | {"exclude": "contact"}}).call("run")
    assert {each.outcome for each in results} == {"loaded"}
    assert "@example.com" not in everything()


def test_the_first_of_two_former_names_is_cleared_though_it_has_no_present_value(shop, everything):
    entry = BINLOG | {"history": True}
    run(shop, {"users": entry})
    shop.mysql.run("ALTER TABLE users RENAME COLUMN email TO mail; UPDATE users SET mail = CONCAT('new.', mail)")
    run(shop)
    shop.mysql.run("ALTER TABLE users RENAME COLUMN mail TO contact")
    run(shop, {"users": entry | {"exclude": "contact"}})
    assert "@example.com" not in everything()


def test_a_batch_goes_that_has_a_hidden_column_under_a_name_that_was_never_loaded(shop, everything):
    run(shop, {"users": MODES["upsert"]})
    shop.mysql.run("ALTER TABLE users RENAME COLUMN email TO mail")
    shop.extract("2026-01-01", "2026-01-02")  # as a run leaves it that is killed before its load
    shop.mysql.run("ALTER TABLE users RENAME COLUMN mail TO contact")
    run(shop, {"users": MODES["upsert"] | {"exclude": "contact"}})
    assert "@example.com" not in everything()


def test_a_column_that_was_renamed_in_steps_is_hidden_under_both_names(shop, everything):
    entry = BINLOG | {"history": True}
    run(shop, {"users": entry})
    for change in (
        "ALTER TABLE users ADD contact TEXT; UPDATE users SET contact = email",
        "ALTER TABLE users DROP email",
    ):
        shop.mysql.run(change)
        run(shop)
    run(shop, {"users": entry | {"exclude": "contact"}})
    assert "@example.com" not in everything()


def test_the_hashes_under_a_former_name_go_when_the_column_is_excluded(shop, everything):
    run(shop, {"users": BINLOG})
    shop.mysql.run("ALTER TABLE users RENAME COLUMN email TO mail")
    for hiding in ({}, {"mask": {"mail": "hash"}}, {"exclude": "mail"}):
        run(shop, {"users": BINLOG | hiding})
    assert hashed("ana@example.com") not in everything()


def test_what_a_pattern_revealed_before_the_upgrade_is_cleared_again(shop, leaks):
    run(shop, {"users": BINLOG | HIDING})
    run(shop, {"users": BINLOG | {"include": ["email", "pw"], "where": "TRUE"}})
    shop.mysql.run("DELETE FROM users WHERE id = 1")
    run(shop)
    # Format version 7 stored the same for a commented-out entry, and nothing of what was asked for.
    shop.warehouse.run(f"UPDATE {shop.warehouse.schema}._rowferry_ledger SET format_version = 7")
    assert "it once had a `where`" in " ".join(run(shop, {"*": BINLOG})["users"]["warnings"])
    assert leaks() == ["Refusenik"]


SALARIES = "CREATE TABLE salaries SELECT 1 AS id, 'NO93' AS iban, 1 AS paid"


def test_a_backup_of_a_skipped_table_waits_in_the_first_run(shop, everything):
    shop.mysql.run(
        f"{SALARIES}; CREATE TABLE salaries_bak SELECT * FROM salaries; CREATE TABLE products_tmp LIKE products"
    )
    results = run(shop, {"*": {}}, skip=["salaries", "*_tmp"])
    assert outcomes(results) == {"products": "loaded", "salaries_bak": "waiting", "users": "loaded"}
    shop.mysql.run("RENAME TABLE salaries TO pay")
    assert outcomes(run(shop))["pay"] == "waiting"
    assert "NO93" not in everything()


@pytest.mark.parametrize(
    ("change", "is_first_run"),
    [("RENAME TABLE api_keys TO access", False), ("CREATE TABLE api_keys_bak SELECT * FROM api_keys", True)],
)
def test_a_copy_holds_back_what_only_the_name_of_its_original_gives_away(shop, everything, change, is_first_run):
    shop.mysql.run("CREATE TABLE api_keys SELECT 1 AS id, 'sk_live' AS `key`, 'all' AS scope, 3 AS owner")
    if not is_first_run:
        run(shop, {"*": {}})
    shop.mysql.run(change)
    assert set(outcomes(run(shop, {"*": {}})).values()) == {"loaded"}
    assert "sk_live" not in everything()


def test_a_column_that_is_renamed_as_the_defaults_begin_to_hide_it_is_refused(shop, everything):
    shop.mysql.run("ALTER TABLE products ADD email TEXT")
    run(shop, {"*": {}})
    shop.mysql.run("ALTER TABLE users RENAME COLUMN email TO contact")
    assert "'contact' is new" in shop.configure({"*": {}}, top={"defaults": {"exclude": "email"}}).call("run").text
    run(shop, {"*": {}}, defaults={"exclude": ["email", "contact"]})
    assert "@example.com" not in everything()


@pytest.mark.parametrize("target", ["users", "people"])
def test_a_renamed_hidden_column_does_not_reach_a_new_target(shop, everything, target):
    run(shop, {"users": BINLOG | {"exclude": "email"}})
    shop.mysql.run("ALTER TABLE users RENAME COLUMN email TO contact")
    if target == "users":
        shop.warehouse.run(f"DROP TABLE {shop.warehouse.schema}.users")
    assert "'contact' is new" in shop.configure({"users": BINLOG | {"target": target}}).call("run").text
    run(shop, {"users": BINLOG | {"target": target, "exclude": "contact"}})
    assert "@example.com" not in everything()


@pytest.mark.parametrize(
    ("answer", "is_kept"), [({"exclude": ["contact", "email"]}, False), ({"include": "email"}, True)]
)
def test_a_column_that_leaves_after_its_successor_was_hidden_is_not_kept_unasked(shop, everything, answer, is_kept):
    entry = BINLOG | {"exclude": "contact"}
    run(shop, {"users": BINLOG})
    shop.mysql.run("ALTER TABLE users ADD contact TEXT; UPDATE users SET contact = email")
    run(shop, {"users": entry})
    shop.mysql.run("ALTER TABLE users DROP city")
    run(shop)
    shop.mysql.run("ALTER TABLE users DROP email")
    for each in (entry, BINLOG):
        assert "'contact' has its values" in shop.configure({"users": each}).call("run").text
    run(shop, {"users": entry | answer})
    run(shop, {"users": entry})
    assert ("@example.com" in everything()) == is_kept


def test_a_where_outlasts_the_step_to_many_sources(tenants, leaks):
    tenants.add("ab", USERS)
    run(tenants.replica, {"users": BINLOG | HIDING}, source={"database": f"{tenants.prefix}a"})
    assert "had a `where`" in tenants.configure(tables={"users": BINLOG}).replica.call("run", "--adopt").text
    run(tenants.configure(tables={"users": BINLOG | HIDING}).replica, None, "--adopt")
    assert leaks() == []


def test_a_where_outlasts_a_rename_though_few_columns_are_copied(shop, leaks):
    entry = BINLOG | {"columns": ["id", "city"], "target": "users"}
    run(shop, {"users": entry | {"where": "consented = 1"}})
    shop.mysql.run("RENAME TABLE users TO people")
    assert "had a `where`" in shop.configure({"people": entry}).call("run", "--adopt").text
    assert leaks() == []


def test_a_withdrawn_row_with_no_key_is_not_archived_when_a_column_is_added(shop, leaks):
    shop.mysql.run("ALTER TABLE users DROP PRIMARY KEY; UPDATE users SET consented = 1")
    run(shop, {"users": {"mode": "window", "cursor": "upd"} | HIDING})
    shop.mysql.run("UPDATE users SET consented = 0 WHERE id = 2; ALTER TABLE users ADD points INT DEFAULT 5")
    run(shop)
    assert (select(shop, "users", "id, points"), leaks()) == ([(1, 5)], [])


def test_a_column_that_was_renamed_as_its_neighbour_was_excluded(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, note TEXT, mail TEXT, n INT)")
    replica.mysql.run("INSERT INTO t VALUES (1, 'a note', 'old@example.com', 1)")
    replica.configure(mode="replace").run()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN mail TO email; UPDATE t SET email = 'new@example.com'")
    replica.configure(mode="replace", exclude=["note"]).run()
    assert "add 'mail' to `exclude`" in replica.configure(mode="replace", exclude=["note", "email"]).call("run").text
    replica.configure(mode="replace", exclude=["note", "email"], renamed={"mail": "email"}).run()
    assert replica.rows("id, mail, email") == [(1, None, None)]


@pytest.mark.parametrize("neighbour", ["ADD phone TEXT AFTER note", "DROP note"])
def test_a_column_that_was_renamed_as_its_neighbour_came_or_went(replica, neighbour):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, note TEXT, mail TEXT, n INT)")
    replica.mysql.run("INSERT INTO t VALUES (1, NULL, 'old@example.com', 1)")
    replica.configure(mode="replace").run()
    replica.mysql.run(f"ALTER TABLE t RENAME COLUMN mail TO email, {neighbour}")
    replica.mysql.run("UPDATE t SET email = 'new@example.com'")
    replica.run()
    with pytest.raises(RowferryError, match="'mail'"):
        replica.configure(mode="replace", exclude=["email"]).run()
    replica.configure(mode="replace", exclude=["mail", "email"]).run()
    assert replica.rows("id, mail, email") == [(1, None, None)]
