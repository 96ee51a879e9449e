"""Shows what a run of the `binlog` tables would do. It really reads the log, and throws away what it stages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from rowferry.binlog.server import LogServer
from rowferry.capture.followed import Followed
from rowferry.capture.group import Capture
from rowferry.capture.options import Options, Outcomes
from rowferry.capture.requests import noting_incomplete_log
from rowferry.capture.table import CapturedTable
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.mysql.session import Source
from rowferry.operate import preview, survey
from rowferry.operate.preview import TOO_MANY_ROWS, Preview, describe_load, of_unchanged, planned_folder
from rowferry.plan.state import Checkpoint
from rowferry.replicate import Plan, Replicator, targets
from rowferry.retries import outcome_of, with_retries
from rowferry.staging.bucket import Bucket
from rowferry.staging.rows import Statistics

_NOT_HIDDEN_YET = "its rows can be compared only once the run has hidden its columns."


class _DiscardingBucket(Bucket):
    def call(self, action: str, **arguments: Any) -> Any:
        return {"UploadId": ""}

    def listing(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        return iter(())


class _DrySteps(Replicator):
    """Shares the connections of the real steps, and writes nothing."""

    def __init__(self, real: Replicator) -> None:
        super().__init__(real.config, real.connections, real.conn_id, real)
        self.source, self.warehouse = real.source, real.warehouse
        self.bucket = _DiscardingBucket(real.connections, None, real.bucket.name)

    def hide(self, plan: Plan) -> tuple[str, ...]:
        return ()


class DryCapture(Capture):
    def __init__(self, steps: Replicator, options: Options, *, check_all: bool) -> None:
        super().__init__(_DrySteps(steps), options)
        self._check_all = check_all

    def preview(self, tables: Sequence[Table]) -> Outcomes[Preview]:
        try:
            outcomes = with_retries(partial(self._previews, tables)) if tables else {}
        except RowferryError as error:
            return {table.id: error for table in tables}
        return self.with_waiting(outcomes)

    def _previews(self, tables: Sequence[Table]) -> Outcomes[Preview]:
        with noting_incomplete_log(self.steps), self.new_source() as source:
            server = LogServer.of(source)
            planned = self.plan(server, tables, targets.inspected(self.steps, tables))
            followed = {name: each for name, each in planned.items() if isinstance(each, Followed)}
            unread = {name: reason for name, each in followed.items() if (reason := self._why_unread(source, each))}
            to_read = {name: each for name, each in planned.items() if name not in unread}
            staged, quiet = self.stage(server, to_read, self.due_in_a_run(server)) if to_read else ({}, {})
            staged |= {name: self._estimated(server, followed[name]) for name in unread}
            return {
                name: self._described(source, followed[name], each, unread.get(name))
                if isinstance(each, Batch)
                else each
                for name, each in staged.items()
            } | {name: of_unchanged(followed[name].plan, 0) for name in quiet}

    def _why_unread(self, source: Source, followed: Followed) -> str | None:
        if (followed.obstacle or followed.doubt) and followed.plan.exposures:
            return _NOT_HIDDEN_YET
        is_large = followed.needs_copy and not self._check_all and _rows(source, followed) > preview.MAX_ROWS_CHECKED
        return TOO_MANY_ROWS if is_large else None

    def _estimated(self, server: LogServer, followed: Followed) -> Batch:
        """Returns the batch of a table that starts afresh, as if all of its rows had been selected."""
        position = replace(server.safe_start(), place=server.end())
        end = Checkpoint(position=position, definition=followed.source.definition)
        table = CapturedTable(self.steps, followed)
        table.date_selected_rows(followed.plan.state.now)
        batch = table.batch(end, followed.plan.state.now, allow_mass_delete=True)
        return batch.but(statistics=Statistics(rows=_rows(server.source, followed)))

    def _described(
        self, source: Source, followed: Followed, batch: Batch, not_checked_because: str | None
    ) -> Preview | RowferryError:
        plan, write = followed.plan, batch.write
        assert isinstance(write, ApplyChanges) and write.end
        batch = batch.but(folder=planned_folder(self.steps, plan))
        described = outcome_of(partial(describe_load, self.steps, source, plan, batch, not_checked_because))
        if isinstance(described, RowferryError):
            return described
        return replace(
            described,
            from_position=str(write.start.position) if write.start and not write.is_replay else None,
            to_position=str(write.end.position),
            mend=write.remark,
            mysql_sql=described.mysql_sql if write.is_complete else None,
        )


def _rows(source: Source, followed: Followed) -> int:
    return survey.count_rows(source, followed.plan.described.relation, followed.plan.among)
