"""An extract as mapped tasks: over the key ranges of one table, or over shares of many sources."""

from functools import partial
from typing import Any

from airflow.sdk import Context

from rowferry.airflow.base import Configured, ConfiguredOperator
from rowferry.airflow.operators import SqlToS3Operator
from rowferry.errors import BatchGoneError


class SplitOperator(SqlToS3Operator):
    """Plans the run and splits it into key ranges. Returns one value per range, for the shard task to map over."""

    configured: Configured

    def execute(self, context: Context) -> Any:
        from rowferry.airflow import pipeline

        with self.discovered() as catalog:
            return pipeline.partition(catalog, self.configured, context)


class FindShardsOperator(ConfiguredOperator):
    """Returns the key ranges of the `binlog` tables whose copy the extract has begun. The load does not wait for it."""

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from rowferry.run import partitions

        with self.discovered() as catalog:
            return [
                {"table": table.id, "folder": folder, "number": number}
                for table in catalog.present(self.configured.tables_in(catalog))
                for folder, number in (partitions.shared(catalog.servers, table) if table.shards > 1 else ())
            ]


class ShardOperator(ConfiguredOperator):
    """Stages one key range, and returns its number of rows."""

    def __init__(self, *, shard: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shard = shard

    def execute(self, context: Context) -> int:
        from rowferry.run import partitions

        with self.discovered() as catalog:
            by_id = {table.id: table for table in self.configured.tables_in(catalog)}
            table = by_id.get(self.shard["table"]) if "table" in self.shard else self.configured.entries[0]
            try:
                return partitions.read(catalog, table, self.shard["folder"], self.shard["number"]) if table else 0
            except BatchGoneError:
                self.log.info("The batch has been loaded or has expired. The load reads the table again if it must.")
                return 0


class FindSourcesOperator(ConfiguredOperator):
    """Returns the shares of the sources that the servers have now, for the extract to map over."""

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from rowferry.airflow import pipeline

        with self.discovered() as catalog:
            return pipeline.share_out(catalog, self.configured, context)


class ExtractShareOperator(ConfiguredOperator):
    """Stages the tables of some of a server's databases."""

    rowferry_role = "extract"

    def __init__(self, *, share: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def execute(self, context: Context) -> dict[str, Any]:
        from rowferry.airflow import pipeline
        from rowferry.discover.discovery import discover_on

        conn_id, databases = self.share["conn_id"], self.share["databases"]
        self.log.info("Reading from '%s': %s", conn_id, ", ".join(databases))
        with self.discovered(partial(discover_on, conn_id=conn_id, only=databases)) as catalog:
            return pipeline.extract(catalog, self.configured, self.configured.tables_in(catalog), context)
