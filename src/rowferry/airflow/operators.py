"""The Amazon provider's two transfer operators, with rowferry's engine inside.

Each takes either the stock arguments, or `config` and `table`. With no `table`, it takes all `binlog` tables.
"""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from airflow.providers.amazon.aws.transfers import s3_to_redshift, sql_to_s3
from airflow.sdk import Context

from rowferry.airflow import arguments, assets, config_asset, handover, lineage, templating
from rowferry.airflow.base import Configured, RowferryOperator, tables_to_copy
from rowferry.config import Config, Table

__all__ = ["S3ToRedshiftOperator", "SqlToS3Operator"]


def _argument_names(operator: Any) -> set[str]:
    return set(inspect.signature(operator.__init__).parameters) - {"self", "kwargs", "table"}


_FORMAT_SUFFIX = re.compile(r"\.(?:(?:csv|json)(?:\.gz)?|parquet)\Z")
_EXTRACT_ARGUMENTS = _argument_names(sql_to_s3.SqlToS3Operator)
_LOAD_ARGUMENTS = _argument_names(s3_to_redshift.S3ToRedshiftOperator) | {"iam_role", "allow_empty", "adopt"}


def _address(operator: Any) -> str:
    if operator.configured:
        return repr(operator.configured)
    # The stock extract adds the format's suffix, so the two tasks may spell the key with it or without.
    return f"s3://{operator.s3_bucket}/{_FORMAT_SUFFIX.sub('', operator.s3_key)}"


