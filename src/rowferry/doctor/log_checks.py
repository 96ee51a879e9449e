"""The checks that `rowferry doctor` makes for tables in mode `binlog`."""

from collections.abc import Sequence

from rowferry.binlog.server import LogServer
from rowferry.binlog.settings import LogSettings, granting, try_dump
from rowferry.connections import Connections
from rowferry.discover.catalog import Catalog
from rowferry.doctor.checks import Findings
from rowferry.errors import AccessError
from rowferry.extract.log_source import LogSource
from rowferry.extract.table import DescribedTable
from rowferry.folding import some_of
from rowferry.run.log.requests import noting_incomplete_log
from rowferry.survey import cascades_in_words


def examine_log(findings: Findings, catalog: Catalog, described: Sequence[DescribedTable]) -> None:
    conn_id = described[0].table.conn_id
    with catalog.servers.source(conn_id) as source:
        with findings.trying("Binary log"), noting_incomplete_log(catalog, conn_id):
            settings = LogSettings.of(source)
            server = settings.server()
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
    accepted, children = 0, []
    for each in described:
        with findings.trying("Log tables"):
            if cascades := LogSource.of(server, each).cascades:
                children.append(f"{each.table.label} ({cascades_in_words(cascades)})")
            accepted += 1
    if accepted:
        findings.ok("Log tables", f"{accepted} of {len(described)} can be followed")
    if children:
        findings.warn(
            "Cascades",
            f"Foreign keys cascade into {some_of(children)}. The log does not show what they change, so each run that "
            "meets such a change takes a checksum of the table. Where that is slow, have the application change the "
            "child rows itself, and make the foreign key RESTRICT.",
        )
