"""Divides a table's read into key ranges."""

from rowferry.mysql import queries, ranges
from rowferry.mysql.session import all_of
from rowferry.planning.plan import Plan
from rowferry.servers import Servers

ROWS_WORTH_SPLITTING = 100_000  # for an incremental read; a full read is always split if that is configured


def key_ranges(servers: Servers, plan: Plan, pieces: int) -> list[str | None]:
    """Returns at most `pieces` conditions that divide the plan's rows about evenly."""
    described = plan.described
    columns, relation = ranges.range_columns(described.catalog, avoiding=described.unshown), described.relation
    if pieces == 1 or not columns:
        return [plan.condition]
    with servers.source(plan.table.conn_id) as source:
        estimate = queries.estimate_rows(source, relation, plan.among)
        if (plan.span.lower or plan.ids.above) and estimate < ROWS_WORTH_SPLITTING:
            return [plan.condition]
        cuts = ranges.ranges(source, relation, columns, estimate // pieces + 1, among=plan.among, at_most=pieces)
        return [all_of(plan.condition, cut) for cut in cuts]
