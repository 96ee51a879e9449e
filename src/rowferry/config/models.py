"""What a config holds. The descriptions also feed the published JSON Schema."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

from more_itertools import map_reduce
from pydantic import Field, PrivateAttr, field_validator, model_validator

from rowferry.config import fields
from rowferry.config.patterns import finds, matches, skips, target_names
from rowferry.config.sources import Databases, SourceSection
from rowferry.config.tables import Section, Table, TableOptions, resolve_table
from rowferry.errors import ConfigError
from rowferry.names import WITHOUT_COMPANION, companion_name, origin_name, table_name

MAX_TABLES = 10_000
MAX_SOURCE_TABLES = 200_000  # on one server, in all of its sources together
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
        description="The longest a task, or a command's work on one table, may take.",
    )
    overdue_after: fields.Duration = Field(
        timedelta(hours=1), description="How long after its scheduled time a load may be missing before `status` fails."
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
    _found: tuple[Table, ...] = PrivateAttr(())
    _waiting: tuple[tuple[Table, str], ...] = PrivateAttr(())
    _loaded_targets: Mapping[str, str] = PrivateAttr({})
    _by_origin: dict[str | None, list[Table]] = PrivateAttr({})

    @field_validator("alerts", "defaults", mode="before")
    @classmethod
    def _may_be_left_empty(cls, value: Any) -> Any:
        return {} if value is None else value

    @cached_property
    def entries(self) -> tuple[Table, ...]:
        """The named tables and the patterns, as the file has them."""
        defaults, database = self.table_defaults, self.source.label
        return tuple(resolve_table(label, own, defaults, database) for label, own in self.listed_tables.items())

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
    def tables(self) -> tuple[Table, ...]:
        """The named tables and those that `finding` has found. Of many sources, all have to be found."""
        return self._found if self.source.has_many else self.named_tables + self._found

    @property
    def found(self) -> tuple[Table, ...]:
        return self._found

    @property
    def waiting(self) -> tuple[tuple[Table, str], ...]:
        """The tables that it matches and must not read yet, each with the reason. They are not among `tables`."""
        return self._waiting

    @property
    def writer(self) -> str:
        """Names it in the ledger."""
        return f"config '{self.name}'"

    def tables_of(self, origin: str | None) -> Sequence[Table]:
        return self._by_origin.get(origin, ()) if origin else self.tables

    def siblings_of(self, table: Table) -> Sequence[Table]:
        """The tables of its source. A pattern's table may be a named one, renamed, so it gets those lacking too."""
        own = self.tables_of(table.origin)
        if not (table.origin and table.pattern):
            return own
        labels = {each.label for each in own}
        lacking = (e for e in self.named_tables if e.label not in labels and table.database in self.databases_of(e))
        return [*own, *(entry.model_copy(update={"database": table.database}) for entry in lacking)]

    def databases_of(self, entry: Table) -> Databases:
        return self.source.databases if entry.database == self.source.label else Databases([entry.database])

    def reads_from(self, database: str) -> bool:
        return any(database in self.databases_of(entry) for entry in self._one_entry_for_each_database)

    @cached_property
    def _one_entry_for_each_database(self) -> tuple[Table, ...]:
        return tuple({each.database: each for each in self.entries}.values())

    def finding(self, present: Iterable[tuple[str, str]], conn_id: str | None = None) -> Self:
        """Returns the config with those of a server's tables, each a database and a name, that its entries match."""
        matched = self._matched(present)
        if len({name for _, name in matched}) > MAX_TABLES or len(matched) > MAX_SOURCE_TABLES:
            raise ConfigError(
                f"Config '{self.name}' matches over {MAX_TABLES:,} tables, or over {MAX_SOURCE_TABLES:,} in the "
                "sources of one server. Split it."
            )
        targets, found = self._targets_of(matched), []
        conn_id = conn_id or self.source.conn_ids[0]
        for (database, name), entry in sorted(matched.items()):
            update = {"database": database, "origin": origin_name(conn_id, database) if self.source.has_many else None}
            if entry.pattern:
                prefix = "" if entry.database == self.source.label else f"{database}."
                update |= {"label": prefix + name, "name": name, "target": targets[entry.database][name]}
            found.append(entry.model_copy(update=update))
        return self.holding(found)

    def holding(self, found: Iterable[Table], waiting: Iterable[tuple[Table, str]] = ()) -> Self:
        """Returns a copy that has found these tables, of which some may be waiting."""
        return self.model_copy().keep(found, waiting, self._loaded_targets)

    def keeping_targets(self, loaded: Mapping[str, str]) -> Self:
        """Returns a copy whose patterns give these tables, by `owner_name`, the targets that they have."""
        return self.model_copy().keep(self._found, self._waiting, loaded)

    def keep(self, found: Iterable[Table], waiting: Iterable[tuple[Table, str]], loaded: Mapping[str, str]) -> Self:
        """Completes a new copy."""
        self._waiting, self._loaded_targets = tuple(waiting), loaded
        held = {table.source for table, _ in self._waiting}
        self._found = tuple(table for table in found if table.source not in held)
        self._by_origin = map_reduce(self._found, lambda table: table.origin)
        return self

    def skipped_among(self, present: Iterable[tuple[str, str]]) -> list[Table]:
        """Returns the patterns' tables that `skip` leaves out by name, and not with their whole source."""
        named, tables = {table.name.lower() for table in self.named_tables}, []
        for database, name in present:
            entry = next((e for e in self.patterns if finds(e.name, name) and database in self.databases_of(e)), None)
            is_source_skipped = self.source.has_many and self.skips_source_of(database, name)
            if entry and self.skips(database, name) and not (is_source_skipped or name.lower() in named):
                origin = origin_name(self.source.conn_ids[0], database) if self.source.has_many else None
                tables.append(entry.model_copy(update={"database": database, "name": name, "origin": origin}))
        return tables

    def name_found_in(self, source: str) -> str | None:
        """Takes `database.table` of a lone source. Returns the table's name, if a pattern matches it."""
        names = ((each, source.removeprefix(f"{each.database}.")) for each in self.patterns)
        return next((name for each, name in names if name != source and finds(each.name, name)), None)

    def skips(self, database: str, name: str) -> bool:
        return any(skips(each, database, name) for each in self.skip)

    def skips_source_of(self, database: str, name: str) -> bool:
        """A table that the config names is skipped only together with its database, as in `tenant_7.*`."""
        return any("." in each and matches(each, f"{database}.{name}") for each in self.skip)

    def _matched(self, present: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Table]:
        """Maps each table to its entry. A named one wins over a pattern; with one source, it need not be found."""
        named, matched = defaultdict[str, list[Table]](list), {}
        for entry in self.named_tables:
            named[entry.name.lower()].append(entry)
        for database, name in present:
            entries = (*named.get(name.lower(), ()), *(each for each in self.patterns if finds(each.name, name)))
            match next((each for each in entries if database in self.databases_of(each)), None):
                case Table(pattern=str()) as entry if not self.skips(database, name):
                    matched[database, name] = entry
                case Table(pattern=None) as entry if self.source.has_many and not self.skips_source_of(database, name):
                    matched[database, entry.name] = entry
        return matched

    def _targets_of(self, matched: dict[tuple[str, str], Table]) -> dict[str, dict[str, str]]:
        """Names the targets of the patterns' tables, by the pattern's database and the table's name."""
        names: dict[str, set[str]] = {each.database: set() for each in self.patterns}
        for (_, name), entry in matched.items():
            if entry.pattern:
                names[entry.database].add(name)
        taken, history = {table.target for table in self.named_tables}, any(each.history for each in self.entries)
        targets, loaded = {}, {database: self._loaded_among(database, found) for database, found in names.items()}
        taken.update(target for each in loaded.values() for target in each.values())
        for database, found in names.items():
            targets[database] = target_names(sorted(found), taken, history=history, loaded=loaded[database])
            taken.update(targets[database].values())
        return targets

    def _loaded_among(self, database: str, names: Iterable[str]) -> dict[str, str]:
        owners = {name: f"{'*' if self.source.has_many else database}.{name}" for name in names}
        return {name: self._loaded_targets[owner] for name, owner in owners.items() if owner in self._loaded_targets}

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
        return self

    @model_validator(mode="after")
    def _skips_from_a_pattern(self) -> Self:
        if self.skip and not (self.patterns or self.source.has_many):
            raise ValueError("skip: applies only to patterns, and `tables` has none. Take the table off that list")
        return self

    def select(self, names: Names = None, sources: Names = None) -> tuple[Table, ...]:
        """The tables that `--table` names, by label, source, target or shell pattern, in the sources of `--source`."""
        if not self.tables and self.waiting:
            raise ConfigError(self.waiting[0][1])
        if not self.tables:
            raise ConfigError(f"No table matches the patterns of config '{self.name}'. Check them, and the grants.")
        tables = self.tables
        if names is not None:
            targets = {table.target for name in _listed(names, "tables") for table in self._matching(name, tables)}
            tables = tuple(table for table in tables if table.target in targets)
        if sources is not None:
            origins = {table.origin for name in _listed(sources, "sources") for table in self._from(name, tables)}
            tables = tuple(table for table in tables if table.origin in origins)
        return tables

    def waiting_among(self, names: Names = None, sources: Names = None) -> list[tuple[Table, str]]:
        """A call for some tables or sources hears only of the waiting ones that it matches."""

        def is_among(given: Names, *known: str | None) -> bool:
            patterns = [given] if isinstance(given, str) else given
            return patterns is None or any(matches(each, name) for each in patterns for name in filter(None, known))

        return [
            (table, reason)
            for table, reason in self.waiting
            if is_among(names, table.label, table.target) and is_among(sources, table.origin, table.database)
        ]

    def table(self, name: str, source: str | None = None) -> Table:
        first, *others = self.select(name, source)
        if any(other.target != first.target for other in others):
            raise ConfigError(f"'{name}' matches several tables of config '{self.name}'. Name one.")
        if others:
            raise ConfigError(f"Several sources have '{name}'. Name one, as in --source {first.origin}.")
        return first

    def entry(self, name: str) -> Table:
        """Returns a pattern or a named table, as the file has it."""
        first, *others = self._matching(name, self.entries)
        if others:
            raise ConfigError(f"'{name}' matches several tables of config '{self.name}'. Name one.")
        return first

    def _matching(self, name: str, tables: Sequence[Table]) -> list[Table]:
        found = [table for table in tables if name == table.label] or [
            table
            for table in tables
            for known in {table.name.lower(), table.target, *([] if table.origin else [table.source.lower()])}
            if name.lower() == known or fnmatchcase(known, name.lower())
        ]
        for table, reason in self.waiting if not found else ():
            if name.lower() in (table.label.lower(), table.target):
                raise ConfigError(reason)
        if not found:
            listed = ", ".join([*dict.fromkeys(table.label for table in tables)][:20])
            raise ConfigError(f"Config '{self.name}' has no table '{name}'. It lists: {listed}.")
        return list({table.target: table for table in found}.values())

    def _from(self, source: str, tables: Sequence[Table]) -> list[Table]:
        if not self.source.has_many:
            raise ConfigError(f"Config '{self.name}' has only one source. Leave out --source.")
        found = [table for table in tables if source in (table.origin, table.database)] or [
            table for table in tables if matches(source, str(table.origin)) or matches(source, table.database)
        ]
        if not found:
            listed = ", ".join([*dict.fromkeys(str(table.origin) for table in tables)][:20])
            raise ConfigError(f"No source '{source}' of config '{self.name}' has these tables. These do: {listed}.")
        return found


def _listed(names: Sequence[str] | str, what: str) -> Sequence[str]:
    if not names:
        raise ConfigError(f"The list of {what} is empty. Name some, or give None for all.")
    return [names] if isinstance(names, str) else names
