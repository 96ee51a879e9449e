"""One takeover, from the look at the old schema to the last commit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rowferry import waiting
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.model.old_table import OldTable
from rowferry.outcomes import Outcomes, Value, among, errors_among, for_each
from rowferry.planning import targets
from rowferry.redshift import ledger
from rowferry.redshift.in_place import records
from rowferry.redshift.in_place.view import name_of
from rowferry.redshift.inspection import inspect
from rowferry.redshift.session import Target, quote
from rowferry.redshift.summaries import has_ledger
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of
from rowferry.run.request import Request
from rowferry.run.runner import extract_and_load, run
from rowferry.takeover import dependents, switching
from rowferry.takeover.dependents import Dependents
from rowferry.takeover.examination import Examined, examine
from rowferry.takeover.old_schema import OldSchema
from rowferry.takeover.pairing import pair_tables
from rowferry.takeover.quiet import Watch
from rowferry.takeover.result import TakenTable, Takeover, TakeoverRefusedError
from rowferry.takeover.signs import tools_that_keep_deleted
from rowferry.verify.table import Options, compare


@dataclass
class Taker:
    catalog: Catalog
    request: Request
    schema: OldSchema
    recorded: Mapping[str, OldTable]  # by target, with those that were put back
    switched: Mapping[str, OldTable]  # by the table's id; those of all the config's tables, from whatever schema

    @classmethod
    def of(cls, catalog: Catalog, request: Request, old_schema: str) -> "Taker":
        servers, ours = catalog.servers, catalog.config.target.schema_name
        if catalog.config.source.has_many:
            raise ConfigError(
                "`takeover` takes a config with one source. Write one for each of the old tool's schemas."
            )
        with waiting.deadline(request.timeout, "the old schema"):
            schema = servers.in_warehouse(partial(OldSchema.read, name=old_schema.lower(), ours=ours))
            known = servers.in_warehouse(lambda each: records.old_tables(each, ours) if has_ledger(each, ours) else {})
            states = among(targets.inspected(catalog, [t for t in catalog.tables if t.target in known]), TargetState)
        switched = {id: known[each.target.table] for id, each in states.items() if each.recorded.view_shape}
        return cls(catalog, request, schema, known, switched)

    def take_over(self, *, yes: bool, erased_there_too: bool) -> Takeover:
        servers, (takeover, partners, left) = self.catalog.servers, self._paired()
        tables = [table for table in self.request.tables if table.id in partners]
        names = [Target(self.schema.name, name) for name in partners.values()]
        with waiting.deadline(self.request.timeout, "the old schema"):
            watch = Watch(servers, self.schema, partners.values())
            found = servers.in_warehouse(partial(Dependents.read, schema=self.schema))
        failed = self._catch_up(tables) if yes and tables else {}
        outcomes = self._examined(tables, partners) | failed
        examined = among(outcomes, Examined)
        refusals = [error.shareable for error in errors_among(outcomes).values()]
        keeping = self._tools_that_keep_deleted(examined.values())
        views = {id: each.as_view(tool_keeps_deleted=each.result.tool in keeping) for id, each in examined.items()}
        for id, each in examined.items():
            refusals += each.refusals(self.schema, views[id], erased_there_too=erased_there_too)
        with waiting.deadline(self.request.timeout, "the old schema"):
            refusals += [*found.refusals(self.schema, names), *watch.refusals(looks_again=yes)]
        if not (tables or self._own_switched):
            refusals.append("No old table has a partner. Check --from, and that the tables are not paused.")
        takeover = takeover.but(
            tables=self._in_order(
                {t.id: _result(outcomes[t.id], self._bare(t.source, t.target, partners[t.id])) for t in tables}
            ),
            dependents=tuple(found.listed(self.schema, names, left)),
            refusals=tuple(dict.fromkeys(refusals)),
        )
        if yes and refusals:
            raise TakeoverRefusedError(takeover.but(outcome="refused"))
        return self._switch(takeover, tables, examined, views) if yes else takeover

    def undo(self, *, is_whole: bool) -> Takeover:
        """With `is_whole`, it also takes the copies that the config no longer lists."""
        servers, own = self.catalog.servers, self._own_switched | self._half_switched
        chosen = {table.target: table.source for table in self.request.tables if table.id in own}
        unlisted = self._unlisted()
        sources = chosen | (unlisted if is_whole else {})
        for target in sources:
            switching.check_can_put_back(self.schema, self.recorded[target])
        self._unbind([self.recorded[target] for target in sources])

        def put_back(name: str) -> TakenTable:
            target, old = Target(self._our_schema, name), self.recorded[name]
            with waiting.deadline(self.request.timeout, str(target), renews=True):
                had_view = servers.committing(partial(switching.put_back, self.schema, target, old))
            notes = () if had_view else ("its view was gone, and with that the list of its readers. Grant them again.",)
            return self._bare(sources[name], name, old.name, old.tool_name).but(state="put back", notes=notes)

        calls = [partial(outcome_of, partial(put_back, name), RowferryError) for name in sources]
        outcomes = dict(zip(sources, waiting.together(calls, servers.max_connections), strict=True))
        results = (
            self._bare(sources[name], name, self.recorded[name].name).but(state="switched", error=str(each))
            if isinstance(each, RowferryError)
            else each
            for name, each in outcomes.items()
        )
        takeover = Takeover(old_schema=self.schema.name, outcome="undone", tables=tuple(results))
        _check_all_went(takeover, outcomes)
        if len(sources) < len(own) + len(unlisted):
            return takeover
        with waiting.deadline(self.request.timeout, "the views"):
            views = servers.in_warehouse(
                lambda each: (
                    [*dependents.bind_again(each, self._our_schema, self.schema.name)]
                    if has_ledger(each, self._our_schema)
                    else []
                )
            )
        return takeover.but(dependents=tuple(views))

    def _unlisted(self) -> dict[str, str]:
        """The source of each switched copy that this config has loaded, and no longer lists."""
        listed, writer = {table.target for table in self.catalog.tables}, self.catalog.config.writer
        names = [name for name, old in self.recorded.items() if old.schema_name == self.schema.name]
        found = {}
        with waiting.deadline(self.request.timeout, "the targets"):
            for name in (each for each in names if each not in listed):
                state = self.catalog.servers.in_warehouse(partial(inspect, target=Target(self._our_schema, name)))
                is_begun = state.recorded.view_shape or self.recorded[name].is_half_switched
                if is_begun and (owner := state.recorded.owner) and owner.writer == writer:
                    found[name] = owner.source
        return found

    @property
    def _our_schema(self) -> str:
        return self.catalog.config.target.schema_name

    @property
    def _own_switched(self) -> dict[str, OldTable]:
        return {id: old for id, old in self.switched.items() if old.schema_name == self.schema.name}

    @property
    def _half_switched(self) -> dict[str, OldTable]:
        found = ((table.id, self.recorded.get(table.target)) for table in self.catalog.tables)
        return {id: old for id, old in found if old and old.is_half_switched and old.schema_name == self.schema.name}

    def _paired(self) -> tuple[Takeover, dict[str, str], list[Target]]:
        """Also returns each chosen table's partner, and the old tables that have none.

        A table that was not chosen still counts as a rival, if it is in the same database.
        """
        chosen, schema = {table.id: table for table in self.request.tables}, self.schema
        databases = {table.database for table in chosen.values()}
        known = [*self.catalog.tables, *(table for table, _ in self.catalog.waiting)]
        rivals = {t.id: t for t in known if t.database in databases and t.id not in self.switched}
        pairs, unread = pair_tables(list(rivals.values()), schema), {table.id for table, _ in self.catalog.waiting}
        partners = {id: name for id, name in pairs.partners.items() if id not in unread}
        doubts = (f"{rivals[id].source} may be {' or '.join(names)}" for id, names in pairs.doubts.items())
        left = [Target(schema.name, name) for name in sorted(schema.tables.keys() - partners.values())]
        takeover = Takeover(
            old_schema=schema.name,
            only_in_old=tuple(map(str, left)),
            only_in_ours=tuple(
                t.source for id, t in chosen.items() if id not in partners and id not in self._own_switched
            ),
            ambiguous=tuple(doubts),
        )
        return takeover, {id: name for id, name in partners.items() if id in chosen}, left

    def _catch_up(self, tables: Sequence[Table]) -> dict[str, RowferryError]:
        """With the old tool at rest, this leaves no row that it has and that we only lack for now."""
        catalog, ids, has_log = self.catalog, {t.id for t in tables}, any(table.follows_log for table in tables)
        together = [t for t in catalog.present(catalog.tables) if t.id in ids or (has_log and t.follows_log)]
        outcomes = run(catalog, replace(self.request, tables=together), extract_and_load)
        with waiting.deadline(self.request.timeout, "the old schema"):  # for the owners of new copies
            self.schema = catalog.servers.in_warehouse(
                partial(OldSchema.read, name=self.schema.name, ours=self._our_schema)
            )
        return {id: error for id, error in errors_among(outcomes).items() if id in ids}

    def _examined(self, tables: Sequence[Table], partners: Mapping[str, str]) -> Outcomes[Examined]:
        catalog, schema = self.catalog, self.schema
        with waiting.deadline(self.request.timeout, "the targets"):
            states = targets.inspected(catalog, tables)
            has_copies = any(each.has_ledger for each in among(states, TargetState).values())
            looking = partial(ledger.begun_after_erasure, schema=self._our_schema)
            late = catalog.servers.in_warehouse(looking) if has_copies else set()

        def one(table: Table) -> Examined:
            if not schema.tables.get(name := partners[table.id]):
                grant = f"GRANT USAGE ON SCHEMA {quote(schema.name)} TO {quote(schema.user)}"
                grant += f"; GRANT SELECT ON ALL TABLES IN SCHEMA {quote(schema.name)} TO {quote(schema.user)};"
                raise AccessError(
                    f"The connection's user may not read all of {schema.name}. Have its owner run: {grant}"
                )
            with self.request.display(table) as progress:
                compared = compare(catalog, table, states.get(table.id), Options(), progress)
            compared.found.close()
            copy = compared.plan, compared.report, self.recorded.get(table.target)
            return examine(catalog.servers, schema, name, *copy, began_after_erasure=table.target in late)

        return self._for_each(tables, one)

    def _switch(
        self,
        takeover: Takeover,
        tables: Sequence[Table],
        examined: Mapping[str, Examined],
        views: Mapping[str, OldTable],
    ) -> Takeover:
        servers, schema = self.catalog.servers, self.schema
        self._unbind(views.values())

        def switch(table: Table) -> TakenTable:
            servers.committing(partial(switching.switch, servers, schema, examined[table.id], views[table.id]))
            return examined[table.id].result.but(state="switched")

        outcomes = self._for_each(tables, switch)
        failed = {id: examined[id].result.but(error=str(error)) for id, error in errors_among(outcomes).items()}
        results = among(outcomes, TakenTable) | failed
        takeover = takeover.but(outcome="switched", tables=self._in_order(results))
        _check_all_went(takeover, outcomes)
        return takeover

    def _tools_that_keep_deleted(self, examined: Iterable[Examined]) -> set[str]:
        shown = {old.tool_name for old in self._own_switched.values() if old.shows_deleted}
        tables = (each.sides.old for each in examined)
        unknown = [old for old in tables if not (old.tool.always_keeps_deleted or old.tool_name in shown)]
        with waiting.deadline(self.request.timeout, "the old schema"):
            looking = partial(tools_that_keep_deleted, schema=self.schema, paired=unknown)
            return shown | self.catalog.servers.in_warehouse(looking)

    def _unbind(self, tables: Iterable[OldTable]) -> None:
        names = list(map(name_of, tables))
        unbinding = partial(dependents.unbind, schema=self.schema, our_schema=self._our_schema, tables=names)
        with waiting.deadline(self.request.timeout, "the views"):
            self.catalog.servers.in_warehouse(unbinding)

    def _for_each(self, tables: Sequence[Table], step: Callable[[Table], Value]) -> Outcomes[Value]:
        servers = self.catalog.servers

        def in_time(table: Table) -> Value:
            with waiting.deadline(self.request.timeout, str(servers.target(table)), renews=True):
                return step(table)

        return for_each(
            tables, lambda table: outcome_of(partial(in_time, table), RowferryError), servers.max_connections
        )

    def _bare(self, source: str, target: str, name: str, tool: str = "") -> TakenTable:
        ours, old = Target(self._our_schema, target), Target(self.schema.name, name)
        return TakenTable(source=source, target=str(ours), old_table=str(old), tool=tool)

    def _in_order(self, results: Mapping[str, TakenTable]) -> tuple[TakenTable, ...]:
        """With those that were switched earlier."""

        def listed() -> Iterator[TakenTable]:
            for table in self.request.tables:
                if table.id in results:
                    yield results[table.id]
                elif old := earlier.get(table.id):
                    yield self._bare(table.source, table.target, old.name, old.tool_name).but(state="switched")

        earlier = self._own_switched
        return tuple(listed())


def _result(outcome: Examined | RowferryError, bare: TakenTable) -> TakenTable:
    return outcome.result if isinstance(outcome, Examined) else bare.but(error=str(outcome))


def _check_all_went(takeover: Takeover, outcomes: Mapping[str, object]) -> None:
    if errors := errors_among(outcomes):
        refusals = tuple(dict.fromkeys(error.shareable for error in errors.values()))
        raise TakeoverRefusedError(takeover.but(outcome="refused", refusals=refusals))
