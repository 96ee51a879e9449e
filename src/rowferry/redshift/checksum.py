"""Redshift's side of the row checksum, which `rowferry.model.checksum` describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rowferry.model import checksum
from rowferry.model.layout import Column
from rowferry.model.schema import Columns
from rowferry.model.types import BOOLEAN, Form, WarehouseType, varchar
from rowferry.names import Refer
from rowferry.redshift.session import quote


@dataclass(frozen=True)
class Hash:
    call: str  # with {} for its argument
    takes_short_cuts: bool  # for short texts, and floats of ordinary size

    def of(self, text: str) -> str:
        return self.call.format(text)

    def of_joined(self, tokens: Sequence[str]) -> str:
        return self.of(f" || '{checksum.SEPARATOR}' || ".join(tokens))


# The hash that is compared with MySQL's.
CHECKSUM = Hash("SHA2({}, 256)", takes_short_cuts=True)
# The hash by which loads match rows, only in Redshift. Tombstones and staged repairs store it, so it cannot change.
KEY_HASH = Hash("MD5({})", takes_short_cuts=False)


def digest(
    hash: Hash,
    columns: Columns,
    refer: Refer,
    *,
    hashed: Sequence[str] = (),
    source_types: Mapping[str, WarehouseType] = {},
) -> str:
    """Returns SQL for a row's digest. `refer` maps a name to SQL; `source_types` matter if the target's are wider."""
    tokens = {name: _token(hash, refer(name), type, source_types.get(name, type)) for name, type in columns.items()}
    plain = checksum.digest_of([each for name, each in tokens.items() if name not in hashed] or ["''"], hash.of_joined)
    return checksum.with_hashed(plain, [tokens[name] for name in hashed if name in tokens], hash.of_joined)


def of_values(source: Columns, refer: Refer, held: Columns, hashed: Sequence[str] = ()) -> str:
    """Returns SQL for the checksum of these source columns, in a table whose types are `held`."""
    return digest(CHECKSUM, {name: held[name] for name in source}, refer, hashed=hashed, source_types=source)


def of_renamed(name: str, type: WarehouseType) -> str:
    """A number gives the digest of its text, since a rename may also have changed its type."""
    if type.form is Form.NUMBER and type != BOOLEAN:
        return digest(CHECKSUM, {name: varchar(48)}, lambda _: _number_text(quote(name), type))
    return digest(CHECKSUM, {name: type}, quote)


def digest_as_in_source(columns: Sequence[Column], held: Columns) -> str:
    hashed = [column.name for column in columns if column.mask == "hash"]
    return of_values({column.name: column.type for column in columns}, quote, held, hashed)


def summand(digest: str) -> str:
    return f"CAST({_hex_prefix(digest, checksum.SUM_DIGITS)} AS DECIMAL(38,0))"


def number(identity: str) -> str:
    return _hex_prefix(identity, checksum.BUCKET_DIGITS)


def number_of_integers(key: Columns) -> str:
    def remainder(name: str) -> str:
        type = "DECIMAL(38,0)" if key[name].name == "DECIMAL" else "BIGINT"  # MOD mixes no types
        return f"CAST(ABS(MOD(CAST({quote(name)} AS {type}), CAST({checksum.REMAINDER_OF} AS {type}))) AS BIGINT)"

    return checksum.number_by_arithmetic(list(map(remainder, key)), "/")


def _token(hash: Hash, value: str, type: WarehouseType, source_type: WarehouseType) -> str:
    match type.form:
        case Form.NUMBER if type == BOOLEAN:
            text = f"CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END"
        case Form.NUMBER:
            text = _number_text(value, type)
        case Form.FLOAT:
            exponent, mantissa = checksum.float_parts(_double(value), _double)
            parts = f"{_integer_text(mantissa)} || 'p' || {_integer_text(exponent)}"
            # MySQL has neither infinity nor NaN, so any distinct token makes such a value show as a difference.
            not_finite = f"ABS({value}) >= " + _double("'Infinity'")
            is_ordinary, whole, fraction = checksum.ordinary_float(_double(value), _double)
            short_cut = f"WHEN {is_ordinary} THEN {_integer_text(whole)} || 'f' || {_integer_text(fraction)} "
            cases = f"WHEN {value} = 0 THEN '0' WHEN {not_finite} THEN 'x' ELSE {parts}"
            text = f"CASE {short_cut}{cases} END" if hash.takes_short_cuts else f"CASE {cases} END"
        case Form.TIME:
            return f"COALESCE(TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.US'), '{checksum.NULL_TIME_TOKEN}')"
        case Form.TEXT:
            value = f"RTRIM({value})" if type.name == "CHAR" else value
            text, length = hash.of(value), f"OCTET_LENGTH({value})"
            if hash.takes_short_cuts:
                is_long = f"{length} > {checksum.LONGEST_PLAIN_TEXT}"
                text = f"CASE WHEN {is_long} THEN {text} ELSE {_text(length)} || ':' || {value} END"
        case Form.BINARY | Form.OTHER:
            slices = [
                f"CASE WHEN OCTET_LENGTH({value}) < {start} THEN '' "
                f"ELSE {hash.of(f'TO_HEX(SUBSTRING({value}, {start}, {checksum.BINARY_SLICE}))')} END"
                for start in checksum.binary_slices(source_type.size)
            ]
            too_long = f"OCTET_LENGTH({value}) > {source_type.size}"
            text = f"CASE WHEN {too_long} THEN 'x' ELSE {hash.of(' || '.join(slices))} END"
    return f"COALESCE({text}, '{checksum.NULL_TOKEN}')"


def _number_text(value: str, type: WarehouseType) -> str:
    return f"RTRIM(RTRIM({_text(value)}, '0'), '.')" if type.scale else _text(value)


def _text(number: str) -> str:
    return f"CAST({number} AS VARCHAR)"


def _integer_text(double: str) -> str:
    return _text(f"CAST({double} AS BIGINT)")


def _double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _hex_prefix(digest: str, digits: int) -> str:
    return f"STRTOL(SUBSTRING({digest}, 1, {digits}), 16)"
