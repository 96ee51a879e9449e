"""Builds a config's DAGs: one per polled table or pattern, and one per schedule for the binary log and for repairs.

Opens no connection.
"""

import logging
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, CronDataIntervalTimetable, CronTriggerTimetable, get_parsing_context
from more_itertools import map_reduce

from rowferry import extras
from rowferry.airflow import descriptions
from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import Configured
from rowferry.airflow.mapped import (
    ExtractShareOperator,
    FindShardsOperator,
    FindSourcesOperator,
    ShardOperator,
    SplitOperator,
)
from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator
from rowferry.airflow.reloads import params_of
from rowferry.airflow.sensors import ProducerSensor
from rowferry.airflow.verification import VerifyOperator
from rowferry.airflow.waits import LONGEST_WAIT
from rowferry.airflow_client import ids
from rowferry.config import Config, Table, load_config
from rowferry.errors import ConfigError
from rowferry.model.schedule import is_more_than_daily
from rowferry.names import slug

log = logging.getLogger(__name__)

_LONGEST_TAG = 100
_LONGEST_RETRY_DELAY = timedelta(minutes=30)
_LONGEST_RUN = timedelta(days=36500)
# The next run cannot start meanwhile, and may be due in a minute.
_SHORT_RETRY_DELAYS = {"retry_delay": timedelta(seconds=10), "max_retry_delay": timedelta(minutes=1)}


def load_dags(
    path: Path | str, *, skip_broken: bool = False, default_args: Mapping[str, Any] | None = None
) -> dict[str, DAG]:
    """The DAGs of a config, or of a folder of configs, by id. They register themselves with the calling DAG file.

    Airflow drops every DAG of a file that has an import error. So that one mistake does not stop the other configs,
    pass `skip_broken`, and call `check_configs` from a second file.
    """
    configs, mistakes = _read(Path(path))
    if mistakes and not skip_broken:
        raise ConfigError("\n".join(mistakes))
    only = get_parsing_context().dag_id  # a worker needs just the DAG of its task
    dags = {dag.dag_id: dag for file, config in configs.items() for dag in build_dags(config, default_args, only, file)}
    if mistakes and only not in dags:
        log.error("%s", "\n".join(mistakes))
    return dags


def check_configs(path: Path | str) -> None:
    """Raises for the configs that `load_dags` would skip, which Airflow then shows as an import error."""
    if mistakes := _read(Path(path))[1]:
        raise ConfigError("\n".join(mistakes))


def build_dags(
    config: Config, default_args: Mapping[str, Any] | None = None, only: str | None = None, file: Path | None = None
) -> list[DAG]:
    to_load = map_reduce(config.entries, partial(ids.dag_id, config))
    to_verify = map_reduce(
        (each for each in config.entries if each.repair_schedule), lambda each: str(each.repair_schedule)
    )
    schedules, given, dags = {id: own[0].schedule for id, own in to_load.items()}, dict(default_args or {}), []
    for dag_id, entries in to_load.items():
        if only in (None, dag_id):
            dags.append(_loading_dag(dag_id, Configured(config, entries, schedules), given))
    if only is None:
        _keep_for_the_page(config, file, min(dags, key=lambda dag: dag.dag_id))
    for schedule, tables in to_verify.items():
        if only in (None, ids.verify_dag_id(config, schedule)):
            dags.append(_verify_dag(config, schedule, tables, _task_args(config) | given))
    return dags


def _keep_for_the_page(config: Config, file: Path | None, dag: DAG) -> None:
    """The API server sees no DAG files, so the config travels to it in one serialized task."""
    load: Any = dag.task_dict["load"]
    load.doc_json, load.doc_rst = config.to_json(), file and file.name  # an import error names only the file
    load.doc_md = "Commits the staged rows in Redshift."  # or OpenLineage would publish the config as the task's text


