"""Chooses the cursor that `init` proposes for a table that is polled, or says why it has none."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rowferry.model.mysql_types import SourceColumn
from rowferry.model.sensitive import in_words

_UPDATED = (
    r"(last_|date_|time_?)?(updated|modified|changed|touched)(_at|_on|_date|_time)?(_gmt|_utc)?|last_update"
    r"|update_(time|date)"
)
_CREATED = r"(date_|time_?)?(created|inserted|logged|occurred)(_at|_on|_date|_time)?|timestamp|(action_|event_)?time"
_LOG_TABLE = re.compile(r"(^|_)(logs?|logging|events?|audits?|history|versions|revisions?|visits|views)$")
_MUTABLE = re.compile(r"(^|_)(status|state|processed|attempts|read|seen|done|deleted_at)(_|$)")


@dataclass(frozen=True)
class CursorChoice:
    columns: tuple[SourceColumn, ...]  # the first that is not NULL or zero counts
    reason: str
    is_in_servers_zone: bool = False


def choose_cursor(
    table: str,
    columns: Sequence[SourceColumn],
    fixed: Collection[str],
    zone_is_known: bool,
    is_small: Callable[[], bool],
) -> CursorChoice:
    """A column that MySQL sets is sure. A name is only a convention, so it counts only where `replace` is costly."""
    if moving := [column for column in columns if "on update" in column.extra]:
        return _set_by_mysql(moving, fixed, zone_is_known)
    updated, created = (_times_named(pattern, table, columns) for pattern in (_UPDATED, _CREATED))
    if updated:
        name = updated[0].name
        if is_small():
            return CursorChoice(
                (), f"MySQL does not set {name} on update, and the table is small enough to copy whole."
            )
        may_be_unset = updated[0].nullable or updated[0].data_type.endswith("int")
        fallback = [each for each in created if may_be_unset and each.data_type == updated[0].data_type]
        reason = f"By its name, the application sets {name} on each update. The weekly repair finds those that skip it."
        return CursorChoice((updated[0], *fallback[:1]), reason)
    ids = tuple(column for column in columns if "auto_increment" in column.extra and column.data_type.endswith("int"))
    is_log = _LOG_TABLE.search(in_words(table)) and not any(_MUTABLE.search(in_words(c.name)) for c in columns)
    if ids and created and is_log:
        if is_small():
            return CursorChoice((), "It looks like a log, and is small enough to copy whole.")
        return CursorChoice(ids, "It looks like a log that only grows. The weekly repair finds any change to old rows.")
    return CursorChoice((), "No column has ON UPDATE CURRENT_TIMESTAMP, so nothing shows which rows changed.")


def _set_by_mysql(moving: Sequence[SourceColumn], fixed: Collection[str], zone_is_known: bool) -> CursorChoice:
    dating = [column for column in moving if column.name not in fixed]
    # A TIMESTAMP is an instant, whichever zone its writer is in.
    for column in sorted(dating, key=lambda column: (column.data_type != "timestamp", column.nullable)):
        if column.data_type == "timestamp" or zone_is_known:
            return CursorChoice((column,), f"MySQL sets {column.name} on each update.", column.data_type == "datetime")
    if dating:
        return CursorChoice((), f"{dating[0].name} is a DATETIME, and the server's time zone matches no known one.")
    return CursorChoice((), f"{moving[0].name} has a fixed default, so it would not show new rows.")


def _times_named(pattern: str, table: str, columns: Sequence[SourceColumn]) -> list[SourceColumn]:
    """A prefix has to be the table's, as in posts.post_modified: users.avatar_updated_at dates something else."""

    def is_named_so(column: SourceColumn) -> bool:
        prefix, _, rest = (name := in_words(column.name)).partition("_")
        is_tables = any(word.startswith(prefix) for word in in_words(table).split("_"))
        return bool(re.fullmatch(pattern, name) or (is_tables and re.fullmatch(pattern, rest)))

    times = (c for c in columns if c.data_type in ("timestamp", "datetime", "int", "bigint") or c.length == 14)
    return sorted(filter(is_named_so, times), key=lambda column: not column.name.lower().endswith(("_gmt", "_utc")))
