"""Reads a YAML file into a model. Each error message names the file, the key and the fix."""

import difflib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rowferry.config.models import Config
from rowferry.errors import ConfigError

MAX_BYTES = 2_000_000
MAX_VALUES = 300_000  # aliases let a small file stand for a huge one
MAX_DEPTH = 20
_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)(?::-([^}]*))?\}")
_WANTED = {
    **dict.fromkeys(("int_parsing", "int_type"), "a whole number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "true or false"),
    "string_type": "one piece of text",
    "tuple_type": "a name, or a list of names",
}
_CREDENTIALS = {"host", "port", "user", "username", "login", "password", "aws_access_key_id", "aws_secret_access_key"}

Model = TypeVar("Model", bound=BaseModel)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that a table called `no` or `2024` keeps its name. The models convert the rest."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors: ClassVar[dict[Any, Any]] = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    }

    def scan_plain(self) -> yaml.ScalarToken:
        token = super().scan_plain()
        if re.search("^-?\xa0|:\xa0", token.value):  # it comes with text that is copied from a web page
            problem = "a no-break space stands where YAML needs an ordinary one"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=token.start_mark)
        return token

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
            if key.tag.endswith(":null"):
                key.tag = self.DEFAULT_SCALAR_TAG
        return node


def load_config(path: str | Path) -> Config:
    return load_model(path, Config)


def load_model(path: str | Path, model: type[Model]) -> Model:
    return parse_model(read_file(path), str(path), model)


def read_file(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path of the config.") from None


def parse_model(text: bytes | str, path: str, model: type[Model]) -> Model:
    """Parses and validates a config. `path` is used only to name the source in error messages."""
    document = _parse(text, path)
    if not isinstance(document, dict):
        raise ConfigError(f"{path}: expected keys such as `source` and `tables`. `rowferry init` writes a config.")
    try:
        return model.model_validate(_expanded(document, (), itertools.count()))
    except ValidationError as error:
        raise ConfigError("\n".join(f"{path}: {_worded(model, each)}" for each in error.errors()[:20])) from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _parse(text: bytes | str, path: str) -> Any:
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{path}: a config may hold {MAX_BYTES:,} bytes. Split it into several files.")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{path}{line}: {error.problem}. Indent with spaces, give each key once, and quote values that begin "
            "with @, * or !, or that hold a colon or braces."
        ) from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{path}: cannot be read as text ({error.reason}). Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path}: is nested too deeply to be a config.") from None
    except (ValueError, OverflowError):
        raise ConfigError(f"{path}: a backslash begins no valid escape. Put that value in single quotes.") from None


def _expanded(value: Any, keys: tuple[Any, ...], counter: Iterator[int]) -> Any:
    """Fills in ${VARIABLES} after parsing, so that a variable's value is never read as YAML."""
    if next(counter) > MAX_VALUES or len(keys) > MAX_DEPTH:
        raise ConfigError("is nested or repeated too much to be a config. Remove the aliases.")
    if isinstance(value, dict):
        return {key: _expanded(each, (*keys, key), counter) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, (*keys, index), counter) for index, each in enumerate(value)]
    if not isinstance(value, str):
        return value

    def look_up(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        if (found := os.environ.get(name) or default) is None:
            raise ConfigError(
                f"{_dotted(keys)}: the environment variable {name} is not set. Export it, or write the value here."
            )
        return found

    return _VARIABLE.sub(look_up, value)


def _dotted(keys: tuple[Any, ...]) -> str:
    return ".".join(map(str, keys))


def _worded(model: type[BaseModel], error: ErrorDetails) -> str:
    keys, kind = error["loc"], error["type"]
    if kind == "missing":
        problem = "is missing. Add it"
    elif kind == "extra_forbidden" and keys[-1] in _CREDENTIALS:
        problem = "is not a key here. Put it in an Airflow connection, and name that with `conn_id`"
    elif kind == "extra_forbidden":
        known = _keys_at(model, keys[:-1])
        close = difflib.get_close_matches(str(keys[-1]).lower(), known, n=1)
        problem = "is not a key here. " + (f"Write `{close[0]}`" if close else f"Use one of: {', '.join(known)}")
    elif kind == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    elif kind in ("model_type", "dict_type"):
        problem = "expects `key: value` lines, indented beneath it"
    elif kind == "too_long":
        problem = f"has over {error['ctx']['max_length']:,} entries. Split it into several files"
    elif kind in ("too_short", "string_too_short") or error["input"] is None:
        problem = "is empty. Give it a value, or remove it if it is optional"
    else:
        wanted = _WANTED.get(kind) or error["msg"].removeprefix("Input should be ")
        problem = f"is {error['input']!r:.80}, and should be {wanted}"
    return f"{_dotted(keys)}: {problem}." if keys else f"{problem}."


def _keys_at(model: type[BaseModel], keys: tuple[Any, ...]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not keys:
        return list(fields)
    annotation, rest = fields[keys[0]].annotation, keys[1:]
    if getattr(annotation, "__origin__", None) is dict:
        annotation, rest = get_args(annotation)[1], rest[1:]
    inner = next(each for each in (annotation, *get_args(annotation)) if hasattr(each, "model_fields"))
    return _keys_at(inner, rest)  # type: ignore[arg-type]
