"""Matches the names of MySQL's tables against a config's patterns, and names the targets of those found."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from rowferry import names


def matches(pattern: str, name: str) -> bool:
    """Only * is special."""
    return fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]").replace("?", "[?]"))


def finds(pattern: str, name: str) -> bool:
    """A leading * passes over a leading underscore, which marks the copies that an online ALTER makes."""
    return matches(pattern, name) and not (name.startswith("_") and pattern.startswith("*"))


def skips(pattern: str, database: str, name: str) -> bool:
    return matches(pattern, name) or ("." in pattern and matches(pattern, f"{database}.{name}"))


def target_names(tables: Sequence[str], taken: Collection[str] = (), *, history: bool = False) -> dict[str, str]:
    """Maps each table to a distinct Redshift name. In a clash, a name that is already in lower case wins."""
    owners: dict[str, str] = {}
    companions = names.companions_for("archive", history)
    beside = {names.companion_name(name.lower(), each) for name in (*tables, *taken) for each in companions}
    for name in sorted(tables, key=lambda name: name != name.lower()):
        try:
            target = names.table_name(name)
        except ValueError:
            target = None
        if target is None or target in owners or target in beside or target in taken:
            stem = name.lower().lstrip("#_").encode()[: names.MAX_NAME_BYTES - 9].decode(errors="ignore")
            target = f"{stem or 'table'}_{names.digest(name)}"
        owners[target] = name
    return dict(sorted((name, target) for target, name in owners.items()))
