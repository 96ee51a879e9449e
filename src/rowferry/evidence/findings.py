"""Picks from a command's result what may be filed. Examples, warnings and errors may quote a row, and stay out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import singledispatch

from rowferry.erase.erasure import OUT_OF_REACH, Erasure
from rowferry.evidence.document import Findings
from rowferry.folding import counted
from rowferry.takeover.result import TakenTable, Takeover
from rowferry.verify.report import Report

_COUNTS = ("Rows compared", "Pending", "Missing", "Extra", "Changed", "Left after repair")
_KEYS_AND_DIGESTS = re.compile(r"--key (?!\S*VALUE).*|[0-9a-f]{64}", re.DOTALL)


@singledispatch
def of(result: object) -> Findings:
    raise TypeError(f"There is no report for a {type(result).__name__}.")


@of.register(list)
def _of_verification(reports: Sequence[Report]) -> Findings:
    rows = [
        {"Source": each.source, "Copy": each.target, "Outcome": each.outcome, **_moment(each)}
        | {title: getattr(each, title.lower().replace(" ", "_")) for title in _COUNTS}
        for each in reports
    ]
    method = "Checksums of every copied value, taken in both databases."
    outcome = counted([each.outcome for each in reports] or ["nothing compared"])
    left_out = [
        *(gap for each in reports for gap in _gaps(each)),
        "Tables that are not listed, and rows in the archives.",
    ]
    return Findings(outcome, rows, {"Method": method}, left_out)


@of.register
def _of_erasure(erasure: Erasure) -> Findings:
    outcome = "erased" if erasure.complete else "erased what could be searched"
    facts = {
        "Named table": erasure.source,
        "Keys named": erasure.keys,
        "Keys that no row had": len(erasure.not_found),
        "Set-aside originals": erasure.originals,
        "Staged batches": erasure.staged_batches,
    }
    rows = [
        {"Table": table, "Position": erasure.positions.get(table), "Rows removed": count}
        | {"Rows that lost stale values": erasure.cleared.get(table, 0)}
        for table, count in erasure.rows.items()
    ]
    left_out = [
        *(_KEYS_AND_DIGESTS.sub("(see the log)", each) for each in erasure.not_searched),
        *(f"{each.rows:,} rows of {each.source} stay, since MySQL still has them." for each in erasure.still_in_mysql),
        *(f"No foreign key leads to {each}." for each in erasure.not_linked),
        OUT_OF_REACH,
    ]
    return Findings(outcome if erasure.erased else "a preview; nothing was removed", rows, facts, left_out)


@of.register
def _of_takeover(takeover: Takeover) -> Findings:
    left_out = [
        *(f"Refused: {each}" if takeover.outcome == "refused" else each for each in takeover.refusals),
        *(gap for each in takeover.tables for gap in _gaps_of_pair(each)),
        *(f"{each} has no partner." for each in (*takeover.only_in_old, *takeover.only_in_ours)),
        "The old tables' deleted rows and past versions were not compared, since MySQL no longer has them.",
    ]
    facts = {"Old schema": takeover.old_schema} | {
        f"{e.kind.capitalize()} {e.name}": e.fate for e in takeover.dependents
    }
    return Findings(takeover.outcome, list(map(_of_pair, takeover.tables)), facts, left_out)


def _moment(report: Report | None) -> dict[str, object]:
    return {"Position": report and report.position, "Compared at": report and report.compared_at}


def _gaps(report: Report) -> Iterator[str]:
    gaps = [
        report.omitted,
        report.lag,
        report.history_fault,
        report.slice and f"only slice {report.slice} was compared",
    ]
    gaps += ["it failed; see the log" if report.error else None, "it is not read" if report.is_waiting else None]
    return (f"{report.target}: {each}." for each in gaps if each)


def _of_pair(table: TakenTable) -> dict[str, object]:
    kinds = Counter(f"{each.kind} ({each.wrong})" for each in table.differences)
    return {
        "Old table": table.old_table,
        "Tool": table.tool,
        "Copy": table.target,
        "State": table.state,
        "Our copy and MySQL": table.verification.outcome if table.verification else "not compared",
        **_moment(table.verification),
        "Rows compared": table.rows_compared,
        "Rows differing": table.rows_differing,
        "Differences named": ", ".join(f"{count:,} {kind}" for kind, count in kinds.items()),
        "Lossy values": sum(table.lossy_values.values()),
        "Deleted rows to carry": table.deleted_rows,
        "Versions to carry": table.past_versions,
    }


def _gaps_of_pair(table: TakenTable) -> Iterator[str]:
    if columns := ", ".join((*table.only_in_old, *table.only_in_ours, *table.not_compared)):
        yield f"{table.old_table}: not compared: {columns}."
    yield from (f"{table.old_table}: {note}" for note in table.notes)
    yield from _gaps(table.verification) if table.verification else ()
