"""Finds the tables that a config matches and must not read yet, since they might show what it has kept back."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rowferry.config import Config, Table
from rowferry.config.patterns import matches, skips
from rowferry.discover.lookalikes import Original, digests_of, original_of
from rowferry.discover.memory import Finding, Memory
from rowferry.plan.withheld import Withheld

TableName = tuple[str, str]  # database and table
LookUpColumns = Callable[[Collection[TableName]], Mapping[TableName, Sequence[str]]]


@dataclass(frozen=True)
class Screening:
    waiting: Sequence[tuple[Table, str]]  # each with the cause and the cure
    findings: Sequence[Finding]


def screen(config: Config, skipped: Sequence[Table], memory: Memory, look_up: LookUpColumns) -> Screening:
    """Takes a config that has found its tables, and those that `skip` leaves out."""
    findings = [Finding(kind="skip", name=each) for each in config.skip]
    former_skips = [each.name for each in memory.findings if each.kind == "skip" and each.name not in config.skip]
    found = [table for table in config.tables if table.pattern or table.origin]
    new = {t.id for t in found if t.pattern and not (memory.copy_of(t) or memory.finding("lookalike", t.owner_name))}
    unseen = {t.owner_name: t for t in skipped if t.pattern and not memory.finding("skipped", t.owner_name)}
    columns = look_up({_name(each) for each in (*config.tables, *unseen.values())}) if new or unseen else {}
    findings += _skipped_tables(config, unseen.values(), columns)
    originals, waiting = originals_of(config, memory, columns) if new else [], []
    named = {table.target: table for table in config.named_tables}
    for table in found:
        copy, lookalike = memory.copy_of(table), table.pattern and memory.finding("lookalike", table.owner_name)
        if table.id in new and (original := original_of(table, columns.get(_name(table), ()), originals)):
            lookalike = Finding(
                kind="lookalike", name=table.owner_name, original=original.name, withheld=original.withheld
            )
            findings.append(lookalike)
        if any(_was_skipped(config, table, each) for each in former_skips):
            waiting.append((table, _after_skip(table)))
        elif table.pattern and (rival := named.get(table.target)):
            waiting.append((table, _claimed(table, rival)))
        elif lookalike and not copy:
            waiting.append((table, resembling(table, str(lookalike.original))))
        elif table.pattern and copy and copy.withheld.rows and copy.withheld.rows.is_lost_by(table):
            findings.append(Finding(kind="lost where", name=table.owner_name, sequence=copy.sequence))
            waiting.append((table, _without_where(table)))
    return Screening(waiting, findings)


def originals_of(config: Config, memory: Memory, columns: Mapping[TableName, Sequence[str]]) -> list[Original]:
    """Returns the tables that keep something back: by the config, or by the ledger."""
    configured = {
        (table.owner_name, *own): table
        for table in config.tables
        if (table.hidden or table.columns or table.where) and (own := columns.get(_name(table)))
    }
    return [
        *(Original.as_configured(table, own) for (_, *own), table in configured.items()),
        *(Original(c.owner.source, c.columns, c.withheld) for c in memory.copies if c.withheld != Withheld()),
        *(
            Original(each.name, frozenset(each.columns), None)
            for each in memory.findings
            if each.kind == "skipped" and each.columns and each.name not in memory.targets
        ),
    ]


def resembling(table: Table, original: str) -> str:
    return (
        f"{table.source} is not copied: its columns are mostly those of {original}, of which the config keeps back "
        f"columns or rows. Add '{table.label}' to `skip`, or name it under `tables`. It then keeps those columns "
        "hidden, and copies all rows unless you give it a `where`."
    )


def _skipped_tables(
    config: Config, skipped: Collection[Table], columns: Mapping[TableName, Sequence[str]]
) -> Iterator[Finding]:
    """One that looks like a table which is copied, as orders_tmp does, says nothing against further such tables."""
    copied = {digests_of(columns.get(_name(table), ())) for table in config.tables} if skipped else ()
    for table in skipped:
        original = Original(table.owner_name, digests_of(columns.get(_name(table), ())), None)
        is_twin = any(map(original.is_resembled_by, copied))
        yield Finding(kind="skipped", name=original.name, columns=() if is_twin else tuple(sorted(original.columns)))


def _was_skipped(config: Config, table: Table, skip: str) -> bool:
    """An entry that is no wider than the former item of `skip` asks for its tables by name."""
    if not skips(skip, table.database, table.name):
        return False
    if matches(skip, table.name):
        return bool(table.pattern) and not matches(skip, str(table.pattern))
    if table.origin:
        return table.database not in config.source.databases.named and table.label == table.name
    return not matches(skip, f"{table.database}.{str(table.pattern).rpartition('.')[2]}")


def _after_skip(table: Table) -> str:
    place = "under `tables`"
    if table.origin:
        place += f", or '{table.database}' in the list of `source.database` if that source was skipped"
    return f"{table.source} is not copied, since `skip` left it out before. Put it back there, or name it {place}."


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
