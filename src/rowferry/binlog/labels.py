"""Finds the labels of an ENUM or SET column, for which the log has only numbers."""

import re

from rowferry.model.mysql_types import SourceColumn
from rowferry.mysql.identity import is_mariadb
from rowferry.mysql.session import Source, quote

_LABEL = re.compile(r"(x?)'((?:[^'\\]|''|\\.)*)'")
_ESCAPES = {"''": "'", r"\0": "\0", r"\n": "\n", r"\r": "\r", r"\\": "\\"}
# The catalog is in utf8mb3. It shows "?" for an emoji, and for a code that has no Unicode character.
_CHARSETS_WITH_NEITHER = {"latin1", "utf8", "utf8mb3", "ucs2"}
_CHARSETS_WITH_EMOJI = {"utf8mb4", "utf16", "utf16le", "utf32"}
# On MariaDB a recursive query's column has the ENUM or SET type of its first row, which turns numbers into labels.
_LABELS_BY_NUMBER = """
WITH RECURSIVE labels (n, label) AS (
    SELECT 0, t.{column} FROM (SELECT 1) AS one LEFT JOIN {relation} AS t ON FALSE
    UNION ALL SELECT n + 1, {number} FROM labels WHERE n < {count})
SELECT CAST(CONVERT(label USING utf8mb4) AS BINARY) FROM labels WHERE n > 0 ORDER BY n"""


def labels_of(source: Source, relation: str, column: SourceColumn, column_type: str) -> list[bytes | None]:
    """Returns the labels in order, with None for each that the server does not give exactly."""
    labels = listed_labels(column_type, column.charset)
    if None in labels and column.charset in _CHARSETS_WITH_EMOJI and is_mariadb(source):
        number = "n + 1" if column.data_type == "enum" else "1 << n"
        sql = _LABELS_BY_NUMBER.format(column=quote(column.name), relation=relation, number=number, count=len(labels))
        return [label for (label,) in source.rows(sql)]
    return labels


def listed_labels(column_type: str, charset: str | None) -> list[bytes | None]:
    """The same, as far as the type's text gives them."""
    return [None if in_hex else _unescaped(text, charset) for in_hex, text in _LABEL.findall(column_type)]


def _unescaped(text: str, charset: str | None) -> bytes | None:
    if "?" in text and charset not in _CHARSETS_WITH_NEITHER:
        return None
    return re.sub(r"''|\\.", lambda found: _ESCAPES[found[0]], text).encode()
