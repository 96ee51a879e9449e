"""The rules for a whole target: what is hidden, which tables wait, and which values may be anywhere at all."""

from dataclasses import dataclass, field

from tests.faults.machine.markers import hashed, marker_of
from tests.faults.machine.source import Table, role_of
from tests.faults.machine.warehouse import Contents


@dataclass
class Target:
    """What a run has stored, as far as anyone can know. None stands for "perhaps"."""

    hidden: dict = field(default_factory=dict)  # "exclude", "null" or "hash", by role
    where: str | None = None
    is_loaded: bool | None = False
    is_skipped: bool | None = False
    is_in_doubt: bool = False  # a run has seen other hiding or another `where`, and may have stored it
    where_is_in_doubt: bool = False
    was_met: bool = False  # by any call
    has_waited: bool = False
    has_inherited: bool = False  # the hidden columns of the table that it looks like
    ever_hidden: set = field(default_factory=set)
    loaded_roles: set = field(default_factory=set)
    traces: set = field(default_factory=set)  # the markers and hashes that it may hold
    erased: set = field(default_factory=set)


@dataclass(eq=False)
class Copy:
    """One source's part of a target."""

    table: Table
    contents: Contents = field(default_factory=Contents)
    seen: int | None = None  # the tick that its last load showed
    follows_log: bool = False  # the next load has to bring each logged change
    blind_until: int = 0  # except these, which a load may have passed with no effect
    shape: tuple | None = None  # the columns, hiding and `where` of its last whole load
    columns: dict = field(default_factory=dict)  # MySQL's at that load
    begun_at: int | None = None  # the tick of a call that has failed since, and may have left pieces
    damaged: set = field(default_factory=set)  # ids
    erased_at: dict = field(default_factory=dict)  # ticks, by id

    def shares_a_value(self, role):
        held = {row[role] for row in self.contents.table} - {None}
        return any(row.get(role) in held for row in self.table.rows.values())

    def has_unproven_former_name(self, role):
        """It has values under a name that MySQL has lost, and not just the ones that MySQL has in those rows."""
        own = self.table.columns.get(role)
        rows = [(row["id"], name, value) for row in self.contents.rows for name, value in row.values.items()]
        former = {(id, value) for id, name, value in rows if own and name != own and role_of(name) == role}
        present = {(row["id"], row.get(role)) for row in self.table.rows.values()}
        return bool(former - present)