def _read(path: Path) -> tuple[dict[Path, Config], list[str]]:
    files = [path]
    if path.is_dir():
        files = sorted(
            each for each in path.iterdir() if each.suffix.lower() in (".yaml", ".yml") and each.name[0] != "."
        )
    read: dict[Path, Config] = {}
    mistakes = []
    for file in files:
        try:
            read[file] = _fit_for_airflow(file, load_config(file))
        except ConfigError as error:
            mistakes.append(str(error))
    # If two files have the same `name`, use neither, so that a forgotten copy cannot replace the original.
    claims: dict[str, Path] = {}
    for file, config in list(read.items()):
        if (rival := claims.setdefault(config.name, file)) != file:
            mistakes.append(f"{file}: name: '{config.name}' is taken by {rival}, so neither is used. Change one.")
            read.pop(rival, None)
            read.pop(file, None)
    return read, mistakes


def _fit_for_airflow(file: Path, config: Config) -> Config:
    if ".." in f"{config.name}.":
        raise ConfigError(f"{file}: name: Airflow refuses two dots in a row in a DAG's id. Remove the spare dot.")
    if any(len(tag) > _LONGEST_TAG for tag in config.tags):
        raise ConfigError(f"{file}: tags: Airflow takes up to {_LONGEST_TAG} characters in a tag. Shorten it.")
    if waiting := next((table for table in config.entries if table.follows_log and table.wait_for), None):
        raise ConfigError(
            f"{file}: tables.{waiting.label}: mode `binlog` cannot take `wait_for`, since its runs have no day and "
            "load whatever is committed. Remove it, or set `wait_for: []` if it comes from `defaults`."
        )
    for table in (each for each in config.entries if not ids.is_loaded_alone(config, each)):
        if (own := config.listed_tables[table.label]) and own.depends_on_past:
            raise ConfigError(
                f"{file}: tables.{table.label}: `depends_on_past` is for a DAG of one table from one source. This "
                "table's runs go on from where the last one stopped. Remove it."
            )
    if config.alerts.slack_conn_id:  # fail now, rather than lose an alert later
        extras.require("slack", f"{file}: alerts.slack_conn_id")
    return config


def _task_args(config: Config, *, is_frequent: bool = False) -> dict[str, Any]:
    arguments = {
        "owner": "rowferry",
        "retries": config.retries,
        "retry_delay": timedelta(minutes=1),
        "retry_exponential_backoff": 2.0,
        "max_retry_delay": _LONGEST_RETRY_DELAY,
    }
    if config.alerts.slack_conn_id or config.alerts.email:
        alerter = Alerter(config.alerts)
        arguments["on_failure_callback"] = alerter.on_new_failure if is_frequent else alerter.on_failure
    return arguments | _SHORT_RETRY_DELAYS if is_frequent else arguments


def _new_dag(dag_id: str, config: Config, kind: str, task_args: Mapping[str, Any], **arguments: Any) -> DAG:
    return DAG(
        dag_id,
        start_date=pendulum.datetime(*config.start_date.timetuple()[:3], tz=config.timezone),
        tags={"rowferry", config.name, kind, *config.tags},
        default_args=dict(task_args),
        **arguments,
    )


def _loading_dag(dag_id: str, configured: Configured, given: Mapping[str, Any]) -> DAG:
    """Builds `[wait_for] >> extract >> [mapped reads] >> load`."""
    config, entries, is_one_table = configured.config, configured.entries, configured.is_one_table
    in_order, (kind, *other_modes) = ids.runs_in_order(config, entries[0]), {each.mode for each in entries}
    is_rare = in_order or (is_one_table and not is_more_than_daily(configured.schedule))
    task_args = _task_args(config, is_frequent=not is_rare)
    slots: dict[str, Any] = {} if in_order else {"max_active_runs": 1}  # or a second run would read the same gap
    with _new_dag(
        dag_id,
        config,
        "consistent" if other_modes else kind,
        {**task_args, **given},
        schedule=CronDataIntervalTimetable(configured.schedule, config.timezone) if configured.schedule else None,
        params=params_of(configured),
        description=descriptions.in_a_line(configured),
        catchup=config.catchup and (is_one_table or any(each.cursor for each in entries)),
        dagrun_timeout=_longest_run(configured, task_args["max_retry_delay"], in_order=in_order),
        **slots,
    ) as dag:
        dag.doc_md = descriptions.of_dag(configured)
        # Out of order, a run goes on from the stored marks and positions, so it makes up for any that failed.
        shared: dict[str, Any] = {"config": configured, "depends_on_past": in_order}
        shared["ignore_first_depends_on_past"] = True
        first, last = _share_tasks(configured) if config.source.has_many else _extract_tasks(configured, shared)
        [first, *last] >> S3ToRedshiftOperator(task_id="load", wait_for_downstream=False, **shared)
        for producer in dict.fromkeys(name for each in entries for name in each.wait_for):
            ProducerSensor(task_id=f"wait_for_{slug(producer)}", producer=producer, configured=configured) >> first
    return dag


