"""What a config holds. The descriptions also feed the published JSON Schema."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, field_validator, model_validator

from rowferry.config import fields
from rowferry.config.patterns import matches, target_names
from rowferry.errors import ConfigError
from rowferry.names import WITHOUT_COMPANION, Companion, column_name, companion_name, companions_for, digest, table_name

MAX_TABLES = 10_000
MAX_INHERITED_NAMES = 2_000_000
_COMBINED_LISTS = ("exclude", "include", "as_boolean", "as_text", "as_super")

Hiding = Literal["exclude", "null", "hash"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_min_length=1)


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


class TableOptions(Section):
    mode: fields.Mode | None = Field(None, description="By default `upsert` if there is a cursor, else `replace`.")
    cursor: fields.Names = Field((), description="The column that dates a row; of a list, the first non-NULL counts.")
    cursor_unit: fields.CursorUnit | None = Field(
        None, description="What an integer cursor counts, where its values leave that unclear."
    )
    key: fields.Names = Field((), description="The columns that identify a row; by default the primary key.")
    target: str | None = Field(None, description="The table in Redshift; by default the source's name in lower case.")
    lookback: fields.Duration = Field(timedelta(hours=1), description="How far back each run reads for late commits.")
    deletes: fields.Deletes = Field("archive", description="What happens to rows that left the source.")
    history: bool = Field(False, description="Keep every version of each row in <target>_history.")
    keep_history: fields.Duration | None = Field(
        None, description="How long past versions and archived rows stay; by default for ever."
    )
    on_unfit: fields.OnUnfit = Field("fail", description="What happens to a value that Redshift cannot hold.")
    allow_empty: bool = Field(
        False, description="Let the target be emptied: by an empty source in `replace` mode, or by a TRUNCATE."
    )
    columns: fields.Names | None = Field(None, description="Copy only these columns, whatever is added later.")
    include: fields.Names = Field((), description="New columns to copy although they look like credentials.")
    exclude: fields.Names = Field((), description="Columns that never leave MySQL.")
    mask: dict[str, fields.Mask] = Field({}, description="Columns that arrive as NULL or as a keyed hash.")
    where: str | None = Field(None, description="A MySQL condition; only matching rows are copied.")
    as_boolean: fields.Names = Field((), description="Integer columns of 0 and 1 that become BOOLEAN.")
    as_text: fields.Names = Field((), description="Binary columns that hold UTF-8, and become VARCHAR.")
    as_super: fields.Names = Field((), description="JSON columns that also get a SUPER column beside their text.")
    distkey: str | None = Field(None, description="The distribution key of a new table; by default the key.")
    sortkey: fields.Names = Field((), description="The sort key of a new table; by default the key or the cursor.")
    readers: int = Field(1, ge=1, le=64, description="Key ranges that one process reads at once, each in a snapshot.")
    shards: int = Field(1, ge=1, le=256, description="Key ranges that run as mapped Airflow tasks.")
    wait_for: fields.Names = Field((), description="DAGs whose run of the same day must succeed first.")
    verify_schedule: fields.Schedule = Field("0 0 * * 0", description="When verify-and-repair runs; null for never.")

    @field_validator("keep_history")
    @classmethod
    def _keeps_something(cls, value: timedelta | None) -> timedelta | None:
        if value == timedelta(0):
            raise ValueError("0 would discard everything at once. To keep all, leave the option out")
        return value

    @field_validator("columns")
    @classmethod
    def _names_a_column(cls, value: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if value == ():
            raise ValueError("names no column. To copy all, leave the option out")
        return value

    @field_validator("mask", mode="before")
    @classmethod
    def _mask_is_a_mapping(cls, value: Any) -> Any:
        if isinstance(value, list | str):
            raise ValueError("say how each column is masked, as in {email: hash, phone: null}")
        return value or {}


class Table(TableOptions):
    """One table, with the config's defaults filled in."""

    label: str
    database: str
    name: str
    mode: fields.Mode
    target: str
    shared_columns: frozenset[str] = frozenset()  # named only under `defaults` or a pattern, so they may be absent
    pattern: str | None = None  # the label of the pattern that this is, or that found it

    @property
    def source(self) -> str:
        return f"{self.database}.{self.name}"

    @property
    def repair_schedule(self) -> str | None:
        """When verify-and-repair runs. None for a `replace` table, which every run copies in full."""
        return None if self.mode == "replace" else self.verify_schedule

    @property
    def follows_log(self) -> bool:
        return self.mode == "binlog"

    @property
    def companions(self) -> list[Companion]:
        return companions_for(self.deletes, self.history)

    @property
    def hidden(self) -> dict[str, Hiding]:
        """Maps each excluded or masked column, by its Redshift name, to how it is hidden."""
        masked: dict[str, Hiding] = {column_name(name): how for name, how in self.mask.items()}
        return masked | dict.fromkeys(map(column_name, self.exclude), "exclude")

    def without_unlisted(self, present: Iterable[str]) -> "Table":
        """Returns the table with those of the columns excluded that its `columns` do not name."""
        if not self.columns:
            return self
        listed = {*map(column_name, (*self.columns, *self.exclude))}
        unlisted = (name for name in present if column_name(name) not in listed)
        return self.model_copy(update={"exclude": (*self.exclude, *unlisted)})


