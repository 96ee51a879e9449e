"""Reads what a logged statement does to tables. One that is not recognised may have changed any that it could."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from more_itertools import triplewise

from rowferry.binlog.alterations import ColumnEdit, added_columns, column_edits
from rowferry.binlog.words import UnrecognisedError, Word, Words
from rowferry.model.conditions import is_built_in
from rowferry.names import TableName

_HEAD = 1000  # characters; a statement that writes rows can take megabytes, and only its start matters
_WRITES = ("insert", "replace", "update", "delete")
_WRITE_OPTIONS = ("low_priority", "high_priority", "delayed", "quick", "ignore", "into", "from")
_QUERIES = ("with", "select", "do", "call", "load", "(")
_HARMLESS = ("grant", "revoke", "flush", "optimize", "set password", "set default role")
_OPTIONS = (
    *("or replace", "temporary", "online", "offline", "ignore", "unique", "fulltext", "spatial", "vector"),
    *("aggregate", "undo", "no_write_to_binlog", "local"),
)
_WITHOUT_ROWS = (
    *("view", "trigger", "event", "function", "procedure", "package", "library", "user", "role", "server"),
    *("tablespace", "logfile", "instance", "resource group", "reference system"),
)
_CLAUSES_THAT_KEEP_ROWS = (
    *("add", "drop", "change", "modify", "alter", "rename", "convert to", "order by", "force", "algorithm", "lock"),
    *("enable keys", "disable keys", "engine", "comment", "auto_increment", "row_format", "key_block_size", "default"),
    *("character set", "charset", "collate", "stats_persistent", "stats_auto_recalc", "stats_sample_pages"),
    *("pack_keys", "checksum", "max_rows", "min_rows", "avg_row_length", "compression", "page_compressed"),
    *("partition by", "remove partitioning", "coalesce partition", "rebuild partition", "optimize partition"),
    *("analyze partition", "with validation", "without validation"),
)
_CLAUSES_THAT_DROP_KEYS = ("drop primary", "drop index", "drop key", "drop constraint")
# RDS and pt-table-checksum write here, in statement format. No trigger or foreign key leads on from these tables.
_TOOLS_DATABASES = ("mysql", "percona")
_TOOLS_TABLES = ("rds_heartbeat2", "rds_sysinfo", "rds_monitor")  # RDS also logs these with no database
_TOOLS_NAME = re.compile("|".join(_TOOLS_DATABASES + _TOOLS_TABLES), re.IGNORECASE)
_PLAIN_WRITE = re.compile(rf"\s*({'|'.join(_WRITES)})\s", re.IGNORECASE)
_LONGEST_LONE_WRITE = 100_000  # characters
_QUERY = re.compile(r"(?<![a-z_])(select|table)\b", re.IGNORECASE)
_BEFORE_BRACKETS = ("values", "value", "where")
_UNDECODED = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class TableChange:
    """What a statement does to one table. Unless it `keeps_values`, the log does not show what became of the rows."""

    database: str
    name: str | None  # None for all of the database's tables
    edits: tuple[ColumnEdit, ...] = ()
    converts_text: bool = False  # to another character set, in every column
    sets_charset: bool = False  # the default for the columns that are defined from then on
    is_replaced: bool = False  # afterwards the name belongs to another table, or to none
    may_change_cascades: bool = False
    keeps_rows: bool = False  # it is known to remove none
    may_drop_key: bool = False
    empties: bool = False
    keeps_values: bool = False  # it changes no row and no value, except as its `edits` may, and keeps the primary key
    may_add_key: bool = False
    may_add_cascade: bool = False
    may_drop_cascade: bool = False
    kind: str = "a statement"  # such as "TRUNCATE TABLE", for messages: its text may hold values
    # Of the table that now has the name: the one whose columns it has, or whether `edits` adds every one of them.
    columns_from: TableName | None = None
    is_spelled_out: bool = False
    ignores_case: bool = False  # in the names of tables and databases, as under lower_case_table_names

    @property
    def may_change_columns(self) -> bool:
        return bool(self.edits or self.converts_text or self.is_replaced)

    @property
    def is_exact(self) -> bool:
        """Whether it names one table, and that beyond doubt."""
        return self.name is not None and _UNDECODED not in self.database + self.name

    @property
    def in_words(self) -> str:
        return f"{self.kind} for {self.database}" + (f".{self.name}" if self.name else "")

    def is_of(self, table: TableName) -> bool:
        return self._may_be(self.database, table[0]) and (self.name is None or self._may_be(self.name, table[1]))

    def takes_columns_from(self, table: TableName) -> bool:
        return self.columns_from is not None and all(map(self._may_be, self.columns_from, table))

    def _may_be(self, written: str, name: str) -> bool:
        """A client may send a name in any character set."""
        name = name.lower() if self.ignores_case else name
        return written == name or (_UNDECODED in written and not name.isascii())


@dataclass(frozen=True)
class Statement:
    changes: tuple[TableChange, ...] = ()
    writes_rows: bool = False  # a trigger, a view or a function can then hide the table that gets them
    is_recognised: bool = True
    redirects_writes: bool = False  # it makes, changes or drops a trigger or a view

    @classmethod
    def of(cls, text: bytes, database: str, *, ignores_case: bool = False) -> "Statement":
        decoded = text.decode(errors="replace")
        if ignores_case:
            decoded, database = decoded.lower(), database.lower()
        # A busy server may log millions of these, and the tokenizer takes a millisecond for each.
        if _PLAIN_WRITE.match(decoded) and not _TOOLS_NAME.search(f"{database} {decoded[:_HEAD]}"):
            return cls(writes_rows=True)
        try:
            head = Words.of(decoded[:_HEAD], is_cut=True) if len(decoded) > _HEAD else None
            statement = _read(head if head and head.begin_with(*_WRITES) else Words.of(decoded), database)
        except UnrecognisedError:
            return cls(is_recognised=False)
        return replace(statement, changes=tuple(replace(each, ignores_case=ignores_case) for each in statement.changes))


def lone_write(text: bytes, database: str, *, ignores_case: bool = False) -> TableChange | None:
    """Returns the change that a statement makes, if it names one table, and runs no query and no stored function."""
    decoded = text.decode(errors="replace")
    if len(decoded) > _LONGEST_LONE_WRITE or _QUERY.search(decoded):
        return None
    try:
        words = Words.of(decoded.lower() if ignores_case else decoded)
        if not (verb := words.take(*_WRITES)):
            return None
        table, is_alone = _written_table(verb, words, database.lower() if ignores_case else database)
    except UnrecognisedError:
        return None
    if (columns := words.take_bracketed()) and columns.include("("):  # it is no list of columns
        return None
    calls = (pair for *pair, bracket in triplewise([Word(""), Word(""), *words]) if bracket == Word("("))
    is_plain = all(before != Word(".") and _is_built_in(name) for before, name in calls)
    change = TableChange(*table, kind=verb.upper(), ignores_case=ignores_case)
    return change if is_alone and is_plain and change.is_exact else None


def _is_built_in(before_bracket: Word) -> bool:
    name = before_bracket.text
    is_sign = name.isascii() and not re.match(r"[\w$]", name)
    return not before_bracket.is_quoted and (is_sign or name in _BEFORE_BRACKETS or is_built_in(name))


def _read(words: Words, database: str) -> Statement:
    if words.take("set statement"):
        words.take_through("for")
    if words.take("analyze"):  # MariaDB's ANALYZE UPDATE runs the update
        words.skip(*_OPTIONS)
        return Statement(writes_rows=not words.begin_with("table", "tables"))
    if not words or words.begin_with(*_HARMLESS):
        return Statement()
    if verb := words.take(*_WRITES):
        return _write(verb, words, database)
    if words.begin_with(*_QUERIES):
        return Statement(writes_rows=True)
    if words.take("truncate table", "truncate"):
        return Statement((TableChange(*_table(words, database), empties=True, kind="TRUNCATE TABLE"),))
    if verb := words.take("create", "alter", "drop", "rename", "repair"):
        subject = Words(list(words)).take_through("table", "tables", "sequence", "index", "database", "schema")
        statement, kind = _definition(verb, words, database), f"{verb} {subject}".upper()
        return replace(statement, changes=tuple(replace(each, kind=kind) for each in statement.changes))
    raise UnrecognisedError


def _write(verb: str, words: Words, database: str) -> Statement:
    table, is_alone = _written_table(verb, words, database)
    is_by_a_tool = is_alone and (table[0] in _TOOLS_DATABASES or table[1] in _TOOLS_TABLES)
    return Statement((TableChange(*table, kind=verb.upper()),)) if is_by_a_tool else Statement(writes_rows=True)


def _written_table(verb: str, words: Words, database: str) -> tuple[TableName, bool]:
    """Also says whether it is the only one."""
    words.skip(*_WRITE_OPTIONS)
    table = _table(words, database)
    is_alone = verb in ("insert", "replace") or not words or words.begin_with("set", "where", "order by", "limit")
    return table, bool(is_alone)


def _definition(verb: str, words: Words, database: str) -> Statement:
    options = words.skip(*_OPTIONS)
    if words.begin_with("algorithm", "definer", "sql security") and (made := words.take_through(*_WITHOUT_ROWS)):
        return Statement(redirects_writes=made in ("trigger", "view"))
    kind = words.take("table", "tables", "sequence", "index", "database", "schema")
    if kind is None:
        if made := words.begin_with(*_WITHOUT_ROWS):
            return Statement(redirects_writes=made in ("trigger", "view"))
        raise UnrecognisedError
    conditions = words.skip("if exists", "if not exists")
    if kind in ("database", "schema"):
        is_dropped = verb == "drop" or "or replace" in options
        return Statement((_replaced((words.take_written_name(), None)),) if is_dropped else ())
    if kind == "index":
        is_primary = words.take_name() == "primary"
        if not words.take_through("on"):
            raise UnrecognisedError
        change = TableChange(*_table(words, database), keeps_rows=True, keeps_values=not is_primary)
        return Statement((replace(change, may_drop_key=verb == "drop", may_add_key="unique" in options),))
    match verb:
        case "create":
            created, does_nothing = _table(words, database), "temporary" in options or conditions
            runs_a_query = words.include("select") or (words.include("values") and not words.include("partition"))
            change = _replaced(created) if runs_a_query else _creation(created, words, database)
            return Statement(() if does_nothing else (change,), writes_rows=runs_a_query)
        case "alter":
            return Statement(tuple(_alteration(words, database, ignores="ignore" in options)))
        case "drop" if "temporary" in options:
            return Statement()
        case "drop":
            return Statement(tuple(_replaced(_table(each, database)) for each in words.take_list()))
        case "rename":
            return Statement(tuple(change for pair in words.take_list() for change in _renaming(pair, database)))
        case _:
            return Statement(tuple(TableChange(*_table(each, database)) for each in words.take_list()))


def _creation(table: TableName, words: Words, database: str) -> TableChange:
    listed = words.take_bracketed()
    if (inner := listed or words).take("like"):
        return replace(_replaced(table), columns_from=_table(inner, database))
    edits = tuple(added_columns(listed)) if listed else ()
    return replace(_replaced(table), edits=edits, is_spelled_out=bool(edits))


def _renaming(pair: Words, database: str) -> tuple[TableChange, TableChange]:
    old = _table(pair, database)
    if not pair.take_through("to"):
        raise UnrecognisedError
    return replace(_replaced(_table(pair, database)), columns_from=old), _replaced(old)


def _alteration(words: Words, database: str, *, ignores: bool) -> Iterator[TableChange]:
    table, edits, converts_text = _table(words, database), list[ColumnEdit](), False
    renamed = table
    may_change_cascades = words.include("foreign", "references", "constraint", "versioning")
    names_primary = any(each.text == "primary" for each in words if not each.is_string)  # also as an index's name
    may_change_identity = names_primary or words.include("versioning")
    may_add_key, may_add_cascade = words.include("unique", "serial"), words.include("references")
    may_drop_key = may_drop_cascade = False
    sets_charset, alters_defaults = words.include("charset", "character", "collate"), words.include("alter")
    may_lose_rows = ignores or words.include("tablespace")
    if words.take("wait"):
        words.take_name()
    words.take("nowait")
    for clause in filter(None, words.take_list()):
        has_odd_engine = clause.include("engine") and not clause.include("innodb", "myisam", "aria")
        may_lose_rows |= has_odd_engine or not clause.begin_with(*_CLAUSES_THAT_KEEP_ROWS)
        may_lose_rows |= bool(clause.begin_with("drop partition"))
        may_drop_key |= bool(clause.begin_with(*_CLAUSES_THAT_DROP_KEYS))
        may_drop_cascade |= bool(clause.begin_with("drop foreign", "drop constraint"))
        if clause.begin_with("rename") and not clause.begin_with("rename column", "rename index", "rename key"):
            clause.skip("rename", "to", "as", "=")
            renamed = _table(clause, database)
        elif clause.begin_with("exchange partition", "convert partition", "convert table"):
            is_exchanged = clause.begin_with("exchange")
            clause.take_through("table")
            yield TableChange(*_table(clause, database), is_replaced=not is_exchanged)
        else:
            converts_text |= bool(clause.begin_with("convert to"))
            edits += (replace(e, has_constant_default=False) if alters_defaults else e for e in column_edits(clause))
    if renamed == table:
        yield TableChange(
            *table,
            edits=tuple(edits),
            converts_text=converts_text,
            sets_charset=sets_charset,
            may_change_cascades=may_change_cascades,
            keeps_rows=not may_lose_rows,
            keeps_values=not (may_lose_rows or converts_text or may_change_identity),
            may_drop_key=may_drop_key,
            may_add_key=may_add_key,
            may_add_cascade=may_add_cascade,
            may_drop_cascade=may_drop_cascade,
        )
    else:
        arrived = replace(_replaced(renamed), columns_from=table, may_drop_key=may_drop_key)
        yield replace(arrived, edits=tuple(edits), converts_text=converts_text)
        yield _replaced(table)


def _replaced(table: tuple[str, str | None]) -> TableChange:
    return TableChange(*table, is_replaced=True, may_change_cascades=True)


def _table(words: Words, database: str) -> TableName:
    words.take(".")
    name = words.take_written_name()
    return (name, words.take_written_name()) if words.take(".") else (database, name)
