"""Turns Redshift SQL into steps for PostgreSQL, or refuses it. Nothing here looks at the database."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import takewhile

from rowferry.sandbox.standin import rules, views
from rowferry.sandbox.standin.copy_options import parse_copy
from rowferry.sandbox.standin.expressions import to_postgres
from rowferry.sandbox.standin.names import quote_text
from rowferry.sandbox.standin.steps import Passed, Script, Step
from rowferry.sandbox.standin.tables import alter_table, create_table
from rowferry.sandbox.standin.tokens import Reader, Token, render, split, tokenize
from rowferry.sandbox.standin.wire import SqlError, unsupported

_QUERIES = {"select", "with", "insert", "update", "delete", "merge", "values", "explain", "declare", "prepare", "("}
_AS_WRITTEN = {"commit", "end", "abort", "show", "reset", "analyze", "comment", "fetch", "close", "refresh"}
_ISOLATION_LEVELS = {"serializable": "serializable", "snapshot": "repeatable read"}
_STRONG_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^'\"\\/@ ]{8,64}|md5[0-9a-f]{32}")
_USER_OPTIONS = {"createuser": "superuser", "nocreateuser": "nosuperuser"}


@lru_cache(maxsize=512)
def translate(sql: str, from_psql: bool = False) -> list[Step]:
    tokens = tokenize(sql)
    if from_psql and "pg_catalog." in sql and tokens and tokens[0].key == "select":
        usage = rules.survey(tokens)
        if usage.catalogs and not usage.user_tables:
            return [Passed(sql)]  # psql's \d commands are written for PostgreSQL
    return [_statement(part) for part in split(tokens, ";") if part]


def _statement(tokens: list[Token]) -> Step:
    reader = Reader(tokens)
    verb = reader.take().key
    if verb in _QUERIES:
        if verb == "delete":
            return _delete(reader, tokens)
        rules.check(tokens)
        return Passed(to_postgres(tokens))
    if verb in _AS_WRITTEN or verb in ("execute", "deallocate"):
        return Passed(render(tokens))
    if verb in _HANDLERS:
        return _HANDLERS[verb](reader)
    raise unsupported(f"The statement {tokens[0].key.upper()}")


def _delete(reader: Reader, tokens: list[Token]) -> Step:
    if not reader.accept("from"):
        tokens = [tokens[0], Token("from", "from"), *tokens[1:]]
    reader.path()
    rules.check(tokens)
    if reader and reader.peek().key not in ("using", "where"):
        raise unsupported("An alias for the target of DELETE")
    joined = takewhile(lambda token: token.key != "where", reader.rest())
    if any(token.key == "(" for token in joined):
        raise unsupported("A subquery in the USING clause of DELETE")
    return Passed(to_postgres(tokens))


def _create(reader: Reader) -> Step:
    if kind := reader.accept("table", "temp table", "temporary table", "local temp table", "local temporary table"):
        return views.rebinding(reader, partial(create_table, temporary=kind != "table"), "CREATE TABLE")
    if kind := reader.accept("view", "or replace view", "materialized view"):
        return views.create(kind, reader)
    if reader.accept("role"):
        role = reader.name().sql
        reader.finish()
        return Script([f"CREATE ROLE {role}", f"COMMENT ON ROLE {role} IS 'role'"], "CREATE ROLE")
    if kind := reader.accept("schema", "group"):
        return Passed(f"CREATE {kind} {render(reader.rest())}")
    if reader.accept("user"):
        return _user("CREATE", reader)
    raise SqlError(f"CREATE {reader.peek().key.upper()} is not supported by Redshift, or not by its stand-in")


def _alter(reader: Reader) -> Step:
    if reader.accept("table"):
        return views.rebinding(reader, alter_table, "ALTER TABLE")
    if reader.accept("user"):
        return _user("ALTER", reader)
    if reader.accept("database"):
        database = reader.name()
        if reader.expect("isolation level", "collate") == "collate":
            setting = f"standin.text_collation = '{reader.expect('case_sensitive', 'case_insensitive')}'"
        else:
            setting = f"default_transaction_isolation = '{_ISOLATION_LEVELS[reader.expect(*_ISOLATION_LEVELS)]}'"
        sql = f"ALTER DATABASE {database.sql} SET {setting}"
        return Script([sql], "ALTER DATABASE", outside_block="ALTER DATABASE")
    return _privileges(f"ALTER {reader.expect('default privileges', 'schema', 'group', 'role')}", reader)


def _user(verb: str, reader: Reader) -> Step:
    words, settings = [reader.name()], []
    while reader:
        if reader.accept("syslog access"):
            access = reader.expect("restricted", "unrestricted")
            settings.append(f"COMMENT ON ROLE {words[0].sql} IS '{access}'")
            continue
        if reader.accept("password disable"):
            words.append(Token("PASSWORD NULL"))
            continue
        token = reader.take()
        if token.key == "password" and not _STRONG_PASSWORD.fullmatch(reader.peek().value or ""):
            raise SqlError("A password needs 8 to 64 characters, with upper case, lower case and a digit", "22023")
        words.append(Token(_USER_OPTIONS[token.key]) if token.key in _USER_OPTIONS else token)
    unlocks = words[0].name if any(word.key == "password" for word in words[1:]) else None
    return Script([f"{verb} USER {render(words)}", *settings], f"{verb} USER", unlocks=unlocks)


def _privileges(verb: str, reader: Reader) -> Step:
    if reader.accept("assumerole"):
        return Script([], verb)
    return Passed(f"{verb} {render(token for token in reader.rest() if token.key != 'role' or verb == 'ALTER role')}")


def _attach(reader: Reader) -> Step:
    """Only lists the policy."""
    kind, policy, _, table = (
        reader.expect("rls policy", "masking policy"),
        reader.name(),
        reader.expect("on"),
        reader.table(),
    )
    values = ", ".join(map(quote_text, (kind, str(policy.name), table)))
    return Script([f"INSERT INTO standin.policies VALUES ({values})"], "ATTACH")


def _begin(reader: Reader) -> Step:
    """Ignores any requested isolation level, so the database's own applies."""
    return Passed("BEGIN READ ONLY" if any(token.key == "only" for token in reader.rest()) else "BEGIN")


