"""MySQL's side of the row checksum, which `rowferry.model.checksum` describes."""

from collections.abc import Sequence

from rowferry.model import checksum
from rowferry.model.layout import Column
from rowferry.model.types import BOOLEAN, BYTES_PER_CHARACTER, CONTINUATION_BITS, Form
from rowferry.mysql.formats import printed_length
from rowferry.mysql.queries import value_of

_UTF8_CHARSETS = ("utf8mb4", "utf8mb3", "utf8")


def digest(columns: Sequence[Column], *, unfit_is_null: bool) -> str:
    tokens = [token(column, unfit_is_null=unfit_is_null) for column in columns]
    return checksum.digest_of(tokens or ["''"], _hash_of)


def summand(digest: str) -> str:
    return _hex_prefix(digest, checksum.SUM_DIGITS)


def number(identity: str) -> str:
    return _hex_prefix(identity, checksum.BUCKET_DIGITS)


def hash_input(column: Column) -> str:
    """Returns SQL for the bytes that extraction passes to the keyed hash."""
    value = value_of(column)
    return f"CAST({value} AS BINARY)" if column.rule.type.form is Form.BINARY else _stored(column, value)


def token(column: Column, *, unfit_is_null: bool) -> str:
    value = value_of(column)
    whole = _token(column, value, unfit_is_null)
    if not column.truncates:
        return whole
    stored = _stored(column, value)
    return f"IF(LENGTH({stored}) > {column.type.size}, {_token(column, _start(stored, column), True)}, {whole})"


def _token(column: Column, value: str, unfit_is_null: bool) -> str:
    form = column.type.form
    null = f"'{checksum.NULL_TIME_TOKEN if form is Form.TIME else checksum.NULL_TOKEN}'"
    if column.mask == "null":
        return null
    match form:
        case Form.NUMBER if column.type.scale:
            text = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {value}))"
        case Form.NUMBER:
            text = f"CONCAT({value})"
        case Form.FLOAT:
            exponent, mantissa = checksum.float_parts(value, _double)
            is_ordinary, whole, fraction = checksum.ordinary_float(value, _double)
            short_cut = f"CONCAT(CAST({whole} AS SIGNED), 'f', CAST({fraction} AS SIGNED))"
            parts = f"CONCAT(CAST({mantissa} AS SIGNED), 'p', CAST({exponent} AS SIGNED))"
            text = f"CASE WHEN {is_ordinary} THEN {short_cut} WHEN {value} = 0 THEN '0' ELSE {parts} END"
        case Form.TIME:
            text = f"CONCAT({value}, '{checksum.NULL_TIME_TOKEN[printed_length(column) :]}')"
        case Form.TEXT:
            is_utf8 = column.source.charset in _UTF8_CHARSETS
            length = f"LENGTH({value if is_utf8 else _utf8(value)})"
            text = f"CONCAT({length}, ':', {_utf8(value)})"
            if column.type.size > checksum.LONGEST_PLAIN_TEXT:
                text = f"IF({length} > {checksum.LONGEST_PLAIN_TEXT}, {sha256(_utf8(value))}, {text})"
        case Form.BINARY | Form.OTHER:
            slices = (
                f"IF(LENGTH({value}) < {start}, '', "
                f"{sha256(f'LOWER(HEX(SUBSTRING({value}, {start}, {checksum.BINARY_SLICE})))')})"
                for start in checksum.binary_slices(column.type.size)
            )
            text = sha256(f"CONCAT({', '.join(slices)})")
    if unfit_is_null and (is_fit := fits(column, value)):
        text = f"IF({is_fit}, {text}, NULL)"
    return f"IFNULL({text}, {null})"


def fits(column: Column, value: str) -> str | None:
    """Returns SQL that is true if Redshift can hold the value, mirroring the tests in `rowferry.extract.decode`."""
    match column.type.form:
        case Form.TEXT:
            stored = _stored(column, value)
            # A round trip through UTF-16 detects surrogate code points, which MariaDB allows in utf8mb4.
            well_formed = f"CAST({_utf8(f'CONVERT({_utf8(value)} USING utf16)')} AS BINARY) = {stored}"
            return f"LENGTH({stored}) <= {column.type.size} AND LOCATE(X'00', {stored}) = 0 AND {well_formed}"
        case Form.BINARY:
            return f"LENGTH({value}) <= {column.type.size}"
        case Form.TIME:
            year, month, day = (f"SUBSTRING(CONCAT({value}), {at}, {size})" for at, size in ((1, 4), (6, 2), (9, 2)))
            last_day = f"DAY(LAST_DAY(CONCAT({year}, '-', {month}, '-01')))"
            return f"{year} > 0 AND {month} > 0 AND {day} + 0 BETWEEN 1 AND {last_day}"
        case Form.NUMBER | Form.FLOAT | Form.OTHER:
            return f"{value} IN (0, 1)" if column.type == BOOLEAN else None


def _stored(column: Column, value: str) -> str:
    """Returns SQL for the bytes that extraction gets for a text."""
    return value if column.rule.bytes_as == "text" else f"CAST({_utf8(value)} AS BINARY)"


def _start(stored: str, column: Column) -> str:
    """Returns SQL for the bytes that `rowferry.extract.decode.truncated` keeps."""
    *later, earliest = range(column.type.size, column.type.size - BYTES_PER_CHARACTER, -1)
    cases = (f"WHEN ASCII(SUBSTRING({stored}, {end + 1}, 1)) >> 6 <> {CONTINUATION_BITS} THEN {end}" for end in later)
    return f"LEFT({stored}, CASE {' '.join(cases)} ELSE {earliest} END)"


def _double(number: str) -> str:
    return f"{number}e0"


def _utf8(value: str) -> str:
    return f"CONVERT({value} USING utf8mb4)"


def sha256(text: str) -> str:
    return f"SHA2({text}, 256)"


def _hash_of(tokens: Sequence[str]) -> str:
    return sha256(f"CONCAT_WS('{checksum.SEPARATOR}', {', '.join(tokens)})")


def _hex_prefix(digest: str, digits: int) -> str:
    return f"CAST(CONV(LEFT({digest}, {digits}), 16, 10) AS UNSIGNED)"
