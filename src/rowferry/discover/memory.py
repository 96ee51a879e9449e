"""What the ledger remembers of a config as a whole: its copies, and the tables that it has kept back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rowferry.config import Config, Table
from rowferry.config.patterns import hashed_target
from rowferry.model.frozen import Frozen
from rowferry.model.state import Owner
from rowferry.model.withheld import Withheld
from rowferry.names import OWN_PREFIX
from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.set_up import create_ledger

_FINDINGS = f"{OWN_PREFIX}_config"  # in place of a table's name in the ledger
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = %s"
_NEWEST = """
SELECT table_name, sequence, format_version, source, state FROM (
    SELECT table_name, sequence, format_version, source, state, finished_at,
           ROW_NUMBER() OVER (PARTITION BY table_name ORDER BY sequence DESC) AS age
    FROM {ledger} WHERE state IS NOT NULL
) AS entries WHERE age = 1 OR table_name = %s ORDER BY finished_at"""


class Finding(Frozen):
    """Findings are only ever added, so runs need no lock to record them. The latest of a kind and name counts."""

    kind: Literal["skip", "skipped", "entry", "lookalike", "lost where"]
    name: str  # an item of `skip`, or a table's `owner_name`
    named: tuple[str, ...] = ()  # the databases and patterns that the config had, and that this item of `skip` overrode
    columns: tuple[str, ...] = ()  # digests of the table's
    original: str | None = None  # the table that a lookalike resembles
    withheld: Withheld | None = None  # what that hides, or what an entry is about to hide
    sequence: int | None = None  # of the copy's last ledger entry at the time


@dataclass(frozen=True)
class Copy:
    target: str
    owner: Owner
    sequence: int
    columns: frozenset[str]  # digests of its source's
    withheld: Withheld
    exists: bool
    has_view: bool = False  # in place of another tool's table


@dataclass(frozen=True)
class Memory:
    copies: Sequence[Copy] = ()  # oldest first
    findings: Sequence[Finding] = ()
    recorded: Sequence[Finding] = ()  # those under the config's present name
    has_ledger: bool = False

    def copy_of(self, table: Table) -> Copy | None:
        return self._by_source.get(table.owner_name)

    def finding(self, kind: str, name: str) -> Finding | None:
        return self._by_name.get((kind, name))

    def latest(self, kind: str) -> list[Finding]:
        return [each for each in self._by_name.values() if each.kind == kind]

    def unrecorded(self, findings: Iterable[Finding]) -> list[Finding]:
        """Includes what the config found under a former name."""
        recorded = _latest(self.recorded)
        return [each for key, each in _latest([*self.findings, *findings]).items() if recorded.get(key) != each]

    def has_hidden(self, column: str) -> bool:
        return any(copy.withheld.how(column) for copy in self.copies)

    @property
    def targets(self) -> dict[str, str]:
        """By their tables' `owner_name`."""
        return {copy.owner.source: copy.target for copy in self.copies if copy.exists}

    @cached_property
    def _by_source(self) -> dict[str, Copy]:
        return {copy.owner.source: copy for copy in self.copies}

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Finding]:
        return _latest(self.findings)


def recall(warehouse: Warehouse, config: Config) -> Memory:
    schema = config.target.schema_name
    if LEDGER not in (tables := {name for (name,) in warehouse.rows(_TABLES, [schema])}):
        return Memory()
    copies, by_writer = list[Copy](), defaultdict[str, list[Finding]](list)
    for target, sequence, version, writer, stored in warehouse.rows(
        _NEWEST.format(ledger=quote(schema, LEDGER)), [_FINDINGS]
    ):
        if target == _FINDINGS:
            by_writer[writer].append(Finding.model_validate_json(stored))
            continue
        state = ledger.read_state(warehouse, Target(schema, target), version, stored)
        if state.owner and _is_copy_of(config, target, state.owner):
            withheld = state.withheld or Withheld()
            columns = frozenset({*state.signature.columns, *state.signature.hidden})
            facts = target in tables, bool(state.view_shape)
            copies.append(Copy(target, state.owner, sequence, columns, withheld, *facts))
    writers = dict.fromkeys([*(copy.owner.writer or config.writer for copy in copies), config.writer])
    known = [finding for writer in writers for finding in by_writer.get(writer, ())]
    return Memory(copies, known, by_writer.get(config.writer, ()), has_ledger=True)


def remember(warehouse: Warehouse, config: Config, memory: Memory, new: Sequence[Finding]) -> Memory:
    if not memory.has_ledger:
        create_ledger(warehouse, config.target.schema_name)
    rows = [
        ledger.Row(ledger.Entry("config", each.kind, source=config.writer), document=each.model_dump_json())
        for each in new
    ]
    ledger.record(warehouse, Target(config.target.schema_name, _FINDINGS), rows)
    return Memory(memory.copies, [*memory.findings, *new], [*memory.recorded, *new], has_ledger=True)


def _latest(findings: Iterable[Finding]) -> dict[tuple[str, str], Finding]:
    return {(each.kind, each.name): each for each in findings}


def _is_copy_of(config: Config, target: str, owner: Owner) -> bool:
    """After the config is renamed, it knows its patterns' copies by the names that it would give them."""
    if owner.is_query or owner.conn_id not in (None, *config.source.conn_ids):
        return False
    if owner.writer == config.writer:
        return True
    found = config.name_found_in(owner.source) if not owner.origin else None
    return bool(found) and target in (str(found).lower(), hashed_target(str(found)))
