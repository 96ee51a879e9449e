"""Asks a server how it prints text and doubles, which differs between servers and from Python's way."""

import struct
from collections.abc import Callable
from functools import wraps

from rowferry.mysql.session import Source, quote

# A code table's layout is described in native/text.c.
_FIRST_PAGE_CODES, _PAGE_CODES = 0x100, 0x8000
_NO_CHARACTER, _NO_CODE = 0xFFFE, 0xFFFF
_NIBBLES = " UNION ALL ".join(f"SELECT {n}" for n in range(16))
_PAGES = (
    "SELECT n AS place, CHAR(n) AS code FROM byte",
    "SELECT (a.n - 127) * 256 + b.n, CHAR(a.n, b.n) FROM byte AS a, byte AS b WHERE a.n >= 128",
    "SELECT (a.n + 1) * 256 + b.n, CHAR(143, a.n, b.n) FROM byte AS a, byte AS b WHERE a.n >= 128",
)
# The condition leaves out what the server had to correct, and what is not exactly one code.
_CODES = """
WITH nibble (n) AS ({nibbles}), byte (n) AS (SELECT DISTINCT a.n * 16 + b.n FROM nibble AS a, nibble AS b)
SELECT place, ORD(CONVERT({text} USING utf32)) FROM ({pages}) AS codes
WHERE HEX({text}) = HEX(code) AND CHAR_LENGTH({text}) = 1 AND CHAR_LENGTH(CONVERT({text} USING utf32)) = 1"""
# No double has a longer text than the first. MySQL cuts it short, and MariaDB drops the sign of the second.
_DOUBLES = "SELECT LENGTH(CONCAT(-1.2345678912345677e-15 * 1e0)), CONCAT(-1e-300 * 1e-300) = '-0'"


def _once_for_each_version(probe: Callable[..., bytes]) -> Callable[..., bytes]:
    answers: dict[tuple[str, ...], bytes] = {}

    @wraps(probe)
    def cached(source: Source, *arguments: str) -> bytes:
        key = source.version, *arguments
        if key not in answers:
            answers[key] = probe(source, *arguments)
        return answers[key]

    return cached


@_once_for_each_version
def double_habits(source: Source) -> bytes:
    """The most characters that CONCAT gives for a double, and whether a negative zero keeps its sign."""
    return bytes(source.rows(_DOUBLES)[0])


@_once_for_each_version
def code_table(source: Source, charset: str) -> bytes:
    sql = "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = %s"
    ((longest_code,),) = source.rows(sql, [charset])
    # Three-byte codes are EUC-JP's. Those of gb18030 that have four bytes are too many for a table.
    pages = _PAGES[: longest_code if longest_code <= len(_PAGES) else 2]
    entries = [_NO_CODE] * (_FIRST_PAGE_CODES + _PAGE_CODES * (len(pages) - 1))
    query = _CODES.format(
        nibbles=_NIBBLES, text=f"CONVERT(code USING {quote(charset)})", pages=" UNION ALL ".join(pages)
    )
    for place, point in source.rows(query):
        if point == ord("?") != place:
            entries[place] = _NO_CHARACTER
        elif point < _NO_CHARACTER:
            entries[place] = point
    return struct.pack(f"<{len(entries)}H", *entries)
