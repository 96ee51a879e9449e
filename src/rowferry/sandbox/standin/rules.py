"""Refuses the queries that PostgreSQL would run and Redshift would not."""

from dataclasses import dataclass, field

from rowferry.sandbox.standin.tokens import END, Reader, Token, split
from rowferry.sandbox.standin.wire import SqlError, unsupported


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MISSING_FUNCTIONS = _words(
    "string_agg array_agg generate_series format encode convert_from convert_to clock_timestamp pg_sleep concat_ws "
    "row unnest set_config nextval gen_random_uuid json_agg jsonb_agg to_json to_jsonb row_to_json to_regclass"
)
_LEADER_FUNCTIONS = _words("now age current_schemas")
_LEADER_WORDS = _words("current_timestamp current_schema localtime localtimestamp")
_MISSING_WORDS = _words("returning lateral array [ ctid")
_MISSING_PHRASES = {("on", "conflict"), ("distinct", "on"), ("distinct", "from"), ("for", "update"), ("for", "share")}
_WRITES = _words("insert update delete merge")
_BEFORE_EXPRESSION = _words("where and or not on when select set having ,")
_COMPARISONS = _words("in not is = <> != < > <= >=")
_AFTER_FROM = _words("where group order having limit union intersect except minus set select when")
_SET_OPERATORS = _words("union intersect except minus")
_NEED_A_FRAME = _words("avg count first_value last_value max min nth_value sum")
_PROVISIONED_ONLY = ("stl_", "stv_", "svl_", "svcs_")


@dataclass
class Usage:
    """What a statement reads and calls, and the first thing in it that Redshift lacks."""

    tables: list[list[str]] = field(default_factory=list)
    subquery_names: set[str] = field(default_factory=set)
    leader_only: str = ""
    listagg: bool = False
    missing: str = ""

    @property
    def catalogs(self) -> list[str]:
        return [path[-1] for path in self.tables if _is_catalog(path)]

    @property
    def user_tables(self) -> list[str]:
        named = (path for path in self.tables if len(path) > 1 or path[0] not in self.subquery_names)
        return [path[-1] for path in named if not _is_catalog(path) and not path[-1].startswith("sys_")]


def _is_catalog(path: list[str]) -> bool:
    if len(path) == 1:
        return path[0].startswith(("pg_", "svv_"))
    return path[-2] in ("pg_catalog", "information_schema")


def survey(tokens: list[Token]) -> Usage:
    usage = Usage()
    _survey_level(tokens, usage)
    return usage


def check(tokens: list[Token]) -> None:
    usage = survey(tokens)
    if usage.missing:
        raise unsupported(usage.missing)
    for path in usage.tables:
        if path[-1].startswith(_PROVISIONED_ONLY) and path[:-1] in ([], ["pg_catalog"]):
            raise SqlError(f"permission denied for relation {path[-1]}", "42501", "Serverless has only SYS views.")
    if usage.user_tables and (leader_only := usage.leader_only or next(iter(usage.catalogs), "")):
        raise SqlError(
            "Specified types or functions (one per INFO message) not supported on Redshift tables.",
            detail=f'"{leader_only}" exists on the leader node only.',
        )
    if usage.listagg and not usage.user_tables:
        raise unsupported("LISTAGG without a user table")


def _survey_level(tokens: list[Token], usage: Usage) -> None:
    verb = clause = ""
    padded = [END, *tokens, END, END]
    for at, token in enumerate(tokens):
        key = token.key
        if not key:
            continue
        before, after = padded[at], padded[at + 2]
        usage.missing = usage.missing or _missing(before, token, after, clause)
        if key == "over":
            usage.missing = usage.missing or _missing_in_window(padded[at - 1].key, before, after)
        elif verb == "update" and key in ("left", "right", "full") and after.key in ("join", "outer"):
            usage.missing = usage.missing or "An outer join in the FROM clause of UPDATE, outside a subquery,"
        if key == "(":
            _survey_level(token.items, usage)
        elif key == "as" and after.key == "(" and verb == "with":
            usage.subquery_names.add((padded[at - 1] if before.key == "(" else before).name or "")
        elif key in _LEADER_WORDS or (after.key == "(" and _is_leader_function(key)):
            usage.leader_only = key
        elif key == "listagg":
            usage.listagg = True
        elif key in ("select", "with") or (key in _WRITES and verb in ("", "with")):
            if key != "with" or after.key != "time":
                verb = clause = key
        elif key in _AFTER_FROM:
            clause = key
        opens_list = (key == "from" and verb) or (key == "using" and verb in ("delete", "merge") and after.key != "(")
        if opens_list:
            clause = "from"
        if opens_list or key in ("join", "into") or key == verb == "update" or (key == "," and clause == "from"):
            _note_table(Reader(tokens[at + 1 : at + 8]), usage, has_column_list=key == "into")


def _is_leader_function(name: str) -> bool:
    return name in _LEADER_FUNCTIONS or (name.startswith("has_") and name.endswith("_privilege"))


def _note_table(reader: Reader, usage: Usage, has_column_list: bool) -> None:
    if reader.peek().name is None:
        return
    path = [part.name or "" for part in reader.path()]
    if reader.peek().key == "(" and not has_column_list:
        usage.missing = usage.missing or f"The table function {path[-1].upper()}"
    else:
        usage.tables.append(path)


def _missing_in_window(function: str, arguments: Token, window: Token) -> str:
    words = {token.key for token in window.items}
    if function in _NEED_A_FRAME and "order" in words and "rows" not in words:
        return f"{function.upper()} over an ordered window without a ROWS clause"
    if function in ("lead", "lag") and len(split(arguments.items)) > 2:
        return f"{function.upper()} with a default"
    return ""


def _missing(before: Token, token: Token, after: Token, clause: str) -> str:
    key = token.key
    if key in _MISSING_WORDS:
        return "An array" if key in ("[", "array") else key.upper()
    if (key, after.key) in _MISSING_PHRASES:
        return f"{key} {after.key}".upper()
    if key == "values" and before is END:
        return "VALUES as a table"
    if key in ("true", "false") and before.key == "is" and clause == "select":
        return f"IS {key.upper()} in a select list"
    if key == "(":
        first = token.items[0].key if token.items else ""
        if first in _WRITES:
            return f"{first.upper()} inside WITH"
        compared = (before is END or before.key in _BEFORE_EXPRESSION) and after.key in _COMPARISONS
        if compared and first not in ("select", "with") and len(split(token.items)) > 1:
            return "A row constructor"
        is_operand = clause in _SET_OPERATORS or (before is END and after.key in _SET_OPERATORS)
        if is_operand and any(item.key == "limit" for item in token.items):
            return "LIMIT in the input to a set operation"
    elif after.key == "(":
        if key in _MISSING_FUNCTIONS or "_advisory_" in key or (key == "filter" and before.key == "("):
            return key.upper()
        if key == "concat" and len(split(after.items)) != 2:
            return "CONCAT with other than two arguments"
    return ""
