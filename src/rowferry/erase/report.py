"""Counts what an erasure removes, and says what stays."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from rowferry.erase.copies import Copy
from rowferry.erase.erasure import Erasure, KeptRows
from rowferry.erase.family import Family
from rowferry.erase.naming import Named
from rowferry.erase.removal import Removal
from rowferry.erase.storage import Storage
from rowferry.erase.tracing import Trace
from rowferry.erase.values import KeyText, Names, keys_of
from rowferry.names import TableName

_EXAMPLES = 10


def report(named: Named, trace: Trace, removals: Sequence[Removal], storage: Storage) -> tuple[Erasure, Counter[Copy]]:
    """Also returns the number of rows that each copy loses."""
    rows, cleared, by_copy = Counter[str](), Counter[str](), Counter[Copy]()
    for removal in removals:
        deleted, updated = removal.count(trace.searcher.warehouse)
        rows[str(removal.table)] += deleted
        cleared[str(removal.table)] += updated
        by_copy[removal.copy] += deleted
    missing = sorted(trace.given.values - trace.trail.found, key=lambda texts: [(len(text), text) for text in texts])
    erasure = Erasure(
        source=source_of(named.table, named.origin),
        target=str(named.target),
        keys=len(trace.given.values),
        rows=dict(rows),
        originals=len(storage.unneeded_originals(removals)),
        staged_batches=storage.count_batches(),
        not_found=_in_full(trace.scope.root, trace.given.columns, missing),
        cleared=dict(+cleared),
        still_in_mysql=tuple(_kept(trace)),
        not_searched=(*trace.not_searched(), *map(_left_in_s3, storage.originals_elsewhere(removals))),
        not_linked=trace.scope.not_linked,
        positions={
            str(c.state.target): str(at.position) for c in trace.scope.copies if (at := c.state.recorded.checkpoint)
        },
    )
    return erasure, by_copy


def source_of(table: TableName, origin: str | None) -> str:
    return f"{origin or table[0]}.{table[1]}"


def _left_in_s3(url: str) -> str:
    return f"The original {url} lies outside the config's `staging`, so it stays. Delete it by hand."


def _kept(trace: Trace) -> Iterator[KeptRows]:
    for family, finding in trace.findings.items():
        referring = keys_of(finding.referring, family.key)
        if count := len(referring) if family.key else len(finding.referring):
            yield KeptRows(str(family), count, True, _examples(family, referring))
        if detached := trace.trail.detached[family.table] - referring:
            yield KeptRows(str(family), len(detached), False, _examples(family, detached))


def _examples(family: Family, keys: Collection[KeyText]) -> tuple[dict[str, str], ...]:
    return () if family.hides_key or not family.copies else _in_full(family, family.key, sorted(keys)[:_EXAMPLES])


def _in_full(family: Family, columns: Names, keys: Sequence[KeyText]) -> tuple[dict[str, str], ...]:
    names = [family.columns[name].source.name for name in columns]
    return tuple(dict(zip(names, each, strict=True)) for each in keys)
