"""Names in the warehouse."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from typing import Literal

OWN_PREFIX = "_rowferry"
READ_AT = "_rowferry_read_at"
DELETED_AT = "_rowferry_deleted_at"
LAST_READ_AT = "_rowferry_last_read_at"  # of a deleted row's values, in a table where a column may have been renamed
SET_ASIDE = "_rowferry_set_aside"
SOURCE = "_rowferry_source"  # holds a row's origin, in a target that several sources share
CARRIED = "_rowferry_carried"  # true in a row that came from another tool's table
FIRST_SEEN = "_rowferry_first_seen"  # when a version began, before such a table dated it back
VALID_FROM, VALID_TO, VERSION = "_rowferry_valid_from", "_rowferry_valid_to", "_rowferry_version"
GAP_BEFORE, GAP_AFTER = "_rowferry_gap_before", "_rowferry_gap_after"
# In a batch of `binlog` changes. The commit time is NULL in a row that was selected.
SEQUENCE, IS_DELETE, COMMITTED_AT = "_rowferry_change", "_rowferry_is_delete", "_rowferry_committed_at"

# The tables beside a target that hold its past, by the end of their names.
Companion = Literal["deleted", "history"]
COMPANIONS: tuple[Companion, ...] = ("deleted", "history")
ENDED_AT = {"deleted": DELETED_AT, "history": VALID_TO}  # the column that says when a row there ceased to be current
WITHOUT_COMPANION = {"deleted": "choose another value of `deletes`", "history": "switch `history` off"}

TableName = tuple[str, str]  # database and table
Refer = Callable[[str], str]  # gives the SQL for a column, by its name

COLUMN_DIGEST_LENGTH = 10
MAX_NAME_BYTES = 127  # Redshift silently truncates longer names
_SYSTEM_COLUMNS = {"oid", "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid", "insertxid", "deletexid"}


def without_ours(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if not name.startswith(OWN_PREFIX)]


def digest(*parts: object, length: int = 8) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:length]


def column_digest(name: str) -> str:
    """Stands for a column in the ledger, by its name in MySQL or in Redshift."""
    return digest(column_name(name), length=COLUMN_DIGEST_LENGTH)


def slug(name: str) -> str:
    """A short, distinct stand-in for any name, safe in S3 keys, DAG ids and identifiers."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100]
    return plain if plain == name else f"{plain[:90]}_{digest(name)}"


def table_name(name: str) -> str:
    """Lower-cases a schema or table name. Raises ValueError if it is too long for Redshift, or reserved."""
    name = name.lower()
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"'{name}' is longer than Redshift's {MAX_NAME_BYTES} bytes. Choose a shorter name")
    if name.startswith(("#", OWN_PREFIX)):
        raise ValueError(f"names that begin with # or {OWN_PREFIX} are reserved. Choose another name")
    return name


def column_name(name: str) -> str:
    name = name.lower()
    if name in _SYSTEM_COLUMNS:
        return f"{name}_"
    return _shortened(name, MAX_NAME_BYTES)


def companions_for(deletes: str, history: bool) -> list[Companion]:
    """Returns those that a table with these options writes to."""
    return [each for each, is_used in zip(COMPANIONS, (deletes == "archive", history), strict=True) if is_used]


def companion_name(table: str, companion: Companion) -> str:
    return f"{_shortened(table, MAX_NAME_BYTES - len(companion) - 1)}_{companion}"


def set_aside_name(table: str) -> str:
    """Where `takeover` keeps another tool's table."""
    return _shortened(f"{OWN_PREFIX}_old_{table}", MAX_NAME_BYTES)


def origin_name(conn_id: str, database: str) -> str:
    """Names one of a config's many sources. Two servers may each have a database of one name."""
    return f"{conn_id}/{database}"


def table_id(target: str, origin: str | None) -> str:
    """Tells apart the tables of one config, where those of many sources have one target."""
    return f"{target} from {origin}" if origin else target


def super_name(column: str) -> str:
    """Where a target keeps a JSON column in parsed form."""
    return column_name(f"{OWN_PREFIX}_super_{column}")


def former_name(column: str, number: int) -> str:
    """Where a companion table keeps the values that a column had before its type changed."""
    return column_name(f"{OWN_PREFIX}_former_{number}_{column}")


def former_names(column: str, among: Collection[str]) -> list[str]:
    numbers = {match[1] for name in among if (match := re.match(rf"{OWN_PREFIX}_former_(\d+)_", name))}
    return [name for number in sorted(numbers) if (name := former_name(column, int(number))) in among]


def _shortened(name: str, size: int) -> str:
    fits = len(name.encode()) <= size
    return name if fits else f"{name.encode()[: size - 9].decode(errors='ignore')}_{digest(name)}"
