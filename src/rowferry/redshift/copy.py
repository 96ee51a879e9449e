"""The COPY statement."""

from dataclasses import dataclass

from rowferry.redshift.session import literal, quote


@dataclass(frozen=True)
class CopySource:
    bucket: str
    iam_role: str = "default"

    def statement(self, table: str, manifest_key: str, *, is_small: bool) -> str:
        """An empty table is analyzed after a COPY, which is not worth its time for a few rows."""
        role = "default" if self.iam_role == "default" else literal(self.iam_role)
        url = literal(f"s3://{self.bucket}/{manifest_key}")
        copy = f"COPY {quote(table)} FROM {url} IAM_ROLE {role} FORMAT AS PARQUET MANIFEST"
        return f"{copy} STATUPDATE OFF" if is_small else copy
