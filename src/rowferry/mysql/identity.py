"""Asks which server a session has reached."""

import re

from rowferry.mysql.session import Source


def release_of(source: Source) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", source.version)[:3]))


def is_mariadb(source: Source) -> bool:
    return "mariadb" in source.version.lower()


def identity_of(source: Source) -> str:
    return str(source.rows(f"SELECT @@{'server_id' if is_mariadb(source) else 'server_uuid'}")[0][0])


def whereabouts_of(source: Source) -> tuple[object, ...]:
    """Also tells apart two MariaDB servers that have kept the default `server_id`."""
    return identity_of(source), *source.rows("SELECT @@hostname, @@port")[0]
