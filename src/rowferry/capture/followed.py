"""All that is known of a table before the log is read."""

from dataclasses import dataclass

from rowferry.binlog.subscriber import Cause
from rowferry.extract.log_source import LogSource
from rowferry.plan.state import Checkpoint
from rowferry.replicate import Plan

_NEW_COLUMNS = Cause("its columns have changed")
_NEW_CONFIG = Cause("its mode, its `where` or its source has changed")
_NO_POSITION = Cause("it had no position in the log")


@dataclass(frozen=True)
class Followed:
    plan: Plan
    source: LogSource
    reached: Checkpoint | None  # the stored checkpoint, or a later one with no change in between
    hidden_now: tuple[str, ...] = ()
    repairs: bool = False  # a verification has found differences
    doubt: Cause | None = None  # why the log may lack some changes; those that it has are still true

    @property
    def stored(self) -> Checkpoint | None:
        return self.plan.state.recorded.checkpoint

    @property
    def needs_copy(self) -> bool:
        return self.plan.reloads or not self.plan.state.recorded.signature.has_columns_of(self.plan.signature)

    @property
    def obstacle(self) -> Cause | None:
        """Why the table cannot simply go on from its checkpoint."""
        if self.needs_copy or (self.stored and self.stored.definition != self.source.definition):
            return _NEW_COLUMNS
        if self.plan.state.recorded.signature.rows != self.plan.signature.rows:
            return _NEW_CONFIG
        return None if self.stored else _NO_POSITION
