"""What an erasure reports."""

from dataclasses import dataclass, field

OUT_OF_REACH = (
    "Out of reach: rows that nothing ties to these any more, since a key was updated or a reference set to NULL "
    "(name their own keys too), "
    "Redshift's snapshots and query log, tables built from the copy, exports, old versions in a versioned bucket, "
    "and MySQL's own logs and backups."
)


@dataclass(frozen=True)
class KeptRows:
    """Rows that MySQL still has, and that therefore stay as it has them."""

    source: str
    rows: int
    refer_to_person: bool  # if false, they did so earlier
    examples: tuple[dict[str, str], ...] = ()  # some of their keys, unless those are hidden


@dataclass(frozen=True)
class Erasure:
    """What was removed or, if not `erased`, what would be."""

    source: str
    target: str
    keys: int
    rows: dict[str, int]  # by table
    originals: int
    staged_batches: int
    not_found: tuple[dict[str, str], ...]  # the keys of which no table has a row
    erased: bool = False
    cleared: dict[str, int] = field(default_factory=dict)  # by table, the rows that stay and lose stale values
    still_in_mysql: tuple[KeptRows, ...] = ()
    not_searched: tuple[str, ...] = ()  # each says where rows may be left, and how to reach them
    not_linked: tuple[str, ...] = ()  # the source's other copies, to which no foreign key leads
    positions: dict[str, str] = field(default_factory=dict)  # in the binary log, of each such copy
    complete: bool = False  # it is `erased`, and nothing is `not_searched`
