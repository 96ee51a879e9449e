"""An extract as mapped tasks: over the key ranges of one table, or over shares of many sources."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from rowferry.airflow.base import Configured, RowferryOperator
from rowferry.airflow.operators import SqlToS3Operator
from rowferry.errors import BatchGoneError

if TYPE_CHECKING:
    from rowferry.discover.catalog import Catalog


class SplitOperator(SqlToS3Operator):
    """Plans the run and splits it into key ranges. Returns one value per range, for the shard task to map over."""

    configured: Configured

    def execute(self, context: Context) -> Any:
        from rowferry.airflow import pipeline

        return self.run_step(partial(pipeline.partition, configured=self.configured, context=context))


class ShardOperator(RowferryOperator):
    """Stages one key range, and returns its number of rows."""

    template_fields: Sequence[str] = ()
    configured: Configured

    def __init__(self, *, configured: Configured, shard: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured, self.shard = configured, shard

    def execute(self, context: Context) -> int:
        from rowferry.run import partitions

        def read(catalog: "Catalog") -> int:
            try:
                return partitions.read(catalog, self.configured.entries[0], self.shard["folder"], self.shard["number"])
            except BatchGoneError:
                self.log.info("The batch has been loaded or has expired. The load reads the table again if it must.")
                return 0

        return self.run_step(read)


class FindSourcesOperator(RowferryOperator):
    """Returns the shares of the sources that the servers have now, for the extract to map over."""

    configured: Configured

    def __init__(self, *, configured: Configured, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from rowferry.airflow import pipeline

        return self.run_step(partial(pipeline.share_out, configured=self.configured, context=context))


class ExtractShareOperator(RowferryOperator):
    """Stages the tables of some of a server's databases."""

    rowferry_role = "extract"
    template_fields: Sequence[str] = ()
    configured: Configured

    def __init__(self, *, configured: Configured, share: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured, self.share = configured, share

    def execute(self, context: Context) -> dict[str, Any]:
        from rowferry.airflow import pipeline
        from rowferry.discover.discovery import discover_on

        def extract(catalog: "Catalog") -> dict[str, Any]:
            return pipeline.extract(catalog, self.configured, self.configured.tables_in(catalog), context)

        conn_id, databases = self.share["conn_id"], self.share["databases"]
        self.log.info("Reading from '%s': %s", conn_id, ", ".join(databases))
        return self.with_catalog(extract, partial(discover_on, conn_id=conn_id, only=databases))
