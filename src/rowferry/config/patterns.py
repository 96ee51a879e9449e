"""Matches the names of MySQL's tables against a config's patterns, and names the targets of those found."""

from collections.abc import Collection, Mapping, Sequence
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


def target_names(
    tables: Sequence[str], taken: Collection[str] = (), *, history: bool = False, loaded: Mapping[str, str] = {}
) -> dict[str, str]:
    """Maps each table to a distinct Redshift name. A `loaded` one keeps its own, and newcomers give way to it.

    In a clash between newcomers, a name that is already in lower case wins.
    """
    owners = {loaded[name]: name for name in tables if name in loaded}
    kept, companions = set(owners), names.companions_for("archive", history)
    beside = {names.companion_name(name.lower(), each) for name in (*tables, *taken, *kept) for each in companions}
    for name in sorted((name for name in tables if name not in loaded), key=lambda name: name != name.lower()):
        try:
            target = names.table_name(name)
        except ValueError:
            target = hashed_target(name)
        is_taken = target in owners or target in beside or target in taken
        if is_taken or any(names.companion_name(target, each) in kept for each in companions):
            target = hashed_target(name)
        owners[target] = name
    return dict(sorted((name, target) for target, name in owners.items()))


def hashed_target(name: str) -> str:
    stem = name.lower().lstrip("#_").encode()[: names.MAX_NAME_BYTES - 9].decode(errors="ignore")
    return f"{stem or 'table'}_{names.digest(name)}"
