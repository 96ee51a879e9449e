"""Finds the tables that a config matches and must not read yet, since they might show what it has kept back."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from rowferry.config import Config, Table
from rowferry.config.patterns import matches, skips
from rowferry.discover.catalog import Waiting
from rowferry.discover.lookalikes import Original, are_alike, digests_of, original_of
from rowferry.discover.memory import Copy, Finding, Memory
from rowferry.model.withheld import Filter, Withheld
from rowferry.names import TableName

Columns = Mapping[TableName, Sequence[str]]
LookUpColumns = Callable[[Collection[TableName]], Columns]


def screen(
    config: Config, tables: Sequence[Table], skipped: Sequence[Table], memory: Memory, look_up: LookUpColumns
) -> tuple[list[Waiting], list[Finding]]:
    """Takes the tables that the config matches on one server, and those that `skip` leaves out."""
    former_skips = [_still_named(config, each) for each in memory.latest("skip") if each.name not in config.skip]
    findings = [*former_skips, *(Finding(kind="skip", name=e, named=_overridden(config, e)) for e in config.skip)]
    found = [table for table in tables if table.pattern or table.origin]
    new = {t.id for t in found if t.pattern and t.owner_name not in memory.targets and not _lookalike(t, memory)}
    unseen = {t.owner_name: t for t in skipped if t.pattern and not memory.finding("skipped", t.owner_name)}
    unhidden = {t.owner_name: t for t in tables if not t.pattern and _hides_more(t, memory.copy_of(t))}
    wanted = (*tables, *unseen.values()) if new or unseen else unhidden.values()
    columns = look_up(set(map(_name, wanted)))
    findings += _skipped_tables(tables, unseen.values(), new, columns)
    findings += _entries(unhidden.values(), memory, columns)
    originals, waiting = originals_of(tables, memory, columns) if new else [], []
    named = {table.target: table for table in config.named_tables}
    for table in found:
        copy, lookalike, entry = memory.copy_of(table), _lookalike(table, memory), _unloaded_entry(table, memory)
        suspects = chain(originals, _skipped_namesakes(table, unseen.values(), columns))
        if table.id in new and (original := original_of(table, columns.get(_name(table), ()), suspects)):
            lookalike = Finding(
                kind="lookalike", name=table.owner_name, original=original.name, withheld=original.withheld
            )
            findings.append(lookalike)
        if skip := next((each for each in former_skips if _was_skipped(config, table, each)), None):
            waiting.append((table, _after_skip(table, skip)))
        elif table.pattern and (rival := named.get(table.target)):
            waiting.append((table, _claimed(table, rival)))
        elif entry:
            findings.append(Finding(kind="lookalike", name=table.owner_name, withheld=entry.withheld))
            waiting.append((table, _without_entry(table)))
        elif lookalike and lookalike.original and table.owner_name not in memory.targets:
            waiting.append((table, resembling(table, lookalike.original)))
        elif table.pattern and copy and copy.withheld.rows and copy.withheld.rows.is_lost_by(table):
            findings.append(Finding(kind="lost where", name=table.owner_name, sequence=copy.sequence))
            waiting.append((table, _without_where(table)))
    return waiting, findings


def originals_of(tables: Sequence[Table], memory: Memory, columns: Columns) -> list[Original]:
    """Returns the tables that keep something back: by the config, or by the ledger."""
    configured = {
        (table.owner_name, *own): table
        for table in tables
        if (table.hidden or table.columns or table.where) and (own := columns.get(_name(table)))
    }
    read = {table.owner_name for table in tables}
    skipped = (each for each in memory.latest("skipped") if each.name not in read)
    unloaded = (each for each in memory.latest("entry") if each.name not in memory.targets)
    return [
        *(Original.as_configured(table, own) for (_, *own), table in configured.items()),
        *(Original(c.owner.source, c.columns, c.withheld) for c in memory.copies if c.withheld.keeps_back),
        *(Original(e.name, frozenset(e.columns), e.withheld) for e in (*skipped, *unloaded) if e.columns),
    ]


def resembling(table: Table, original: str) -> str:
    return (
        f"{table.source} is not copied: its columns are mostly those of {original}, of which the config keeps back "
        f"columns or rows. Add '{table.label}' to `skip`, or name it under `tables`. It then keeps those columns "
        "hidden, and copies all rows unless you give it a `where`."
    )


def _lookalike(table: Table, memory: Memory) -> Finding | None:
    return memory.finding("lookalike", table.owner_name) if table.pattern else None


def _hides_more(table: Table, copy: Copy | None) -> bool:
    """Whether the entry keeps back something that no load has recorded yet."""
    withheld = copy.withheld if copy else Withheld()
    has_new_list = table.columns and not withheld.columns_entry
    return bool(
        has_new_list or Filter.of(table) not in (None, withheld.rows) or not all(map(withheld.how, table.hidden))
    )


def _entries(tables: Iterable[Table], memory: Memory, columns: Columns) -> Iterator[Finding]:
    """An entry whose load fails is the likeliest to be commented out."""
    for table in tables:
        original, copy = Original.as_configured(table, columns.get(_name(table), ())), memory.copy_of(table)
        digests, sequence = tuple(sorted(original.columns)), copy.sequence if copy else None
        if original.withheld and original.withheld.keeps_back:
            yield Finding(
                kind="entry", name=original.name, columns=digests, withheld=original.withheld, sequence=sequence
            )


def _unloaded_entry(table: Table, memory: Memory) -> Finding | None:
    """Returns the table's former entry, if no load has followed it."""
    entry, copy = memory.finding("entry", table.owner_name), memory.copy_of(table)
    return entry if table.pattern and entry and entry.sequence == (copy.sequence if copy else None) else None


