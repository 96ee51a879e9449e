"""Examines one old table beside our copy: what differs, what its view would show, and what forbids the switch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial

from rowferry.folding import some_of
from rowferry.model.old_table import OldTable
from rowferry.planning.plan import Plan
from rowferry.redshift.in_place.candidates import mistakes
from rowferry.redshift.in_place.upkeep import why_deletes_go_unmarked
from rowferry.redshift.in_place.view import View, name_of, set_aside_of
from rowferry.redshift.session import Warehouse, quote
from rowferry.servers import Servers
from rowferry.takeover import carrying, unlogged_renames
from rowferry.takeover.old_schema import OldSchema
from rowferry.takeover.pairing import Pairs, pair_columns
from rowferry.takeover.result import TakenTable
from rowferry.takeover.settling import Judge, Suspects
from rowferry.takeover.sides import Sides
from rowferry.takeover.tally import Tally, seemingly_hashed, tally
from rowferry.verify.report import Report

_ROWS_THAT_MAY_ALL_HAVE_CHANGED = 10


@dataclass(frozen=True)
class Examined:
    sides: Sides
    tally: Tally
    pairs: Pairs
    result: TakenTable

    def as_view(self, *, tool_keeps_deleted: bool) -> OldTable:
        """`tool_keeps_deleted` says whether any of that tool's tables has shown that."""
        old, (unshown, lower) = self.sides.old, map(self.tally.columns_with, ("unshown", "lower case"))
        has_sign = not old.roles.isdisjoint({"deleted", "deleted_at", "operation"})
        return old.but(
            columns=tuple(
                each.but(takes_our_type=each.ours in unshown, is_lower_case=each.ours in lower) for each in old.columns
            ),
            shows_deleted=has_sign and (old.tool.always_keeps_deleted or tool_keeps_deleted),
        )

    def refusals(self, schema: OldSchema, view: OldTable, *, erased_there_too: bool) -> Iterator[str]:
        plan, old, result = self.sides.plan, self.sides.old, self.result
        name, table, loader = name_of(old), plan.table, schema.owners[plan.state.target]
        if not result.is_ours_right or (result.verification and result.verification.is_behind):
            yield f"{result.target} differs from MySQL. Run `rowferry run`, and then `rowferry verify --repair`."
        for ours, theirs in self.pairs.doubts.items():
            yield f"The column '{ours}' of {table.source} may be {' or '.join(theirs)} of {name}. Rename one there."
        if not self.sides.compared:
            yield f"{name} shares no column with {table.source}. Leave it out with --table, or rename it."
        if hashed := seemingly_hashed(self.sides, self.tally):
            is_copied = {each.name for each in self.sides.compared}.issuperset(hashed)
            cure = "`mask` that too" + f", or drop it from {result.target} if it has left MySQL" * (not is_copied)
            if not self.sides.apart.keys().isdisjoint(hashed):
                cure = "`mask` its new name, or take it off `renamed`, so that the view shows NULL there"
            yield f"{name} seems to hold hashes of {some_of(hashed)}, which the view would reveal. {cure}."
        elif self.tally.shares_no_row and (self.tally.rows > _ROWS_THAT_MAY_ALL_HAVE_CHANGED or self.sides.hashes_key):
            yield (
                f"No row of {name} matches one of ours, as when the old tool hashes the key. Leave it out with "
                "--table, or delete its rows, and so carry none over."
            )
        if old.has_versions and not (table.history and self.sides.identity):
            yield f"{name} holds past versions. Give {table.label} `history: true`, and the old tool's key."
        why = why_deletes_go_unmarked(table.label, table.deletes, is_window=table.mode == "window")
        if why and view.marks_deleted:
            yield f"{name} {why}"
        if self.sides.follows_erasure and (result.deleted_rows or result.past_versions) and not erased_there_too:
            yield (
                f"People were erased from {plan.state.target.schema}, and {name} could bring them back. Delete them "
                "there too, and pass --erased-there-too."
            )
        if any(each.column for each in schema.grants.get(name, ())):
            yield f"{name} has grants on single columns, which a late-binding view cannot. Grant a view of them."
        if set_aside_of(old) in schema.owners:
            yield f"{set_aside_of(old)} is in the way. Drop or rename it."
        if not schema.may_alter(old.owner):
            yield (
                f"Only its owner may set {name} aside. Switch as a superuser, or have one run: ALTER TABLE {name.sql} "
                f"OWNER TO {quote(loader)}; GRANT SELECT ON {name.sql} TO {quote(old.owner)};"
            )
        if loader in schema.blind_to_roles and any(each.kind == "role" for each in schema.grants.get(name, ())):
            yield (
                f"{loader} has to keep the grants of roles on {name}, and cannot see them. Have an administrator run: "
                f"ALTER USER {quote(loader)} SYSLOG ACCESS UNRESTRICTED;"
            )
        if not schema.may_alter(loader):
            yield f"Switch as a superuser or as {loader}, who loads our copies."
        if loader not in schema.creators:
            grant = f"GRANT USAGE, CREATE ON SCHEMA {quote(schema.name)} TO {quote(loader)};"
            yield f"{loader} has to keep the views up to date. Have an administrator run: {grant}"