class Model:
    def __init__(self, source, config):
        self.source, self.config = source, config
        self._targets, self._copies = {}, {}

    def target(self, name):
        return self._targets.setdefault(name, Target())

    @property
    def copies(self):
        return [self._copies.setdefault(table, Copy(table)) for table in self.source.all_tables]

    def hiding(self, name):
        """A column that was hidden stays so, in the same way, until `include` names it."""
        target, entry = self.target(name), self.config.entry_of(name)
        hiding = dict(target.hidden)
        for role in {role for table in self.source.tables(name=name) for role in table.columns} if entry else ():
            if how := entry.asks_to_hide(role):
                hiding[role] = how
            elif role in entry.include:
                hiding.pop(role, None)
            elif role == "password" and role not in target.loaded_roles and self._holds_back(name):
                hiding[role] = "exclude"
        return hiding

    def is_read(self, name):
        """Whether a run reads the table. None where the rules allow both."""
        target, entry = self.target(name), self.config.entry_of(name)
        if not entry or not self.source.tables(name=name):
            return False
        if target.where and not entry.where:
            return None if target.where == "TRUE" and not target.where_is_in_doubt else False
        if name in self.config.entries:
            return True
        if target.is_skipped is not False:
            return None if target.is_skipped is None else False
        if target.is_loaded:
            return True
        if target.is_loaded is False and any(self._would_show(name, other) for other in self._alike(name)):
            return False
        return None if target.has_waited or any(map(self._ever_kept_back, self._alike(name))) else True

    def is_refused(self, name):
        """A named table that has lost its `where` may stop the run, where a pattern's table waits."""
        return name in self.config.entries and self.is_read(name) is not True

    def may_ask_about_a_rename(self, copy):
        return (
            self._may_hold_a_renamed_secret(copy)
            or self._may_have_hidden_a_renamed_column(copy)
            or self._may_have_renamed_a_listed_column(copy)
            or any(copy.has_unproven_former_name(role) for role in self.hiding(copy.table.name))
        )

    def _may_hold_a_renamed_secret(self, copy):
        """A run stops if a hidden column has left as one arrived on which the config is silent."""
        table, entry = copy.table, self.config.entry_of(copy.table.name)
        hidden = {*self.target(table.name).ever_hidden, *self.hiding(table.name)}
        before = {role: f"{table.family[0]}_{role}" for role in hidden} | copy.columns
        has_left = any(table.columns.get(role) != before[role] for role in hidden)
        new = {role for role, name in table.columns.items() if copy.columns.get(role) != name}
        return bool(entry and has_left and entry.listed is None and new - {*entry.hides, *entry.include})

    def _may_have_hidden_a_renamed_column(self, copy):
        """It also stops if a column has left as a hidden one arrived, and no value says whether they are the same."""
        table, names = copy.table, copy.table.columns
        new = [role for role in self.hiding(table.name) if names.get(role) not in (None, copy.columns.get(role))]
        return bool({*copy.columns.values()} - {*names.values()}) and not all(copy.shares_a_value(r) for r in new)

    def _may_have_renamed_a_listed_column(self, copy):
        """Or if a name under `columns` has changed, and no value says whether it is the same column."""
        entry, names = self.config.entry_of(copy.table.name), copy.table.columns
        kept = {*((entry and entry.listed) or ())} & names.keys() & copy.columns.keys()
        return any(names[role] != copy.columns[role] and not copy.shares_a_value(role) for role in kept)

    def perhaps_inherited(self, name):
        """The roles that a table may or may not hide when it is first loaded, unless its entry says."""
        target = self.target(name)
        if target.is_loaded or target.has_inherited:
            return set()
        roles = (self.target(other).ever_hidden | self.hiding(other).keys() for other in self._alike(name))
        return {"password"}.union(*roles)

    def shape(self, table):
        entry = self.config.entry_of(table.name)
        return table.altered_at, self.hiding(table.name), entry and entry.where

    def is_known(self, name):
        return not self.target(name).is_in_doubt

    def is_settled(self, name):
        """Whether every source of the table has been loaded as the config is now."""
        copies = [copy for copy in self.copies if copy.table.name == name]
        return self.is_read(name) and self.is_known(name) and all(c.shape == self.shape(c.table) for c in copies)

    def never_hidden_roles(self, name):
        entry = self.config.entry_of(name)
        hidden = {*self.target(name).ever_hidden, *self.hiding(name), *(entry.include if entry else ())}
        return [role for role in self.source.tables(name=name)[0].columns if role not in hidden]

    def may_rename_column(self, name, role):
        """A column that no line of the config hides any longer could not be told from a new one."""
        entry = self.config.entry_of(name)
        is_hidden = role in self.target(name).ever_hidden or role in self.hiding(name)
        return not is_hidden or bool(entry and role in (*entry.hides, *entry.include))

    def note_attempt(self):
        """The engine has been called with the config, and may have read whatever that allows."""
        for name in self.source.names:
            target, entry, hiding = self.target(name), self.config.entry_of(name), self.hiding(name)
            target.ever_hidden |= hiding.keys()
            target.was_met = True
            target.where_is_in_doubt |= bool(entry) and entry.where not in (None, target.where)
            target.is_in_doubt |= bool(entry) and (hiding != target.hidden or target.where_is_in_doubt)
            if name in self.config.skip:
                target.is_skipped = target.is_skipped or None
            if self.is_read(name) is False:
                target.has_waited |= bool(entry)
                continue
            target.is_loaded = target.is_loaded or None
            rows = (row for table in self.source.tables(name=name) for row in table.written if entry.wants(row))
            markers = {marker_of(value) for row in rows for value in row.values()} - {None}
            target.traces |= _as_shown(markers | target.traces, hiding) - target.erased

    def note_whole_run(self, first_met):
        for name in self.config.skip:
            if name not in self.config.entries and self.source.tables(name=name):
                self.target(name).is_skipped = True
        for name in first_met:
            target, (other, *more) = self.target(name), self._alike(name) or [None]
            if other and not more and target.has_waited and self._is_plainly_a_copy(name, other):
                target.hidden, target.has_inherited = dict(self.target(other).hidden), True

    def note_load(self, name, *, of_all_sources):
        target, hiding = self.target(name), self.hiding(name)
        target.traces = _as_shown(target.traces, hiding) - target.erased
        target.hidden, target.where = hiding, self.config.entry_of(name).where
        target.is_loaded, target.is_in_doubt = True, target.is_in_doubt and not of_all_sources
        target.where_is_in_doubt &= not of_all_sources
        target.is_skipped = target.is_skipped and None if name in self.config.entries else False
        target.loaded_roles |= {role for table in self.source.tables(name=name) for role in table.columns}

    def assert_nothing_leaks(self, traces_by_place):
        """A marker may be only in a target that may hold it. Elsewhere, as in S3, some target must be one."""
        anywhere = set().union(*(target.traces for target in self._targets.values()))
        markers = {
            marker_of(value) for table in self.source.all_tables for row in table.written for value in row.values()
        }
        names = {hashed(each): f"the hash of {each}" for each in markers - {None} if each.startswith("~mail~")}
        for place, traces in traces_by_place.items():
            target = self._targets.get(place.removesuffix("_deleted").removesuffix("_history"))
            allowed = target.traces if target else anywhere
            # A column that is revealed under a new name stays hashed under its former one.
            foreign = traces - allowed - {hashed(each) for each in allowed if each.startswith("~mail~")}
            leaks = sorted(names.get(each, each) for each in foreign if each in markers or each in names)
            erased = set().union(*(each.erased for each in ([target] if target else self._targets.values())))
            assert not leaks, f"{place} shows {'erased' if foreign & erased else 'hidden'} values: {leaks[:6]}"

    def _holds_back(self, name):
        return self.target(name).is_loaded or name not in self.config.entries or self.config.has_many_sources

    def _alike(self, name):
        family = self.source.tables(name=name)[0].family
        return sorted({table.name for table in self.source.all_tables if table.family == family} - {name})

    def _would_show(self, name, other):
        entry, roles = self.config.entry_of(other), self.source.tables(name=name)[0].columns.keys() - {"password"}
        where = (entry and entry.where) or self.target(other).where
        return bool(self.hiding(other).keys() & roles) or where not in (None, "TRUE")

    def _ever_kept_back(self, name):
        entry, target = self.config.entry_of(name), self.target(name)
        is_skipped = target.is_skipped is not False or name in self.config.skip
        return is_skipped or bool(self.hiding(name) or target.ever_hidden or target.where or (entry and entry.where))

    def _is_plainly_a_copy(self, name, other):
        original = self.target(other)
        columns = [table.columns for table in self.source.all_tables if table.name in (name, other)]
        is_clear = original.is_loaded and not original.is_in_doubt and original.ever_hidden == original.hidden.keys()
        return is_clear and all(each == columns[0] for each in columns)


def _as_shown(traces, hiding):
    """Only `mail` is ever hashed, and its value is its marker."""
    shown = set()
    for trace in traces:
        is_hash = not trace.startswith("~")
        how = hiding.get("mail" if is_hash else trace.split("~")[1])
        if how in (None, "hash"):
            shown.add(hashed(trace) if how and not is_hash else trace)
    return shown
