"""What a replication config hides is not exported until the export's config decides."""

import pytest

from rowferry.errors import ConfigError


@pytest.fixture(autouse=True)
def people(mysql):
    mysql.run("CREATE TABLE t (id INT, SSN TEXT); INSERT INTO t VALUES (1, '078-05')")


@pytest.mark.parametrize(
    "hiding",
    [
        {"exclude": "ssn"},
        {"mask": {"Ssn": "hash"}},
        {"top": {"defaults": {"mask": {"ssn": None}}}},
        {"columns": "id"},
        {"tables": {"*": {"exclude": "ssn"}}},
    ],
)
def test_a_hidden_column_is_refused_until_it_is_hidden_or_unhidden(replica, lake, hiding):
    replica.configure(**hiding)
    with pytest.raises(ConfigError, match=r"replica\.yaml hides the column 'ssn'"):
        lake.export()
    assert lake.keys() == []
    for options, row in (
        ({"exclude": "ssn"}, (1,)),
        ({"mask": {"ssn": None}}, (1, None)),
        ({"unhide": "ssn"}, (1, "078-05")),
    ):
        lake.configure({"t": options}).export()
        assert lake.parquet_rows() == [row]


def test_a_hidden_column_that_was_renamed_does_not_slip_through(replica, lake, mysql):
    replica.configure(exclude="ssn")
    mysql.run("ALTER TABLE t RENAME COLUMN ssn TO tax_id")
    with pytest.raises(ConfigError, match="hides the column 'ssn'"):
        lake.export()


def test_hidden_rows_need_a_decision_too(replica, lake):
    replica.configure(where="id > 1")
    with pytest.raises(ConfigError, match="only some rows"):
        lake.export()
    assert lake.configure({"t": {"where": "TRUE"}}).export()[0].rows == 1


def test_other_tables_and_other_files_are_no_obstacle_and_a_broken_config_of_this_table_is(replica, lake, mysql):
    mysql.run("CREATE TABLE people SELECT * FROM t")
    lake.configure({"people": None})
    replica.configure({"t": {"exclude": "ssn"}, "people": None}, top={"defaults": {"exclude": "pin"}})
    replica.path.with_name("compose.yaml").write_text("services: [people")
    lake.export(table="people")
    replica.path.write_text(replica.path.read_text() + "tabels:")
    with pytest.raises(ConfigError, match=r"cannot be read.*tabels"):
        lake.export(table="people")
