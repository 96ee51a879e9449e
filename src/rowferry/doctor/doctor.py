"""Tests everything that a run needs. A check whose prerequisite failed is skipped, so each fault appears once."""

from collections.abc import Callable, Sequence

from rowferry import extras
from rowferry.config.models import Names
from rowferry.discover.catalog import Catalog
from rowferry.discover.discovery import as_configured, discover
from rowferry.discover.memory import Memory
from rowferry.doctor import bucket_probe, encryption, warehouse_probe
from rowferry.doctor.checks import Address, Findings
from rowferry.doctor.cost import examine_cost
from rowferry.doctor.source_checks import examine_sources
from rowferry.errors import AccessError, ConfigError, RowferryError, TransientError
from rowferry.extract.table import DescribedTable
from rowferry.folding import some_of
from rowferry.load import companions, guards
from rowferry.load.plan import pending_changes
from rowferry.load.result import no_longer_copied, not_filled
from rowferry.model.layout import HASH_TYPE
from rowferry.model.schema import RebuildColumn, WidenColumn
from rowferry.planning import targets
from rowferry.planning.plan import Plan, plan_table
from rowferry.preview.dry_load import SourceValues
from rowferry.redshift import alter, catalog, readers
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, quote
from rowferry.redshift.target import TargetState, control_of
from rowferry.retries import outcome_of
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea

_TRIAL = "_rowferry_doctor"  # a placeholder table name; the prefix is reserved, so it cannot clash


def examine(
    servers: Servers, tables: Names, sources: Names, address_of: Callable[[str], Address | None], findings: Findings
) -> None:
    remembered = outcome_of(as_configured(servers).memory, TransientError)  # Redshift has a check of its own
    memory = Memory() if isinstance(remembered, RowferryError) else remembered
    found = as_configured(servers, memory)
    with findings.trying("Sources" if servers.config.source.has_many else "MySQL"):
        found = discover(servers, memory=memory)
    chosen = found.tables if findings.checks else found.select(tables, sources)
    for _, reason in found.waiting_among(tables, sources):
        findings.warn("Other tables", reason)
    doctor = _Doctor(found, address_of, findings)
    doctor.check_warehouse(examine_sources(found, chosen, address_of, findings))
    doctor.check_bucket_and_copy()
    if any(table.on_unfit != "fail" for table in chosen):
        doctor.check_set_aside()
    doctor.check_alerts()
    if address_of(found.config.target.conn_id):
        with findings.trying("Cost"):
            examine_cost(findings, found)


