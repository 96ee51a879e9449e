"""What a config holds. The descriptions also feed the published JSON Schema."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, field_validator, model_validator

from rowferry.config import fields
from rowferry.config.patterns import finds, skips, target_names
from rowferry.config.tables import Section, Table, TableOptions, resolve_table
from rowferry.errors import ConfigError
from rowferry.names import WITHOUT_COMPANION, companion_name, table_name

MAX_TABLES = 10_000
MAX_INHERITED_NAMES = 2_000_000


class SourceSection(Section):
    conn_id: fields.ConnectionId = Field("mysql_default", description="The Airflow connection to MySQL.")
    database: str = Field(description="The database of tables that are named without one.")
    max_connections: int = Field(4, ge=1, le=64, description="The most reads that one command runs at a time.")


class StagingSection(Section):
    conn_id: fields.ConnectionId = Field("aws_default", description="The Airflow connection to AWS.")
    bucket: fields.Bucket = Field(description="A bucket in the warehouse's Region.")
    prefix: fields.Prefix = Field("rowferry", description="Holds staging/ and set-aside/.")
    kms_key: str | None = Field(None, description="Encrypt with this KMS key, in place of the bucket's default.")
    abandon_after: fields.Duration = Field(
        timedelta(days=7), ge=timedelta(hours=1), description="Staged files that were never loaded go at this age."
    )


class TargetSection(Section):
    conn_id: fields.ConnectionId = Field("redshift_default", description="The Airflow connection to Redshift.")
    schema_name: str = Field(alias="schema", description="The schema of the copies and of the ledger.")
    iam_role: fields.Role = Field("default", description="The role with which COPY reads the bucket.")

    _as_in_redshift = field_validator("schema_name")(table_name)


class Alerts(Section):
    slack_conn_id: fields.ConnectionId | None = Field(None, description="A Slack incoming-webhook connection.")
    email: fields.Names = Field((), description="Addresses that hear of failures and differences.")
    smtp_conn_id: fields.ConnectionId = Field("smtp_default", description="The connection that sends the mail.")


class Config(Section):
    name: fields.DagName = Field(description="Each table's DAG is called <name>.<target table>.")
    schedule: fields.Schedule = Field("0 0 * * *", description="A cron line or preset; null for manual runs only.")
    start_date: fields.Day = Field(date(2000, 1, 1), description="The first day that Airflow may run.")
    timezone: fields.Timezone = Field("UTC", description="Where days begin, and the zone of DATE and DATETIME cursors.")
    catchup: bool = Field(False, description="Have Airflow run each missed interval; no row depends on it.")
    retries: int = Field(3, ge=0, le=100, description="How often Airflow repeats a task that may work next time.")
    timeout: fields.Duration = Field(
        timedelta(hours=6),
        gt=timedelta(0),
        description="The longest a task, or a command's work on one table, may take.",
    )
    overdue_after: fields.Duration = Field(
        timedelta(hours=1), description="How long after its scheduled time a load may be missing before `status` fails."
    )
    consistent: bool = Field(False, description="All tables show one instant of the source, or none moves.")
    tags: fields.Names = Field((), description="Further tags for the DAGs.")
    mask_secret: str = Field("rowferry_mask_secret", description="The Airflow Variable that holds the hash key.")
    source: SourceSection = Field(description="The MySQL server.")
    staging: StagingSection = Field(description="Where batches wait in S3.")
    target: TargetSection = Field(description="The Redshift warehouse.")
    alerts: Alerts = Field(Alerts.model_construct(), description="Who hears of failures and differences.")
    defaults: TableOptions = Field(TableOptions.model_construct(), description="Options for every table.")
    listed_tables: dict[str, TableOptions | None] = Field(
        alias="tables",
        min_length=1,
        max_length=MAX_TABLES,
        description="`table`, `database.table` or a pattern with *, and its options.",
    )
    skip: fields.Names = Field((), description="Names or patterns of tables that the patterns leave out.")
    _present: frozenset[tuple[str, str]] = PrivateAttr(frozenset())
    _found: tuple[Table, ...] = PrivateAttr(())

    @field_validator("alerts", "defaults", mode="before")
    @classmethod
    def _may_be_left_empty(cls, value: Any) -> Any:
        return {} if value is None else value

    @cached_property
    def entries(self) -> tuple[Table, ...]:
        """The named tables and the patterns, as the file has them."""
        return tuple(
            resolve_table(label, own, self.defaults, self.source.database) for label, own in self.listed_tables.items()
        )

    @cached_property
    def named_tables(self) -> tuple[Table, ...]:
        return tuple(each for each in self.entries if not each.pattern)

    @cached_property
    def patterns(self) -> tuple[Table, ...]:
        """The longest comes first, since it wins a table that several match."""
        return tuple(sorted((each for each in self.entries if each.pattern), key=lambda each: -len(each.name)))

    @property
    def tables(self) -> tuple[Table, ...]:
        """The named tables and, after `finding`, those that the patterns match."""
        return self.named_tables + self._found

    def finding(self, present: Iterable[tuple[str, str]]) -> Self:
        """Returns the config with those of the tables, each a database and a name, that its patterns match."""
        if (present := frozenset(present)) == self._present:
            return self
        named = {table.source.lower() for table in self.named_tables}
        matched: dict[str, dict[str, Table]] = {each.database: {} for each in self.patterns}
        for database, name in present:
            if f"{database}.{name}".lower() not in named and not self.skips(database, name):
                for pattern in (each for each in self.patterns if each.database == database and finds(each.name, name)):
                    matched[database].setdefault(name, pattern)
        if sum(map(len, matched.values())) > MAX_TABLES:
            raise ConfigError(f"The patterns of config '{self.name}' match over {MAX_TABLES:,} tables. Split it.")
        found, history = list[Table](), any(each.history for each in self.entries)
        for database, patterns in matched.items():
            prefix = "" if database == self.source.database else f"{database}."
            targets = target_names(
                sorted(patterns), {table.target for table in (*self.named_tables, *found)}, history=history
            )
            found += (
                patterns[name].model_copy(update={"label": prefix + name, "name": name, "target": target})
                for name, target in targets.items()
            )
        return self.model_copy().holding(present, found)

    def holding(self, present: frozenset[tuple[str, str]], found: Iterable[Table]) -> Self:
        """Completes a new copy, for `finding`."""
        self._present, self._found = present, tuple(found)
        return self

    def skips(self, database: str, name: str) -> bool:
        return any(skips(each, database, name) for each in self.skip)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @model_validator(mode="after")
    def _defaults_are_bounded(self) -> Self:
        """Limits the defaults, since every table inherits them and a short file could expand to a huge config."""
        names = len(self.tags) + sum(len(value) for _, value in self.defaults if isinstance(value, tuple | dict))
        if names * len(self.listed_tables) > MAX_INHERITED_NAMES:
            raise ValueError(
                f"defaults: {names:,} names for each of {len(self.listed_tables):,} tables are over the limit of "
                f"{MAX_INHERITED_NAMES:,} in all. Name columns under the tables that have them, or split the config"
            )
        return self

    @model_validator(mode="after")
    def _targets_are_distinct(self) -> Self:
        labels: dict[str, str] = {}
        for table in self.tables:
            if (other := labels.setdefault(table.target, table.label)) != table.label:
                raise ValueError(
                    f"tables '{other}' and '{table.label}' would both be loaded into '{table.target}'. "
                    "Give one of them another name with `target`"
                )
        for table in self.tables:
            for companion in table.companions:
                if other := labels.get(name := companion_name(table.target, companion), ""):
                    raise ValueError(
                        f"table '{other}' would be loaded into '{name}', where '{table.label}' keeps its past rows. "
                        f"Give one of them another `target`, or for '{table.label}' {WITHOUT_COMPANION[companion]}"
                    )
        return self

    @model_validator(mode="after")
    def _skips_from_a_pattern(self) -> Self:
        if self.skip and not self.patterns:
            raise ValueError("skip: applies only to patterns, and `tables` has none. Take the table off that list")
        return self

    def select(self, names: Sequence[str] | str | None) -> tuple[Table, ...]:
        """The tables that `--table` names: by label, source, target or shell pattern. None means all."""
        if not self.tables:
            raise ConfigError(f"No table matches the patterns of config '{self.name}'. Check them, and the grants.")
        if names is None:
            return self.tables
        if not (names := [names] if isinstance(names, str) else names):
            raise ConfigError("The list of tables is empty. Name some, or give None for all.")
        chosen = {table.target for name in names for table in self._matching(name)}
        return tuple(table for table in self.tables if table.target in chosen)

    def table(self, name: str) -> Table:
        first, *others = self._matching(name)
        if others:
            raise ConfigError(f"'{name}' matches several tables of config '{self.name}'. Name one.")
        return first

    def _matching(self, name: str) -> list[Table]:
        found = [table for table in self.tables if name == table.label] or [
            table
            for table in self.tables
            for known in {table.name.lower(), table.source.lower(), table.target}
            if name.lower() == known or fnmatchcase(known, name.lower())
        ]
        if not found:
            listed = ", ".join(table.label for table in self.tables[:20])
            raise ConfigError(f"Config '{self.name}' has no table '{name}'. It lists: {listed}.")
        return list({table.target: table for table in found}.values())
