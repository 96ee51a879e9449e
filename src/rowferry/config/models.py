"""What a config holds. The descriptions also feed the published JSON Schema."""

from collections.abc import Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from rowferry.config import fields
from rowferry.config.patterns import finds, matches, skips
from rowferry.config.sources import Databases, SourceSection
from rowferry.config.tables import Section, Table, TableOptions, resolve_table
from rowferry.errors import ConfigError
from rowferry.names import WITHOUT_COMPANION, companion_name, table_name

MAX_TABLES = 10_000
MAX_INHERITED_NAMES = 2_000_000

Names = Sequence[str] | str | None  # None means all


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
    depends_on_past: bool | None = Field(
        None, description="A table's run waits for the one before; by default unless it runs more than once a day."
    )
    retries: int = Field(3, ge=0, le=100, description="How often Airflow repeats a task that may work next time.")
    timeout: fields.Duration = Field(
        timedelta(hours=6),
        gt=timedelta(0),
        description="The longest a task, or a command's work on one table, may go without progress.",
    )
    overdue_after: fields.Duration = Field(
        timedelta(hours=1), description="How long after its scheduled time a load may be missing before `status` fails."
    )
    max_lag: fields.Duration = Field(
        timedelta(minutes=15),
        ge=timedelta(seconds=1),
        description="A followed table that is further behind is overdue. On Serverless, it sets the pace of `follow`.",
    )
    consistent: bool = Field(False, description="All tables show one instant of the source, or none moves.")
    tags: fields.Names = Field((), description="Further tags for the DAGs.")
    mask_secret: str = Field("rowferry_mask_secret", description="The Airflow Variable that holds the hash key.")
    source: SourceSection = Field(description="The MySQL servers and databases.")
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

    @field_validator("alerts", "defaults", mode="before")
    @classmethod
    def _may_be_left_empty(cls, value: Any) -> Any:
        return {} if value is None else value

    @cached_property
    def entries(self) -> tuple[Table, ...]:
        """The named tables and the patterns, as the file has them."""
        defaults, database = self.table_defaults, self.source.label
        of_config = {"conn_id": self.source.conn_ids[0], "shares_snapshot": self.consistent}
        return tuple(
            resolve_table(label, own, defaults, database, **of_config) for label, own in self.listed_tables.items()
        )

    @cached_property
    def table_defaults(self) -> TableOptions:
        """`defaults`, with the keys that may also stand at the top level."""
        unset = {"schedule", "depends_on_past"} - self.defaults.model_fields_set
        return self.defaults.model_copy(update={key: getattr(self, key) for key in unset})

    @cached_property
    def named_tables(self) -> tuple[Table, ...]:
        return tuple(each for each in self.entries if not each.pattern)

    @cached_property
    def patterns(self) -> tuple[Table, ...]:
        """The longest comes first, since it wins a table that several match."""
        return tuple(sorted((each for each in self.entries if each.pattern), key=lambda each: -len(each.name)))

    @property
    def writer(self) -> str:
        """Names it in the ledger."""
        return f"config '{self.name}'"

    def databases_of(self, entry: Table) -> Databases:
        return self.source.databases if entry.database == self.source.label else Databases([entry.database])

    def reads_from(self, database: str) -> bool:
        return any(database in self.databases_of(entry) for entry in self._one_entry_for_each_database)

    @cached_property
    def _one_entry_for_each_database(self) -> tuple[Table, ...]:
        return tuple({each.database: each for each in self.entries}.values())

    def name_found_in(self, source: str) -> str | None:
        """Takes `database.table` of a lone source. Returns the table's name, if a pattern matches it."""
        names = ((each, source.removeprefix(f"{each.database}.")) for each in self.patterns)
        return next((name for each, name in names if name != source and finds(each.name, name)), None)

    def skips(self, database: str, name: str) -> bool:
        return any(skips(each, database, name) for each in self.skip)

    def skips_source_of(self, database: str, name: str) -> bool:
        """A table that the config names is skipped only together with its database, as in `tenant_7.*`."""
        return any("." in each and matches(each, f"{database}.{name}") for each in self.skip)

    def to_json(self) -> str:
        """Returns the file's keys, with its variables filled in, as `model_validate_json` reads them."""
        return self.model_dump_json(by_alias=True, exclude_unset=True)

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
        for table in self.named_tables:
            if (other := labels.setdefault(table.target, table.label)) != table.label:
                raise ValueError(
                    f"tables '{other}' and '{table.label}' would both be loaded into '{table.target}'. "
                    "Give one of them another name with `target`"
                )
        for table in self.named_tables:
            for companion in table.companions:
                if other := labels.get(name := companion_name(table.target, companion), ""):
                    raise ValueError(
                        f"table '{other}' would be loaded into '{name}', where '{table.label}' keeps its past rows. "
                        f"Give one of them another `target`, or for '{table.label}' {WITHOUT_COMPANION[companion]}"
                    )
        return self

    @model_validator(mode="after")
    def _consistent_tables_share_a_schedule(self) -> Self:
        first, *others = self.entries
        if self.consistent and (other := next((each for each in others if each.schedule != first.schedule), None)):
            raise ValueError(
                f"tables '{first.label}' and '{other.label}' have different schedules, and `consistent` loads them "
                "together. Set `schedule` only at the top level, or move one of them to another config"
            )
        if self.consistent and any(each.paused != first.paused for each in others):
            raise ValueError("`consistent` moves all tables or none. Set `paused` under `defaults`, or for no table")
        return self

    @model_validator(mode="after")
    def _skips_from_a_pattern(self) -> Self:
        if self.skip and not (self.patterns or self.source.has_many):
            raise ValueError("skip: applies only to patterns, and `tables` has none. Take the table off that list")
        return self

    def entry(self, name: str) -> Table:
        """Returns a pattern or a named table, as the file has it."""
        first, *others = self.called(name, self.entries)
        if others:
            raise ConfigError(f"'{name}' matches several tables of config '{self.name}'. Name one.")
        return first

    def called(self, name: str, tables: Sequence[Table]) -> list[Table]:
        """Returns a table for each target that the name or shell pattern stands for."""
        found = [table for table in tables if name == table.label] or [
            table
            for table in tables
            for known in {table.name.lower(), table.target, *([] if table.origin else [table.source.lower()])}
            if name.lower() == known or fnmatchcase(known, name.lower())
        ]
        if not found:
            listed = ", ".join([*dict.fromkeys(table.label for table in tables)][:20])
            raise ConfigError(f"Config '{self.name}' has no table '{name}'. It lists: {listed}.")
        return list({table.target: table for table in found}.values())
