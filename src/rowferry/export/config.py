"""Which tables may be exported, and where to."""

from datetime import timedelta
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from rowferry.config import Table, fields
from rowferry.config.tables import Section, TableOptions, resolve_table
from rowferry.names import column_name

_OPTIONS = ("exclude", "mask", "where", "as_boolean", "as_text", "on_unfit", "unhide")


class ExportSource(Section):
    conn_id: str = "mysql_default"
    max_reads: int = Field(1, ge=1, le=64)


class Lake(Section):
    conn_id: str = "aws_default"
    bucket: fields.Bucket
    kms_key: str | None = None


class Notify(Section):
    slack_conn_id: str = "slack_default"
    smtp_conn_id: str = "smtp_default"


class ExportOptions(TableOptions):
    unhide: fields.Names = ()  # columns that a replication config hides, and that may be exported all the same

    @model_validator(mode="after")
    def _apply_to_an_export(self) -> Self:
        if others := sorted(self.model_fields_set.difference(_OPTIONS)):
            raise ValueError(f"`{others[0]}` means nothing in an export. Use only: {', '.join(_OPTIONS)}")
        return self


class ExportConfig(Section):
    source: ExportSource = ExportSource.model_construct()
    lake: Lake
    notify: Notify = Notify.model_construct()
    retries: int = Field(2, ge=0, le=100)
    timeout: fields.Duration = Field(timedelta(hours=6), gt=timedelta(0))
    crawler_poll: fields.Duration = Field(timedelta(seconds=10), gt=timedelta(0))
    mask_secret: str = "rowferry_mask_secret"
    replication_configs: fields.Names = ()  # files or folders, besides those in Airflow's DAGs folder
    defaults: ExportOptions = ExportOptions.model_construct()
    listed_tables: dict[str, ExportOptions | None] = Field(alias="tables", min_length=1, max_length=10_000)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Each must have the columns that `defaults` hides: an export has no ledger to notice that one was renamed."""
        tables = {label: resolve_table(label, own, self.defaults, "") for label, own in self.listed_tables.items()}
        return {
            label: table.model_copy(update={"shared_columns": frozenset(), "pattern": None})
            for label, table in tables.items()
        }

    def unhidden(self, label: str) -> set[str]:
        own = self.listed_tables[label]
        return {column_name(name) for name in (*self.defaults.unhide, *(own.unhide if own else ()))}

    @model_validator(mode="after")
    def _tables_name_their_database(self) -> Self:
        for label in self.listed_tables:
            if "." not in label:
                raise ValueError(f"tables.{label}: name its database too, as in prod.{label}")
        _ = self.tables  # so that a mistake shows when the config is read
        return self
