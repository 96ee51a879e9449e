"""The checks that `rowferry doctor` makes for tables in mode `binlog`."""

from collections.abc import Iterator, Sequence

from rowferry.binlog.server import LogServer, variables
from rowferry.binlog.settings import LogSettings, granting, try_dump
from rowferry.config import Table
from rowferry.connections import Connections
from rowferry.discover.catalog import Catalog
from rowferry.doctor.checks import Findings
from rowferry.errors import AccessError
from rowferry.extract.log_source import LogSource, leads_on
from rowferry.extract.table import DescribedTable
from rowferry.folding import some_of
from rowferry.run.log.requests import noting_incomplete_log
from rowferry.survey import cascades_in_words

_UNLOGGED_CASCADES = "innodb_native_foreign_keys"  # from MySQL 9.6; earlier servers log none


def examine_log(findings: Findings, catalog: Catalog, described: Sequence[DescribedTable]) -> None:
    conn_id = described[0].table.conn_id
    with catalog.servers.source(conn_id) as source:
        with findings.trying("Binary log"), noting_incomplete_log(catalog, conn_id):
            settings = LogSettings.of(source)
            server = LogServer.of(settings.source)
            _try_reading(findings, catalog.servers.connections, server)
        if not findings.passed("Binary log"):
            return findings.skip("Log settings", "Log retention", "Log tables", needs="the binary log")
        with findings.trying("Log settings"):
            _settings(findings, settings, server)
        with findings.trying("Log retention"):
            retention = settings.retention()
            if advice := settings.on_retention(retention, *{each.table.schedule for each in described}):
                findings.warn("Log retention", advice.message, advice.statements)
            else:
                findings.ok("Log retention", str(retention))
        with findings.trying("Log tables"), noting_incomplete_log(catalog, conn_id):
            server.check_has_no_filter()
            _tables(findings, server, described)
        return None


def _try_reading(findings: Findings, connections: Connections, server: LogServer) -> None:
    try:
        try_dump(connections, server)
    except AccessError as error:
        findings.fail("Binary log", error, [granting(server.source, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")])
    else:
        findings.ok("Binary log", f"can be read; it ends at {server.end()}")


def _settings(findings: Findings, settings: LogSettings, server: LogServer) -> None:
    faults = list(settings.on_rows())
    for advice in faults:
        findings.warn("Log settings", advice.message, advice.statements)
    if not server.has_gtids:
        findings.warn(
            "Log settings",
            "GTIDs are off, so a failover to another server costs a checksum of every table. To avoid that, set "
            f"`enforce_gtid_consistency` and `gtid-mode` to ON {settings.where_to_set}. Read MySQL's guide to turning "
            "them on first if the server has replicas.",
        )
    elif not faults:
        findings.ok("Log settings", "whole rows, with GTIDs")


def _tables(findings: Findings, server: LogServer, described: Sequence[DescribedTable]) -> None:
    accepted = []
    for each in described:
        with findings.trying("Log tables"):
            accepted.append((each.table, LogSource.of(server, each)))
    if accepted:
        findings.ok("Log tables", f"{len(accepted)} of {len(described)} can be followed")
    children = list(_resynced_by_cascades(accepted))
    if children and variables(server.source, _UNLOGGED_CASCADES).get(_UNLOGGED_CASCADES) != "OFF":
        findings.warn(
            "Cascades",
            f"Foreign keys cascade into {some_of(children)}. rowferry cannot tell which rows they change, so each run "
            "that meets such a change takes a checksum of the table. Where that is slow, copy the tables in between in "
            "mode `binlog` with no `where`, and hide no key or foreign key.",
        )


def _resynced_by_cascades(accepted: Sequence[tuple[Table, LogSource]]) -> Iterator[str]:
    steps = {source.logged.full_name for table, source in accepted if leads_on(table) and not source.unlinked}
    for table, source in accepted:
        broken = {each for each in source.cascades if not (each.is_direct or each.key.parent in steps)}
        if cascades := source.unlinked | broken:
            yield f"{table.label} ({cascades_in_words(cascades)})"
