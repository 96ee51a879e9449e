"""A table's options, and how they combine with the config's defaults."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from rowferry.config import fields
from rowferry.names import Companion, column_name, companions_for, digest, table_id, table_name

_COMBINED_LISTS = ("exclude", "include", "as_boolean", "as_text", "as_super")

Hiding = Literal["exclude", "null", "hash"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_min_length=1)


class TableOptions(Section):
    mode: fields.Mode | None = Field(None, description="By default `upsert` if there is a cursor, else `replace`.")
    cursor: fields.Names = Field((), description="The column that dates a row; of a list, the first non-NULL counts.")
    cursor_unit: fields.CursorUnit | None = Field(
        None, description="What an integer cursor counts, where its values leave that unclear."
    )
    key: fields.Names = Field((), description="The columns that identify a row; by default the primary key.")
    target: str | None = Field(None, description="The table in Redshift; by default the source's name in lower case.")
    lookback: fields.Duration = Field(timedelta(hours=1), description="How far back each run reads for late commits.")
    deletes: fields.Deletes = Field("archive", description="What happens to rows that left the source.")
    history: bool = Field(False, description="Keep every version of each row in <target>_history.")
    keep_history: fields.Duration | None = Field(
        None, description="How long past versions and archived rows stay; by default for ever."
    )
    on_unfit: fields.OnUnfit = Field("fail", description="What happens to a value that Redshift cannot hold.")
    allow_empty: bool = Field(
        False, description="Let the target be emptied: by an empty source in `replace` mode, or by a TRUNCATE."
    )
    columns: fields.Names | None = Field(None, description="Copy only these columns, whatever is added later.")
    include: fields.Names = Field((), description="Columns to copy or show although they were hidden or held back.")
    exclude: fields.Names = Field((), description="Columns that never leave MySQL.")
    mask: dict[str, fields.Mask] = Field({}, description="Columns that arrive as NULL or as a keyed hash.")
    renamed: dict[str, str] = Field({}, description="The new name of each column whose rename is in doubt.")
    where: str | None = Field(None, description="A MySQL condition; only matching rows are copied.")
    as_boolean: fields.Names = Field((), description="Integer columns of 0 and 1 that become BOOLEAN.")
    as_text: fields.Names = Field((), description="Binary columns that hold UTF-8, and become VARCHAR.")
    as_super: fields.Names = Field((), description="JSON columns that also get a SUPER column beside their text.")
    distkey: str | None = Field(None, description="The distribution key of a new table; by default the key.")
    sortkey: fields.Names = Field((), description="The sort key of a new table; by default the key or the cursor.")
    readers: int = Field(1, ge=1, le=64, description="Key ranges that one process reads at once.")
    shards: int = Field(1, ge=1, le=256, description="Key ranges that run as mapped Airflow tasks.")
    schedule: fields.Schedule = Field(None, description="When Airflow loads the table; by default the config's.")
    depends_on_past: bool | None = Field(None, description="As at the top level, for this table.")
    wait_for: fields.Names = Field((), description="DAGs whose run of the same day must succeed first.")
    verify_schedule: fields.Schedule = Field("0 0 * * 0", description="When verify-and-repair runs; null for never.")
    verify_slices: int = Field(1, ge=1, le=1000, description="Each scheduled verify takes the next of so many slices.")
    paused: bool = Field(False, description="Stop loading the table. Its copy keeps its rows and its place.")

    @field_validator("keep_history")
    @classmethod
    def _keeps_something(cls, value: timedelta | None) -> timedelta | None:
        if value == timedelta(0):
            raise ValueError("0 would discard everything at once. To keep all, leave the option out")
        return value

    @field_validator("columns")
    @classmethod
    def _names_a_column(cls, value: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if value == ():
            raise ValueError("names no column. To copy all, leave the option out")
        return value

    @field_validator("mask", mode="before")
    @classmethod
    def _mask_is_a_mapping(cls, value: Any) -> Any:
        if isinstance(value, list | str):
            raise ValueError("say how each column is masked, as in {email: hash, phone: null}")
        return value or {}


class Table(TableOptions):
    """One table, with the config's defaults filled in."""

    label: str
    database: str
    name: str
    mode: fields.Mode
    target: str
    conn_id: str = ""  # of its server
    shares_snapshot: bool = False  # it is read at one instant with the other tables of its source
    shared_columns: frozenset[str] = frozenset()  # named only under `defaults` or a pattern, so they may be absent
    pattern: str | None = None  # the label of the pattern that this is, or that found it
    where_entry: str | None = None  # the label of the entry that gives its `where`, or "defaults"
    columns_entry: str | None = None  # the same, of its `columns`
    shared_hiding: str | None = None  # takes the place of `hiding` where the ledger hides more than the config
    has_database: bool = True  # false for one of many sources that has left MySQL altogether
    origin: str | None = None  # names its server and database, if the config has many sources

    @property
    def source(self) -> str:
        return f"{self.origin or self.database}.{self.name}"

    @property
    def id(self) -> str:
        return table_id(self.target, self.origin)

    @property
    def owner_name(self) -> str:
        """Names it in the ledger as the source of its target."""
        return f"*.{self.name}" if self.origin else self.source

    @property
    def asks_for_all_rows(self) -> bool:
        return (self.where or "").strip().lower() == "true"

    @property
    def filters_rows(self) -> bool:
        return bool(self.where) and not self.asks_for_all_rows

    @property
    def repair_schedule(self) -> str | None:
        """When verify-and-repair runs. None for a `replace` table, which every run copies in full."""
        return None if self.mode == "replace" else self.verify_schedule

    @property
    def follows_log(self) -> bool:
        return self.mode == "binlog"

    @property
    def companions(self) -> list[Companion]:
        return companions_for(self.deletes, self.history)

    @property
    def hidden(self) -> dict[str, Hiding]:
        """Maps each excluded or masked column, by its Redshift name, to how it is hidden."""
        masked: dict[str, Hiding] = {column_name(name): how for name, how in self.mask.items()}
        return masked | dict.fromkeys(map(column_name, self.exclude), "exclude")

    @property
    def named_columns(self) -> set[str]:
        return self.decided_columns.union(self.renamed.values())

    @property
    def decided_columns(self) -> set[str]:
        """Those of the options that say what happens to a column."""
        return _columns_decided(self).union(self.columns or ())

    @property
    def hiding(self) -> str | None:
        """A digest of what is hidden. Sources that share a target must agree on it, whatever columns each has."""
        if self.shared_hiding:
            return self.shared_hiding
        if not (self.origin and self.columns):
            return hiding_digest(self.hidden)
        return digest(sorted((name, self.hidden.get(name, "")) for name in map(column_name, self.columns)), length=16)

    def without_unlisted(self, present: Iterable[str]) -> "Table":
        """Returns the table with those of the columns excluded that its `columns` do not name."""
        if not self.columns:
            return self
        listed = {*map(column_name, (*self.columns, *self.exclude))}
        unlisted = (name for name in present if column_name(name) not in listed)
        return self.model_copy(update={"exclude": (*self.exclude, *unlisted)})


