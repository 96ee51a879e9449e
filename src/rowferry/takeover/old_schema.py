"""Reads from the catalog, in the same few statements for any number of tables, what the old schema holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from more_itertools import chunked

from rowferry.errors import ConfigError
from rowferry.model.schema import Columns
from rowferry.names import OWN_PREFIX, READ_AT
from rowferry.redshift import catalog
from rowferry.redshift.catalog import Grant
from rowferry.redshift.inspection import TARGETS_IN_A_QUERY
from rowferry.redshift.session import Target, Warehouse

TABLES_IN_A_QUERY = 100  # that reads their rows
_OWNERS = "SELECT schemaname, tablename, tableowner FROM pg_tables WHERE schemaname IN (%s, %s)"
_USERS = """
SELECT usename, usename = CURRENT_USER, usesuper,
       HAS_SCHEMA_PRIVILEGE(usename, pg_namespace.oid, 'CREATE')
       AND HAS_SCHEMA_PRIVILEGE(usename, pg_namespace.oid, 'USAGE')
FROM pg_user, pg_namespace WHERE nspname = %s"""
_BLIND_TO_ROLES = "SELECT user_name FROM svv_user_info WHERE NOT superuser AND UPPER(syslog_access) <> 'UNRESTRICTED'"


@dataclass(frozen=True)
class OldSchema:
    name: str
    tables: Mapping[str, Columns]  # one that the connection's user may not read has none
    grants: Mapping[Target, Sequence[Grant]]
    owners: Mapping[Target, str]  # of our schema's tables too
    user: str
    is_superuser: bool
    creators: frozenset[str]  # the users who may put a view there
    default_readers: frozenset[str]
    blind_to_roles: frozenset[str]  # the users who do not see what roles were granted, if any role reads a table here

    @classmethod
    def read(cls, warehouse: Warehouse, name: str, ours: str) -> "OldSchema":
        if name == ours:
            raise ConfigError(f"{name} is this config's own schema. Give --from the old tool's.")
        if not (users := warehouse.rows(_USERS, [name])):
            raise ConfigError(f"Redshift has no schema '{name}'. Give --from the one that the old tool loads.")
        owners = {Target(schema, table): owner for schema, table, owner in warehouse.rows(_OWNERS, [name, ours])}
        names = sorted(each.table for each in owners if each.schema == name and not each.table.startswith(OWN_PREFIX))
        tables, grants = dict[str, Columns](), dict[Target, Sequence[Grant]]()
        for some in chunked(names, TARGETS_IN_A_QUERY):
            described = catalog.describe(warehouse, name, some)
            tables |= {each: own for each in some if READ_AT not in (own := described.columns.get(each, {}))}
            grants |= described.grants
        user, is_superuser = next((user, is_super) for user, is_current, is_super, _ in users if is_current)
        creators = frozenset(user for user, _, is_super, may_create in users if is_super or may_create)
        by_default = frozenset(catalog.default_readers_in(warehouse, name))
        has_roles = any(each.kind == "role" for own in grants.values() for each in own)
        blind = frozenset(each for (each,) in (warehouse.rows(_BLIND_TO_ROLES) if has_roles and is_superuser else ()))
        return cls(name, tables, grants, owners, user, is_superuser, creators, by_default, blind)

    def may_alter(self, owner: str) -> bool:
        return self.is_superuser or owner == self.user
