"""Chooses, for each table of a live database, the options with which it replicates safely."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial

from more_itertools import padded

from rowferry import names, survey
from rowferry.binlog.server import LogServer
from rowferry.binlog.settings import LogSettings, try_dump
from rowferry.config import Config
from rowferry.config.patterns import matches, target_names
from rowferry.config.tables import Table, TableOptions, resolve_table
from rowferry.connections import Connections
from rowferry.errors import ConfigError, RowferryError
from rowferry.extract.describe import describe
from rowferry.extract.log_source import LogSource
from rowferry.init.cursor_choice import CursorChoice, choose_cursor
from rowferry.model.layout import SourceTable, table_layout
from rowferry.model.mysql_types import BINARY_STRING_TYPES, SourceColumn, rule_for
from rowferry.model.sensitive import Sensitivity, sensitivity
from rowferry.mysql import catalog
from rowferry.mysql.session import Source
from rowferry.retries import outcome_of

SCHEDULE = "@daily"


@dataclass(frozen=True)
class TableProposal:
    name: str
    label: str
    target: str
    reason: str
    cursor: str | None = None
    fallback_cursor: str | None = None  # for rows in which `cursor` is NULL or zero
    cursor_is_wall_clock: bool = False
    key: tuple[str, ...] = ()
    key_is_primary: bool = True
    exclude: dict[str, str] = field(default_factory=dict)  # with the reason for each
    sensitive: dict[str, Sensitivity] = field(default_factory=dict)
    as_text: tuple[str, ...] = ()
    long_columns: tuple[str, ...] = ()  # which may hold more than Redshift can
    follows_log: bool = False

    @property
    def mode(self) -> str:
        return "binlog" if self.follows_log else "upsert" if self.cursor else "replace"

    @property
    def cursors(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.cursor, self.fallback_cursor)))

    def without_cursor(self, reason: str) -> "TableProposal":
        return replace(self, cursor=None, fallback_cursor=None, cursor_is_wall_clock=False, reason=reason)

    def configured(self, database: str) -> Table:
        chosen = {"mode": self.mode, "cursor": self.cursors, "key": self.key, "exclude": tuple(self.exclude)}
        own = TableOptions.model_validate(chosen | {"target": self.target, "as_text": self.as_text})
        return resolve_table(self.label, own, TableOptions.model_construct(), database)

    @property
    def personal_columns(self) -> list[str]:
        """The columns that look sensitive but are not excluded."""
        return [name for name in self.sensitive if name not in self.exclude]


@dataclass(frozen=True)
class Proposal:
    tables: tuple[TableProposal, ...]
    left_out: dict[str, str]  # with the reason for each
    timezone: str
    server_zone: str
    no_binlog_because: tuple[str, ...]  # what keeps every table from that mode, each with its cure
    skip: tuple[str, ...] | None  # what a pattern for all tables has to leave out; None if only some are wanted


def database_to_survey(source: Source, config: Config) -> str:
    """Of many, the largest stands for all: it shows best which tables are too large to copy whole."""
    if not config.source.has_many:
        return config.source.label
    sizes = survey.database_sizes(source)
    if not (found := [name for name in sizes if name in config.source.databases]):
        raise ConfigError(f"No database with a table matches '{config.source.label}'. Check it, and the grants.")
    return max(found, key=sizes.__getitem__)


def propose(
    connections: Connections,
    source: Source,
    database: str,
    wanted: Sequence[str],
    unwanted: Sequence[str],
    *,
    use_log: bool,
) -> Proposal:
    is_view = catalog.list_tables(source, database)
    chosen = _choose(database, is_view, wanted, unwanted)
    left_out = {
        name: "It is a view. Name it with --table to copy it."
        for name in chosen
        if is_view[name] and name not in wanted
    }
    zone = survey.server_zone(source)
    zone_name, fixed_dates = zone.standard_name(), survey.columns_with_fixed_dates(source, database)
    server, obstacles = _usable_log(connections, source) if use_log else (None, ())
    tables = []
    for name, target in target_names([name for name in chosen if name not in left_out]).items():
        try:
            described = catalog.describe_table(source, database, name)
            fixed = {column for table, column in fixed_dates if table == name}
            is_small = partial(survey.is_small, source, database, name)
            holds_text = partial(survey.holds_text, source, database, name)
            polled = propose_table(described, target, fixed, is_small, holds_text, zone_is_known=bool(zone_name))
            proposed = _from_log(connections, server, database, polled) if server else polled
            tables.append(_with_cursor_checked(connections, source, database, proposed))
        except RowferryError as error:
            if error.retryable:
                raise
            left_out[name] = str(error)
    if not tables:
        why = next((f" '{name}': {reason}" for name, reason in left_out.items()), " Check --database and the patterns.")
        raise ConfigError(f"Database '{database}' has no table to replicate.{why}")
    needs_zone = any(table.cursor_is_wall_clock for table in tables)
    timezone = zone_name if needs_zone and zone_name else "UTC"
    skip = None if wanted else _skipping(is_view, {table.name for table in tables}, unwanted)
    return Proposal(tuple(tables), left_out, timezone, zone.name, obstacles, skip)


def _skipping(is_view: Mapping[str, bool], proposed: Collection[str], unwanted: Sequence[str]) -> tuple[str, ...]:
    """Keeps the user's patterns, for tables to come, and names whatever else was left out."""
    patterns = [each for each in unwanted if "*" in each]
    others = (name for name in is_view if name not in proposed and not is_view[name])
    return (*patterns, *(name for name in others if not any(matches(each, name) for each in patterns)))


