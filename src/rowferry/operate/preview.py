"""Shows what a run of one table would read, change and execute, by making its plans without applying them."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

import pyarrow as pa

from rowferry.config import Table
from rowferry.extract.pipeline import Progress
from rowferry.extract.table import read_table
from rowferry.load import guards, temporary
from rowferry.load.batch import Batch
from rowferry.load.hiding import in_words
from rowferry.load.plan import plan_load
from rowferry.load.temporary import TemporaryNames
from rowferry.mysql import queries
from rowferry.mysql.session import Source
from rowferry.operate import survey
from rowferry.plan.types import WarehouseType
from rowferry.plan.window import Interval
from rowferry.redshift import readers
from rowferry.redshift.set_up import set_up_statements
from rowferry.replicate import Plan, Replicator
from rowferry.replicate.hiding import plan_hiding
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, Statistics

MAX_ROWS_CHECKED = 1_000_000
TOO_MANY_ROWS = "there are so many rows. --check-all reads them."


@dataclass(frozen=True)
class Preview:
    source: str
    target: str
    mode: str
    read_from: datetime | None = None
    read_until: datetime | None = None
    read_above_id: int | None = None
    from_position: str | None = None  # in the binary log; None where the table starts afresh
    to_position: str | None = None
    mend: str | None = None  # what takes the place of the log, and why
    estimated_rows: int = 0
    values_checked: bool = False  # the rows were read, so their number is exact and Redshift can hold each value
    not_checked_because: str | None = None
    is_unchanged: bool = False  # the target has these rows already, so nothing would be loaded
    is_waiting: bool = False  # it might show what the config has kept back, so it would not be read
    creates_table: bool = False
    schema_changes: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()
    unfilled_columns: tuple[str, ...] = ()
    held_back_columns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    mysql_sql: str | None = None
    set_up_sql: tuple[str, ...] = ()  # creates or migrates the schema, the ledger and the control table
    redshift_sql: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class SourceValues:
    """Implements `Values` by querying MySQL, where a real run would query its temporary table."""

    source: Source
    plan: Plan

    def key_fault(self) -> str | None:
        described = self.plan.described
        key, relation, among = described.layout.key, described.relation, self.plan.among
        if described.key_is_unique and not any(column.source.nullable for column in key):
            return None
        found = queries.faulty_key(self.source, relation, key, among, or_null=True)
        return temporary.key_fault_in_words((column.name for column in key), *found) if found else None

    def has_misfit(self, column: str, narrow: WarehouseType) -> bool:
        described = self.plan.described
        return any(
            survey.has_misfit(self.source, described.relation, self.plan.among, each, narrow)
            for each in described.layout.columns
            if each.name == column
        )

    def bounds(self, column: str) -> tuple[str, str]:
        return "<lowest staged key>", "<highest staged key>"


class _Discard(PartWriter):
    def write(self, rows: pa.Table) -> None:
        pass


def preview(
    steps: Replicator,
    table: Table,
    interval: Interval | None,
    *,
    reload: bool,
    adopt: bool,
    check_all: bool,
    progress: Progress,
) -> Preview:
    plan = steps.with_ids(steps.plan(table, interval, reload=reload, adopt=adopt))
    batch, described, reason = plan.batch(planned_folder(steps, plan)), plan.described, None
    with steps.source() as source:
        plan.check_source(source)
        rows = survey.count_rows(source, described.relation, plan.among)
        if check_all or rows <= MAX_ROWS_CHECKED:
            discard, now = partial(_Discard, steps.bucket, ""), min(source.clock(), batch.read_at)
            with source.snapshot():
                read = read_table(source, described, [plan.condition], discard, lambda *_: "", progress, now=now)
                if plan.finds_withdrawn:
                    failing = steps.withdrawn_rows(source, described)
                    read = read.but(withdrawn=failing.stage([plan.condition], discard(), sweeps=plan.sweeps_withdrawn))
        else:
            read = Extraction(statistics=Statistics(rows=rows), oldest_in_source=described.oldest_cursor(source))
            reason = TOO_MANY_ROWS
        return describe_load(steps, source, plan, batch.made_of([read]), reason)


def of_unchanged(plan: Plan, rows: int) -> Preview:
    table, stored = plan.described.table, plan.state.recorded.checkpoint
    position = str(stored.position) if stored else None
    return Preview(
        source=table.source,
        target=str(plan.state.target),
        mode=table.mode,
        read_from=plan.span.lower,
        read_until=plan.span.upper,
        from_position=position,
        to_position=position,
        estimated_rows=rows,
        values_checked=True,
        is_unchanged=True,
        dropped_columns=plan.dropped_columns,
        unfilled_columns=plan.unfilled_columns,
        held_back_columns=plan.described.held_back,
        warnings=plan.described.warnings,
    )


def planned_folder(steps: Replicator, plan: Plan) -> str:
    return f"{steps.area(plan.described.table).root}/<batch id>"


def describe_load(
    steps: Replicator, source: Source, plan: Plan, batch: Batch, not_checked_because: str | None
) -> Preview:
    """Plans the hiding and the load of a batch that was not staged. Raises where they would."""
    described, table, state = plan.described, plan.described.table, plan.inspected
    names, script = TemporaryNames(""), []
    with steps.warehouse() as warehouse:
        if hiding := plan_hiding(warehouse, state, described, batch, plan.exposures):
            script += [
                sql for each in hiding.replacements for sql in each.script(warehouse, batch.folder, steps.copy_source)
            ]
            script += [*hiding.transaction.script, *temporary.dropping(hiding.temporary_tables)]
            state = hiding.transaction.after
        guards.check(warehouse, state, batch)
        load = plan_load(warehouse, state, batch, names, SourceValues(source, plan))
        load.check_in_advance()
        set_up = [*set_up_statements(warehouse, state), *readers.revocations(warehouse, plan.inspected)]
    transactions = [each for each in (load.schema, load.rows) if each]
    script += [sql for copy in batch.write.copies(batch, names) for sql in copy.statements(steps.copy_source)]
    script += [sql for each in transactions for sql in each.script]
    changes = [*in_words(plan.exposures), *(change for each in transactions for change in each.alteration.changes)]
    return Preview(
        source=table.source,
        target=str(state.target),
        mode=table.mode,
        read_from=plan.span.lower,
        read_until=plan.span.upper,
        read_above_id=plan.ids.above,
        estimated_rows=batch.statistics.rows,
        values_checked=not not_checked_because,
        not_checked_because=not_checked_because,
        creates_table=not state.columns,
        schema_changes=tuple(map(str, changes)),
        dropped_columns=plan.dropped_columns,
        unfilled_columns=plan.unfilled_columns,
        held_back_columns=described.held_back,
        warnings=described.warnings,
        mysql_sql=queries.select(described.layout, described.relation, plan.among, is_typed=described.is_typed(source)),
        set_up_sql=tuple(set_up),
        redshift_sql=tuple(script),
    )
