"""Plans one table's run: which rows it reads, and how it writes them."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import AccessError, DataError, RowferryError, private
from rowferry.extract.table import DescribedTable
from rowferry.load import guards
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import AnyWrite, Batch
from rowferry.load.hiding import Exposure
from rowferry.load.replace_days import ReplaceDays
from rowferry.load.writes import ReplaceAll, UpsertKeys
from rowferry.model.conditions import check_where
from rowferry.model.ownership import owner_of
from rowferry.model.signature import Signature
from rowferry.model.state import Coverage, Included, Owner
from rowferry.model.window import Interval, Span, day_of, span_to_read
from rowferry.mysql import queries
from rowferry.mysql.session import Source, all_of
from rowferry.names import SOURCE, column_digest, column_name
from rowferry.planning import hiding
from rowferry.planning.ids import IdsToRead, ids_to_read
from rowferry.planning.new_key import goes_without_key
from rowferry.planning.past import describe_table, inspect_target
from rowferry.redshift.declared_renames import declared_renames
from rowferry.redshift.in_place.view import shape_of
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState

_OLDEST_PLAN = timedelta(seconds=10)


@dataclass(frozen=True)
class Plan:
    described: DescribedTable
    inspected: TargetState
    state: TargetState  # as it will be once the exposures are hidden
    owner: Owner
    signature: Signature
    adopts: bool
    reloads: bool
    day: date | None
    started_at: datetime
    exposures: tuple[Exposure, ...] = ()
    span: Span = field(default_factory=Span)
    ids: IdsToRead = field(default_factory=IdsToRead)
    hidden_now: tuple[str, ...] = ()  # says what has just been hidden in the target

    @property
    def table(self) -> Table:
        return self.described.table

    @property
    def is_recent(self) -> bool:
        """Whether a run may take it in place of a new one."""
        return datetime.now(UTC) - self.started_at < _OLDEST_PLAN

    @property
    def mark(self) -> datetime | None:
        return self.state.recorded.mark_for(self.signature)

    @property
    def finds_withdrawn(self) -> bool:
        """A load that replaces the whole table leaves no row that has stopped matching `where`."""
        table, recorded = self.table, self.state.recorded
        can_tell = table.where and table.mode != "replace" and not self.reloads
        return bool(can_tell and (self.state.has_rows or recorded.checkpoint or recorded.has_archived_withdrawn))

    @property
    def sweeps_withdrawn(self) -> bool:
        return self.finds_withdrawn and self.state.recorded.has_archived_withdrawn and bool(self.described.layout.key)

    @property
    def hides_as_recorded(self) -> bool:
        return hiding.is_recorded(self.inspected, self.described, self.batch(""))

    @property
    def included(self) -> Included:
        names = tuple(sorted(map(column_digest, self.table.include)))
        renamed = declared_renames(self.state, self.table)
        return Included(names=names, pattern=self.table.pattern, renamed=renamed)

    @property
    def outdates_view(self) -> bool:
        """By an edit of `include` or `renamed`, or since someone has changed the target's columns by hand."""
        recorded = self.state.recorded
        return bool(recorded.view_shape) and recorded.view_shape != self.view_shape

    @property
    def view_shape(self) -> str:
        return shape_of(replace(self.state, recorded=self.state.recorded.but(included=self.included)))

    @property
    def unfilled_columns(self) -> tuple[str, ...]:
        return self.state.unfilled_columns(self.described.layout.staged_columns, self.table.hidden)

    @property
    def dropped_columns(self) -> tuple[str, ...]:
        return self.state.dropped_columns(self.described.layout.staged_columns, self.table.hidden)

    @property
    def condition(self) -> str | None:
        """The MySQL condition that selects the window, or None for the whole table."""
        cursor = self.described.layout.cursor
        return queries.in_spans(cursor, [self.span]) if cursor else self.ids.condition

    @property
    def among(self) -> str:
        """The MySQL condition for the rows that the run reads: the window and the table's `where`."""
        return all_of(self.table.where, self.condition)

    @property
    def write(self) -> AnyWrite:
        table, cursor = self.table, self.described.layout.window_cursor
        replace_all = ReplaceAll(allow_empty=table.allow_empty or self.described.may_match_no_row, cursor=cursor)
        match "replace" if self.reloads and not table.follows_log else table.mode:
            case "replace":
                return replace_all
            case "binlog":
                reload = replace_all if self.reloads else None
                return ApplyChanges(start=self.state.recorded.checkpoint, reload=reload)
            case "upsert":
                return UpsertKeys()
            case "window":
                assert cursor
                return ReplaceDays(cursor=cursor, key_is_unique=self.described.key_is_unique)

    @property
    def coverage(self) -> Coverage:
        return Coverage(signature=self.signature, span=self.span, above_id=self.ids.above, id_mark=self.ids.mark)

    def with_ids(self, source: Source, warehouse: Warehouse, began: datetime) -> "Plan":
        """Finds the rows that a table with an id cursor has to read. That takes a scan, so planning leaves it out."""
        mark = None if self.reloads else self.state.recorded.id_mark_for(self.signature)
        return replace(self, ids=ids_to_read(source, warehouse, self.described, self.state.target, mark, began))

    def read_time(self, warehouse_clock: datetime) -> datetime:
        return self.state.recorded.after_every_read(warehouse_clock)

    def batch(self, folder: str) -> Batch:
        """Returns the batch's description, with no files yet and a provisional `read_at`."""
        table, layout = self.table, self.described.layout
        key = tuple(column.name for column in layout.key)
        dated_by = (layout.window_cursor.columns[0].target,) if layout.window_cursor else ()
        return Batch(
            folder=folder,
            source=table.source,
            owner=self.owner,
            kind="reload" if self.reloads else "run",
            day=self.day,
            started_at=self.started_at,
            read_at=self.read_time(self.state.now),
            coverage=self.coverage,
            mark_before=self.state.recorded.mark,
            sequence_before=self.state.sequence,
            cursor=layout.cursor,
            columns=layout.staged_columns,
            key=layout.staged_key,
            must_check_key=layout.must_check_key and not self.described.key_is_plain,
            hidden=table.hidden,
            shared_hiding=table.hiding if table.origin else None,
            deletes=table.deletes,
            history=table.history,
            keep_history=table.keep_history,
            erased_at=self.state.recorded.erased_at,
            held_back=self.described.held_back,
            included=self.included,
            withheld=self.described.withheld,
            warnings=self.described.warnings,
            finds_withdrawn=self.finds_withdrawn,
            sweeps_withdrawn=self.sweeps_withdrawn,
            as_super=tuple(column.name for column in layout.columns if column.has_super),
            comments=self.described.comments,
            spellings={each.name: each.source.name for each in layout.columns if each.name != each.source.name},
            write=self.write,
            adopts=self.adopts,
            hidden_now=self.hidden_now,
            # One column of a composite key may have few values, and would pile the rows on a few slices.
            distkey=column_name(table.distkey) if table.distkey else key[0] if len(key) == 1 else None,
            sortkey=tuple(map(column_name, table.sortkey)) or (*[SOURCE] * bool(table.origin), *(dated_by or key)),
        )

    def check_source(self, source: Source) -> None:
        described, key = self.described, self.described.layout.key
        # Rows that share a key might be read on different days, and one would silently replace the other.
        if described.layout.by_key and not described.key_is_unique:
            among = all_of(described.table.where, queries.with_key_among(described.relation, key, self.among))
            if found := queries.faulty_key(source, described.relation, key, among):
                shown = ", ".join(f"{c.source.name} = {value}" for c, value in zip(key, found[1:], strict=True))
                raise DataError(
                    f"In {described.table.source}, the key {private(shown)} repeats. Nothing was loaded. Correct the "
                    "rows, or choose a `key` that is unique and never NULL."
                )
        described.check_cursor()


