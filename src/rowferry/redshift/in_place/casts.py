"""Converts values between our column types and those that another tool chose."""

from dataclasses import dataclass

from rowferry.model.schema import holds, range_of
from rowferry.model.tool_layouts import Tool
from rowferry.model.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    MAX_TEXT_BYTES,
    REAL,
    SUPER,
    TIMESTAMP,
    TIMESTAMPTZ,
    Form,
    WarehouseType,
    varbyte,
    varchar,
)
from rowferry.redshift import ddl

TIME_OF_DAY = WarehouseType("TIME WITHOUT TIME ZONE")
_TEXT = varchar(MAX_TEXT_BYTES)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?"
_DAY_AND_TIME = f"[0-9]{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]{_CLOCK}(Z|[+-][0-9:]+)?)?"
_BYTES = {"hex": "([0-9A-Fa-f][0-9A-Fa-f])*", "base64": "([0-9A-Za-z+/]{4})*([0-9A-Za-z+/]{2,3}={1,2})?"}


class HexText(WarehouseType):
    """Bytes as our copy holds them in a key or an index: in lower-case hex."""


def marked(type: WarehouseType, *, is_binary: bool) -> WarehouseType:
    return HexText(type.name, type.size) if is_binary and type.form is Form.TEXT else type


class NoCastError(Exception):
    pass


@dataclass(frozen=True)
class Casts:
    """A value that does not fit becomes NULL, or fails the query if `is_strict`. Times are taken in UTC."""

    tool: Tool
    is_strict: bool = False

    def is_possible(self, old: WarehouseType, new: WarehouseType) -> bool:
        try:
            return all((self("", old, new), self("", new, old))) or old.form is new.form
        except NoCastError:
            return False

    def __call__(self, value: str, old: WarehouseType, new: WarehouseType) -> str:
        if old == new and old.name != "CHAR":
            return value
        if isinstance(old, HexText) and not isinstance(new, HexText):
            return self(f"TO_VARBYTE({value}, 'hex')", varbyte(old.size // 2), new)
        if isinstance(new, HexText) and not isinstance(old, HexText):
            return f"LOWER(FROM_VARBYTE({self(value, old, varbyte(new.size // 2))}, 'hex'))"
        match old.form, new.form:
            case Form.NUMBER, Form.NUMBER | Form.FLOAT if old == BOOLEAN:
                return ddl.converted(value, old, new)
            case Form.NUMBER | Form.FLOAT, Form.NUMBER if new == BOOLEAN:
                return f"({value} <> 0)"
            case Form.NUMBER, Form.NUMBER:
                fits = "TRUE" if holds(new, old) else "{} BETWEEN {} AND {}".format(value, *range_of(new))
                return self._if(fits, f"CAST({value} AS {new})")
            case Form.FLOAT, Form.NUMBER:
                return self._if(f"ABS({value}) < {range_of(new)[1]}", f"CAST({self(value, old, DOUBLE)} AS {new})")
            case Form.FLOAT, Form.FLOAT if new == DOUBLE:  # 1.1, and not 1.10000002
                printed = f"CAST({value} AS VARCHAR(40))"
                short, exact = (f"CAST({each} AS {DOUBLE})" for each in (printed, value))
                return f"CASE WHEN CAST({printed} AS {REAL}) = {value} THEN {short} ELSE {exact} END"
            case Form.NUMBER | Form.FLOAT, Form.FLOAT:
                fits = "TRUE" if new == DOUBLE else f"({value} = 0 OR ABS({value}) BETWEEN 1e-37 AND 3.4e38)"
                return self._if(fits, f"CAST({value} AS {new})")
            case Form.TIME, Form.TIME:
                in_utc = f"({value} AT TIME ZONE 'UTC')" if old == TIMESTAMPTZ else f"CAST({value} AS {TIMESTAMP})"
                return f"({in_utc} AT TIME ZONE 'UTC')" if new == TIMESTAMPTZ else f"CAST({in_utc} AS {new})"
            case (Form.BINARY, Form.BINARY) | (Form.TEXT, Form.TEXT):
                value = f"RTRIM({value})" if old.name == "CHAR" else value
                return value if old.size <= new.size else self._if(f"OCTET_LENGTH({value}) <= {new.size}", value)
            case _, Form.TEXT:
                return self(self._as_text(value, old), _TEXT, new)
            case Form.TEXT, _:
                return self._parsed(self(value, old, _TEXT), new)
            case _:
                raise NoCastError

    def _as_text(self, value: str, old: WarehouseType) -> str:
        match old.form:
            case Form.NUMBER if old == BOOLEAN:
                return f"CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END"
            case Form.TIME if old == DATE:
                return f"TO_CHAR({value}, 'YYYY-MM-DD')"
            case Form.TIME:
                return f"TO_CHAR({self(value, old, TIMESTAMP)}, '{self.tool.time_format}')"
            case Form.BINARY:
                text = f"FROM_VARBYTE({value}, '{self.tool.bytes_as}')"
                fits = f"OCTET_LENGTH({value}) <= {MAX_TEXT_BYTES // 2}"
                return self._if(fits, f"UPPER({text})" if self.tool.bytes_as == "hex" else text)
            case Form.OTHER if old == SUPER:
                return self._if(f"JSON_SIZE({value}) <= {MAX_TEXT_BYTES}", f"JSON_SERIALIZE({value})")
            case Form.OTHER if old != TIME_OF_DAY:
                raise NoCastError
        return f"CAST({value} AS VARCHAR(48))"

    def _parsed(self, text: str, new: WarehouseType) -> str:
        def matching(pattern: str, value: str) -> str:
            return self._if(f"{text} ~ '^({pattern})$'", value)

        match new.form:
            case Form.NUMBER if new == BOOLEAN:
                return matching("[01]|[Tt]rue|[Ff]alse", f"(LOWER({text}) IN ('1', 'true'))")
            case Form.NUMBER if new.name != "DECIMAL":
                return matching("-?[0-9]{1,18}", self(f"CAST({text} AS {BIGINT})", BIGINT, new))
            case Form.NUMBER:
                whole = f"[0-9]{{1,{new.size - new.scale}}}" if new.size > new.scale else "0"
                return matching(f"-?{whole}([.][0-9]{{1,{max(new.scale, 1)}}}0*)?", f"CAST({text} AS {new})")
            case Form.FLOAT:
                number = "-?[0-9]+([.][0-9]+)?([Ee][+-]?[0-9]{1,2})?"
                return matching(number, self(f"CAST({text} AS {DOUBLE})", DOUBLE, new))
            case Form.TIME:
                return matching(_DAY_AND_TIME, self(f"CAST({text} AS {TIMESTAMPTZ})", TIMESTAMPTZ, new))
            case Form.BINARY:
                parsed = f"TO_VARBYTE({text}, '{self.tool.bytes_as}')"
                return matching(_BYTES[self.tool.bytes_as], self._if(f"OCTET_LENGTH({parsed}) <= {new.size}", parsed))
            case Form.OTHER if new == SUPER:
                return self._if(f"CAN_JSON_PARSE({text})", f"JSON_PARSE({text})")
            case Form.OTHER if new == TIME_OF_DAY:
                return matching(_CLOCK, f"CAST({text} AS TIME)")
        raise NoCastError

    def _if(self, fits: str, value: str) -> str:
        return value if self.is_strict or fits == "TRUE" else f"CASE WHEN {fits} THEN {value} END"
