"""One table's interest in the log."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime

from rowferry.binlog.cascades import Cascade
from rowferry.binlog.changes import Changes, LoggedTable, Notice, Period
from rowferry.binlog.links import Link
from rowferry.binlog.statements import TableChange
from rowferry.model.log_position import Place


@dataclass(frozen=True)
class Cause:
    """Why the log cannot say how a table has changed. The rows that it has given were true in their time."""

    kind: str
    is_guarded: bool = True  # it may be an accident, or the wrong server, so the mass-delete guard applies
    updates_rows: bool = False  # so that a logged delete may show other values than the target has
    details: str = field(default="", compare=False)

    @property
    def text(self) -> str:
        return self.details or self.kind

    @property
    def recurs(self) -> bool:
        """Whether it comes from the application's ordinary writes, and so is likely to come again soon."""
        return self.kind in (CASCADE.kind, STATEMENT.kind)

    def by(self, change: TableChange) -> "Cause":
        return replace(self, details=f"the log has {change.in_words}")


GAP = Cause("the log no longer goes on from its position")
INCIDENT = Cause("the server reported a gap in its log")
DDL = Cause("a statement such as ALTER, TRUNCATE or RENAME named it")
ALTERED = Cause(DDL.kind, is_guarded=False)  # by a statement that removes no row
SAMPLE_DIFFERS = Cause("a sample of its rows differed after an ALTER TABLE")
UNRECOGNISED = Cause("the log has a statement that rowferry does not know")
UNREADABLE = Cause("the log's rows do not show their key, or have other columns")
STATEMENT = Cause("the log has a statement in place of rows", is_guarded=False)
CASCADE = Cause("a foreign key may have cascaded into it", is_guarded=False)
CASCADED_UPDATE = Cause(CASCADE.kind, is_guarded=False, updates_rows=True)
UNCLEAR_TRANSACTION = Cause("the log does not show all that an XA transaction or a rollback did", is_guarded=False)
TOO_MANY_LOOK_UPS = Cause("the log lacks the values of too many rows", is_guarded=False)
UNFIT = Cause("a logged row had a value that Redshift cannot hold", is_guarded=False)
SNAPSHOT_ENDED = Cause("another table's fault ended the snapshot from which it was read", is_guarded=False)


def cause_of(cascades: Collection[Cascade]) -> Cause:
    return CASCADED_UPDATE if any(each.updates_child for each in cascades) else CASCADE


class Subscriber(ABC):
    """Sequence numbers are those of the reader that serves it."""

    def __init__(self, logged: LoggedTable, cascades: frozenset[Cascade]) -> None:
        self.logged, self.cascades = logged, cascades
        self.had_cascades: Collection[str] = ()  # as its checkpoint lists them
        self.links: Collection[Link] = ()  # those whose parents' changes it wants
        self.periods: list[Period] = []  # those that are still to be read, before `logged` applies
        self.doubted_at = 0  # the last sequence number at which the log alone was not enough
        self.replayed_up_to = 0  # an earlier load has selected the rows of the changes up to this number

    @property
    def decoded_as(self) -> LoggedTable:
        return self.periods[0].logged if self.periods else self.logged

    @property
    def wants_deleted_rows(self) -> bool:
        return False

    @property
    def wants_inserts(self) -> bool:
        return False

    def note_inserts(self, inserts: Changes) -> None:  # noqa: B027
        """It has received these rows, and the notices around them. Each has a free number just before its own here."""

    def note_carried(self) -> None:  # noqa: B027
        """All that it has received so far is of XA transactions that were undecided at its checkpoint."""

    def end_period(self, sequence: int) -> None:
        del self.periods[0]

    def note_change(self, change: TableChange, place: Place) -> None:  # noqa: B027
        """A statement that begins at this place has changed some table. If it is this one, `absorbs` follows."""

    def absorbs(self, change: TableChange, notice: Notice) -> bool:
        """Whether the log still says all after this change to its table. If not, `require_resync` follows."""
        return change.keeps_values and not (change.edits or change.may_drop_cascade)

    def note_emptied(self, sequence: int, logged_at: datetime) -> None:  # noqa: B027
        """A TRUNCATE has removed all of its rows. `require_resync` follows."""

    def depends_on(self, change: TableChange) -> bool:
        """Whether the change, in a table from which others cascade into this one, may alter what cascades."""
        return any(each.may_differ_before(change, self.had_cascades) for each in self.cascades)

    def note_cascade(self, notice: Notice, cascades: Collection[Cascade]) -> None:
        self.require_resync(cause_of(cascades), notice.sequence, notice.logged_at)

    def receive_parents(self, link: Link, changes: Changes) -> None:  # noqa: B027
        """`note_cascade` follows, unless the link has no action for them."""

    def note_unreadable_parent(self, place: Place) -> None:  # noqa: B027
        """`receive_parents` lacks some changes of the transaction that begins here."""

    @abstractmethod
    def receive(self, changes: Changes) -> None: ...

    @abstractmethod
    def discard(self, start: int, end: int) -> None:
        """The changes from `start` to just before `end` were rolled back, or are not committed yet."""

    def redate(self, start: int, end: int, sequence: int, committed_at: datetime) -> None:  # noqa: B027
        """These changes were logged when their XA transaction was prepared, and are committed at this number."""

    @abstractmethod
    def require_resync(self, cause: Cause, sequence: int, logged_at: datetime | None) -> None:
        """What it has received up to this number does not give the table's state."""
