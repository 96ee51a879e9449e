"""The extraction of many sources as mapped tasks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from rowferry.airflow.base import ConfiguredGroup, RowferryOperator

if TYPE_CHECKING:
    from rowferry.replication import Replication


class FindSourcesOperator(RowferryOperator):
    """Returns the shares of the sources that the servers have now, for the extract to map over."""

    configured: ConfiguredGroup

    def __init__(self, *, configured: ConfiguredGroup, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured = configured

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from rowferry.airflow import many_sources

        return self.run_on_servers(lambda servers: many_sources.share_out(servers, self.configured, context))


class ExtractShareOperator(RowferryOperator):
    """Stages the tables of some of a server's databases."""

    rowferry_role = "extract"
    template_fields: Sequence[str] = ()
    configured: ConfiguredGroup

    def __init__(self, *, configured: ConfiguredGroup, share: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configured, self.share = configured, share

    def execute(self, context: Context) -> dict[str, Any]:
        from rowferry.airflow import many_sources

        def extract(replication: "Replication") -> dict[str, Any]:
            (steps,) = (each for each in replication.servers.all if each.conn_id == self.share["conn_id"])
            return many_sources.extract_share(steps, self.configured, self.share["databases"], context)

        self.log.info("Reading from '%s': %s", self.share["conn_id"], ", ".join(self.share["databases"]))
        return self.with_replication(extract)
