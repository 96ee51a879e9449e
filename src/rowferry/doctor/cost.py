"""Says which kind of warehouse the connection names, and for how long the config keeps a Serverless one awake."""

from rowferry.discover.catalog import Catalog
from rowferry.doctor.checks import Findings
from rowferry.run.awake import awake_hours, rounded
from rowferry.run.pace import Pace

_CHECK = "Cost"


def examine_cost(findings: Findings, catalog: Catalog) -> None:
    """It counts the whole config, whichever tables were chosen."""
    config, tables = catalog.config, catalog.present(catalog.tables)
    if not catalog.servers.connections.is_serverless(config.target.conn_id):
        return findings.ok(
            _CHECK,
            "the warehouse is taken for a provisioned cluster. If it is Serverless, give the connection the extra "
            "`is_serverless: true`",
        )
    followed, pace = [table for table in tables if table.follows_log], Pace(config.max_lag, is_serverless=True)
    if config.consistent and len(followed) < len(tables):  # `follow` refuses it
        followed = []
    hours = awake_hours(config, tables, followed, pace)
    message = str(hours)
    if followed:
        message += f" Without `follow`, it is about {rounded(awake_hours(config, tables, [], pace).total)} hours."
    if hours.is_most_of_the_month:
        return findings.warn(_CHECK, f"{message} {hours.cure}")
    return findings.ok(_CHECK, message)
