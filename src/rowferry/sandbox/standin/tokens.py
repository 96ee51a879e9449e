"""Splits SQL into sqlglot's tokens, nested by parentheses. Tokens that no rule rewrites pass through unchanged."""

import re
import string
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from more_itertools import split_at
from sqlglot.dialects.redshift import Redshift
from sqlglot.errors import TokenError
from sqlglot.tokens import TokenType

from rowferry.sandbox.standin.names import quote_name, quote_text, stored_name
from rowferry.sandbox.standin.wire import SqlError

_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_STRINGS = {TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.NATIONAL_STRING}


class _Tokenizer(Redshift.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()  # else the rest of LOCK, SHOW and the like comes as one string


class _TokenizerWithoutDollarQuotes(_Tokenizer):
    """The sqlglot version that MWAA pins mistakes $1||$2 for the start of a dollar-quoted string."""

    HEREDOC_STRINGS: ClassVar[list[str | tuple[str, str]]] = []
    SINGLE_TOKENS: ClassVar[dict[str, TokenType]] = _Tokenizer.SINGLE_TOKENS | {"$": TokenType.PARAMETER}


@dataclass(slots=True)
class Token:
    sql: str
    key: str = ""  # a bare word in lower case, a symbol, or "(" for a group; empty for anything in quotes
    name: str | None = None  # a bare or quoted name, folded as Redshift folds it
    value: str | None = None  # a string's text
    items: list["Token"] = field(default_factory=list)  # what a group holds
    lead: str = " "


END = Token("")


def render(tokens: Iterable[Token]) -> str:
    return "".join(f"{t.lead}({render(t.items)})" if t.key == "(" else t.lead + t.sql for t in tokens)


def split(tokens: list[Token], separator: str = ",") -> list[list[Token]]:
    return list(split_at(tokens, lambda token: token.key == separator))


def tokenize(sql: str) -> list[Token]:
    tokenizer = _Tokenizer if re.search(r"\$\w*\$", sql) else _TokenizerWithoutDollarQuotes
    try:
        found = tokenizer(dialect="redshift").tokenize(sql)
    except TokenError:
        raise SqlError("syntax error: a quote or a comment is not closed", "42601") from None
    levels: list[list[Token]] = [[]]
    end = -1
    for each in found:
        source, kind = sql[each.start : each.end + 1], each.token_type
        lead, end = "" if each.start == end else " ", each.end + 1
        level = levels[-1]
        if kind is TokenType.L_PAREN:
            level.append(Token("(", "(", lead=lead))
            levels.append(level[-1].items)
        elif kind is TokenType.R_PAREN and len(levels) > 1:
            levels.pop()
        elif kind is TokenType.IDENTIFIER:
            name = each.text.translate(_FOLD)
            level.append(Token(quote_name(name), name=name))
        elif kind in _STRINGS:
            level.append(Token(quote_text(each.text), value=each.text))
        elif source[0].isalpha() or source[0] == "_" or (source[0] == "#" and source[1:2].isalpha()):
            for word in source.translate(_FOLD).split():  # sqlglot joins phrases such as ORDER BY
                plain = "#" not in word and stored_name(word) == word
                level.append(Token(word if plain else quote_name(word), word, name=word))
        elif kind is not TokenType.HINT:
            level.append(Token(source, source, lead=lead))
    if len(levels) > 1:
        raise SqlError("syntax error: a parenthesis is not closed", "42601")
    return levels[0]


class Reader:
    """Walks one level of tokens."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._at = 0

    def __bool__(self) -> bool:
        return self._at < len(self._tokens)

    def peek(self, ahead: int = 0) -> Token:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else END

    def take(self) -> Token:
        return self._take_if(bool(self))

    def accept(self, *phrases: str) -> str:
        """Takes the first of the phrases that comes next, and returns it."""
        for phrase in phrases:
            keys = phrase.split()
            if all(self.peek(ahead).key == key for ahead, key in enumerate(keys)):
                self._at += len(keys)
                return phrase
        return ""

    def expect(self, *phrases: str) -> str:
        if found := self.accept(*phrases):
            return found
        raise self.error()

    def name(self) -> Token:
        return self._take_if(self.peek().name is not None)

    def path(self) -> list[Token]:
        parts = [self.name()]
        while self.accept("."):
            parts.append(self.name())
        return parts

    def table(self) -> str:
        return ".".join(part.sql for part in self.path())

    def string(self) -> str:
        return self._take_if(self.peek().value is not None).value or ""

    def number(self) -> int:
        return int(self._take_if(self.peek().key.isdecimal()).key)

    def group(self) -> list[Token]:
        return self._take_if(self.peek().key == "(").items

    def names(self) -> list[Token]:
        """A parenthesised list of names."""
        return [Reader(part).name() for part in split(self.group())]

    def rest(self) -> list[Token]:
        rest, self._at = self._tokens[self._at :], len(self._tokens)
        return rest

    def finish(self) -> None:
        if self:
            raise self.error()

    def _take_if(self, is_expected: bool) -> Token:
        if not is_expected:
            raise self.error()
        self._at += 1
        return self._tokens[self._at - 1]

    def error(self) -> SqlError:
        if not self:
            return SqlError("syntax error at end of input", "42601")
        near = "a string" if self.peek().value is not None else f'"{self.peek().sql}"'  # it may be a secret
        return SqlError(f"syntax error at or near {near}", "42601")
