"""Lays MySQL's tables out in the warehouse as each tool's docs describe, with no help from rowferry."""

import base64
import csv
import io
import re
from datetime import UTC, datetime, timedelta

from tests.support.databases import unique_name

SYNCED = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(hours=2)
UPD = "upd TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6)"
MODES = {"binlog": {"mode": "binlog"}, "upsert": {"cursor": "upd"}, "replace": {"mode": "replace"}}
_NULL = "<null>"
_WHOLE = ("tinyint", "smallint", "mediumint", "int", "year")
_TEXT = ("char", "varchar", "text", "longtext", "enum", "set", "json")


class Fivetran:
    name, live, delete = "Fivetran", "NOT _fivetran_deleted", "_fivetran_deleted = TRUE"
    own = (("_fivetran_deleted", "BOOLEAN", False), ("_fivetran_synced", "TIMESTAMPTZ", SYNCED))
    types = dict.fromkeys(_WHOLE, "INTEGER") | dict.fromkeys(_TEXT, "VARCHAR(256)")
    types |= {"bool": "BOOLEAN", "bigint": "BIGINT", "decimal": "DOUBLE PRECISION", "float": "DOUBLE PRECISION"}
    types |= {"date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMPTZ", "time": "VARCHAR(256)"}
    types |= {"json": "SUPER", "blob": "VARBYTE(65535)"}

    def spelled(self, name):
        return re.sub(r"(?<=[a-z])(?=[A-Z\d])", "_", name).lower()

    def value(self, value, kind):
        return value.hex() if isinstance(value, bytes) else bool(value) if kind == "bool" else value


class Stitch(Fivetran):
    name, live, delete = "Stitch", "_sdc_deleted_at IS NULL", "_sdc_deleted_at = _sdc_extracted_at"
    own = (
        *((f"_sdc_{each}_at", "TIMESTAMP", SYNCED) for each in ("extracted", "received", "batched")),
        ("_sdc_sequence", "BIGINT", 1),
        ("_sdc_table_version", "BIGINT", 0),
        ("_sdc_deleted_at", "TIMESTAMP", None),
    )
    types = dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint"), "BIGINT")
    types |= dict.fromkeys(("char", "varchar", "text", "enum"), "VARCHAR(256)")
    types |= dict.fromkeys(("date", "datetime", "timestamp"), "TIMESTAMP")
    types |= {"bool": "BOOLEAN", "decimal": "DECIMAL(38,6)", "float": "DOUBLE PRECISION"}

    def spelled(self, name):
        return name.lower()


class Airbyte(Stitch):
    name, live, delete = "Airbyte", "_ab_cdc_deleted_at IS NULL", None
    own = (
        ("_airbyte_raw_id", "VARCHAR(36)", "0" * 36),
        ("_airbyte_extracted_at", "TIMESTAMPTZ", SYNCED),
        ("_airbyte_meta", "SUPER", '{"changes":[]}'),
        ("_airbyte_generation_id", "BIGINT", 1),
        ("_ab_cdc_updated_at", "VARCHAR(65535)", f"{SYNCED.isoformat()}Z"),
        ("_ab_cdc_deleted_at", "VARCHAR(65535)", None),
        ("_ab_cdc_cursor", "BIGINT", 1),
    )
    types = dict.fromkeys((*_WHOLE, "bigint"), "BIGINT") | dict.fromkeys((*_TEXT, "blob"), "VARCHAR(65535)")
    types |= {"bool": "BOOLEAN", "decimal": "DECIMAL(38,9)", "float": "DECIMAL(38,9)", "time": "TIME"}
    types |= {"date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMPTZ"}

    def value(self, value, kind):
        return base64.b64encode(value).decode() if isinstance(value, bytes) else super().value(value, kind)


class Dms(Stitch):
    name, live, delete, own = "DMS or another pipeline", "TRUE", None, ()
    types = dict.fromkeys(_WHOLE, "INTEGER") | dict.fromkeys((*_TEXT, "time"), "VARCHAR(765)")
    types |= dict.fromkeys(("datetime", "timestamp"), "TIMESTAMP") | {"bool": "SMALLINT", "bigint": "BIGINT"}
    types |= {"decimal": "DECIMAL({p},{s})", "float": "REAL", "date": "DATE", "blob": "VARCHAR(65535)"}

    def value(self, value, kind):
        return value.hex().upper() if isinstance(value, bytes) else value


