"""Works out when MySQL may purge the file of the binary log from which a table has to go on."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from rowferry import waiting
from rowferry.binlog.server import LogServer
from rowferry.binlog.settings import LogSettings, created_at
from rowferry.connections import Connections
from rowferry.model.state import Checkpoint


class Expiry(NamedTuple):
    expires_at: datetime | None = None
    warning: str | None = None  # once half of the retention is used
    is_purged: bool = False


def expiries(connections: Connections, server: LogServer, checkpoints: Mapping[str, Checkpoint]) -> dict[str, Expiry]:
    """The file that is being written is never purged."""
    retention = LogSettings.of(server.source).retention()
    sizes = {file: size for file, size, *_ in server.source.rows("SHOW BINARY LOGS")}
    files, now, created = list(sizes), server.source.clock(), cache(partial(created_at, connections, server))

    def expiry(checkpoint: Checkpoint) -> Expiry:
        place = checkpoint.position.place
        if not place or checkpoint.position.server != server.identity or place.file == files[-1]:
            return Expiry()
        if place.file not in sizes:
            warning = f"The server has purged {place.file}, so the next run has to resync the table by checksum."
            return Expiry(warning=warning, is_purged=True)
        needed, expires_at, danger = files[files.index(place.file) :], None, None
        if retention.age is not None:
            expires_at = created(needed[1]) + retention.age  # a file's last write is when the next one begins
            if (left := expires_at - now) <= retention.age / 2:
                danger = f"in {waiting.in_words(left)}" if left > timedelta(0) else "at any time"
        if retention.size and 2 * sum(map(sizes.__getitem__, needed)) > retention.size:
            danger = danger or "soon"
        cure = "Run before then, or the next run has to resync the table by checksum."
        return Expiry(expires_at, danger and f"The server may purge {place.file} {danger}, since {retention}. {cure}")

    return {name: expiry(each) for name, each in checkpoints.items()}
