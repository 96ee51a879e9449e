"""Builds a config's DAGs: one per polled table or pattern, one for the binary log, and one per repair schedule.

Opens no connection.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, CronDataIntervalTimetable, CronTriggerTimetable, get_parsing_context

from rowferry import extras
from rowferry.airflow import descriptions
from rowferry.airflow.alerts import Alerter
from rowferry.airflow.base import ConfiguredGroup, ConfiguredTable
from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator
from rowferry.airflow.sensors import LONGEST_WAIT, ProducerSensor
from rowferry.airflow.shards import ShardOperator, SplitOperator
from rowferry.airflow.shares import ExtractShareOperator, FindSourcesOperator
from rowferry.airflow.verification import VerifyMatchingOperator, VerifyOperator
from rowferry.airflow_client import ids
from rowferry.config import Config, Table, load_config
from rowferry.errors import ConfigError
from rowferry.names import slug

log = logging.getLogger(__name__)

_LONGEST_TAG = 100
_LONGEST_RETRY_DELAY = timedelta(minutes=30)
_LONGEST_RUN = timedelta(days=36500)
# The next run cannot start meanwhile, and may be due in a minute.
_GROUP_RETRY_DELAYS = {"retry_delay": timedelta(seconds=10), "max_retry_delay": timedelta(minutes=1)}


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
    dags = {dag.dag_id: dag for config in configs for dag in build_dags(config, default_args, only)}
    if mistakes and only not in dags:
        log.error("%s", "\n".join(mistakes))
    return dags


def check_configs(path: Path | str) -> None:
    """Raises for the configs that `load_dags` would skip, which Airflow then shows as an import error."""
    if mistakes := _read(Path(path))[1]:
        raise ConfigError("\n".join(mistakes))


def build_dags(config: Config, default_args: Mapping[str, Any] | None = None, only: str | None = None) -> list[DAG]:
    to_verify: dict[str, list[Table]] = defaultdict(list)
    to_load: dict[str, list[Table]] = defaultdict(list)
    for entry in config.entries:
        to_load[ids.dag_id(config, entry)].append(entry)
        if entry.repair_schedule:
            to_verify[entry.repair_schedule].append(entry)
    given = dict(default_args or {})
    task_args = _task_args(config) | given
    return [
        *(
            _table_dag(config, entries[0], task_args)
            if ids.runs_in_order(config, dag_id)
            else _group_dag(dag_id, config, entries, _group_task_args(config) | given)
            for dag_id, entries in to_load.items()
            if only in (None, dag_id)
        ),
        *(
            _verify_dag(config, schedule, tables, task_args)
            for schedule, tables in to_verify.items()
            if only in (None, ids.verify_dag_id(config, schedule))
        ),
    ]


def _read(path: Path) -> tuple[list[Config], list[str]]:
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
    return list(read.values()), mistakes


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
    if config.alerts.slack_conn_id:  # fail now, rather than lose an alert later
        extras.require("slack", f"{file}: alerts.slack_conn_id")
    return config


def _task_args(config: Config) -> dict[str, Any]:
    arguments = {
        "owner": "rowferry",
        "retries": config.retries,
        "retry_delay": timedelta(minutes=1),
        "retry_exponential_backoff": 2.0,
        "max_retry_delay": _LONGEST_RETRY_DELAY,
        "execution_timeout": config.timeout,
    }
    if config.alerts.slack_conn_id or config.alerts.email:
        arguments["on_failure_callback"] = Alerter(config.alerts).on_failure
    return arguments


def _group_task_args(config: Config) -> dict[str, Any]:
    arguments = _task_args(config) | _GROUP_RETRY_DELAYS
    if "on_failure_callback" in arguments:
        arguments["on_failure_callback"] = Alerter(config.alerts).on_new_failure
    return arguments


def _timetable(config: Config) -> CronDataIntervalTimetable | None:
    return CronDataIntervalTimetable(config.schedule, config.timezone) if config.schedule else None


def _new_dag(dag_id: str, config: Config, kind: str, task_args: Mapping[str, Any], **arguments: Any) -> DAG:
    return DAG(
        dag_id,
        start_date=pendulum.datetime(*config.start_date.timetuple()[:3], tz=config.timezone),
        tags={"rowferry", config.name, kind, *config.tags},
        default_args=dict(task_args),
        **arguments,
    )


def _table_dag(config: Config, table: Table, task_args: Mapping[str, Any]) -> DAG:
    configured = ConfiguredTable(config, table)
    in_order: dict[str, Any] = {"depends_on_past": True, "ignore_first_depends_on_past": True}
    with _new_dag(
        ids.dag_id(config, table),
        config,
        table.mode,
        task_args,
        schedule=_timetable(config),
        catchup=config.catchup,
        dagrun_timeout=_longest_run(config, table),
        description=f"Copies {configured}",
    ) as dag:
        dag.doc_md = descriptions.of_table(config, table)
        # The task ids are the same with and without shards, or `depends_on_past` would wait for a task that is gone.
        # `wait_for_downstream` makes each extract wait for the previous run's load, so it starts from the new mark.
        extract = (SplitOperator if table.shards > 1 else SqlToS3Operator)(
            task_id="extract", config=config, table=table, wait_for_downstream=True, **in_order
        )
        load = S3ToRedshiftOperator(task_id="load", config=config, table=table, **in_order)
        extract >> load
        if table.shards > 1:
            (
                ShardOperator.partial(
                    task_id="extract_shard", configured=configured, max_active_tis_per_dag=config.source.max_connections
                ).expand(shard=extract.output)
                >> load
            )
        _wait_for(table.wait_for, config, extract)
    return dag


def _longest_run(config: Config, table: Table) -> timedelta:
    """Returns a timeout that only a run stuck behind a failed one reaches, so such runs cannot hold every slot."""
    steps = 2 + (-(-table.shards // config.source.max_connections) if table.shards > 1 else 0)
    return min(LONGEST_WAIT + steps * _longest_task(config, _LONGEST_RETRY_DELAY), _LONGEST_RUN)


def _longest_task(config: Config, retry_delay: timedelta) -> timedelta:
    return (config.retries + 1) * (config.timeout + retry_delay)


def _group_dag(dag_id: str, config: Config, entries: Sequence[Table], task_args: Mapping[str, Any]) -> DAG:
    modes, producers = {each.mode for each in entries}, [name for each in entries for name in each.wait_for]
    # No shorter, since any run may have a whole table to copy, and Airflow ends a late run without an alert.
    steps = 2 + (1 + -(-config.source.max_tasks // config.source.max_connections)) * config.source.has_many
    longest = steps * _longest_task(config, _GROUP_RETRY_DELAYS["max_retry_delay"]) + LONGEST_WAIT * bool(producers)
    with _new_dag(
        dag_id,
        config,
        entries[0].mode if len(modes) == 1 else "consistent",
        task_args,
        schedule=_timetable(config),
        catchup=config.catchup and any(each.cursor for each in entries),
        max_active_runs=1,
        dagrun_timeout=min(longest, _LONGEST_RUN),
        description=f"Copies {ConfiguredGroup(config, entries)}",
    ) as dag:
        dag.doc_md = descriptions.of_group(config, entries)
        # A run goes on from the stored marks and positions, so it makes up for any that failed.
        table = None if entries[0].follows_log else entries[0]
        shared: dict[str, Any] = {
            "config": config,
            "table": table,
            "depends_on_past": False,
            "wait_for_downstream": False,
        }
        if config.source.has_many:
            _wait_for(producers, config, _share_tasks(ConfiguredGroup(config, entries), shared))
        else:
            extract = SqlToS3Operator(task_id="extract", **shared)
            extract >> S3ToRedshiftOperator(task_id="load", **shared)
            _wait_for(producers, config, extract)
    return dag


def _share_tasks(group: ConfiguredGroup, load_args: Mapping[str, Any]) -> BaseOperator:
    """Returns the first task. The load runs though some extracts have failed, but not without the list of sources."""
    find = FindSourcesOperator(task_id="find_sources", configured=group, depends_on_past=False)
    at_once = group.config.source.max_connections * len(group.config.source.conn_ids)
    extract = ExtractShareOperator.partial(
        task_id="extract",
        configured=group,
        depends_on_past=False,
        max_active_tis_per_dag=at_once,
        on_failure_callback=[],
    ).expand(share=find.output)
    extracted = EmptyOperator(task_id="extracted", depends_on_past=False, trigger_rule="all_done")
    extract >> extracted
    [find, extracted] >> S3ToRedshiftOperator(task_id="load", **load_args)
    return find


def _wait_for(producers: Iterable[str], config: Config, extract: BaseOperator) -> None:
    for producer in dict.fromkeys(producers):
        ProducerSensor(task_id=f"wait_for_{slug(producer)}", producer=producer, config=config) >> extract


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
        description=f"Verifies and repairs the tables of {config.name}",
    ) as dag:
        dag.doc_md = descriptions.of_verification(tables)
        for table in tables:
            if table.pattern or config.source.has_many:
                VerifyMatchingOperator(
                    task_id=slug(table.pattern or table.target), configured=ConfiguredGroup(config, [table])
                )
            else:
                VerifyOperator(task_id=slug(table.target), configured=ConfiguredTable(config, table))
    return dag
