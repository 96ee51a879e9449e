"""Value types of the config, each accepting the spellings that people use for it."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterError, croniter
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, WithJsonSchema
from pytimeparse.timeparse import timeparse

_LONGEST_DURATION = timedelta(days=36500)
_SCHEDULE_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}


def _word(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _names(value: Any) -> Any:
    if value is None:
        return ()
    return (value,) if isinstance(value, str) else value


def _duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    has_units = re.fullmatch(r"\d[^:]{0,99}", text)  # 1:30 could be hours or minutes
    if (seconds := 0 if text == "0" else has_units and timeparse(text)) is None:
        raise ValueError(f"'{value}' is not a length of time. Give it a unit, as in 30m, 1h or 2d")
    if seconds > _LONGEST_DURATION.total_seconds():
        raise ValueError(f"'{value}' is longer than 100 years. Give a shorter time")
    return timedelta(seconds=seconds)


def parse_day(value: str) -> date:
    try:
        if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", value.strip()):
            return date(*map(int, match.groups()))
        return datetime.fromisoformat(value.strip()).date()
    except ValueError:
        raise ValueError(f"'{value}' is not a day. Write it as YYYY-MM-DD, such as 2026-01-31") from None


def _ever_fires(cron: str) -> bool:
    try:
        return croniter.is_valid(cron) and bool(croniter(cron).get_next())
    except CroniterError:  # such as the 31st of February
        return False


def _schedule(value: Any) -> str | None:
    text = str(value).strip().lower()
    if text in ("none", "never", "off", "false"):
        return None
    cron = _SCHEDULE_PRESETS.get("@" + text.removeprefix("@"), text)
    if len(cron.split()) != 5 or not _ever_fires(cron):
        raise ValueError(f'\'{value}\' is not a schedule. Use "@daily", "@hourly", five cron fields, or null')
    return cron


def _timezone(name: str) -> str:
    if name == "UTC":
        return name
    for known in available_timezones():
        if known.lower() == name.strip().lower():
            return ZoneInfo(known).key
    raise ValueError(f"'{name}' is not a time zone. Use a name such as UTC or Europe/Berlin")


def _matching(pattern: str, wanted: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"'{value}' will not do. {wanted}")
        return value

    return AfterValidator(check)


def _connection_id(value: str) -> str:
    if re.search(r"://|@|^\s*\{", value):  # it may hold a password, so it is not shown
        raise ValueError("is a connection's details. Put those in an Airflow connection, and give its id here")
    return value


def _one_or_several(value: Any) -> str | tuple[str, ...]:
    if not all(isinstance(each, str) for each in (value if isinstance(value, list | tuple) else [value])):
        raise ValueError("should be a name, or a list of names")
    if not (value and all(value)):
        raise ValueError("is empty. Give it a value")
    return value if isinstance(value, str) else tuple(dict.fromkeys(value))


def _connection_ids(value: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return _connection_id(value) if isinstance(value, str) else tuple(map(_connection_id, value))


def _mask(value: Any) -> Any:
    return "null" if value is None else _word(value)


def _role(value: str) -> str:
    # The value is not shown: people paste COPY credentials here.
    if not re.fullmatch(r"default|arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/:-]+", value):
        raise ValueError("is not a role. Give its ARN, such as arn:aws:iam::123456789012:role/rowferry-copy")
    return value


Mode = Annotated[Literal["replace", "upsert", "window", "binlog"], BeforeValidator(_word)]
Deletes = Annotated[Literal["archive", "flag", "remove", "keep"], BeforeValidator(_word)]
CursorUnit = Annotated[Literal["seconds", "milliseconds", "microseconds", "id"], BeforeValidator(_word)]
OnUnfit = Annotated[Literal["fail", "set_aside", "truncate"], BeforeValidator(_word)]
Mask = Annotated[Literal["null", "hash"], BeforeValidator(_mask), WithJsonSchema({"enum": ["hash", "null", None]})]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_names),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]
_NAME = {"type": "string", "minLength": 1}
OneOrSeveral = Annotated[
    str | tuple[str, ...],
    PlainValidator(_one_or_several),
    PlainSerializer(lambda value: value),  # pydantic's own would warn of a list
    WithJsonSchema({"anyOf": [_NAME, {"type": "array", "items": _NAME, "minItems": 1}]}),
]
Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    PlainSerializer(lambda duration: f"{duration.total_seconds():f}s", when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}], "examples": ["30m", "1h", "2d"]}),
]
Day = Annotated[date, BeforeValidator(lambda value: parse_day(value) if isinstance(value, str) else value)]
Schedule = Annotated[str | None, BeforeValidator(_schedule)]
Timezone = Annotated[str, AfterValidator(_timezone)]
ConnectionId = Annotated[str, AfterValidator(_connection_id)]
ConnectionIds = Annotated[OneOrSeveral, AfterValidator(_connection_ids)]
DagName = Annotated[str, _matching(r"[\w.-]{1,100}", "Use up to 100 letters, digits, dashes, dots and underscores")]
Bucket = Annotated[str, _matching(r"[A-Za-z0-9._-]{3,255}", "Give the bucket's bare name, with no s3:// or path")]
Prefix = Annotated[
    str,
    AfterValidator(lambda prefix: prefix.strip("/")),
    _matching(r"[A-Za-z0-9_=-][A-Za-z0-9._=/-]{0,199}", "Use letters, digits and . _ = - /"),
]
Role = Annotated[str, AfterValidator(_role)]