def plan_table(
    catalog: Catalog,
    table: Table,
    interval: Interval | None = None,
    *,
    reload: bool = False,
    adopt: bool = False,
    state: TargetState | RowferryError | None = None,
) -> Plan:
    """Changes nothing, and refuses a target that the table may not write to. Looks up its `state` if none is given."""
    if isinstance(state, RowferryError):
        raise state
    config, state = catalog.config, state or inspect_target(catalog.servers, table)
    described = describe_table(catalog, table, state)
    table, layout = described.table, described.layout
    check_where(table)
    if not reload and goes_without_key(catalog.servers, described, state):
        described = described.without_key()
    plan = Plan(
        described=described,
        inspected=state,
        state=state,
        owner=owner_of(config, table),
        signature=Signature.of(table, layout, table.conn_id, described.mask_key.id),
        adopts=adopt,
        reloads=reload,
        day=day_of(interval.start, config.zone) if interval else None,
        started_at=datetime.now(UTC),
    )
    guards.check_may_write(state, plan.batch(""))
    _check_no_column_was_revoked(plan)
    exposures = catalog.servers.in_warehouse(partial(hiding.find_exposures, state=state, described=described))
    once_hidden = hiding.once_hidden(state, described, plan.signature, exposures)
    plan = replace(plan, exposures=tuple(exposures), state=once_hidden)
    if reload or not layout.cursor:
        return plan
    span = span_to_read(
        interval,
        mark=plan.mark,
        loaded_until=state.recorded.mark,
        lookback=table.lookback,
        whole_days=bool(layout.window_cursor),
        zone=config.zone,
    )
    # A window that ends early would leave out a row that was updated later, and keep the rows that go with it.
    # Nor would such a row show which name a view's column has now.
    tests_names = state.recorded.view_shape and not (plan.mark or layout.window_cursor)
    return replace(plan, span=Span(span.lower) if table.shares_snapshot or tests_names else span)


def _check_no_column_was_revoked(plan: Plan) -> None:
    """Refuses a vanished column if the login has column-level grants: MySQL shows revoked and dropped ones alike."""
    if plan.dropped_columns and plan.described.catalog.may_have_unseen_columns:
        raise AccessError(
            f"The column '{plan.dropped_columns[0]}' of {plan.table.source} was copied until now, and the "
            "connection's user may no longer read it. Nothing was loaded. Grant SELECT on it again, or add it to "
            f"`exclude`, which clears its values in {plan.state.target}. If it was dropped in MySQL, rename it in "
            "Redshift, which keeps them."
        )
