"""The `source` section: one database, or many whose tables of one name share a target."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import Field

from rowferry.config import fields
from rowferry.config.patterns import finds
from rowferry.config.tables import Section

_SYSTEM_DATABASES = {"mysql", "information_schema", "performance_schema", "sys"}
_DATABASES_SHOWN = 3


class Databases:
    """Some names and patterns of databases."""

    def __init__(self, given: Sequence[str]) -> None:
        self.named = frozenset(each for each in given if "*" not in each)
        self.patterns = tuple(each for each in given if "*" in each)

    def __contains__(self, database: str) -> bool:
        is_matched = (finds(pattern, database) for pattern in self.patterns)
        return database in self.named or (database.lower() not in _SYSTEM_DATABASES and any(is_matched))


class SourceSection(Section):
    conn_id: fields.ConnectionIds = Field("mysql_default", description="The Airflow connection to MySQL, or a list.")
    database: fields.OneOrSeveral = Field(
        description="The database of tables that are named without one. A list, or a pattern with *, names many."
    )
    max_connections: int = Field(4, ge=1, le=64, description="The most reads that one command runs on a server.")
    max_tasks: int = Field(32, ge=1, le=1024, description="The most mapped Airflow tasks that share many sources.")

    @property
    def has_many(self) -> bool:
        """A list of one counts too, so that its targets need not change when it grows."""
        return isinstance(self.conn_id, tuple) or isinstance(self.database, tuple) or "*" in self.database

    @property
    def conn_ids(self) -> tuple[str, ...]:
        return (self.conn_id,) if isinstance(self.conn_id, str) else self.conn_id

    @cached_property
    def databases(self) -> Databases:
        return Databases([self.database] if isinstance(self.database, str) else self.database)

    @property
    def label(self) -> str:
        """Stands for the databases in a table's entry, and in messages."""
        if isinstance(self.database, str):
            return self.database
        return f"[{', '.join(self.database[:_DATABASES_SHOWN])}{', ...' * (len(self.database) > _DATABASES_SHOWN)}]"
