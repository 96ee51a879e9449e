"""What the author of a config does to it, carefully or not."""

from tests.faults.machine.config import CONDITIONS, Entry

_MODES = ["binlog"] * 4 + ["upsert", "upsert", "replace"]
_DELETES = ["archive"] * 4 + ["flag", "keep", "remove"]


class Editor:
    def __init__(self, source, config, model, chance):
        self.source, self.config, self.model, self.chance = source, config, model, chance

    def begin(self):
        if self.chance.random() < 0.5:
            self.config.pattern = self._new_entry(["binlog"] * 5 + ["replace"])
        modes = self.chance.choice([["binlog"], [*_MODES, "window", "window"], [*_MODES, "window", "window"]])
        for name in self.source.names:
            if not self.config.pattern or self.chance.random() < 0.7:
                self.config.entries[name] = self._new_entry(modes)
        for edit in self.chance.choices([self.hide, self.set_where, self.skip], k=self.chance.randrange(4)):
            edit()

    def hide(self):
        name, entry = self._some_entry()
        if entry:
            role = self.chance.choice(["mail", "mail", *self._hidable_roles(name)])
            may_hash = role == "mail" and self.model.hiding(name).get(role) in (None, "hash")
            if entry.listed is None or role in entry.listed:
                _hide(entry, role, self.chance.choice(["exclude", "null", *["hash"] * 3 * may_hash]))

    def list_columns(self):
        name, entry = self._some_entry()
        if entry:
            left_out, hiding = self.chance.choice(self._hidable_roles(name)), self.model.hiding(name)
            entry.hides.pop(left_out, None)
            entry.include = [role for role in entry.include if role != left_out]
            entry.listed = [role for role in self._roles(name) if role != left_out and hiding.get(role) != "exclude"]

    def reveal(self):
        name, entry = self._some_entry(self.model.hiding)
        if entry and (roles := [role for role in self.model.hiding(name) if role in self._roles(name)]):
            entry.hides.pop(role := self.chance.choice(roles), None)
            entry.include.append(role)
            if entry.listed is not None and role not in entry.listed:
                entry.listed.append(role)

    def set_where(self):
        _, entry = self._some_entry()
        if entry:
            entry.where = self.chance.choice([*CONDITIONS] if entry.where else [*CONDITIONS][:2])

    def delete_a_line(self):
        _, entry = self._some_entry()
        if entry:
            lines = {"where": None, "hides": {}, "include": [], "listed": None}
            if entry.listed:  # which would reveal the same columns
                del lines["include"]
            if present := [line for line in lines if getattr(entry, line)]:
                setattr(entry, line := self.chance.choice(present), lines[line])

    def delete_an_entry(self):
        name, entry = self._some_entry(lambda name: not self.config.is_window(name))
        if entry and (self.config.pattern or len(self.config.entries) > 1):
            del self.config.entries[name]

    def name_a_table(self):
        """Lets a table go on that waits, or gives one an entry of its own."""
        waiting = [name for name in self.source.names if self.model.is_read(name) is not True]
        name = self.chance.choice(waiting or self.source.names)
        is_new, target = name not in self.config.entries, self.model.target(name)
        entry = self.config.entries.setdefault(name, self._new_entry(_MODES))
        if self.model.is_read(name) is not True:
            entry.where = self.chance.choice([*CONDITIONS])
        if is_new and (roles := self.model.perhaps_inherited(name)):
            for role in (each for each in self._roles(name) if each in roles):
                entry.include.append(role) if self.chance.random() < 0.5 else _hide(entry, role, "exclude")
        target.is_in_doubt |= name in waiting or not target.is_loaded

    def skip(self):
        names = [name for name in self.source.names if name not in self.config.entries]
        if self.config.skip:
            self.config.skip.pop()
        elif self.config.pattern and names and len(self.source.names) > 1:
            self.config.skip.append(self.chance.choice(names))

    def change_mode(self):
        name, entry = self._some_entry(lambda name: not self.config.is_window(name))
        if entry:
            modes = _MODES if self.source.tables(name=name)[0].family == "tags" else [*_MODES, "ids"]
            entry.mode = self.chance.choice([mode for mode in modes if mode != entry.mode])

    def change_deletes(self):
        self._any_entry().deletes = self.chance.choice(_DELETES)

    def switch_history(self):
        self._any_entry().history ^= True

    def _new_entry(self, modes):
        return Entry(self.chance.choice(modes), self.chance.choice(_DELETES), self.chance.random() < 0.7)

    def _any_entry(self):
        return self.chance.choice([*self.config.entries.values(), *filter(None, [self.config.pattern])])

    def _some_entry(self, suits=lambda name: True):
        """After a failed run nobody can tell whether its config was stored, so such a table is left alone."""
        names = [name for name in self.config.entries if suits(name) and self.model.is_known(name)]
        name = self.chance.choice(names) if names else None
        return name, self.config.entries.get(name)

    def _roles(self, name):
        first, *others = self.source.tables(name=name)
        return [role for role in first.columns if all(role in each.columns for each in others)]

    def _hidable_roles(self, name):
        return [role for role in self._roles(name) if role.startswith(("note", "mail", "extra", "password"))]


def _hide(entry, role, how):
    entry.hides[role] = how
    entry.include = [each for each in entry.include if each != role]
    if entry.listed is not None and how == "exclude":
        entry.listed.remove(role)