def hiding_digest(hidden: dict[str, Hiding]) -> str | None:
    return digest(sorted(hidden.items()), length=16) if hidden else None


def _split(label: str, database: str) -> tuple[str, str]:
    if label.startswith(f"{database}."):  # which may itself hold a dot
        name = label.removeprefix(f"{database}.")
    else:
        database, name = label.split(".", 1) if "." in label else (database, label)
    if not (database and name):
        raise ValueError(f"tables.{label}: is not a table's name. Write `table` or `database.table`")
    return database, name


def _columns_named(options: TableOptions) -> set[str]:
    return set(options.mask).union(*(getattr(options, name) for name in _COMBINED_LISTS))


def resolve_table(label: str, own: TableOptions | None, defaults: TableOptions, database: str) -> Table:
    own = own or TableOptions.model_construct()
    options = {
        name: getattr(own if name in own.model_fields_set else defaults, name) for name in TableOptions.model_fields
    }
    # These are merged, not overridden, so a table's own list cannot unhide a column that the defaults hide.
    options |= {name: (*getattr(defaults, name), *getattr(own, name)) for name in _COMBINED_LISTS}
    options["mask"] = defaults.mask | own.mask
    pattern = label if "*" in label and not options["target"] else None
    shared = (
        _columns_named(defaults) | _columns_named(own) if pattern else _columns_named(defaults) - _columns_named(own)
    )
    database, name = _split(label, database)
    if pattern and "*" in database:
        raise ValueError(f"tables.{label}: only the table's name may have a *. Write a pattern for each database")
    mode = options["mode"] = options["mode"] or ("upsert" if options["cursor"] else "replace")
    if (mode, options["deletes"]) == ("replace", "archive"):  # each run discards what the source lacks
        options["deletes"] = "remove"
    if mode in ("replace", "binlog"):
        options["cursor"] = ()
    elif not options["cursor"]:
        raise ValueError(f"tables.{label}: mode '{mode}' needs a `cursor`. Name the column that dates a row")
    try:
        options["target"] = table_name(options["target"] or name)
    except ValueError as error:
        raise ValueError(f"tables.{label}: {error} with `target`") from None
    return Table.model_construct(
        label=label, database=database, name=name, shared_columns=frozenset(shared), pattern=pattern, **options
    )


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
                for pattern in (
                    each for each in self.patterns if each.database == database and matches(each.name, name)
                ):
                    matched[database].setdefault(name, pattern)
        if sum(map(len, matched.values())) > MAX_TABLES:
            raise ConfigError(f"The patterns of config '{self.name}' match over {MAX_TABLES:,} tables. Split it.")
        config, history = self.model_copy(), any(each.history for each in self.entries)
        config._present, config._found = present, ()
        for database, patterns in matched.items():
            prefix = "" if database == self.source.database else f"{database}."
            targets = target_names(sorted(patterns), {table.target for table in config.tables}, history=history)
            config._found += tuple(
                patterns[name].model_copy(update={"label": prefix + name, "name": name, "target": target})
                for name, target in targets.items()
            )
        return config

    def skips(self, database: str, name: str) -> bool:
        return any(matches(each, name) or matches(each, f"{database}.{name}") for each in self.skip)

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
