"""Views. PostgreSQL binds each to its tables, so a late-binding one is made again whenever one of those changes."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from rowferry.sandbox.standin import rules
from rowferry.sandbox.standin.expressions import to_postgres
from rowferry.sandbox.standin.names import quote_text, stored_name
from rowferry.sandbox.standin.steps import Passed, Script, Step
from rowferry.sandbox.standin.tokens import Reader, render, split
from rowferry.sandbox.standin.wire import SqlError


def create(kind: str, reader: Reader) -> Step:
    path, rest = reader.path(), reader.rest()
    view, is_late = (
        ".".join(each.sql for each in path),
        [each.key for each in rest[-4:]] == ["with", "no", "schema", "binding"],
    )
    query, usage = rest[:-4] if is_late else rest, rules.survey(rest)
    rules.check(query)
    if is_late and any(len(each) == 1 and each[0] in usage.user_tables for each in usage.tables):
        raise SqlError("All the relation names inside should be qualified when creating VIEW WITH NO SCHEMA BINDING.")
    body, noting = to_postgres(query), f"standin.note_bound({quote_text(view)})"
    if is_late:
        texts = ", ".join(map(quote_text, (view, body, f"create view {view} {render(rest)};")))
        noting = f"standin.unbind({texts}, {_array(usage.tables)})"
    script = Script([f"CREATE {kind} {view} {body}", f"SELECT {noting}"], "CREATE VIEW")
    return _around(script, [[str(each.name) for each in path]])


def drop(reader: Reader) -> Step:
    rest = reader.rest()
    statement, named = f"DROP {render(rest)}", Reader(rest)
    if not (kind := named.accept("table", "view")):
        return Passed(statement)
    named.accept("if exists")
    paths = [[str(each.name) for each in Reader(part).path()] for part in split(named.rest())]
    return _around(Script([statement], f"DROP {kind.upper()}"), paths)


def rebinding(reader: Reader, translate: Callable[[Reader], Step], tag: str) -> Step:
    """For a statement that creates or alters a table."""
    rest = reader.rest()
    step, named = translate(Reader(rest)), Reader(rest)
    named.accept("if not exists")
    paths = [[str(each.name) for each in named.path()]]
    if named.accept("rename to"):
        paths.append([*paths[0][:-1], str(named.name().name)])
    if isinstance(step, Passed) and tag == "ALTER TABLE":
        step = Script([step.sql], tag)
    return _around(step, paths) if isinstance(step, Script) else step


def _around(script: Script, paths: list[list[str]]) -> Script:
    """Readers lock a view before its tables, and so does this."""
    if all(len(path) == 1 for path in paths):  # as temporary tables are named
        return script
    names = _array(paths)
    return replace(script, sql=[f"SELECT standin.hold({names})", *script.sql, f"SELECT standin.rebind({names})"])


def _array(paths: Iterable[list[str]]) -> str:
    return f"ARRAY[{', '.join(quote_text('.'.join(map(stored_name, path[-2:]))) for path in paths)}]::text[]"
