import pytest

from rowferry.binlog import server
from rowferry.binlog import settings as log_settings
from tests.support.databases import unique_name


@pytest.fixture
def prefix():
    return unique_name("prefix")


@pytest.fixture
def orders(replica, mysql, prefix):
    """A replica of one small `upsert` table that has not been loaded yet."""
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, note MEDIUMTEXT, upd DATETIME ON UPDATE NOW(), KEY (upd));"
        "INSERT INTO t VALUES (1, 'a', '2026-01-01 10:00'), (2, 'b', '2026-01-02 10:00'), (3, 'c', '2026-01-03 10:00')"
    )
    return replica.configure(mode="upsert", cursor="upd", top={"staging": {"prefix": prefix}})


@pytest.fixture
def stored(s3, sandbox, prefix):
    """Gives the keys and the unfinished uploads under the test's prefix."""

    def keys():
        objects = s3.list_objects_v2(Bucket=sandbox.bucket, Prefix=prefix).get("Contents", [])
        uploads = s3.list_multipart_uploads(Bucket=sandbox.bucket, Prefix=prefix).get("Uploads", [])
        return [each["Key"] for each in objects + uploads]

    return keys


@pytest.fixture
def server_zone(settings):
    """Sets the MySQL server's own time zone for the test."""
    return lambda zone: settings(time_zone=zone)


@pytest.fixture
def followed(orders):
    """The same table in mode `binlog`."""
    return orders.configure(mode="binlog", top={"staging": {"prefix": orders.config.staging.prefix}})


@pytest.fixture
def reported(monkeypatch):
    """Variables that the server is made to report to `init`, `doctor` and `status`, and that it cannot be given."""
    added, real = {}, log_settings.variables
    for module in (log_settings, server):
        monkeypatch.setattr(module, "variables", lambda *arguments: real(*arguments) | added)
    return added


@pytest.fixture
def rds(mysql, reported):
    """A mock of RDS on the sandbox's server: its `basedir`, its table of settings and its two procedures."""
    reported["basedir"] = "/rdsdbbin/mysql/"
    mysql.run(
        "CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100), description VARCHAR(300));"
        "INSERT INTO mysql.rds_configuration VALUES ('source delay', '0', ''), ('binlog retention hours', NULL, '');"
        "CREATE PROCEDURE mysql.rds_show_configuration() SELECT * FROM mysql.rds_configuration;"
        "CREATE PROCEDURE mysql.rds_set_configuration(setting VARCHAR(100), number INT) "
        "UPDATE mysql.rds_configuration SET value = number WHERE name = setting"
    )
    yield
    mysql.run(
        "DROP TABLE mysql.rds_configuration;"
        "DROP PROCEDURE mysql.rds_show_configuration; DROP PROCEDURE mysql.rds_set_configuration"
    )