def hiding_digest(hidden: dict[str, Hiding]) -> str | None:
    return digest(sorted(hidden.items()), length=16) if hidden else None


def _split(label: str, database: str) -> tuple[str, str]:
    if label.startswith(f"{database}."):  # which may itself hold a dot
        name = label.removeprefix(f"{database}.")
    else:
        database, name = label.split(".", 1) if "." in label else (database, label)
    if not (database and name):
        raise ValueError(f"tables.{label}: is not a table's name. Write `table` or `database.table`")
    return database, name


def _columns_decided(options: TableOptions) -> set[str]:
    return set(options.mask).union(*(getattr(options, name) for name in _COMBINED_LISTS))


def resolve_table(label: str, own: TableOptions | None, defaults: TableOptions, database: str, **more: Any) -> Table:
    own = own or TableOptions.model_construct()
    options = {
        name: getattr(own if name in own.model_fields_set else defaults, name) for name in TableOptions.model_fields
    }
    # These are merged, not overridden, so a table's own list cannot unhide a column that the defaults hide.
    options |= {name: (*getattr(defaults, name), *getattr(own, name)) for name in _COMBINED_LISTS}
    options |= more
    options |= {"mask": defaults.mask | own.mask, "renamed": defaults.renamed | own.renamed}
    options["where_entry"] = label if own.where else "defaults"
    options["columns_entry"] = options["columns"] and (label if own.columns else "defaults")
    own_database, name = _split(label, database)
    pattern = label if "*" in name and not options["target"] else None
    by_defaults, by_entry = (_columns_decided(each).union(each.renamed.values()) for each in (defaults, own))
    shared = by_defaults | by_entry if pattern else by_defaults - by_entry
    if "*" in own_database and own_database != database:
        raise ValueError(
            f"tables.{label}: only the table's name may have a *. For many databases, see `source.database`"
        )
    mode = options["mode"] = options["mode"] or ("upsert" if options["cursor"] else "replace")
    if (mode, options["deletes"]) == ("replace", "archive"):  # each run discards what the source lacks
        options["deletes"] = "remove"
    if mode in ("replace", "binlog"):
        options["cursor"] = ()
    elif not options["cursor"]:
        raise ValueError(f"tables.{label}: mode '{mode}' needs a `cursor`. Name the column that dates a row")
    try:
        options["target"] = table_name(options["target"] or name)
    except ValueError as error:
        raise ValueError(f"tables.{label}: {error} with `target`") from None
    return Table.model_construct(
        label=label, database=own_database, name=name, shared_columns=frozenset(shared), pattern=pattern, **options
    )