def _rollback(reader: Reader) -> Step:
    reader.accept("work", "transaction")
    reader.finish()
    return Passed("ROLLBACK")


def _set(reader: Reader) -> Step:
    rest = reader.rest()
    if any(token.name == "query_group" or str(token.name).endswith("isolation") for token in rest):
        return Script([], "SET")
    return Passed(f"SET {render(rest)}")


def _lock(reader: Reader) -> Step:
    reader.accept("table")
    tables = [reader.table()]
    while reader.accept(","):
        tables.append(reader.table())
    reader.finish()
    # Redshift joins on equality by hash or by merge. PostgreSQL, if it expects one row, scans a table for each.
    return Script([f"LOCK TABLE {', '.join(tables)}", "SET LOCAL enable_nestloop = off"], "LOCK TABLE")


def _truncate(reader: Reader) -> Step:
    reader.accept("table")
    table = reader.table()
    reader.finish()
    return Script([f"TRUNCATE {table}"], "TRUNCATE TABLE", commits=True)


def _vacuum(reader: Reader) -> Step:
    reader.accept("full", "sort only", "delete only", "reindex", "recluster")
    return Script([f"VACUUM {reader.table() if reader else ''}"], "VACUUM", outside_block="VACUUM")


_HANDLERS: dict[str, Callable[[Reader], Step]] = {
    "create": _create,
    "alter": _alter,
    "drop": views.drop,
    "attach": _attach,
    "copy": parse_copy,
    "grant": lambda reader: _privileges("GRANT", reader),
    "revoke": lambda reader: _privileges("REVOKE", reader),
    "begin": _begin,
    "start": _begin,
    "rollback": _rollback,
    "set": _set,
    "lock": _lock,
    "truncate": _truncate,
    "vacuum": _vacuum,
}
