"""Asks a server that does not log the changes which it receives whether it receives any.

That is MariaDB's default, so it cannot be refused outright. A server that says it is receiving is refused. One that has
received some between two runs shows it in its GTIDs, whatever it is by then.
"""

from rowferry.errors import AccessError
from rowferry.mysql.session import Source


def is_replica(source: Source, version: tuple[int, ...], *, is_mariadb: bool, is_read_only: bool) -> bool:
    if not is_mariadb:
        return bool(source.rows(f"SHOW {'REPLICA' if version >= (8, 0, 22) else 'SLAVE'} STATUS"))
    if any(int(count) for _, count in source.rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")):
        return True
    try:
        return bool(source.rows("SHOW ALL SLAVES STATUS"))
    except AccessError:  # MariaDB has a further privilege for this
        return is_read_only and bool(received_gtids(source, "", is_mariadb=True))


def received_gtids(source: Source, identity: str, *, is_mariadb: bool) -> str:
    """Returns the transactions that the server has applied as a replica."""
    if is_mariadb:
        return source.rows("SELECT @@global.gtid_slave_pos")[0][0]
    executed = "".join(source.rows("SELECT @@global.gtid_executed")[0][0].split())
    return ",".join(each for each in executed.split(",") if not each.startswith(identity))
