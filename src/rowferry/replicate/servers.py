"""A config's MySQL servers, and which of its sources they have now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Literal, TypeVar

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import AccessError, ConfigError, RowferryError, StoppedError, TransientError
from rowferry.load.result import Result
from rowferry.names import origin_name
from rowferry.plan.ownership import is_same_source
from rowferry.redshift import ledger
from rowferry.redshift.target import TargetState
from rowferry.replicate import targets
from rowferry.replicate.plan import owner_of
from rowferry.replicate.replicator import Replicator
from rowferry.retries import with_retries

LONGEST_LISTING = timedelta(minutes=2)  # the other servers wait for it
SERVERS_AT_ONCE = 16

# Why a source's table cannot be read: it has rows in the target and has left MySQL, it never was there, or a fault.
Absence = Literal["vanished", "absent"] | RowferryError
Outcome = TypeVar("Outcome")


class Servers:
    def __init__(self, config: Config, connections: Connections) -> None:
        self.first = Replicator(config, connections)
        self.all = [self.first, *(Replicator(config, connections, id, self.first) for id in config.source.conn_ids[1:])]
        self.absences: dict[str, Absence] = {}  # by the table's id
        self._of_all = config

    @property
    def config(self) -> Config:
        """Has the tables that `find_tables` has found, and those that it has missed."""
        return self._of_all if self._of_all.source.has_many else self.first.config

    def close(self) -> None:
        for steps in self.all:
            steps.close()

    def of(self, table: Table) -> Replicator:
        return next(steps for steps in self.all if table.is_on(steps.conn_id))

    def forget(self) -> None:
        """Has the next call look at the ledger again, though MySQL has the same tables."""
        for steps in self.all:
            steps.discovery.forget()

    def find_tables(self, *, records: bool = False) -> Config:
        """With many sources, a server that is down raises nothing: its tables are among the `absences`."""
        if not self.config.source.has_many:
            return self.first.find_tables(records=records)
        outages = waiting.together([partial(_find_tables, steps, records) for steps in self.all], SERVERS_AT_ONCE)
        with self.first.warehouse() as warehouse:
            loaded = with_retries(lambda: ledger.loaded_sources(warehouse, self.config.target.schema_name))
        present, missed, held = list[Table](), list[tuple[Table, Absence]](), list[tuple[Table, str]]()
        for steps, outage in zip(self.all, outages, strict=True):
            known = _loaded_tables(steps, loaded)
            present += () if outage else steps.config.tables
            missed += ((each, outage) for each in known or _stand_ins(steps)) if outage else _missed(steps, known)
            held += () if outage else steps.config.waiting
        if not any(outages):
            vanished = (each for each, why in missed if why == "vanished")
            missed += _named_in_vain(self.all, [*present, *vanished, *(table for table, _ in held)])
        missed += told_apart_only_by_case(present)
        self.absences = {table.id: why for table, why in missed}
        tables = {table.id: table for table in (*present, *(table for table, _ in missed))}
        self._of_all = self._of_all.holding(tables.values(), held)
        return self._of_all

    def on_each(
        self, tables: Sequence[Table], work: Callable[[Replicator, Sequence[Table]], Mapping[str, Outcome]]
    ) -> dict[str, Outcome]:
        """Has each server work on those of the tables that it has, at the same time. Returns the outcomes by id."""
        shares = map_reduce((table for table in tables if table.id not in self.absences), self.of)
        calls = [partial(work, steps, own) for steps, own in shares.items()]
        found = waiting.together(calls, SERVERS_AT_ONCE) if calls[1:] else [call() for call in calls]
        return {id: outcome for each in found for id, outcome in each.items()}

    def lacks(self, table: Table) -> bool:
        """Whether the table is not in MySQL, as opposed to being out of reach."""
        return self.absences.get(table.id) in ("vanished", "absent")

    def absences_among(self, tables: Sequence[Table]) -> dict[str, Absence]:
        return {table.id: self.absences[table.id] for table in tables if table.id in self.absences}

    def record_failures(self, outcomes: Mapping[str, object]) -> None:
        """Records none for a table that only stands in for unknown ones."""
        failed = ((each, outcomes.get(each.id)) for each in self.config.tables if not _is_stand_in(self.config, each))
        self.first.record_failures((table, why) for table, why in failed if isinstance(why, RowferryError))


def in_words(table: Table, absence: Literal["vanished", "absent"]) -> str:
    what = "is no longer in MySQL, and its rows stay" if absence == "vanished" else "is not in MySQL"
    return (
        f"{table.source} {what}. If the connection's user has only lost sight of it, grant SELECT on it; otherwise add "
        f'"{table.database}.{table.name if table.has_database else "*"}" to `skip`.'
    )


def result_of(table: Table, target: str, why: Absence) -> Result:
    result = Result(source=table.source, target=target, mode=table.mode, outcome="failed")
    if isinstance(why, RowferryError):
        return result.but(error=str(why))
    return result.but(outcome=why, warnings=(in_words(table, why),))


def _stand_ins(steps: Replicator) -> list[Table]:
    """The config's entries, in place of the unknown tables of a server that cannot be asked."""
    return [_at(entry, steps.conn_id, entry.database) for entry in steps.config.entries]


