"""Lays out the export DAG."""

import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Param, task, task_group

from rowferry.airflow.export import steps
from rowferry.airflow.export.crawler import FreshCrawlOperator
from rowferry.config import load_model
from rowferry.export.config import ExportConfig
from rowferry.export.requests import MAX_REQUESTS, Request

_DOC = """
Exports MySQL tables to the S3 lake, runs their Glue crawlers, and tells Slack and each requester.

Trigger it, and choose the tables in the form. The log of the task `conclude` gives each file's address.

To give each file options of its own, put a list of requests under **Advanced Options**:

```json
{example}
```

A request may also have an `email`, and a `crawler` that exists in Glue. With no tables and no list, the run takes the
list in the Variable `{variable}`. A run takes up to {limit} requests, for these tables: {tables}.
"""
_BY_REQUEST = "{{ task.op_kwargs.request.id }}"


def export_dag(config_path: str | Path, dag_id: str = "export_requests") -> DAG:
    config = load_model(config_path, ExportConfig)
    max_reads = config.source.max_reads

    @task
    def read_requests() -> list[dict[str, Any]]:
        return steps.read_requests(config)

    @task(map_index_template=_BY_REQUEST, max_active_tis_per_dag=max_reads)
    def export(request: dict[str, Any]) -> None:
        steps.export(config, Path(config_path), Request(**request))

    @task_group(group_id="request")
    def serve(request: dict[str, Any]) -> None:
        check = task(map_index_template=_BY_REQUEST, multiple_outputs=False)(steps.check)
        export(request=check(request=request))  # type: ignore[arg-type]

    @task(map_index_template="{{ task.op_kwargs.mail.to }}")
    def send_mail(mail: dict[str, str]) -> None:
        steps.send_mail(config, mail)

    @task(trigger_rule="all_done")
    def tell_slack() -> None:
        steps.tell_slack(config)

    def whatever_happened(step: Callable[[], Any]) -> Any:
        return task(trigger_rule="all_done")(step)()

    with DAG(
        dag_id,
        schedule=None,
        is_paused_upon_creation=False,  # it runs only when asked to, and a paused DAG would leave that run queued
        # If reads may overlap, runs must not, or an older read of a table could overwrite a newer one.
        max_active_runs=16 if max_reads == 1 else 1,
        default_args={
            "retries": config.retries,
            "retry_delay": timedelta(minutes=1),
            "execution_timeout": config.timeout,
        },
        tags={"rowferry", "export"},
        description="Writes the MySQL tables that you choose to the S3 lake, as Parquet or TSV",
        doc_md=_doc(config),
        params=_params(config),
    ) as dag:
        crawlers = serve.expand(request=read_requests()) >> whatever_happened(steps.choose_crawlers)
        crawl = FreshCrawlOperator.partial(
            task_id="crawl",
            aws_conn_id=config.lake.conn_id,
            poll_interval=config.crawler_poll.total_seconds(),
            retries=0,  # a retry would start another crawl
            map_index_template="{{ task.crawler_name }}",
        ).expand(crawler_name=crawlers)
        mails = whatever_happened(steps.write_mails)
        crawl >> [mails, tell_slack(), whatever_happened(steps.conclude)]
        send_mail.expand(mail=mails)
    return dag


def _params(config: ExportConfig) -> dict[str, Param]:
    tables, optional = list(config.tables), ["null", "string"]
    return {
        "tables": Param(
            None, type=["null", "array"], title="Tables", examples=tables, items={"type": "string", "enum": tables}
        ),
        "format": Param("parquet", type="string", title="Format", enum=["parquet", "tsv"]),
        "crawler": Param(None, "A Glue crawler to run afterwards.", type=optional, title="Crawler"),
        "email": Param(None, "An address that hears of the result.", type=optional, title="Email"),
    }


def _doc(config: ExportConfig) -> str:
    tables = ", ".join(f"`{label}`" for label in config.tables)
    example = json.dumps({"requests": [{"id": "r1", "table": next(iter(config.tables)), "format": "tsv"}]})
    return _DOC.format(variable=steps.VARIABLE, example=example, limit=MAX_REQUESTS, tables=tables)