def _shards_of(configured: Configured) -> int:
    return configured.entries[0].shards if configured.is_one_table else 1


def _longest_run(configured: Configured, retry_delay: timedelta, *, in_order: bool) -> timedelta:
    """Only a stuck run reaches it: any run may have a whole table to copy, and Airflow ends a late one silently."""
    config, source, steps = configured.config, configured.config.source, 2
    if source.has_many:
        steps += 1 + ceil(source.max_tasks / source.max_connections)
    elif _shards_of(configured) > 1:
        steps += ceil(_shards_of(configured) / source.max_connections)
    wait = LONGEST_WAIT if in_order or any(each.wait_for for each in configured.entries) else timedelta(0)
    return min(wait + steps * (config.retries + 1) * (config.timeout + retry_delay), _LONGEST_RUN)


def _extract_tasks(configured: Configured, shared: Mapping[str, Any]) -> tuple[BaseOperator, list[Any]]:
    """Returns the first task, and any others for which the load waits.

    The first has one id with and without shards, or `depends_on_past` would wait for a task that is gone.
    `wait_for_downstream` makes it wait for the previous run's load, so that it starts from the new mark.
    """
    arguments = {"task_id": "extract", "wait_for_downstream": shared["depends_on_past"], **shared}
    if _shards_of(configured) > 1:
        split = SplitOperator(**arguments)
        return split, [_shard_tasks(configured, split)]
    extract = SqlToS3Operator(**arguments)
    if not configured.config.consistent and any(each.follows_log and each.shards > 1 for each in configured.entries):
        find = FindShardsOperator(task_id="find_shards", configured=configured, depends_on_past=False)
        # The load runs beside these, since it stages the log and keeps the other tables current.
        _shard_tasks(configured, extract >> find)
    return extract, []


def _shard_tasks(configured: Configured, listing: Any) -> Any:
    at_once = configured.config.source.max_connections
    shards = ShardOperator.partial(
        task_id="extract_shard", configured=configured, depends_on_past=False, max_active_tis_per_dag=at_once
    )
    return shards.expand(shard=listing.output)


def _share_tasks(configured: Configured) -> tuple[BaseOperator, list[Any]]:
    """The load runs though some extracts have failed, but not without the list of sources."""
    find = FindSourcesOperator(task_id="find_sources", configured=configured, depends_on_past=False)
    extract = ExtractShareOperator.partial(
        task_id="extract",
        configured=configured,
        depends_on_past=False,
        max_active_tis_per_dag=configured.config.source.max_connections * len(configured.config.source.conn_ids),
        on_failure_callback=[],
    ).expand(share=find.output)
    return find, [extract >> EmptyOperator(task_id="extracted", depends_on_past=False, trigger_rule="all_done")]


def _verify_dag(config: Config, schedule: str, tables: Sequence[Table], task_args: Mapping[str, Any]) -> DAG:
    with _new_dag(
        ids.verify_dag_id(config, schedule),
        config,
        "verify",
        task_args,
        schedule=CronTriggerTimetable(schedule, timezone=config.timezone),
        catchup=False,
        max_active_runs=1,
        max_active_tasks=config.source.max_connections,
        description=f"Compares the tables of {config.name} with their copies, and repairs what differs",
    ) as dag:
        dag.doc_md = descriptions.of_verification(config, tables)
        for table in tables:
            VerifyOperator(task_id=slug(table.pattern or table.target), configured=Configured(config, [table]))
    return dag