def examine(
    servers: Servers,
    schema: OldSchema,
    name: str,
    plan: Plan,
    verification: Report,
    earlier: OldTable | None,
    *,
    began_after_erasure: bool,
) -> Examined:
    declared = unlogged_renames.declared_steps(servers, plan)
    before = earlier and earlier.following(plan.state.recorded).corrected(declared, plan.state.recorded)
    pair = partial(pair_columns, plan, schema, name, before)
    find = partial(unlogged_renames.find, servers, plan, declared, lambda each: pair(each)[0])
    renames, doubts = servers.in_warehouse(find)
    old, pairs = pair(renames)
    sides = Sides(plan, old, follows_erasure=began_after_erasure or bool(plan.state.recorded.erased_at))
    old, found, suspects, versions = servers.in_warehouse(partial(_compare, servers, sides))
    sides = replace(sides, old=old)
    with servers.source(plan.table.conn_id) as source:
        differences = tuple(Judge(sides, found, verification, suspects).settle(source))
    examined = Examined(sides, found, pairs, TakenTable(source="", target="", old_table="", tool=""))
    view, compared = View(examined.as_view(tool_keeps_deleted=False), plan.state), {e.name for e in sides.compared}
    hidden_rows = found.extra_unseen if plan.table.filters_rows else 0
    result = TakenTable(
        source=plan.table.source,
        target=str(plan.state.target),
        old_table=str(name_of(old)),
        tool=old.tool_name,
        rows_compared=found.rows,
        rows_differing=found.missing + found.changed + found.extra - hidden_rows,
        lossy_values={old.holders_of(each)[0].name: count for each, count in found.columns_with("~").items()},
        repeated_rows=found.repeated,
        differences=differences,
        deleted_rows=0 if carrying.why_nothing_is_carried(sides) else found.only_there,
        past_versions=versions,
        only_in_old=tuple(each.name for each in old.columns if not each.ours and each.role in (None, "unknown")),
        only_in_ours=tuple(each for each in sorted(old.unshown) if each in plan.state.columns),
        not_compared=tuple(
            each.name for each in old.columns if each.ours and not (each.ours in compared or each.is_new)
        ),
        changed_types={each.name: str(new) for each in view.old.columns if (new := view.type_of(each)) != each.type},
        readers=tuple(sorted({each.grantee for each in schema.grants.get(name_of(old), ()) if not each.is_owners})),
        last_written_at=found.synced_until and found.synced_until.replace(tzinfo=UTC),
        notes=(*_notes(sides, found), *doubts, *mistakes(plan.included.renamed, old, plan.state)),
        verification=verification,
    )
    return Examined(sides, found, pairs, result)


def _compare(servers: Servers, sides: Sides, warehouse: Warehouse) -> tuple[OldTable, Tally, Suspects, int]:
    with sides.with_hashed_key(servers, warehouse) as own:
        found = tally(warehouse, own)
        with_fractions = found.columns_with("fractions")
        columns = tuple(each.but(has_fractions=each.ours in with_fractions) for each in own.old.columns)
        own = replace(own, old=own.old.but(columns=columns))
        if found.only_there and own.count_lossy_keys(warehouse):
            own = replace(own, old=own.old.but(has_lossy_key=True))
            found = tally(warehouse, own)
        return own.old, found, Suspects.find(warehouse, own, found), carrying.count_versions(warehouse, own)


def _notes(sides: Sides, found: Tally) -> Iterator[str]:
    aside, table = set_aside_of(sides.old), sides.plan.table
    if not sides.identity:
        yield "the two share no key, so a row with a wrong value counts as a missing one and a missed delete."
    if (why := carrying.why_nothing_is_carried(sides)) and (found.only_there or sides.old.has_versions):
        yield f"rows that only the old table has ({found.only_there:,}) stay in {aside} alone, since {why}."
    elif table.keep_history and (found.only_there or sides.old.has_versions):
        yield "the next load deletes the carried rows that are older than `keep_history`."
    if sides.old.has_versions and not table.follows_log:
        yield f"versions that came and went between two of our loads stay in {aside} alone."
    if (table.mode == "replace" or table.deletes == "remove") and found.flagged:
        yield "a row that is deleted from now on leaves the view. To have it marked, use `deletes: archive`."
    if table.mode == "window":
        yield "a row that MySQL purges stays in the view, as it does in our copy."
    if sides.old.undecided:
        yield (
            "the view gains only the new columns that `include` names, since they may get the values of "
            f"{some_of(sides.old.undecided)}. To end that, hide what the old table lacks, or `include` it after "
            "the switch."
        )
    if found.repeated:
        yield f"{found.repeated:,} earlier rows of a key stay in {aside} alone. The view has one row for each key."
    wider = carrying.widened(sides, found)
    for what, how in (("unfit", "as NULL"), ("rounded", "rounded")):
        for name, count in found.columns_with(what).items():
            if wider[name] == sides.plan.state.columns[name]:
                yield f"{count:,} past values of {name} do not fit our type, and are carried {how}."
    if sides.follows_erasure and found.extra_unseen:
        yield f"{found.extra_unseen:,} rows that only the old table has are not named, since people were erased."
    for name, count in found.columns_with("!").items():
        if count > 1 and not found.by_column[name]["agreeing"]:
            yield f"no value of {name} agrees. The old tool may use another time zone or format than the view will."
