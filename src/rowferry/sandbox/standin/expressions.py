"""Rewrites Redshift expressions in PostgreSQL's syntax. Functions that PostgreSQL lacks are in functions.sql."""

from dataclasses import replace

from rowferry.sandbox.standin.names import quote_text
from rowferry.sandbox.standin.tokens import Reader, Token, render, split
from rowferry.sandbox.standin.types import read_type

_WORDS = {"sysdate": "standin.sysdate()", "minus": "except"}
_FUNCTIONS = {"nvl": "coalesce", "isnull": "coalesce"}
_TAKE_DATE_PART = ("dateadd", "datediff", "date_part")
_OWN_CATALOGS = ("pg_attribute", "pg_constraint", "pg_views")
_OWN_VIEWS = ("table_constraints", "key_column_usage", *_OWN_CATALOGS)


def to_postgres(tokens: list[Token]) -> str:
    return render(_respell(tokens))


def _respell(tokens: list[Token]) -> list[Token]:
    reader = Reader(tokens)
    result: list[Token] = []
    while reader:
        token = reader.take()
        key = token.key
        if key == "(":
            token = replace(token, items=_respell(token.items))
        elif key == "::":
            token = Token(f"::{read_type(reader, in_cast=True).sql} ")
        elif key in _WORDS:
            token = Token(_WORDS[key])
        elif key in ("information_schema", "pg_catalog") and reader.peek(1).name in _OWN_VIEWS:
            reader.expect(".")
            token = Token(f"standin.{reader.take().name} ")
        elif key in _OWN_CATALOGS:
            token = Token(f"standin.{key} ")
        elif key and reader.peek().key == "(":
            token = _call(token, reader)
        result.append(token)
    return result


def _call(function: Token, reader: Reader) -> Token:
    name = function.key
    if name == "cast":
        *value, type_tokens = split(reader.group(), "as")
        target = Reader(type_tokens)
        sql = f"cast({' as '.join(map(to_postgres, value))} as {read_type(target, in_cast=True).sql})"
        target.finish()
        return Token(sql)
    if name in _TAKE_DATE_PART:
        arguments = reader.group()
        if arguments and arguments[0].name:
            arguments = [Token(quote_text(arguments[0].name)), *arguments[1:]]
        return Token(f"{name}({to_postgres(arguments)})")
    if name == "concat":
        return Token("(" + " || ".join(f"({to_postgres(part)})::text" for part in split(reader.group())) + ")")
    if name == "strpos":  # PostgreSQL refuses to search case-insensitive text, so here case counts.
        text, *others = map(to_postgres, split(reader.group()))
        return Token(f'strpos(({text})::text COLLATE "C", {", ".join(others)})')
    if name == "listagg":
        value_sql, *separator = map(to_postgres, split(reader.group()))
        order = to_postgres(reader.group()) if reader.accept("within group") else ""
        return Token(f"string_agg({value_sql}::text, {separator[0] if separator else quote_text('')} {order})")
    return Token(_FUNCTIONS[name]) if name in _FUNCTIONS else function