TOOLS = {"fivetran": Fivetran(), "stitch": Stitch(), "airbyte": Airbyte(), "dms": Dms()}


class OldCopy:
    def __init__(self, replica, s3):
        self.replica, self._s3, self.schema = replica, s3, unique_name("old")
        self.run(f"CREATE SCHEMA {self.schema}")

    def run(self, sql):
        """`old.` stands for the schema."""
        self.replica.warehouse.run(sql.replace("old.", f"{self.schema}."))

    def rows(self, sql):
        return self.replica.warehouse.rows(sql.replace("old.", f"{self.schema}."))

    def columns(self, table):
        sql = "SELECT column_name, data_type FROM svv_columns WHERE table_schema = %s AND table_name = %s"
        return self.replica.warehouse.rows(f"{sql} ORDER BY ordinal_position", [self.schema, table])

    def relations(self):
        sql = "SELECT table_name, table_type FROM svv_tables WHERE table_schema = %s"
        return dict(self.replica.warehouse.rows(sql, [self.schema]))

    def load(self, tool, *tables):
        for table in tables:
            self._load(tool, table)
        return self

    def as_history(self, table="t"):
        """Turns Fivetran's table into one of its history mode."""
        self.run(f"ALTER TABLE old.{table} DROP COLUMN _fivetran_deleted")
        for column in ("active BOOLEAN DEFAULT TRUE", "start TIMESTAMP DEFAULT '2026-01-01'", "end TIMESTAMP"):
            self.run(f"ALTER TABLE old.{table} ADD COLUMN _fivetran_{column}")

    def call(self, *options, env=None):
        return self.replica.call("takeover", "--from", self.schema, *options, env=env)

    def report(self, **options):
        return self.replica.replication.takeover(self.schema, **options)

    def switch(self, **options):
        return self.report(yes=True, **options)

    def _load(self, tool, table):
        mysql, sandbox = self.replica.mysql, self.replica.sandbox
        described = mysql.rows(
            "SELECT column_name, IF(column_type = 'tinyint(1)', 'bool', data_type), numeric_precision, numeric_scale "
            "FROM information_schema.columns WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position",
            [mysql.name, table],
        )
        copied = [
            (name, kind, tool.types[kind].format(p=p, s=s)) for name, kind, p, s in described if kind in tool.types
        ]
        columns = [*((tool.spelled(name), type) for name, _, type in copied), *(each[:2] for each in tool.own)]
        name, text = f'{self.schema}."{tool.spelled(table)}"', io.StringIO()
        definitions = ", ".join(f'"{column}" {type}' for column, type in columns)
        self.run(f"CREATE TABLE {name} ({definitions})")
        for row in mysql.rows(f"SELECT {', '.join(f'`{each[0]}`' for each in copied)} FROM `{table}`"):
            values = (
                None if value is None else tool.value(value, each[1]) for value, each in zip(row, copied, strict=True)
            )
            csv.writer(text).writerow(_NULL if each is None else each for each in (*values, *(e[2] for e in tool.own)))
        if text.tell():
            self._s3.put_object(Bucket=sandbox.bucket, Key=(key := unique_name("rows")), Body=text.getvalue().encode())
            self.run(
                f"COPY {name} FROM 's3://{sandbox.bucket}/{key}' IAM_ROLE '{sandbox.copy_role}' CSV NULL AS '{_NULL}'"
            )
            self._s3.delete_object(Bucket=sandbox.bucket, Key=key)


def named(takeover):
    """Each difference as its table, kind, wrong side, key and column."""
    return {
        (
            table.old_table.partition(".")[2],
            each.kind,
            each.wrong,
            each.key and ",".join(each.key.values()),
            each.column,
        )
        for table in takeover.tables
        for each in table.differences
    }