def _is_stand_in(config: Config, table: Table) -> bool:
    is_of_all = table.database == config.source.label and table.database not in config.source.databases.named
    return is_of_all or table.label == table.pattern


def _at(entry: Table, conn_id: str, database: str) -> Table:
    return entry.model_copy(update={"database": database, "origin": origin_name(conn_id, database)})


def _find_tables(steps: Replicator, records: bool) -> RowferryError | None:
    try:
        with waiting.deadline(LONGEST_LISTING, "the list of sources"):
            steps.find_tables(records=records)
    except StoppedError:
        waiting.check("the list of sources")  # raises if it is the whole command that has ended
        return TransientError(
            f"MySQL connection '{steps.conn_id}' did not list its tables within {waiting.in_words(LONGEST_LISTING)}. "
            "Check that server."
        )
    except RowferryError as error:
        return error
    return None


def _loaded_tables(steps: Replicator, loaded: Sequence[tuple[str, str, str]]) -> list[Table]:
    """Returns the server's tables that the ledger has loads of, and the config still matches."""
    prefix, places = origin_name(steps.conn_id, ""), {(target, origin) for target, origin, _ in loaded}
    names = ((origin, source.removeprefix(f"{origin}.")) for _, origin, source in loaded if origin.startswith(prefix))
    config = steps.config.keeping_targets(steps.discovery.memory().targets)
    tables = config.finding(((origin.removeprefix(prefix), name) for origin, name in names), steps.conn_id).tables
    return [table for table in tables if (table.target, table.origin) in places]


def _missed(steps: Replicator, loaded: Sequence[Table]) -> Iterator[tuple[Table, Absence]]:
    config = steps.config
    present = {table.id for table in (*config.tables, *(table for table, _ in config.waiting))}
    named = ((database, table.name) for database in steps.databases for table in config.named_tables)
    for table in config.finding(named, steps.conn_id).tables:
        if not table.pattern and table.id not in present:
            yield table, "absent"
    gone = [table for table in loaded if table.id not in present]
    states = targets.inspected(steps, gone)
    for table in gone:
        state = states[table.id]
        owner = state.recorded.owner if isinstance(state, TargetState) and state.has_rows else None
        if owner and is_same_source(owner, owner_of(config, table)):
            yield table.model_copy(update={"has_database": table.database in steps.databases}), "vanished"


def _named_in_vain(servers: Sequence[Replicator], found: Sequence[Table]) -> Iterator[tuple[Table, Absence]]:
    """A database or a table that the config names, and that no server has or had, is more likely misspelt."""
    config, conn_id = servers[0].config, servers[0].conn_id
    databases = {table.database for table in found}.union(*(steps.databases for steps in servers))
    labels, cure = {table.label for table in found}, "Check the name, its letter case and the connection's grants."
    for entry in config.entries:
        for database in sorted(config.databases_of(entry).named - databases):
            if not config.skips_source_of(database, entry.name):
                yield _at(entry, conn_id, database), AccessError(f"No server has the database '{database}'. {cure}")
        if not entry.pattern and entry.label not in labels:
            yield _at(entry, conn_id, entry.database), AccessError(f"No source has the table {entry.source}. {cure}")


def told_apart_only_by_case(present: Sequence[Table]) -> Iterator[tuple[Table, Absence]]:
    """A case-insensitive Redshift database would take each one's rows for the other's."""
    for twins in map_reduce(present, lambda table: (table.target, str(table.origin).casefold())).values():
        if len(origins := {str(table.origin) for table in twins}) > 1:
            names = " and ".join(sorted(origins))
            error = ConfigError(
                f"The sources {names} differ only in letter case, which Redshift may ignore. Rename one, or list the "
                "others by name and give it a config and a schema of its own."
            )
            yield from ((table, error) for table in twins)
