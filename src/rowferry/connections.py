"""The interface through which the engine opens connections. `rowferry.airflow_client` implements it with hooks."""

from typing import Any, Protocol


class Connections(Protocol):
    def mysql(self, conn_id: str) -> Any:
        """A new mysqlclient connection."""

    def redshift(self, conn_id: str, aws_conn_id: str | None = None) -> Any:
        """A new redshift_connector connection; `aws_conn_id` serves IAM login."""

    def is_serverless(self, conn_id: str) -> bool:
        """Whether the connection names Redshift Serverless. It opens none, since that would wake the warehouse."""

    def s3(self, conn_id: str | None) -> Any:
        """A boto3 S3 client, which threads may share."""

    def forget(self) -> None:
        """Has each database's connection looked up again, since it may have been pointed at another server."""

    def forget_aws_keys(self) -> None:
        """Has each S3 client made anew. One takes 20 MB, so this is not for every fault."""

    def secret(self, name: str) -> str:
        """The value of an Airflow Variable."""
