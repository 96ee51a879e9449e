"""After a load, nobody reads a companion who may not read its table."""

import pytest
import redshift_connector

from tests.support.databases import unique_name

PASSWORD = "Test1password"
COMPANIONS = {"pay_deleted", "pay_history"}
ALL = {"pay", *COMPANIONS}


class Analyst:
    """A user who is in a group and has a role."""

    def __init__(self, warehouse):
        self.warehouse, self.name = warehouse, unique_name("ann")
        self.grantees = {
            "user": self.name,
            "group": f"GROUP {self.name}_group",
            "role": f"ROLE {self.name}_role",
            "public": "PUBLIC",
        }
        warehouse.run(
            f"CREATE USER {self.name} PASSWORD '{PASSWORD}'; CREATE GROUP {self.name}_group WITH USER {self.name};"
            f"CREATE ROLE {self.name}_role; GRANT ROLE {self.name}_role TO {self.name};"
            f"CREATE SCHEMA {warehouse.schema}; GRANT USAGE ON SCHEMA {warehouse.schema} TO PUBLIC"
        )
        self._cursor = warehouse.connect(user=self.name, password=PASSWORD).cursor()

    def grant(self, tables, to, what="SELECT", more=""):
        for table in tables:
            self.warehouse.run(f"GRANT {what} ON {self.warehouse.schema}.{table} TO {self.grantees[to]} {more}")

    def grant_by_default(self, to):
        schema = self.warehouse.schema
        self.warehouse.run(f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO {self.grantees[to]}")

    def revoke(self, of):
        self.warehouse.run(f"REVOKE SELECT ON {self.warehouse.schema}.pay FROM {self.grantees[of]}")

    def run(self, sql):
        self._cursor.execute(sql)

    def reads(self, column="salary", among=ALL):
        return {table for table in among if self._may_read(table, column)}

    def _may_read(self, table, column):
        try:
            self.run(f"SELECT {column} FROM {self.warehouse.schema}.{table}")
        except redshift_connector.Error as error:
            assert "permission denied" in str(error)
            return False
        return True


@pytest.fixture
def analyst(replica):
    replica.mysql.run("CREATE TABLE pay (id INT PRIMARY KEY, salary INT); INSERT INTO pay VALUES (1, 10), (2, 20)")
    replica.configure({"pay": {"mode": "binlog", "history": True}})
    return Analyst(replica.warehouse)


def run(replica, env=None):
    done = replica.call("run", "--json", env=env)
    assert done.status == 0, done.text
    return done.json[0]


@pytest.mark.parametrize("grantee", ["user", "group", "role", "public"])
def test_revoking_select_on_a_table_closes_its_companions(replica, analyst, grantee):
    analyst.grant_by_default(grantee)
    run(replica)
    assert analyst.reads() == ALL
    analyst.revoke(grantee)
    replica.mysql.run("DELETE FROM pay WHERE id = 1")
    assert "pay_deleted" in replica.call("doctor").text
    assert f'REVOKE SELECT ON "{replica.warehouse.schema}"."pay_deleted"' in replica.call("plan").text
    assert analyst.reads() == COMPANIONS
    assert run(replica)["warnings"] == []
    assert analyst.reads() == set()


def test_a_grant_on_some_columns_opens_only_those_in_the_companions(replica, analyst):
    run(replica)
    analyst.grant(["pay"], "user", "SELECT (id)")
    analyst.grant(["pay_deleted"], "user", "SELECT (id, salary, _rowferry_deleted_at)")
    analyst.grant(["pay_history"], "user")
    run(replica)
    assert (analyst.reads("salary"), analyst.reads("id")) == (set(), {"pay", "pay_deleted"})
    assert analyst.reads("_rowferry_deleted_at", ["pay_deleted"])


@pytest.mark.parametrize(
    ("of_table", "of_history"), [("group", "user"), ("public", "group"), ("role", "group"), ("user", "role")]
)
def test_a_reader_of_the_table_keeps_a_grant_of_another_kind(replica, analyst, of_table, of_history):
    run(replica)
    analyst.grant(["pay"], of_table)
    analyst.grant(["pay_history"], of_history)
    assert run(replica)["warnings"] == [] and analyst.reads() == {"pay", "pay_history"}


def test_a_grant_that_was_passed_on_is_revoked_too(replica, analyst):
    run(replica)
    analyst.grant(["pay_history"], "user", more="WITH GRANT OPTION")
    analyst.run(f"GRANT SELECT ON {replica.warehouse.schema}.pay_history TO PUBLIC")
    assert run(replica)["warnings"] == [] and analyst.reads() == set()


@pytest.mark.parametrize("is_open", [True, False])
def test_a_new_companion_has_the_roles_of_its_table(replica, analyst, is_open):
    run(replica.configure({"pay": {"mode": "binlog", "deletes": "flag"}}))
    analyst.grant(["pay"], "role") if is_open else analyst.grant_by_default("role")
    run(replica.configure({"pay": {"mode": "binlog", "history": True}}))
    assert analyst.reads() == (ALL if is_open else set())


@pytest.mark.parametrize("by_default", [True, False])
def test_old_companions_follow_a_table_that_is_made_again(replica, analyst, by_default):
    run(replica)
    analyst.grant(ALL, "group")
    if by_default:
        analyst.grant_by_default("group")
    replica.warehouse.run(f"DROP TABLE {replica.target()}")
    run(replica)
    assert analyst.reads() == (ALL if by_default else set())


def test_the_companions_of_many_sources_are_closed(tenants):
    analyst, name = Analyst(tenants.warehouse), "n" * 100
    tenants.add("ab").configure("binlog", target=name).run()
    analyst.grant([f"{name}_deleted"], "group")
    tenants.run()
    assert analyst.reads("id", [f"{name}_deleted"]) == set()


def test_a_loader_that_cannot_close_a_companion_says_so(replica, analyst, loader):
    run(replica)
    schema = replica.warehouse.schema
    replica.warehouse.run(f"GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {loader.name}")
    analyst.grant(["pay_history"], "user")
    (warning,) = run(replica, loader.env)["warnings"]
    assert f'REVOKE SELECT ON "{schema}"."pay_history" FROM "{analyst.name}"' in warning


def test_doctor_finds_a_reader_whose_role_the_loader_cannot_see(replica, analyst, loader):
    replica.warehouse.run(f"GRANT ALL ON SCHEMA {replica.warehouse.schema} TO {loader.name}")
    run(replica, loader.env)
    analyst.grant(["pay_history"], "role")
    text = " ".join(replica.call("doctor", env=loader.env).text.split())
    assert analyst.name in text and "SYSLOG ACCESS UNRESTRICTED" in text
    replica.warehouse.run(f"ALTER USER {loader.name} SYSLOG ACCESS UNRESTRICTED")
    run(replica, loader.env)
    assert analyst.reads() == set()


@pytest.mark.parametrize("options", [{}, {"mode": "binlog", "deletes": "remove"}])
def test_companions_that_are_no_longer_used_are_closed_by_a_run_that_finds_no_change(replica, analyst, options):
    run(replica)
    run(replica.configure({"pay": options}))
    analyst.grant(COMPANIONS, "group")
    assert run(replica)["is_unchanged"] and analyst.reads() == set()
