"""What all of our operators share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow import metrics, templating
from rowferry.airflow.execution import task_connections
from rowferry.airflow_client.ids import is_loaded_alone
from rowferry.config import Config, Table, load_config
from rowferry.connections import Connections
from rowferry.errors import ConfigError, RowferryError

if TYPE_CHECKING:
    from rowferry.discover.catalog import Catalog
    from rowferry.servers import Servers


class Configured:
    """What one task copies. Its repr is short and stable, since Airflow stores a mapped task's arguments as text.

    :param entries: patterns among them are matched when it runs.
    :param schedules: those of all the DAGs that load the config, by id, if the factory has made this one.
    """

    def __init__(self, config: Config, entries: Sequence[Table], schedules: Mapping[str, str | None] = {}) -> None:
        self.config, self.entries, self.schedules = config, entries, schedules

    def __repr__(self) -> str:
        first, *others = self.entries
        if self.is_one_table:
            return f"{first.source} -> {self.config.target.schema_name}.{first.target}"
        kind = "binary log" if all(each.follows_log for each in self.entries) else "tables"
        return f"the {kind} of {self.config.name}" + ("" if others else f" -> {first.target}")

    @property
    def is_one_table(self) -> bool:
        return is_loaded_alone(self.config, self.entries[0])

    @property
    def is_from_factory(self) -> bool:
        return bool(self.schedules)

    @property
    def schedule(self) -> str | None:
        return self.entries[0].schedule

    def tables_in(self, catalog: "Catalog") -> list[Table]:
        labels = {each.label for each in self.entries}
        return [table for table in catalog.tables if (table.pattern or table.label) in labels]


def tables_to_copy(config: Configured | Config | Path | str, table: Table | str | None) -> Configured:
    """Resolves an operator's `config` and `table`."""
    if isinstance(config, Configured):
        return config
    config = config if isinstance(config, Config) else load_config(config)
    entry = config.entry(table) if isinstance(table, str) else table
    named = [entry] if entry else [each for each in config.entries if each.follows_log]
    if entries := [each for each in config.entries if each.shares_snapshot] or named:
        return Configured(config, entries)
    raise ConfigError(f"Say which table of config '{config.name}' the task copies, with `table`.")


class RowferryOperator(BaseOperator):
    """Base operator. With `configured`, no field is templated; without it, templates can use `execution_date`."""

    configured: Configured | None = None
    changes_status = False  # even if it succeeds
    is_part_of_a_run = True  # so its failure goes into the ledger
    _is_killed = False

    def on_kill(self) -> None:
        self._is_killed = True

    def connected(self, **s3_options: Any) -> AbstractContextManager[Connections]:
        """Airflow ends a task at its `execution_timeout`, whatever its progress, so the factory sets none."""
        timeout = self.execution_timeout or (self.configured.config.timeout if self.configured else None)
        return task_connections(timeout, lambda: self._is_killed, renews=not self.execution_timeout, **s3_options)

    @contextmanager
    def discovered(self, find: Callable[["Servers"], "Catalog"] | None = None) -> Iterator["Catalog"]:
        """Yields the config's tables: as `find` gives them, or else as a run sees them."""
        assert self.configured
        if all(each.paused for each in self.configured.entries):
            raise AirflowSkipException("The config says `paused: true`.")
        with self.connected() as connections:
            from rowferry.discover.discovery import as_configured
            from rowferry.run.failures import record_failures
            from rowferry.servers import Servers

            with closing(Servers(self.configured.config, connections)) as servers:
                catalog = as_configured(servers)
                try:
                    catalog = find(servers) if find else self._discover_for_run(servers)
                    yield catalog
                except RowferryError as error:
                    tables = self.configured.tables_in(catalog)
                    if self.is_part_of_a_run:
                        record_failures(servers, tables, {table.id: error for table in tables})
                    metrics.gauge(catalog, tables)
                    raise
                if self.changes_status:
                    metrics.gauge(catalog, self.configured.tables_in(catalog))

    def _discover_for_run(self, servers: "Servers") -> "Catalog":
        from rowferry.discover.discovery import discover

        assert self.configured
        # Even for one table, since a column under `defaults` may be only in the patterns' tables.
        catalog = discover(servers, records=True)
        for table, reason in catalog.waiting:
            if (table.pattern or table.label) in (entry.label for entry in self.configured.entries):
                self.log.warning("%s", reason)
        return catalog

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


class ConfiguredOperator(RowferryOperator):
    """One that only the factory makes."""

    configured: Configured

    def __init__(self, *, configured: Configured, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured
