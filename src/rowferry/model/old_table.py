"""Another tool's table, and how the view that takes its name shows our copy."""

from collections.abc import Collection, Mapping, Sequence
from typing import Self

from rowferry.model.schema import Columns
from rowferry.model.state import Frozen, Rename
from rowferry.model.tool_layouts import NAMINGS, TOOLS, Naming, Role, Tool
from rowferry.model.types import WarehouseType
from rowferry.names import column_name, without_ours


class OldColumn(Frozen):
    name: str
    type: WarehouseType
    ours: str | None = None  # its partner, which our copy lacks while it is hidden
    role: Role | None = None  # if it is the tool's own
    is_spare: bool = False  # it holds the partner's values of another type, and the view shows NULL
    takes_our_type: bool = False  # its own cannot show all of our values
    is_new: bool = False  # only the view has it


class OldTable(Frozen):
    schema_name: str
    name: str
    tool_name: str
    naming: Naming
    owner: str
    columns: tuple[OldColumn, ...]
    has_key: bool = False  # it has all columns of ours
    loader_could_read: bool = False  # by a grant of its own, which it loses as it becomes the owner
    shows_deleted: bool = False
    left_out: tuple[str, ...] = ()  # the tool did not copy these, maybe on purpose, so the view does not show them
    known: tuple[str, ...] = ()  # our columns for which the view needs no new one
    sequence: int = 0  # of the target's last ledger entry that this takes into account

    @property
    def tool(self) -> Tool:
        return TOOLS[self.tool_name]

    @property
    def has_versions(self) -> bool:
        return {"start", "end", "active"} <= self.roles

    @property
    def roles(self) -> set[Role | None]:
        return {each.role for each in self.columns}

    def holders_of(self, ours: str) -> list[OldColumn]:
        """The main one comes first."""
        return sorted((c for c in self.columns if c.ours == ours and not c.is_new), key=lambda each: each.is_spare)

    def following(self, renames: Sequence[Rename], held: Columns, spellings: Mapping[str, str], sequence: int) -> Self:
        """A renamed column keeps its old name in the view, and also comes at the end under its new one."""
        columns, left_out, known = list(self.columns), set(self.left_out), set(self.known)
        for old, new, _ in (each for each in renames if each.sequence > self.sequence):
            columns = [each.but(ours=new) if each.ours == old else each for each in columns]
            left_out, known = {new if each == old else each for each in left_out}, known - {old}
        for ours in (name for name in without_ours(held) if name not in known | left_out):
            name = column_name(NAMINGS[self.naming](spellings.get(ours, ours)))
            columns = _with_column(columns, OldColumn(name=name, type=held[ours], ours=ours, is_new=True), known)
            known.add(ours)
        changes = {"left_out": tuple(sorted(left_out)), "known": tuple(sorted(known))}
        return self.but(columns=tuple(columns), sequence=sequence, **changes)


def _with_column(columns: Sequence[OldColumn], new: OldColumn, known: Collection[str]) -> list[OldColumn]:
    """A column of that name shows the new one from now on, unless another of MySQL's has the same spelling."""
    if not (taken := next((each for each in columns if each.name == new.name), None)):
        return [*columns, new]
    if taken.ours == new.ours:
        return list(columns)
    if taken.role or (taken.ours in known and sum(each.ours == taken.ours for each in columns) == 1):
        return _with_column(columns, new.but(name=column_name(f"{new.name}_")), known)
    return [each.but(ours=new.ours, is_new=True, is_spare=False) if each is taken else each for each in columns]
