"""Places in a server's binary log, and the position that the ledger stores for a `binlog` table."""

from dataclasses import dataclass
from functools import total_ordering


@total_ordering
@dataclass(frozen=True)
class Place:
    """A point between two transactions in one server's log."""

    file: str
    offset: int

    def __str__(self) -> str:
        return f"{self.file}:{self.offset}"

    def __lt__(self, other: "Place") -> bool:
        # By number, since file 1000000 follows file 999999.
        ours, theirs = ((int(each.file.rpartition(".")[2]), each.offset) for each in (self, other))
        return ours < theirs


@dataclass(frozen=True)
class LogPosition:
    server: str  # MySQL's `server_uuid`, or MariaDB's `server_id`
    place: Place | None = None  # None to start by GTID
    file_created: int | None = None  # tells the file from a later one of the same name, as after RESET MASTER
    gtids: str | None = None  # all transactions up to here, as the server writes such a set; None if it has no GTIDs

    def __str__(self) -> str:
        return str(self.place or self.gtids)

    def has_reached(self, other: "LogPosition") -> bool:
        return bool(self.server == other.server and self.place and other.place and self.place >= other.place)
