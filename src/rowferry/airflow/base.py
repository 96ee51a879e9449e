"""What all of our operators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import jinja2
from airflow.sdk import BaseOperator, Context

from rowferry.airflow import metrics, templating
from rowferry.airflow.execution import task_connections
from rowferry.airflow_client.ids import is_loaded_alone
from rowferry.config import Config, Table, load_config
from rowferry.errors import ConfigError, RowferryError

if TYPE_CHECKING:
    from rowferry.connections import Connections
    from rowferry.replicate import Replicator
    from rowferry.replicate.servers import Servers
    from rowferry.replication import Replication

Result = TypeVar("Result")


class Configured(ABC):
    """What one task copies. Its repr is short and stable, since Airflow stores a mapped task's arguments as text.

    :param schedules: those of all the DAGs that load the config, by id, if the factory has made this one.
    """

    def __init__(self, config: Config, entries: Sequence[Table], schedules: Mapping[str, str | None] = {}) -> None:
        self.config, self.entries, self.schedules = config, entries, schedules

    @property
    def is_from_factory(self) -> bool:
        return bool(self.schedules)

    @property
    def schedule(self) -> str | None:
        return self.entries[0].schedule

    @abstractmethod
    def tables_in(self, config: Config) -> list[Table]: ...


class ConfiguredTable(Configured):
    """One table of one source."""

    @property
    def table(self) -> Table:
        return self.entries[0]

    def __repr__(self) -> str:
        return f"{self.table.source} -> {self.config.target.schema_name}.{self.table.target}"

    def tables_in(self, config: Config) -> list[Table]:
        return [self.table]


class ConfiguredGroup(Configured):
    """The tables that one task takes and commits together. Patterns among its `entries` are matched when it runs."""

    def __repr__(self) -> str:
        kind = "binary log" if all(each.follows_log for each in self.entries) else "tables"
        return f"the {kind} of {self.config.name}" + f" -> {self.entries[0].target}" * (len(self.entries) == 1)

    def tables_in(self, config: Config) -> list[Table]:
        labels = {each.label for each in self.entries}
        return [table for table in config.tables if (table.pattern or table.label) in labels]


def tables_to_copy(config: Configured | Config | Path | str, table: Table | str | None) -> Configured:
    """Resolves an operator's `config` and `table`. A `binlog` table, a pattern or many sources make a group."""
    if isinstance(config, Configured):
        return config
    config = config if isinstance(config, Config) else load_config(config)
    if isinstance(table, str):
        table = config.entry(table)
    if config.consistent:
        return ConfiguredGroup(config, config.entries)
    if table:
        return (ConfiguredTable if is_loaded_alone(config, table) else ConfiguredGroup)(config, [table])
    if followed := [each for each in config.entries if each.follows_log]:
        return ConfiguredGroup(config, followed)
    raise ConfigError(f"Say which table of config '{config.name}' the task copies, with `table`.")


class RowferryOperator(BaseOperator):
    """Base operator. With `configured`, no field is templated; without it, templates can use `execution_date`."""

    configured: Configured | None = None
    changes_status = False  # even if it succeeds
    _is_killed = False

    def on_kill(self) -> None:
        self._is_killed = True

    @property
    def _timeout(self) -> timedelta | None:
        return self.execution_timeout or (self.configured.config.timeout if self.configured else None)

    def run_engine(self, work: Callable[["Connections"], Result], **s3_options: Any) -> Result:
        with task_connections(self._timeout, lambda: self._is_killed, **s3_options) as connections:
            return work(connections)

    def with_replication(self, work: Callable[["Replication"], Result]) -> Result:
        def opened(connections: "Connections") -> Result:
            from rowferry.replication import Replication

            assert self.configured
            with Replication(self.configured.config, connections=connections, timeout=self._timeout) as replication:
                try:
                    result = work(replication)
                except RowferryError:
                    self._send_metrics(replication.servers)
                    raise
                if self.changes_status:
                    self._send_metrics(replication.servers)
                return result

        return self.run_engine(opened)

    def _send_metrics(self, servers: "Servers") -> None:
        assert self.configured
        metrics.gauge(servers, self.configured.tables_in(servers.config))

    def run_step(self, step: Callable[["Replicator"], Result]) -> Result:
        """Runs one step of a run of one source."""
        return self.run_on_servers(lambda servers: step(servers.first))

    def run_on_servers(self, step: Callable[["Servers"], Result]) -> Result:
        """Runs one step of a run, and records any failure in the ledger."""

        def recorded(replication: "Replication") -> Result:
            assert self.configured
            try:
                # Even for one table, since a column under `defaults` may be only in the patterns' tables.
                for table, reason in replication.servers.find_tables(records=True).waiting:
                    if (table.pattern or table.label) in (entry.label for entry in self.configured.entries):
                        self.log.warning("%s", reason)
                return step(replication.servers)
            except RowferryError as error:
                tables = self.configured.tables_in(replication.config)
                replication.servers.record_failures({table.id: error for table in tables})
                raise

        return self.with_replication(recorded)

    def render_template(
        self,
        content: Any,
        context: Context,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        if self.configured:
            return content
        jinja_env = jinja_env or self.get_template_env()
        try:
            return super().render_template(content, templating.with_execution_date(context), jinja_env, seen_oids)
        except jinja2.UndefinedError:
            if "logical_date" not in context and isinstance(content, str) and templating.uses_date(content, jinja_env):
                raise templating.no_date_error(context) from None
            raise
