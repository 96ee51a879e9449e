"""Brings back the sources, warehouse schemas and staged batches that earlier releases wrote. Never edit those files."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

SECRET = "a key of more than sixteen characters"


@dataclass(frozen=True)
class Stored:
    commit: str
    name: str  # of the schema and the database
    config_name: str
    tables: dict
    tenant_tables: dict = field(default_factory=dict)  # of a second config, with the sources <name>_a and <name>_b

    @property
    def folder(self):
        return Path(__file__).parents[1] / "engine" / f"stored_by_{self.commit}"

    @property
    def root(self):
        return f"rowferry/staging/{self.name}"

    @property
    def top(self):
        return {"name": self.config_name, "source": {"database": self.name}}

    @property
    def configs(self):
        """The tables and the top level of each."""
        tenants = [(self.tenant_tables, {"name": "many", "source": {"database": f"{self.name}_*"}})]
        return [(self.tables, self.top), *(tenants if self.tenant_tables else ())]

    def staged_folder(self, table):
        (folder,) = (self.folder / "staged" / table).iterdir()
        return f"{self.root}/{table}/{folder.name}"

    @contextmanager
    def restored(self, replica, s3, monkeypatch):
        monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", SECRET)
        sources = (self.folder / "mysql.sql").read_text()
        if "CREATE DATABASE" not in sources:
            sources = f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4; USE {self.name}; {sources}"
        try:
            replica.mysql.run(f"{sources} USE {self.name}")
            replica.warehouse.schema = self.name
            replica.warehouse.run((self.folder / "redshift.sql").read_text())
            for path in (self.folder / "staged").glob("*/*/*"):
                key = f"{self.root}/{path.relative_to(self.folder / 'staged')}"
                s3.put_object(Bucket=replica.sandbox.bucket, Key=key, Body=path.read_bytes())
            yield replica.configure(self.tables, top=self.top)
        finally:
            for suffix in ("", "_a", "_b"):
                replica.mysql.run(f"DROP DATABASE IF EXISTS {self.name}{suffix}")


B2E5270 = Stored(
    "b2e5270",
    "stored_v1",
    "test",
    {
        "orders": {"cursor": "upd"},
        "events": {"mode": "window", "cursor": "upd"},
        "countries": {},
        "people": {"cursor": "upd", "mask": {"v": "hash"}, "exclude": "note"},
        "misdated": {"cursor": "upd"},
    },
)

# Each table had rows 1 to 6. Then row 2 was deleted and row 3 updated, and after a run and a repair, row 7 was staged.
# MySQL purged rows 1 and 2 of `events`, `log_b` gained a column that is held back, and `orders` had its first slice.
RELEASE_0_2_0 = Stored(
    "58c6ac8",
    "stored_v7",
    "one",
    {
        "orders": {"cursor": "upd", "history": True, "verify_slices": 2},
        "events": {"mode": "window", "cursor": "upd"},
        "countries": {},
        "clicks": {"cursor": "id"},
        "payments": {"mode": "binlog", "history": True},
        "people": {"mode": "binlog", "mask": {"v": "hash"}, "exclude": ["note"], "where": "id <> 4"},
        "log_*": {"cursor": "upd", "deletes": "flag"},
    },
    {"carts": {"cursor": "upd", "history": True}, "visits": {"mode": "binlog"}},
)
