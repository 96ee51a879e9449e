"""Asks a server about its binary log."""

from rowferry.mysql.session import Source


def is_mariadb(source: Source) -> bool:
    return "mariadb" in source.call(lambda connection: connection.get_server_info()).lower()


def identity_of(source: Source) -> str:
    return str(source.rows(f"SELECT @@{'server_id' if is_mariadb(source) else 'server_uuid'}")[0][0])
