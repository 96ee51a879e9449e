"""Another tool's table, and how the view that takes its name shows our copy."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from datetime import datetime
from typing import Self

from more_itertools import map_reduce
from pydantic import Field

from rowferry.model.frozen import Frozen
from rowferry.model.schema import Columns
from rowferry.model.signature import Signature
from rowferry.model.state import RecordedState
from rowferry.model.tool_layouts import NAMINGS, TOOLS, Naming, Role, Tool, letters_of
from rowferry.model.types import WarehouseType
from rowferry.names import column_name, without_ours

TIME_UNITS = ("milliseconds", "second")  # to which tools are known to cut a time


class EarlierName(Frozen):
    """In a polled table, the rows from before a rename have the column under this name."""

    name: str
    until: datetime
    next_used_until: datetime | None = None  # up to then, the name that followed may have been another column's
    live_until: datetime | None = None  # if the two stood side by side: a live row read since has it under the new one
    has_dated_deletes: bool = False  # the table followed the log then

    @classmethod
    def until_load(cls, name: str, at: datetime, used_by: RecordedState | None = None) -> Self:
        """`used_by` is the state before the load, if the name is reused."""
        return cls(name=name, until=at, next_used_until=used_by.last_seen_at if used_by else None)


EarlierNames = tuple[EarlierName, ...]  # the latest first


class OldColumn(Frozen):
    name: str
    type: WarehouseType
    ours: str | None = None  # its partner, which our copy lacks while it is hidden
    our_type: WarehouseType | None = None  # the partner's at the switch, unmasked
    role: Role | None = None  # if it is the tool's own
    is_spare: bool = False  # it holds the partner's values of another type, and the view shows NULL
    is_binary: bool = False  # in MySQL, so as text it is hex or base64
    is_lower_case: bool = False  # its hex
    has_fractions: bool = False  # of a second, so the tool has not cut its times to whole ones
    takes_our_type: bool = False  # its own cannot show all of our values
    is_new: bool = False  # only the view has it
    namesake: str | None = None  # a column that MySQL has since given this name, and which the view shows instead
    earlier_names: EarlierNames | None = None  # its own, once another column has been renamed to the one that it shows

    @property
    def shown(self) -> str | None:
        return self.namesake or (None if self.is_spare else self.ours)

    @property
    def carried_as(self) -> str | None:
        """If it had left MySQL before our first copy, the column that its carried values get in our companions."""
        return self.earlier_names[-1].name if self.is_spare and self.namesake and self.earlier_names else None

    def renamed(self, renames: Mapping[str, str]) -> Self:
        ours, namesake = (name and renames.get(name, name) for name in (self.ours, self.namesake))
        return self.but(ours=ours, namesake=namesake)


class OldTable(Frozen):
    schema_name: str
    name: str
    tool_name: str
    naming: Naming
    owner: str
    paired_at: datetime
    columns: tuple[OldColumn, ...]
    has_key: bool = False  # it has all columns of ours
    has_lossy_key: bool = False  # some rows have only a part of ours, such as a time without microseconds
    key: tuple[str, ...] = ()  # ours at the switch
    loader_could_read: bool = False  # by a grant of its own, which it loses as it becomes the owner
    shows_deleted: bool = False
    is_half_switched: bool = False  # its rows are carried over, and it has not given way to the view
    left_out: tuple[str, ...] = ()  # the tool did not copy these, maybe on purpose, so the view does not show them
    revealed: tuple[str, ...] = ()  # it left these out too, and `include` has asked for them
    held_back: tuple[str, ...] = ()  # new ones that the view has not gained, since they may get a left-out one's values
    undecided: tuple[str, ...] = ()  # those left out or held back that our copy has in clear
    known: tuple[str, ...] = ()  # our columns for which the view needs no new one
    earlier_names: dict[str, EarlierNames] = Field(default_factory=dict)  # by the present one
    held: tuple[str, ...] = ()  # the target's columns, in their order
    sequence: int = 0  # of the target's last ledger entry that this takes into account

    @property
    def tool(self) -> Tool:
        return TOOLS[self.tool_name]

    @property
    def has_versions(self) -> bool:
        return {"start", "end", "active"} <= self.roles

    @property
    def marks_deleted(self) -> bool:
        """By a flag, a time, or the end of a row's last version."""
        return self.shows_deleted or self.has_versions

    @property
    def roles(self) -> set[Role | None]:
        return {each.role for each in self.columns}

    @property
    def unshown(self) -> set[str]:
        return {*self.left_out, *self.held_back}

    def still_undecided(self, signature: Signature) -> set[str]:
        return {name for name in self.unshown.intersection(self.undecided) if not signature.hides(name)}

    def holders_of(self, ours: str) -> list[OldColumn]:
        """The main one comes first."""
        return sorted((c for c in self.columns if c.ours == ours and not c.is_new), key=lambda each: each.is_spare)

    def time_units_of(self, ours: str) -> tuple[str, ...]:
        """To which the tool may have cut that column's times, the mildest first."""
        return TIME_UNITS[:1] if any(each.has_fractions for each in self.holders_of(ours)) else TIME_UNITS

    def following(self, recorded: RecordedState) -> Self:
        old, unseen = self, (each for each in recorded.renames if each.sequence > self.sequence)
        for together in map_reduce(unseen, lambda each: each.sequence).values():
            old = old.renamed({each.old: each.new for each in together})
        return old

    def renamed(self, renames: Mapping[str, str]) -> Self:
        """A renamed column keeps its old name in the view, and `with_arrivals` adds the new one."""

        def anew(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(renames.get(each, each) for each in names)

        # A name that was left out stays out, unless it passes to one of the old table's columns.
        shown = {new for name, new in renames.items() if self.holders_of(name) and name not in self.left_out}
        return self.but(
            columns=tuple(each.renamed(renames) for each in self.columns),
            key=anew(self.key),
            left_out=tuple(sorted({*self.left_out, *anew(self.left_out)} - shown)),
            held_back=anew(self.held_back),
            known=tuple(each for each in self.known if each not in renames),
            earlier_names={renames.get(name, name): own for name, own in self.earlier_names.items()},
        )

    @property
    def used_names(self) -> set[str]:
        """Of the columns that our copy has had values for."""
        return {*self.known, *self.left_out, *(each.name for own in self.earlier_names.values() for each in own)}

    @property
    def later_names(self) -> dict[str, str]:
        """The last name of each column that the view knows to have been renamed."""
        return {each.name: name for name, own in self.earlier_names.items() for each in own}

    def earlier_names_of(self, column: OldColumn) -> EarlierNames:
        return self.earlier_names.get(column.shown or "", ()) if column.earlier_names is None else column.earlier_names

    def corrected(self, declared: Mapping[str, str], recorded: RecordedState) -> Self:
        """Takes back each rename that `renamed` now contradicts."""
        old, is_filled, reused = self, recorded.signature.of_column, {each.old for each in recorded.renames}
        for name, new in declared.items():
            if (wrong := old.later_names.get(name)) and is_filled(new) and not (is_filled(name) or new in reused):
                names = [each.name for each in old.earlier_names[wrong]]
                if new not in (wrong, *names):
                    old = old.parted(wrong, names.index(name))
        return old

    def parted(self, wrong: str, step: int) -> Self:
        """The columns that have reached `wrong` through that step stay with the name which they had before it."""
        steps = self.earlier_names[wrong]
        name, spellings = steps[step].name, {letters_of(each.name) for each in steps[step:]}

        def staying(column: OldColumn) -> OldColumn:
            if column.shown != wrong or letters_of(column.name) not in spellings:
                return column
            own = column.earlier_names and column.earlier_names[step + 1 :]
            return column.renamed({wrong: name}).but(earlier_names=own or None)

        names = self.earlier_names | {wrong: steps[:step], name: steps[step + 1 :]}
        earlier_names = {each: own for each, own in names.items() if own}
        return self.but(columns=tuple(map(staying, self.columns)), earlier_names=earlier_names)

    def shows(self, ours: str) -> bool:
        return ours not in self.left_out and any(each.shown == ours for each in self.columns)

    def unshown_again(self, lacked: Set[str], held: Collection[str]) -> tuple[set[str], set[str]]:
        """What a second switch leaves out and holds back. The old table now has `held`, and lacks ours in `lacked`."""
        dropped = {each.ours for each in self.columns if not (each.is_new or each.name in held)}
        shown = {name for name in self.known if self.shows(name) and name not in dropped}
        overwritten = {each.shown for each in self.columns if each.shown in self.left_out and not each.is_new}
        held_back = set(self.held_back) & lacked
        return {*lacked, *filter(None, overwritten)} - shown - held_back, held_back

    def revealing(self, names: Set[str]) -> Self:
        left_out, held_back = (tuple(e for e in own if e not in names) for own in (self.left_out, self.held_back))
        revealed = *self.revealed, *(each for each in self.left_out if each in names)
        return self.but(left_out=left_out, held_back=held_back, revealed=revealed)

    def succeeded(self, steps: EarlierNames, successor: str) -> Self:
        """A polled table keeps the column of the old name beside the new one."""
        if steps[1:]:
            return self.succeeded(steps[1:], steps[0].name).succeeded(steps[:1], successor)
        (earlier,) = steps

        def with_own_past(column: OldColumn) -> OldColumn:
            if column.earlier_names is not None and column.shown == earlier.name:
                return column.but(earlier_names=(earlier, *column.earlier_names))
            if column.earlier_names is None and column.shown == successor and self.shows(successor):
                return column.but(earlier_names=self.earlier_names.get(successor, ()))
            return column

        old = self.but(columns=tuple(map(with_own_past, self.columns))).renamed({earlier.name: successor})
        names = earlier, *self.earlier_names.get(earlier.name, ())
        held_back = tuple(each for each in old.held_back if each != successor or not self.shows(earlier.name))
        return old.but(earlier_names=old.earlier_names | {successor: names}, held_back=held_back)

    def with_arrivals(self, filled: Columns, spellings: Mapping[str, str]) -> Self:
        columns, known = list(self.columns), set(self.known)
        for ours in (name for name in without_ours(filled) if name not in (*self.known, *self.left_out)):
            name = column_name(NAMINGS[self.naming](spellings.get(ours, ours)))
            new = OldColumn(name=name, type=filled[ours], ours=ours, is_new=True)
            has_own_past = any(each.live_until for each in self.earlier_names.get(ours, ())[:1])
            with_it = _with_column(columns, new.but(earlier_names=() if has_own_past else None), known)
            if ours not in self.held_back or len(with_it) == len(columns):  # a name that the view has must not go stale
                columns = with_it
                known.add(ours)
        held_back = tuple(sorted(set(self.held_back) - known))
        return self.but(columns=tuple(columns), known=tuple(sorted(known)), held_back=held_back)


def _with_column(columns: Sequence[OldColumn], new: OldColumn, known: Collection[str]) -> list[OldColumn]:
    """A column of that name shows the new one from now on, unless another of MySQL's has the same spelling."""
    if not (taken := next((each for each in columns if each.name == new.name), None)):
        return [*columns, new]
    if taken.shown == new.ours:
        return list(columns)
    if taken.role or (taken.shown in known and sum(each.shown == taken.shown for each in columns) == 1):
        return _with_column(columns, new.but(name=column_name(f"{new.name}_")), known)
    return [each.but(namesake=new.ours) if each is taken else each for each in columns]
