"""One table's interest in the log."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime

from rowferry.binlog.cascades import Cascade, TableName
from rowferry.binlog.changes import Changes, LoggedTable


@dataclass(frozen=True)
class Cause:
    """Why the log cannot say how a table has changed."""

    text: str
    is_guarded: bool = True  # it may be an accident, or the wrong server, so the mass-delete guard applies
    only_omits: bool = False  # the rows that the log has given up to here were true in their time


GAP = Cause("the log no longer goes on from its position")
INCIDENT = Cause("the server reported a gap in its log")
DDL = Cause("a statement such as ALTER, TRUNCATE or RENAME named it")
UNREADABLE = Cause("the log's rows do not show their key, or have other columns")
STATEMENT = Cause("the log has a statement in place of rows", is_guarded=False, only_omits=True)
CASCADE = Cause("a foreign key may have cascaded into it", is_guarded=False, only_omits=True)
UNCLEAR_TRANSACTION = Cause("the log does not show all that an XA transaction or a rollback did", is_guarded=False)
TOO_MANY_LOOK_UPS = Cause("the log lacks the values of too many rows", is_guarded=False, only_omits=True)
SNAPSHOT_ENDED = Cause(
    "another table's fault ended the snapshot from which it was read", is_guarded=False, only_omits=True
)


class Subscriber(ABC):
    """Sequence numbers are those of the reader that serves it."""

    def __init__(self, logged: LoggedTable, cascades: frozenset[Cascade]) -> None:
        self.logged, self.cascades = logged, cascades
        self.doubted_at = 0  # the last sequence number at which the log alone was not enough
        self.replayed_up_to = 0  # an earlier load has selected the rows of the changes up to this number

    @property
    def names(self) -> set[TableName]:
        """The table, and those from which changes cascade into it."""
        return {(self.logged.database, self.logged.name), *(each.parent for each in self.cascades)}

    @abstractmethod
    def receive(self, changes: Changes) -> None: ...

    @abstractmethod
    def discard(self, start: int, end: int) -> None:
        """The changes from `start` to just before `end` were rolled back, or are not committed yet."""

    def redate(self, start: int, end: int, committed_at: datetime) -> None:  # noqa: B027
        """These changes were logged when their XA transaction was prepared, and are now committed."""

    @abstractmethod
    def lose_track(self, cause: Cause, sequence: int, logged_at: datetime | None) -> None:
        """What it has received up to this number does not give the table's state."""