def _skipped_tables(
    tables: Sequence[Table], skipped: Collection[Table], new: Collection[str], columns: Columns
) -> Iterator[Finding]:
    """One that looks like a table which is copied, as orders_tmp does, says nothing against further such tables."""
    copied = {(t.name, t.id in new, tuple(columns.get(_name(t), ()))) for t in tables} if skipped else ()
    for table in skipped:
        own = columns.get(_name(table), ())
        others = {each for name, is_new, each in copied if not (is_new and _is_named_after(name, table.name))}
        is_twin = any(are_alike(own, each) for each in others)
        yield Finding(kind="skipped", name=table.owner_name, columns=() if is_twin else tuple(sorted(digests_of(own))))


def _skipped_namesakes(table: Table, skipped: Iterable[Table], columns: Columns) -> Iterator[Original]:
    """Of two tables that are first seen together, only the names tell which is the copy."""
    for each in skipped:
        if _is_named_after(table.name, each.name) and (own := columns.get(_name(each))):
            yield Original(each.owner_name, digests_of(own), None)


def _is_named_after(name: str, other: str) -> bool:
    """As salaries_bak is after salaries."""
    return len(name) > len(other) and other.lower() in name.lower()


def _overridden(config: Config, skip: str) -> tuple[str, ...]:
    """Returns the databases and patterns that the config names, and that the item of `skip` wins over."""
    database = skip.rpartition(".")[0]
    databases = (name for name in config.source.databases.named if config.source.has_many and matches(database, name))
    patterns = (each.label for each in config.patterns if skips(skip, each.database, each.name))
    return tuple(sorted((*databases, *patterns)))


def _still_named(config: Config, skip: Finding) -> Finding:
    return skip.but(named=tuple(each for each in skip.named if each in _overridden(config, skip.name)))


def _was_skipped(config: Config, table: Table, skip: Finding) -> bool:
    """A new name, or a new pattern that is no wider than the former item of `skip`, asks for the table."""
    if not skips(skip.name, table.database, table.name):
        return False
    asking = set(_overridden(config, skip.name)).difference(skip.named)
    if matches(skip.name, table.name) or not table.origin:
        return bool(table.pattern) and table.pattern not in asking
    return table.database not in asking and table.label == table.name


def _after_skip(table: Table, skip: Finding) -> str:
    cure = "name it under `tables`"
    if table.database in skip.named:
        cure = f"take '{table.database}' off `source.database` for one run, and list it again"
    elif table.origin and not matches(skip.name, table.name):
        cure = f"list '{table.database}' under `source.database`"
    return f"{table.source} is not copied, since `skip` left it out before. Put it back there, or {cure}."


def _without_entry(table: Table) -> str:
    return (
        f"{table.source} is not read: its own entry kept back columns or rows, which '{table.pattern}' might copy. Add "
        f"'{table.label}' to `skip`, or name it under `tables` again."
    )


def _claimed(table: Table, rival: Table) -> str:
    return (
        f"{table.source} is not read: its copy is '{table.target}', and the entry '{rival.label}' has that target too. "
        f"Give that entry another `target`, or add '{table.label}' to `skip`."
    )


def _without_where(table: Table) -> str:
    return (
        f"{table.source} is not read: it had a `where`, and '{table.pattern}' would copy the rows that this kept back. "
        f"Add '{table.label}' to `skip`, or name it under `tables` with its `where`, or `where: TRUE` for all rows."
    )


def _name(table: Table) -> TableName:
    return table.database, table.name