class _Doctor:
    def __init__(self, found: Catalog, address_of: Callable[[str], Address | None], findings: Findings) -> None:
        self.found, self.servers, self.config = found, found.servers, found.config
        self.address_of, self.findings = address_of, findings
        self.schema = self.config.target.schema_name

    def check_warehouse(self, described: Sequence[DescribedTable]) -> None:
        findings = self.findings
        with self.servers.warehouse() as warehouse:
            with findings.trying("Redshift"):
                findings.ok("Redshift", "{} in database {}".format(*warehouse_probe.who_and_where(warehouse)))
                encryption.of_redshift(findings, warehouse.conn_id, self.address_of(warehouse.conn_id))
            if not findings.passed("Redshift"):
                return findings.skip("Schema", "Targets", needs="Redshift")
            with findings.trying("Schema"):
                exists = warehouse_probe.try_schema(warehouse, self.schema)
                findings.ok("Schema", f"{self.schema} " + ("takes new tables" if exists else "can be created"))
        if not (findings.passed("Schema") and described):
            return findings.skip("Targets", needs="the schema and a source table")
        with findings.trying("Targets"):
            if self._may_write([*dict.fromkeys(self.servers.target(each.table) for each in described)]):
                self._targets(described)
        return None

    def _may_write(self, targets: Sequence[Target]) -> bool:
        ledger = Target(self.schema, LEDGER)
        with self.servers.warehouse() as warehouse:
            user, _ = warehouse_probe.who_and_where(warehouse)
            owners = catalog.tables_of_others(warehouse, self.schema)
            foreign = [each for each in (ledger, *targets, *map(control_of, targets)) if each.table in owners]
            missing = {each: set(warehouse_probe.missing_privileges(warehouse, each)) for each in foreign}
        if ledger in missing:
            missing[ledger] &= {"SELECT", "INSERT"}  # it is only ever appended to
        if barred := [each for each in foreign if missing[each]]:
            names = some_of([str(each) for each in barred])
            problem = f"Redshift: permission denied. {user} may not read and write {names}. As an administrator, run:"
            self.findings.fail("Targets", AccessError(problem), warehouse_probe.handing_over(barred, user))
        elif fixed := [each for each in foreign if each in targets]:
            names = some_of([str(each) for each in fixed])
            problem = f"{user} does not own {names}, so a run that has to add or widen a column will fail. Run:"
            self.findings.warn("Targets", problem, warehouse_probe.handing_over(fixed, user))
        return not barred

    def _targets(self, described: Sequence[DescribedTable]) -> None:
        states, exists = targets.inspected(self.found, [each.table for each in described]), {}
        for table in (each.table for each in described):
            with self.findings.trying("Targets"):
                plan = plan_table(self.found, table, state=states.get(table.id))
                self._target(plan)
                if table.target not in exists:
                    self._readers(plan.state)
                exists[table.target] = bool(plan.state.columns)
        if exists:
            existing = sum(exists.values())
            self.findings.ok("Targets", f"{existing} in place, {len(exists) - existing} to be created")

    def _target(self, plan: Plan) -> None:
        """Raises the schema errors that the next run would, and warns of likely later ones."""
        target, batch = plan.state.target, plan.batch(_TRIAL)
        changes = pending_changes(plan.state, batch)
        with self.servers.source(plan.table.conn_id) as source, self.servers.warehouse() as warehouse:
            guards.check_key(warehouse, plan.state, batch)
            guards.check_view(warehouse, plan.state, batch)
            for exposure in plan.exposures:
                if exposure.needs_other_type:
                    rebuild = RebuildColumn(exposure.column, exposure.type, HASH_TYPE)
                    alter.check_possible(warehouse, exposure.table, rebuild)
            values, blocked = SourceValues(source, [plan]), []
            for change in changes:
                if isinstance(change, WidenColumn) and (obstacle := alter.obstacle_to(warehouse, target, change)):
                    if values.has_misfit(change.name, change.old):
                        alter.check_possible(warehouse, target, change)
                    blocked.append(companions.Blocked(target, change, obstacle))
            columns = plan.state.columns | batch.target_columns
            blocked += companions.blocked_widenings(warehouse, plan.state, batch, columns, values)
        for table, widening, obstacle in blocked:
            problem = f"Column '{widening.name}' of {table} is {widening.old}, and MySQL's can hold more."
            self.findings.warn("Targets", f"{problem} Runs will stop at the first such value. {obstacle}")
        for warning in (*map(no_longer_copied, plan.dropped_columns), *not_filled(plan.unfilled_columns)):
            self.findings.warn("Targets", f"{target}: {warning}")

    def _readers(self, state: TargetState) -> None:
        with self.servers.warehouse() as warehouse:
            if statements := readers.revocations(warehouse, state):
                problem = f"The past rows of {state.target} have readers who may not read it. The next run does this:"
                self.findings.warn("Targets", problem, statements)
                return
            for table, users in readers.outsiders(warehouse, state).items():
                user, _ = warehouse_probe.who_and_where(warehouse)
                problem = (
                    f"{some_of(users)} can read {table} and not {state.target}, through a role whose grants {user} "
                    "cannot see. Revoke that grant or, so that every run does, run as an administrator:"
                )
                self.findings.warn("Targets", problem, [f"ALTER USER {quote(user)} SYSLOG ACCESS UNRESTRICTED"])

    def check_bucket_and_copy(self) -> None:
        findings, bucket = self.findings, self.servers.bucket
        area = StagingArea(bucket, f"{self.servers.root('staging')}/{_TRIAL}")
        with findings.trying("S3"), bucket_probe.trial_copy(area) as copy:
            findings.ok("S3", f"write, read, list and delete under {bucket.url(self.config.staging.prefix)}/staging/")
            encryption.of_s3(findings, bucket)
            self._versions(copy.manifest_key)
            if not findings.passed("Redshift"):
                return findings.skip("Region", "COPY", needs="Redshift")
            if not self._region():
                return findings.skip("COPY", needs="a bucket in the warehouse's Region")
            with findings.trying("COPY"), self.servers.warehouse() as warehouse:
                warehouse_probe.try_copy(warehouse, copy, self.servers.copy_source)
                findings.ok("COPY", f"loaded a row with role '{self.config.target.iam_role.rpartition('/')[2]}'")
            return None
        return findings.skip("Region", "COPY", needs="S3")

    def _versions(self, staged_key: str) -> None:
        bucket, prefix = self.servers.bucket, self.config.staging.prefix
        if not bucket_probe.keeps_versions(bucket, staged_key):
            return None
        problem = (
            f"The bucket '{bucket.name}' is versioned, so the rows in deleted files stay until a rule expires them."
        )
        try:
            kept = bucket_probe.never_expiring(bucket, [f"{prefix}/staging/", f"{prefix}/set-aside/"])
        except AccessError as error:
            return self.findings.warn("Versions", f"{problem} Whether one does is unknown. {error}")
        if kept:
            cure = f"Add a NoncurrentVersionExpiration for {' and '.join(kept)}, as in iam/documents/lifecycle.json."
            return self.findings.warn("Versions", f"{problem} {cure}")
        return self.findings.ok("Versions", "the bucket is versioned, and old versions of deleted files expire")

    def _region(self) -> bool:
        """Checks the Regions. Returns False only if the bucket's and the warehouse's are known to differ."""
        try:
            bucket = bucket_probe.bucket_region(self.servers.bucket)
        except AccessError as error:
            self.findings.warn("Region", f"The bucket's Region is unknown. {error}")
            return True
        address = self.address_of(self.config.target.conn_id)
        warehouse = address and (warehouse_probe.region_of(address.host) or address.region)
        if not warehouse:
            self.findings.skip("Region", needs=f"a warehouse host that names one (bucket: {bucket})")
        elif warehouse == bucket:
            self.findings.ok("Region", f"bucket and warehouse are in {bucket}")
        else:
            problem = (
                f"The bucket '{self.config.staging.bucket}' is in {bucket} and the warehouse in {warehouse}, and COPY "
                f"reads Parquet only within a Region. Use a bucket in {warehouse}."
            )
            self.findings.fail("Region", AccessError(problem))
        return warehouse in (None, "", bucket)

    def check_set_aside(self) -> None:
        if not self.findings.passed("S3"):
            return self.findings.skip("Set-aside", needs="S3")
        with self.findings.trying("Set-aside"):
            bucket = self.servers.bucket
            key = f"{self.servers.root('set-aside')}/{_TRIAL}/trial"
            bucket_probe.try_writing(bucket, key)
            try:
                bucket_probe.try_removing(bucket, key)
            except AccessError as error:
                self.findings.warn("Set-aside", f"A column's originals could not be deleted on hiding it. {error}")
            else:
                folder = f"{bucket.url(self.config.staging.prefix)}/set-aside/"
                self.findings.ok("Set-aside", f"write, list and delete under {folder}")
        return None

    def check_alerts(self) -> None:
        alerts = self.config.alerts
        if alerts.slack_conn_id:
            with self.findings.trying("Alerts"):
                extras.require("slack", "alerts.slack_conn_id")
        for conn_id in filter(None, (alerts.slack_conn_id, alerts.smtp_conn_id if alerts.email else None)):
            if self.address_of(conn_id):
                self.findings.ok("Alerts", f"connection '{conn_id}' is defined; nothing was sent")
            else:
                problem = (
                    f"The Airflow connection '{conn_id}' is not defined, so nobody would hear of a failure. Add it "
                    f"with `airflow connections add`, or set the environment variable AIRFLOW_CONN_{conn_id.upper()}."
                )
                self.findings.fail("Alerts", ConfigError(problem))