class SqlToS3Operator(sql_to_s3.SqlToS3Operator, RowferryOperator):
    """Streams a query's rows, or those that a config's tables have for this run, into typed Parquet on S3."""

    rowferry_role = "extract"
    address = property(_address)
    _columns: Sequence[str] = ()

    def __init__(
        self,
        *,
        query: str | None = None,
        s3_bucket: str | None = None,
        s3_key: str | None = None,
        sql_conn_id: str | None = None,
        pd_kwargs: dict[str, Any] | None = None,
        config: Configured | Config | Path | str | None = None,
        table: Table | str | None = None,
        **kwargs: Any,
    ) -> None:
        stock: dict[str, Any] = {"query": query, "s3_bucket": s3_bucket, "s3_key": s3_key, "sql_conn_id": sql_conn_id}
        if config is None:
            arguments.require(kwargs.get("task_id", ""), **stock)
            if pd_kwargs is not None:
                kwargs.setdefault("df_kwargs", pd_kwargs)
            super().__init__(**stock, **kwargs)
            arguments.check_extract(self)
            return
        arguments.check_left_to_config({**stock, **kwargs, "pd_kwargs": pd_kwargs}, _EXTRACT_ARGUMENTS)
        configured = tables_to_copy(config, table)
        staging, source = configured.config.staging, configured.config.source
        kwargs["aws_conn_id"] = staging.conn_id
        super().__init__(
            query="", s3_bucket=staging.bucket, s3_key=staging.prefix, sql_conn_id=source.conn_ids[0], **kwargs
        )
        self.configured, self.template_fields = configured, ()

    def render_template(
        self,
        content: Any,
        context: Context,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        jinja_env = jinja_env or self.get_template_env()
        is_template = isinstance(content, str) and id(content) not in (seen_oids or ())
        if content is self.query and is_template and templating.uses_date(content, jinja_env):
            templating.check_day_has_ended(context)
        return super().render_template(content, context, jinja_env, seen_oids)

    def execute(self, context: Context) -> Any:
        if not (configured := self.configured):
            return self._extract_query(context)
        with self.discovered() as catalog:
            from rowferry.airflow import pipeline

            return pipeline.extract(catalog, configured, pipeline.tables_due(catalog, configured, context), context)

    def _extract_query(self, context: Context) -> dict[str, Any]:
        self.log.info("Typed Parquet takes the place of the file at `s3_key`, so that every value arrives exactly.")
        if not handover.loads_after(context["task"]):
            self.log.warning("No S3ToRedshiftOperator of rowferry follows, and no other task finds a file at `s3_key`.")
        with self.connected(verify=self.verify) as connections:
            from rowferry.airflow import free_form

            batch = free_form.extract(self, context, connections)
        self._columns = list(batch.columns)
        self.log.info("Staged %s rows in s3://%s/%s/", f"{batch.statistics.rows:,}", self.s3_bucket, batch.folder)
        return {"rows": batch.statistics.rows, "bytes": batch.size, "url": f"s3://{self.s3_bucket}/{batch.folder}/"}

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage.of_query(self, self._columns) if self._columns else None


class S3ToRedshiftOperator(s3_to_redshift.S3ToRedshiftOperator, RowferryOperator):
    """Publishes what SqlToS3Operator staged in this run, in one transaction. Repeating it changes nothing.

    :param iam_role: the role with which COPY reads the bucket; by default the warehouse's default role. (templated)
    :param allow_empty: lets a REPLACE with no rows empty the table.
    :param adopt: lets the task write to a table that another source has loaded, or that does not look like a copy.
    """

    rowferry_role, changes_status = "load", True
    address = property(_address)
    template_fields: Sequence[str] = (*s3_to_redshift.S3ToRedshiftOperator.template_fields, "iam_role")
    _loaded: Sequence[lineage.Loaded] = ()

    def __init__(
        self,
        *,
        table: Table | str | None = None,
        s3_bucket: str | None = None,
        s3_key: str | None = None,
        iam_role: str | None = None,
        allow_empty: bool | None = None,
        adopt: bool | None = None,
        config: Configured | Config | Path | str | None = None,
        **kwargs: Any,
    ) -> None:
        stock: dict[str, Any] = {"table": table, "s3_bucket": s3_bucket, "s3_key": s3_key}
        if config is None:
            arguments.require(kwargs.get("task_id", ""), **stock)
            super().__init__(**stock, **kwargs)
            self.iam_role, self.allow_empty, self.adopt = iam_role, bool(allow_empty), bool(adopt)
            arguments.check_load(self, rendered=False)
            return
        given = {**stock, **kwargs, "iam_role": iam_role, "allow_empty": allow_empty, "adopt": adopt}
        arguments.check_left_to_config(given, _LOAD_ARGUMENTS)
        configured = tables_to_copy(config, table)
        staging, target, table = configured.config.staging, configured.config.target, configured.entries[0]
        kwargs |= {
            "schema": target.schema_name,
            "redshift_conn_id": target.conn_id,
            "aws_conn_id": staging.conn_id,
            "method": "REPLACE" if table.mode == "replace" else "UPSERT",
        }
        super().__init__(table=table.target, s3_bucket=staging.bucket, s3_key=staging.prefix, **kwargs)
        self.iam_role, self.allow_empty = target.iam_role, table.allow_empty
        self.configured, self.template_fields = configured, ()
        self.add_outlets([assets.outlet_of(configured.config, each) for each in configured.entries])
        if configured.is_from_factory:
            self.add_inlets([config_asset.config_asset(configured.config)])  # for its state store
            self.add_outlets([config_asset.config_outlet(configured.config)])

    def execute(self, context: Context) -> Any:
        if not (configured := self.configured):
            return self._load_query(context)
        with self.discovered() as catalog:
            from rowferry.airflow import pipeline, reports

            self._loaded, failure = pipeline.load(catalog, configured, context)
            config, results = catalog.config, [each.result for each in self._loaded]
            with catalog.servers.warehouse() as warehouse:
                counts = reports.report(warehouse, config.target.schema_name, results)
            if failure:
                raise failure
            assets.announce_loads(context, config, configured.tables_in(catalog), counts)
            if configured.is_from_factory:
                config_asset.note_load(context, configured, reports.counts_of(results))
        if configured.is_one_table:
            return results[0].model_dump(mode="json") | counts[configured.entries[0].target]
        return reports.summary_of(results)

    def _load_query(self, context: Context) -> dict[str, Any]:
        with self.connected(verify=self.verify) as connections:
            from rowferry.airflow import free_form

            arguments.check_load(self, rendered=True)
            if self.copy_options:
                self.log.info("Typed Parquet takes the place of the file, so `copy_options` have nothing to describe.")
            result, batch, counts = free_form.load(self, context, connections)
        self._loaded = [lineage.Loaded(result, lineage.staged_columns(batch, self.column_list) if batch else ())]
        return result.model_dump(mode="json") | counts

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage.of_load(self, self._loaded) if self._loaded else None
