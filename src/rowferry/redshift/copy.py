"""The COPY statement."""

from dataclasses import dataclass

from rowferry.redshift.session import literal, quote


@dataclass(frozen=True)
class CopySource:
    bucket: str
    iam_role: str = "default"

    def statement(self, table: str, manifest_key: str) -> str:
        role = "default" if self.iam_role == "default" else literal(self.iam_role)
        url = literal(f"s3://{self.bucket}/{manifest_key}")
        return f"COPY {quote(table)} FROM {url} IAM_ROLE {role} FORMAT AS PARQUET MANIFEST"
