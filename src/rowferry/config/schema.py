"""The config's JSON Schema, which editors use for completion. docs/config.schema.json is its published copy."""

from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from rowferry.config.models import Config

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+"}
_NOTES = ("description", "default", "examples")


class _AsPeopleWriteIt(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return {"minLength": 1} | super().str_schema(schema)  # pydantic adds this itself only from 2.14

    def encode_default(self, dft: Any) -> Any:
        if isinstance(dft, timedelta):
            hours, minutes = divmod(dft // timedelta(minutes=1), 60)
            if minutes:
                return f"{60 * hours + minutes}m"
            return f"{hours}h" if hours % 24 else f"{hours // 24}d"
        return {} if isinstance(dft, BaseModel) else super().encode_default(dft)


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsPeopleWriteIt)
    for section in (schema, *schema["$defs"].values()):
        section["properties"] = {key: _as_read(each) for key, each in section["properties"].items()}
    return {"$schema": _AsPeopleWriteIt.schema_dialect, **schema, "title": "rowferry config"}


def _as_read(field: dict[str, Any]) -> dict[str, Any]:
    """Extends a field's schema to allow a ${VARIABLE} as its value, and null for an optional section."""
    notes = {key: field.pop(key) for key in _NOTES if key in field}
    choices = field.get("anyOf", [field])
    if notes.get("default") in ({}, []):
        choices.append({"type": "null"})
    if any("enum" in each or "format" in each or each.get("type") in ("integer", "boolean") for each in choices):
        choices.append(_VARIABLE)
    return notes | (choices[0] if len(choices) == 1 else {"anyOf": choices})