def _usable_log(connections: Connections, source: Source) -> tuple[LogServer | None, tuple[str, ...]]:
    """Returns the server if its log will do, and otherwise why not."""
    try:
        settings = LogSettings.of(source)
        server = LogServer.of(settings.source)
        try_dump(connections, server)
        server.check_has_no_filter()
    except RowferryError as error:
        if error.retryable:
            raise
        return None, (str(error),)
    advice = (
        *settings.on_rows("binlog_format", "binlog_row_image"),
        settings.on_retention(settings.retention(), SCHEDULE),
    )
    obstacles = tuple(str(each) for each in advice if each)
    return None if obstacles else server, obstacles


def _from_log(connections: Connections, server: LogServer, database: str, polled: TableProposal) -> TableProposal:
    followed = replace(polled.without_cursor(""), follows_log=True)
    table = followed.configured(database)
    try:
        described = describe(server.source, connections, table, [table], "UTC", mask_secret="")
        cascades = LogSource.of(server, described).unlinked
    except RowferryError as error:
        if error.retryable:
            raise
        cause = str(error).removeprefix(f"tables.{table.label}: ")
        return replace(polled, reason=f"Not `binlog`: {cause} {polled.reason}")
    if not cascades:
        return followed
    cost = f"Each run that meets {survey.cascades_in_words(cascades)} may resync it, since they cascade."
    return replace(followed, reason=cost)


def _with_cursor_checked(
    connections: Connections, source: Source, database: str, table: TableProposal
) -> TableProposal:
    """A column that is named like a time may hold something else."""
    if not table.cursor:
        return table
    configured = table.configured(database)
    described = describe(source, connections, configured, [configured], "UTC", mask_secret="")
    if described.unclear_cursors or isinstance(outcome_of(described.check_cursor), RowferryError):
        return table.without_cursor(f"{' or '.join(table.cursors)} holds values that do not look like times.")
    return table


def _choose(database: str, present: Collection[str], wanted: Sequence[str], unwanted: Sequence[str]) -> list[str]:
    def matching(pattern: str) -> set[str]:
        found = {pattern} if pattern in present else {n for n in present if fnmatchcase(n.lower(), pattern.lower())}
        if not found:  # a misspelt --exclude-table would otherwise copy the table that it meant to exclude
            listed = ", ".join(sorted(present)[:20]) or "none that the connection's user may read"
            raise ConfigError(f"No table of database '{database}' matches '{pattern}'. It has: {listed}.")
        return found

    chosen = set().union(*map(matching, wanted)) if wanted else set(present)
    return sorted(chosen.difference(*map(matching, unwanted)))


def propose_table(
    table: SourceTable,
    target: str,
    fixed: Collection[str],
    is_small: Callable[[], bool],
    holds_text: Callable[[SourceColumn], bool],
    *,
    zone_is_known: bool,
) -> TableProposal:
    """`fixed` names the columns whose default is a constant date. Raises if the table cannot be replicated at all."""
    sensitive = {column.name: kind for column in table.columns if (kind := sensitivity(column, table.name))}
    exclude = {name: "likely a credential or card data" for name, kind in sensitive.items() if kind == "secret"}
    exclude |= _unusable_columns(table.columns)
    columns = [column for column in table.columns if column.name not in exclude]
    key = _key(table, columns)
    choice = CursorChoice((), "No primary key, or unique index on NOT NULL columns, identifies a row.")
    if key:
        choice = choose_cursor(table.name, columns, fixed, zone_is_known, is_small)
    cursor, fallback_cursor = padded((column.name for column in choice.columns), n=2)
    as_text = tuple(c.name for c in columns if c.data_type in BINARY_STRING_TYPES and holds_text(c))
    proposal = TableProposal(
        name=table.name,
        label=f"{table.database}.{table.name}" if "." in table.name else table.name,
        target=target,
        reason=choice.reason,
        cursor=cursor,
        fallback_cursor=fallback_cursor,
        cursor_is_wall_clock=choice.is_in_servers_zone,
        as_text=as_text,
        long_columns=tuple(column.name for column in columns if _may_be_too_long(column)),
        key=key,
        key_is_primary=key == table.primary_key,
        exclude=exclude,
        sensitive=sensitive,
    )
    table_layout(proposal.configured(table.database), table, "UTC")
    return proposal


def _may_be_too_long(column: SourceColumn) -> bool:
    if column.data_type == "text":  # its 65,535 bytes may be more in UTF-8
        return not (column.charset or "").startswith(("utf8", "ascii"))
    return column.data_type in ("mediumtext", "longtext", "json", "mediumblob", "longblob")


def _unusable_columns(columns: Sequence[SourceColumn]) -> dict[str, str]:
    reasons, taken = {}, set()
    for column in columns:
        name = names.column_name(column.name)
        if rule_for(column) is None:
            reasons[column.name] = f"the type {column.data_type} has no exact place in Redshift"
        elif name.startswith(names.OWN_PREFIX):
            reasons[column.name] = f"names that begin with {names.OWN_PREFIX} are reserved"
        elif name in taken:
            reasons[column.name] = "another column has the same name in Redshift"
        else:
            taken.add(name)
    return reasons


def _key(table: SourceTable, columns: Sequence[SourceColumn]) -> tuple[str, ...]:
    usable = {column.name for column in columns if not column.nullable}
    keys = [index for index in table.indexes if index.unique and set(index.columns) <= usable]
    return min(keys, key=lambda index: (index.name != "PRIMARY", len(index.columns))).columns if keys else ()
