"""SQL for a column's value in any of our tables, where a past row may have it under an earlier name or type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rowferry.model.old_table import EarlierName, OldTable
from rowferry.model.schema import Columns
from rowferry.model.types import BOOLEAN, Form, WarehouseType
from rowferry.model.window import TICK
from rowferry.names import CARRIED, DELETED_AT, FIRST_SEEN, LAST_READ_AT, READ_AT, VALID_FROM, VALID_TO, former_names
from rowferry.redshift import ddl
from rowferry.redshift.in_place.casts import Casts, marked
from rowferry.redshift.keys import exact_terms
from rowferry.redshift.session import Target, literal
from rowferry.redshift.target import TargetState

_BLANKS = {Form.NUMBER: "0", Form.FLOAT: "0", Form.TEXT: "''"}


@dataclass(frozen=True)
class PastValues:
    old: OldTable
    state: TargetState
    table: Target

    @cached_property
    def held(self) -> Columns:
        return self.state.tables[self.table]

    def of(self, name: str, earlier: Sequence[EarlierName], type: WarehouseType, *, is_binary: bool) -> str:
        casts = Casts(self.old.tool)

        def values() -> Iterator[tuple[str, list[str]]]:
            for each, conditions in self._places(name, earlier):
                own = marked(self.held[each], is_binary=is_binary)
                if each == name and own.form is type.form and type.form is not Form.FLOAT:
                    yield ddl.converted(self.table.column(name), self.held[name], type), conditions
                elif (each != name or own.form is self.state.columns[name].form) and casts.is_possible(own, type):
                    yield casts(self.table.column(each), own, type), conditions

        found = [f"CASE WHEN {' AND '.join(when)} THEN {value} END" if when else value for value, when in values()]
        first, *others = found or [f"CAST(NULL AS {type})"]
        return f"COALESCE({', '.join(found)})" if others else first

    def _places(self, name: str, earlier: Sequence[EarlierName]) -> Iterator[tuple[str, list[str]]]:
        """Yields each column that may have the value, with the conditions for that.

        A row from the time of a rename may have it under either name, unless the new one was another column's.
        """
        is_own = self._is_own_after(earlier[0] if earlier else None)
        is_past = [f"{VALID_TO} IS NOT NULL"] if VALID_TO in self.held else []  # a current version is as the table is
        places = [(name, is_own), *((each, is_own + is_past) for each in reversed(former_names(name, self.held)))]
        for each, previous, later in zip(
            earlier, (*earlier[1:], None), (name, *(e.name for e in earlier)), strict=False
        ):
            places.append((each.name, [self._is_before(each), *is_past, *self._is_own_after(previous)]))
            if had_both := self._had_both(each, later):
                places.insert(0, (each.name, [had_both, *self._is_own_after(previous)]))
        return (each for each in places if each[0] in self.held)

    def _had_both(self, earlier: EarlierName, later: str) -> str | None:
        """Whether a row ended while the two stood side by side. The new one may then have had only its default."""
        ended = VALID_TO if VALID_TO in self.held else DELETED_AT
        tests = [f"{ended} <= {literal(earlier.until + TICK)}"] if earlier.live_until else []
        if self._may_notice_deletes_late(earlier) and (blank := self._is_blank(later)):
            read_at = self._began if VALID_FROM in self.held else LAST_READ_AT if LAST_READ_AT in self.held else None
            was_read = f"{read_at} < {literal(earlier.until)}" if read_at else "TRUE"
            tests.append(f"{self._was_deleted} AND {blank} AND COALESCE({was_read}, TRUE)")
        holders = (each for each in self.old.columns if earlier.name in (each.ours, each.carried_as))
        if CARRIED in self.held and any(each.namesake and not each.is_new for each in holders):
            tests.append(CARRIED)
        return f"({' OR '.join(tests)})" if tests else None

    def _may_notice_deletes_late(self, earlier: EarlierName) -> bool:
        """Those from the time when the two stood side by side. A poll may notice one long after."""
        return bool(earlier.live_until) and not (earlier.has_dated_deletes or self.state.recorded.checkpoint)

    @property
    def _was_deleted(self) -> str:
        """An update starts the next version just as it ends this one."""
        if VALID_TO not in self.held:
            return f"{DELETED_AT} IS NOT NULL"
        assert self.state.recorded.history
        key = ", ".join(exact_terms({name: self.held[name] for name in self.state.recorded.history.key}))
        next_start = f"LEAD({VALID_FROM}) OVER (PARTITION BY {key} ORDER BY {VALID_FROM})"
        return f"{VALID_TO} IS NOT NULL AND COALESCE({next_start} > {VALID_TO}, TRUE)"

    def _is_blank(self, name: str) -> str | None:
        """Whether it has the default that MySQL implies."""
        type = self.held.get(name)
        blank = "FALSE" if type == BOOLEAN else type and _BLANKS.get(type.form)
        return f"{self.table.column(name)} = {blank}" if blank else None

    def _is_own_after(self, previous: EarlierName | None) -> list[str]:
        if not (previous and previous.next_used_until):
            return []
        is_later = f"NOT {self._is_before(previous)}"
        if VALID_FROM in self.held:  # the log dates a version by its commit, which is before the load
            is_later = f"{self._began} > {literal(previous.next_used_until)}"
        # Rows were carried over under the names that the columns had at the switch.
        is_carried = f"{CARRIED} OR " if CARRIED in self.held and previous.until <= self.old.paired_at else ""
        return [f"({is_carried}{is_later})"]

    def _is_before(self, earlier: EarlierName) -> str:
        if VALID_FROM in self.held:
            return f"{self._began} < {literal(earlier.until)}"
        tests = {name: f"{name} < {literal(earlier.live_until or earlier.until)}" for name in (LAST_READ_AT, READ_AT)}
        tests[DELETED_AT] = f"{DELETED_AT} <= {literal(earlier.until + TICK)}"  # a load dates deletes after its read
        if self._may_notice_deletes_late(earlier):
            tests[DELETED_AT] = f"CASE WHEN {DELETED_AT} IS NOT NULL THEN TRUE END"
        held = (tests[name] for name in (LAST_READ_AT, DELETED_AT, READ_AT) if name in self.held)
        return f"COALESCE({', '.join(held)}, TRUE)"

    @property
    def _began(self) -> str:
        return f"COALESCE({FIRST_SEEN}, {VALID_FROM})" if FIRST_SEEN in self.held else VALID_FROM
