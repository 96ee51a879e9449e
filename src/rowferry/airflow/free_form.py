"""The work of the two operators when they are given a query and an S3 key in place of a config."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook
from airflow.sdk import BaseHook, Context
from airflow.sdk.exceptions import AirflowNotFoundException

from rowferry.airflow import handover, reports
from rowferry.airflow.assets import Counts
from rowferry.airflow_client.connections import DEFAULT_AWS_CONN_ID
from rowferry.connections import Connections
from rowferry.errors import BatchGoneError, ConfigError, RowferryError
from rowferry.load.batch import Batch
from rowferry.load.loader import loaded_among
from rowferry.load.result import Result
from rowferry.mysql.session import Source
from rowferry.names import digest, table_name
from rowferry.redshift.copy import CopySource
from rowferry.redshift.errors import redshift_errors
from rowferry.redshift.session import Target, Warehouse
from rowferry.run.query import extract_query, load_query
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.rows import batch_id

log = logging.getLogger(__name__)

ABANDON_AFTER = timedelta(days=7)


class _TaskArea(StagingArea):
    """Tags folders with the task instance, so it can remove its earlier attempts. Later runs may use another key."""

    def __init__(self, bucket: Bucket, root: str, context: Context) -> None:
        super().__init__(bucket, root)
        ti = context["ti"]
        self._mark = "-" + digest(ti.dag_id, ti.run_id, ti.task_id, handover.map_index(context), length=10)

    def new_folder(self, hiding: str | None = None) -> str:
        start, _, random = super().new_folder(hiding).rpartition("-")
        return start + self._mark + random[10:]

    def remove_other_attempts(self, kept: str) -> None:
        try:
            folders = self._folders()
        except RowferryError as error:
            log.warning("Staged files of earlier attempts may be left behind: %s", error)
            return
        for folder in folders:
            if folder != kept and self._mark in batch_id(folder):
                self.clean_up(folder)


def extract(operator: Any, context: Context, connections: Connections) -> Batch:
    bucket = Bucket(connections, operator.aws_conn_id, operator.s3_bucket)
    area = _TaskArea(bucket, f"{operator.s3_key}.rowferry", context)
    moment = context.get("logical_date")
    day = moment.astimezone(context["dag"].timezone).date() if moment else None
    with Source(connections, operator.sql_conn_id) as source:
        batch = extract_query(source, area, operator.query, operator.parameters, day, f"DAG '{operator.dag_id}'")
    handover.announce(context, operator.address, bucket.name, batch.folder)
    area.remove_other_attempts(kept=batch.folder)
    area.clean_up(None, ABANDON_AFTER)
    return batch


def load(operator: Any, context: Context, connections: Connections) -> tuple[Result, Batch | None, Counts]:
    """Loads what was staged upstream. The batch that it returns is None if that was already loaded and removed."""
    staged = handover.staged_upstream(context)
    mine = handover.choose(context, staged, operator.address)
    if mine is None:
        raise ConfigError(
            f"No task upstream of '{operator.task_id}' staged rows for s3://{operator.s3_bucket}/{operator.s3_key} in "
            "this run. Put rowferry's SqlToS3Operator before it, with the same `s3_bucket` and `s3_key`. For a file "
            "that something else wrote, use the Amazon provider's S3ToRedshiftOperator."
        )
    aws_conn_id = operator.aws_conn_id if isinstance(operator.aws_conn_id, str | None) else DEFAULT_AWS_CONN_ID

    def area_of(each: handover.Handover) -> StagingArea:
        return StagingArea(Bucket(connections, aws_conn_id, each.bucket), each.folder.rpartition("/")[0])

    with Warehouse(connections, operator.redshift_conn_id, aws_conn_id) as warehouse:
        result, batch = _publish(operator, warehouse, area_of(mine), mine, aws_conn_id)
        for each in handover.release(context, mine, [each for each in staged if each.address.startswith("s3://")]):
            result = result.warning_of(area_of(each).clean_up(each.folder, ABANDON_AFTER))
        (counts,) = reports.report(warehouse, _target(operator).schema, [result]).values()
    return result, batch, counts


def _publish(
    operator: Any, warehouse: Warehouse, area: StagingArea, staged: handover.Handover, aws_conn_id: str | None
) -> tuple[Result, Batch | None]:
    target, mode = _target(operator), operator.method.lower()
    try:
        batch = Batch.open(area, staged.folder)
    except BatchGoneError:
        if loaded_among(warehouse, target, [batch_id(staged.folder)]):
            return Result(source="the query", target=str(target), mode=mode, outcome="already loaded"), None
        raise BatchGoneError(
            f"The rows that '{staged.task_id}' staged are no longer in S3. Clear that task, with those after it."
        ) from None
    result = load_query(
        warehouse,
        target,
        batch.but(counts_effect=True),
        area.bucket,
        CopySource(staged.bucket, _role(operator)),
        mode,
        key=_names(operator.upsert_keys or _primary_key(operator, target, aws_conn_id)) if mode == "upsert" else (),
        column_list=_names(operator.column_list),
        allow_empty=operator.allow_empty,
        adopt=operator.adopt,
    )
    return result, batch


def _unquoted(name: str) -> str:
    """Strips the quotes that users put around reserved words, because the stock operator does not quote names."""
    return name[1:-1].replace('""', '"') if len(name) > 2 and name[0] == name[-1] == '"' else name


def _names(names: Sequence[str] | str | None) -> list[str]:
    return [_unquoted(name.strip()) for name in ([names] if isinstance(names, str) else names or ())]


def _target(operator: Any) -> Target:
    try:
        return Target(*(table_name(_unquoted(name)) for name in (operator.schema, operator.table)))
    except ValueError as error:
        raise ConfigError(f"Task '{operator.task_id}': {error}.") from None


def _primary_key(operator: Any, target: Target, aws_conn_id: str | None) -> list[str] | None:
    hook = RedshiftSQLHook(operator.redshift_conn_id, aws_conn_id=aws_conn_id)
    with redshift_errors(operator.redshift_conn_id):
        return hook.get_table_primary_key(target.table, target.schema)


def _role(operator: Any) -> str:
    """Returns COPY's role. Like the stock operator, it falls back to a named AWS connection's `role_arn`."""
    if not operator.iam_role and isinstance(operator.aws_conn_id, str):
        with suppress(AirflowNotFoundException):
            return BaseHook.get_connection(operator.aws_conn_id).extra_dejson.get("role_arn") or "default"
    return operator.iam_role or "default"
