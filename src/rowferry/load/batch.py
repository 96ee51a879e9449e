"""A batch is staged rows and the way to write them: all that a load needs, so that it may run later and elsewhere."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.replace_days import ReplaceDays
from rowferry.load.writes import Append, RepairKeys, ReplaceAll, UpsertKeys
from rowferry.model.signature import Signature
from rowferry.model.state import Included, RecordedState
from rowferry.model.types import TIMESTAMP, WarehouseType
from rowferry.names import LAST_READ_AT, column_digest, without_ours
from rowferry.staging.area import DESCRIPTION, StagingArea
from rowferry.staging.rows import FORMAT_VERSION, StagedRows
from rowferry.staging.upload import StagedFile

AnyWrite = ReplaceAll | UpsertKeys | RepairKeys | ReplaceDays | Append | ApplyChanges


class Batch(StagedRows):
    write: Annotated[AnyWrite, Field(discriminator="way")]
    adopts: bool = False  # the user has said that the target is this source's
    hidden_now: tuple[str, ...] = ()  # descriptions of what was hidden in the target just before this read
    pieces_folder: str | None = None  # where its files are, if it was copied in pieces
    spellings: dict[str, str] = Field(default_factory=dict)  # MySQL's name for each column that has another here
    included: Included | None = None  # unless it is a free-form query's, or from before format version 8
    is_resumed: bool = False  # an earlier run began to read it, so it may lack what has changed since

    @property
    def rebuilds_columns(self) -> bool:
        """One source's reload does not, since that would discard the values of the others."""
        return self.kind == "reload" and not self.origin

    @property
    def in_clear(self) -> list[str]:
        former = self.write.former if isinstance(self.write, ApplyChanges) else ()
        return [*super().in_clear, *(name for name in former if self.hidden.get(name) != "hash")]

    @property
    def manifests(self) -> dict[str, Sequence[StagedFile]]:
        parents = self.write.deleted_parents if isinstance(self.write, ApplyChanges) else ()
        return super().manifests | {each.manifest_in(self.folder): each.files for each in parents}

    def columns_for(self, recorded: RecordedState) -> dict[str, WarehouseType]:
        """After a rename, only its read time tells which name has a row's value, and a delete overwrites that."""
        leaves_deleted_rows = self.write.mode in ("upsert", "window") or self.deletes == "keep"
        before, now = recorded.signature.columns.keys(), set(map(column_digest, without_ours(self.columns)))
        may_have_moved = before - now and (now - before or self.held_back or recorded.view_shape)
        may_be_rename = self.key and not self.origin and (may_have_moved or (self.included and self.included.renamed))
        return self.target_columns | ({LAST_READ_AT: TIMESTAMP} if leaves_deleted_rows and may_be_rename else {})

    def included_after(self, before: RecordedState) -> Included:
        is_news = self.coverage and not before.has_later_than(self.read_at)
        return self.included if is_news and self.included else before.included

    @classmethod
    def open(cls, area: StagingArea, folder: str) -> Self:
        return area.read(f"{folder}/{DESCRIPTION}", cls)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        written_in = stored.get("format_version", FORMAT_VERSION) if isinstance(stored, dict) else FORMAT_VERSION
        for version in range(written_in + 1, FORMAT_VERSION + 1):
            stored = stored | _UPGRADES.get(version, dict)(stored) | {"format_version": version}
        return stored


def _to_version_2(old: dict[str, Any]) -> dict[str, Any]:
    signature = Signature.model_validate((old["coverage"] or {}).get("shape", {}))
    nulled = [name for name in old["columns"] if signature.hides(name) and name not in old["hashed"]]
    return {"owner": {"source": old["source"], "is_query": old["kind"] == "query"}, "nulled": nulled}


def _to_version_3(old: dict[str, Any]) -> dict[str, Any]:
    way = "repair_keys" if (old["kind"], old["mode"]) == ("repair", "upsert") else old["mode"]
    days = old["repaired_days"] if old["kind"] == "repair" else None
    lists = {"hash": old["hashed"], "null": old["nulled"], "exclude": old["excluded"]}
    return {
        "write": old | {"way": way, "repaired_days": days, "deleted": old["gone"]},
        "cursor": None,
        "hidden": {name: how for how, names in lists.items() for name in names},
        "coverage": old["coverage"] and old["coverage"] | {"signature": old["coverage"]["shape"]},
    }


def _to_version_5(old: dict[str, Any]) -> dict[str, Any]:
    return {"deletes": old["write"].get("deletes", "flag")}


def _to_version_6(old: dict[str, Any]) -> dict[str, Any]:
    return {"write": old["write"] | {"is_dated": old.get("history", False), "has_logged_deletes": True}}


# A version that is not listed only added fields that have defaults.
_UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    2: _to_version_2,
    3: _to_version_3,
    5: _to_version_5,
    6: _to_version_6,
}
