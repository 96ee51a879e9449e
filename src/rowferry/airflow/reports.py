"""What a load task says of its tables, in its log, its XCom and its assets' events."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from rowferry.airflow import metrics
from rowferry.airflow.assets import Counts
from rowferry.errors import RowferryError
from rowferry.folding import by_target, counted
from rowferry.load.result import Result
from rowferry.redshift import catalog, summaries
from rowferry.redshift.ledger import Effect
from rowferry.redshift.session import Warehouse

log = logging.getLogger(__name__)

_COUNTS = "rows_read", "rows_new", "rows_changed", "rows_deleted"


def counts_of(results: Iterable[Result]) -> dict[str, int]:
    rows = [(each.rows_read, *(each.effect or Effect())) for each in results]
    return {name: sum(row[place] for row in rows) for place, name in enumerate(_COUNTS)}


def report(warehouse: Warehouse, schema: str, results: Sequence[Result]) -> dict[str, Counts]:
    """Logs each target's load, and returns its counts by the target's name."""
    targets = {own[0].target.removeprefix(f"{schema}."): own for own in by_target(results)}
    # A quiet `binlog` table is not counted, since it may be looked at every minute.
    totals = _totals(
        warehouse, schema, [n for n, own in targets.items() if not (own[0].is_unchanged and own[0].position)]
    )
    found: dict[str, Counts] = {}
    for name, own in targets.items():
        counts = counts_of(own)
        if any(each.outcome == "already loaded" for each in own):  # an earlier attempt made the changes, and knew them
            counts = {}
        outcome = counted(["unchanged" if each.is_unchanged else each.outcome for each in own])
        rows = ", ".join(f"{count:,} {what.removeprefix('rows_')}" for what, count in counts.items())
        figures = "; ".join(filter(None, (rows, f"{totals[name]:,} in total" if name in totals else "")))
        log.info("%s: %s. Rows: %s.", own[0].target, outcome, figures or "not counted")
        for each in own:
            subject = f"{each.target} from {each.source}" if own[1:] else each.target
            for change in each.schema_changes:
                log.info("%s: %s", subject, change)
            for warning in each.warnings:
                log.warning("%s: %s", subject, warning)
        metrics.count(schema, name, counts)
        found[name] = {**dict.fromkeys(_COUNTS), **counts, "rows_total": totals.get(name)}
    return found


def summary_of(results: Sequence[Result]) -> dict[str, Any]:
    """Its size does not grow with the number of tables."""
    summed = ("rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside")
    return {
        "tables": dict(Counter(result.outcome for result in results)),
        **counts_of(results),
        **{name: sum(getattr(result, name) for result in results) for name in summed},
    }


def _totals(warehouse: Warehouse, schema: str, tables: Sequence[str]) -> dict[str, int]:
    with suppress(RowferryError):  # the rows are committed, so the task must not fail for this
        columns = catalog.columns_of(warehouse, schema, *tables) if tables else {}
        totals = dict.fromkeys(columns, 0)
        for (table, _), counts in summaries.count_rows(warehouse, schema, columns).items():
            totals[table] += counts.rows
        return totals
    return {}
