"""Gives a name to another relation, with exactly the readers that it had. Run each of these in a transaction."""

from collections.abc import Collection, Iterator, Sequence

from rowferry.errors import AccessError
from rowferry.folding import some_of
from rowferry.redshift.catalog import Grant
from rowferry.redshift.session import Target, Warehouse, quote

_READERS_OF_ONLY_ONE = """
SELECT usename FROM pg_user, pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relname IN (%s, %s) AND usename <> %s AND HAS_TABLE_PRIVILEGE(usename, pg_class.oid, 'SELECT')
GROUP BY usename HAVING COUNT(*) = 1 ORDER BY 1"""


def rename(warehouse: Warehouse, relation: Target, new: Target) -> None:
    warehouse.execute(f"ALTER TABLE {relation.sql} RENAME TO {quote(new.table)}")


def give(warehouse: Warehouse, relation: Target, owner: str) -> None:
    warehouse.execute(f"ALTER TABLE {relation.sql} OWNER TO {quote(owner)}")


def revoke_reading(warehouse: Warehouse, relation: Target, grantees: Collection[str]) -> None:
    if grantees:
        warehouse.execute(f"REVOKE SELECT ON {relation.sql} FROM {', '.join(sorted(grantees))} CASCADE")


def pass_readers(warehouse: Warehouse, former: Target, new: Target, grants: Sequence[Grant], owner: str) -> None:
    """`owner` is rowferry's user, which reads both in the end."""
    for statement in _granting(new, [each for each in grants if (each.kind, each.name) != ("user", owner)]):
        warehouse.execute(statement)
    if users := warehouse.rows(_READERS_OF_ONLY_ONE, [new.schema, former.table, new.table, owner]):
        raise AccessError(
            f"{new} would not have the readers of {former}: it differs for {some_of([name for (name,) in users])}. "
            "Nothing was changed. The connection's user does not see the grants of roles until an administrator runs: "
            f"ALTER USER {quote(owner)} SYSLOG ACCESS UNRESTRICTED"
        )


def _granting(relation: Target, grants: Sequence[Grant]) -> Iterator[str]:
    for may_pass_on in (False, True):
        if grantees := sorted({each.grantee for each in grants if each.may_pass_on == may_pass_on and not each.column}):
            yield f"GRANT SELECT ON {relation.sql} TO {', '.join(grantees)}{' WITH GRANT OPTION' * may_pass_on}"
