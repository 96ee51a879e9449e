"""Asks a server what it receives as a replica."""

from typing import Any

from rowferry.mysql.identity import is_mariadb, release_of
from rowferry.mysql.session import Source


def channels(source: Source) -> list[dict[str, Any]]:
    """Returns the status of each. That takes REPLICATION CLIENT, or on MariaDB SLAVE MONITOR."""
    name = "ALL SLAVES" if is_mariadb(source) else "REPLICA" if release_of(source) >= (8, 0, 22) else "SLAVE"

    def ask(cursor: Any) -> list[dict[str, Any]]:
        cursor.execute(f"SHOW {name} STATUS")
        return [dict(zip((each[0] for each in cursor.description), row, strict=True)) for row in cursor.fetchall()]

    return source.with_cursor(ask)


def seconds_behind(source: Source) -> int:
    """Leaves out a delay that is there on purpose. Zero if the server is no replica, or has stopped replicating."""

    def of(channel: dict[str, Any]) -> int:
        behind = channel.get("Seconds_Behind_Source") or channel.get("Seconds_Behind_Master") or 0
        return int(behind) - int(channel.get("SQL_Delay") or 0)

    return max([0, *map(of, channels(source))])
