"""What `doctor` tests on the MySQL side: the tables, their cursors and the time zone."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from more_itertools import map_reduce

from rowferry import survey
from rowferry.config import Table
from rowferry.config.patterns import skips
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Catalog
from rowferry.doctor import encryption
from rowferry.doctor.checks import Address, Findings
from rowferry.doctor.log_checks import examine_log
from rowferry.errors import ConfigError, RowferryError
from rowferry.extract.table import DescribedTable
from rowferry.folding import some_of
from rowferry.load.result import held_back
from rowferry.mysql import queries
from rowferry.mysql.catalog import list_tables
from rowferry.mysql.session import all_of, quote
from rowferry.planning import targets
from rowferry.planning.past import describe_table
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of

_OTHER_TABLES_SHOWN = 100


def examine_sources(
    found: Catalog, tables: Sequence[Table], address_of: Callable[[str], Address | None], findings: Findings
) -> list[DescribedTable]:
    """Returns the tables that can be read."""
    if not found.config.source.has_many:
        return SourceChecks(found, found.config.source.conn_ids[0], address_of, findings).examine(tables)
    missed = map_reduce((each for each in tables if each.id in found.absences), lambda each: found.absences[each.id])
    for why, some in missed.items():
        if isinstance(why, RowferryError):
            findings.fail("Sources", why)
        else:
            others = f" So it is with {len(some) - 1:,} more." if some[1:] else ""
            findings.warn("Sources", in_words(some[0], why) + others)
    described = []
    for conn_id, own in map_reduce(found.present(tables), lambda table: table.conn_id).items():
        findings.ok("Sources", f"on '{conn_id}': {some_of([table.database for table in own])}")
        described += SourceChecks(found, conn_id, address_of, findings.apart()).examine(own)
    return described


class SourceChecks:
    def __init__(
        self, found: Catalog, conn_id: str, address_of: Callable[[str], Address | None], findings: Findings
    ) -> None:
        self.found, self.config, self.tables = found, found.config, found.present_on(conn_id)
        self.source = partial(found.servers.source, conn_id)
        self.address_of, self.findings = address_of, findings

    def examine(self, tables: Sequence[Table]) -> list[DescribedTable]:
        """Returns the tables that can be read."""
        findings = self.findings
        with findings.trying("MySQL"), self.source() as source:
            findings.ok("MySQL", survey.who_and_where(source))
            encryption.of_mysql(findings, source, self.address_of(source.conn_id))
        if not findings.passed("MySQL"):
            findings.skip("Source tables", "Cursor index", "Time zone", needs="MySQL")
            return []
        described, states = [], outcome_of(partial(targets.inspected, self.found, tables), RowferryError)
        for table in tables:
            with findings.trying("Source tables"):
                state = None if isinstance(states, RowferryError) else states.get(table.id)
                known = state if isinstance(state, TargetState) else None  # Redshift has checks of its own
                each = describe_table(self.found, table, known, reads_values=bool(known))
                with self.source() as source:
                    source.rows(f"{queries.select(each.layout, each.relation, all_of(table.where))} LIMIT 0")
                described.append(each)
        if not described:
            findings.skip("Cursor index", "Time zone", needs="a source table")
            return []
        findings.ok("Source tables", f"{len(described)} of {len(tables)} can be read as configured")
        if partly := [each.table.label for each in described if each.catalog.may_have_unseen_columns]:
            findings.warn(
                "Source columns",
                f"The connection's user has grants on single columns of {some_of(partly)}. Any others, and any that "
                "are added later, are not copied. To copy them, grant SELECT on the table.",
            )
        for each in described:
            for warning in (*map(held_back, each.held_back), *each.warnings):
                findings.warn("Source columns", f"{each.table.label}: {warning}")
        with findings.trying("Other tables"):
            self._other_tables({each.table.database for each in described})
        if followed := [each for each in described if each.table.follows_log]:
            examine_log(findings, self.found, followed)
        self._cursors([each for each in described if not each.table.follows_log])
        with findings.trying("Time zone"):
            self._time_zone(described)
        return described

    def _other_tables(self, databases: Collection[str]) -> None:
        copied = {f"{table.database}.{table.name}".lower() for table in self.tables}
        with self.source() as source:
            present = [(each, name) for each in sorted(databases) for name in list_tables(source, each)]
        others = [
            name if database in self.config.source.databases else f"{database}.{name}"
            for database, name in present
            if f"{database}.{name}".lower() not in copied and not self.config.skips(database, name)
        ]
        used = {table.pattern for table in self.tables}
        for pattern in (each.label for each in self.config.patterns if each.label not in used):
            self.findings.warn("Other tables", f"No table matches '{pattern}' yet. Check its spelling.")
        for name in self.config.skip:
            if "*" not in name and not any(skips(name, *table) for table in present):
                self.findings.warn("Other tables", f"`skip` names '{name}', and there is none. Check its spelling.")
        self.findings.ok("Other tables", f"not copied: {some_of(others, _OTHER_TABLES_SHOWN)}" if others else "none")

    def _cursors(self, described: Sequence[DescribedTable]) -> None:
        bare, standing = {}, []
        for each in described:
            leading = {index.columns[0] for index in each.catalog.indexes if index.ordered}
            cursor = [column.source for column in each.layout.cursor.columns] if each.layout.cursor else []
            cursor += [each.layout.id_cursor.source.name] if each.layout.id_cursor else []
            with self.findings.trying("Cursor"):
                _check_cursor_is_clear(each)
            if cursor and cursor[0] not in leading:
                label = each.table.source if each.table.origin else each.table.label
                bare[label] = f"ALTER TABLE {each.relation} ADD INDEX ({quote(cursor[0])});"
            moving = [c.name for c in each.catalog.columns if c.name in cursor and "on update" in c.extra]
            if moving and each.layout.window_cursor:
                self.findings.warn(
                    "Cursor",
                    f"{each.table.label}: '{moving[0]}' changes on update, so mode `window` would take each updated "
                    "row for a deleted one and a new one. Use `upsert`, or a cursor that never changes.",
                )
            elif not moving and each.layout.by_key:
                standing.append(f"{each.table.label} ({cursor[0]})")
        if standing:
            self.findings.warn(
                "Cursor",
                f"MySQL does not move the cursor of {some_of(standing)} when a row is updated. Unless every writer "
                "does, or rows never change, runs miss updates until the next `verify --repair`. Use a column with "
                "ON UPDATE CURRENT_TIMESTAMP, or mode `replace`, which discards the rows that only Redshift has.",
            )
        if bare:
            self.findings.warn(
                "Cursor index",
                f"No index begins with the cursor of {some_of(list(bare))}, so each run scans the whole table. "
                "Where that is slow, add one:",
                list(bare.values()),
            )
        else:
            self.findings.ok("Cursor index", "no cursor lacks one")

    def _time_zone(self, described: Sequence[DescribedTable]) -> None:
        zoneless = [
            each.table.label
            for each in described
            if each.layout.cursor and any(kind.depends_on_zone for kind in each.layout.cursor.kinds)
        ]
        with self.source() as source:
            server = survey.server_zone(source)
        ours = self.config.timezone
        if server.keeps_time_with(self.config.zone):
            self.findings.ok("Time zone", f"{ours}, as on the server")
        elif not zoneless:
            self.findings.ok("Time zone", f"{ours}; no cursor depends on the server's ({server.name})")
        else:  # only a warning, since an application may well write in a zone of its own
            self.findings.warn(
                "Time zone",
                f"The config says {ours} and the MySQL server {server.name}. The cursor of {some_of(zoneless)} carries "
                f"no zone, so days would be cut at the wrong hour. Unless it is written in {ours}, set "
                f"`timezone: {server.standard_name() or '<its zone>'}`.",
            )


def _check_cursor_is_clear(described: DescribedTable) -> None:
    for name in described.unclear_cursors:
        raise ConfigError(
            f"tables.{described.table.label}.cursor: the values of '{name}' do not look like times since "
            "1970 in one unit. Set `cursor_unit` to `seconds`, `milliseconds` or `microseconds`, or to "
            "`id` if each new row gets a higher number."
        )
    described.check_cursor()
