"""Decides which tables a logged statement may have changed. It parses no SQL, and errs towards "changed"."""

import re
from collections.abc import Iterable
from functools import cached_property

from rowferry.binlog.cascades import TableName

# The server executes what is inside /*! ... */, so only its opening is skipped.
_LEADING = re.compile(r"(?:\s+|/\*M?!\d*|/\*.*?\*/|(?:--|#)[^\n]*|set\s+statement\s.*?\sfor\s)*+", re.S)
_HARMLESS = re.compile(
    r"\Z|(grant|revoke|flush|analyze|optimize|set\s+password|set\s+default\s+role)\b"
    r"|(create(\s+or\s+replace)?|alter|drop|rename)\s+(user|role)\b"
    r"|(insert\s+into|delete\s+from|update)\s+`?mysql`?\.`?rds_"  # RDS logs its heartbeat as statements
)
_DEFINITION = re.compile(r"(create|alter|drop|rename|truncate|repair)\b")
_DROPPED_DATABASE = re.compile(r"(drop|create\s+or\s+replace)\s+(database|schema)\b")
_FILLED_TABLE = re.compile(r"create\s+(or\s+replace\s+)?(temporary\s+)?table\b")


class Statement:
    def __init__(self, text: bytes, default_database: str) -> None:
        lowered = text.decode(errors="replace").lower()
        self._text, self._database = _LEADING.sub("", lowered, count=1), default_database.lower()

    @property
    def is_harmless(self) -> bool:
        return bool(_HARMLESS.match(self._text))

    @cached_property
    def may_change_any_table(self) -> bool:
        """Whether it writes rows. A trigger, a view or a function can then hide the table that gets them."""
        runs_a_query = _FILLED_TABLE.match(self._text) and "select" in self._words
        return bool(runs_a_query or not _DEFINITION.match(self._text))

    def names_any(self, tables: Iterable[TableName]) -> bool:
        if _DROPPED_DATABASE.match(self._text):
            return any(self._names(database) for database, _ in tables)
        return any((db.lower() == self._database or self._names(db)) and self._names(name) for db, name in tables)

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"[\w$]+", self._text))

    def _names(self, name: str) -> bool:
        if not (name.isascii() or self._text.isascii()):
            return True  # the client may have sent it in any character set
        return self._words.issuperset(re.findall(r"[\w$]+", name.lower()))
