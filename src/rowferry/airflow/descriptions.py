"""The Markdown that Airflow's UI shows for the factory's DAGs."""

import re
from collections.abc import Sequence

from rowferry.airflow.assets import table_asset
from rowferry.airflow.base import Configured
from rowferry.airflow.config_asset import config_asset
from rowferry.airflow_client.ids import runs_in_order
from rowferry.config import Config, Table
from rowferry.config.fields import Mode
from rowferry.folding import some_of

_NAMES_IN_A_LINE = 3
_GOES_ON = "A failed run need not be cleared: the next one reads what it missed. Only one run is active at a time."
_IN_ORDER = (
    "Any task may be cleared, in any order. A run waits for the one before it, so clear a failed day first. Unpausing "
    "starts the latest scheduled run, and a run that you trigger then waits for that one, unless you clear its "
    "**Logical Date**."
)
_BACKFILL_IN_ORDER = (
    "In the **Backfill** form, set **Reprocess Behavior** to **Missing and Errored Runs**, or to **All Runs** to read "
    "loaded days again. Airflow refuses its default, **Missing Runs**, and **Run Backwards**, since the days load "
    "in order."
)


def in_a_line(configured: Configured) -> str:
    config, entries = configured.config, configured.entries
    sources = some_of([each.source for each in entries], _NAMES_IN_A_LINE)
    target = config.target.schema_name + f".{entries[0].target}" * (not entries[1:] and not entries[0].pattern)
    return f"Copies {sources} to {target} in Redshift ({', '.join(dict.fromkeys(each.mode for each in entries))})"


def _of_mode(mode: Mode) -> str:
    match mode:
        case "replace":
            return "Each run copies the whole table. A backfill copies it once, on its last day."
        case "upsert":
            return "Each run reads its interval and all that earlier runs have not loaded. It keeps one row per key."
        case "window":
            return (
                "Each run reads its own days, and those that earlier runs have not loaded. What MySQL has purged stays."
            )
        case "binlog":
            return "Each run loads the inserts, updates and deletes up to the binary log's present end."


def of_dag(configured: Configured) -> str:
    return (_of_table if configured.is_one_table else _of_group)(configured)


def _of_table(configured: Configured) -> str:
    config, table, target = configured.config, configured.entries[0], configured.config.target
    facts = {
        "Mode": [table.mode],
        "Cursor": table.cursor,
        "Key": table.key,
        "Only": table.columns or (),
        "Left out": table.exclude,
        "Masked": list(table.mask),
        "Waits for": table.wait_for,
        "Time zone": [config.timezone],
        "Asset": [table_asset(config, table.target).uri],
    }
    return "\n".join(
        [
            f"Copies {_code(table.source)} from MySQL to {_code(f'{target.schema_name}.{table.target}')} in Redshift.",
            _of_mode(table.mode),
            "",
            *(f"- {name}: {', '.join(map(_code, values))}" for name, values in facts.items() if values),
            *_on_running(configured),
        ]
    )


def _of_group(group: Configured) -> str:
    config, tables, target = group.config, group.entries, group.config.target
    others = "all the others wait for it" if tables[0].shares_snapshot else "the others are still loaded"

    def line(table: Table) -> str:
        if table.pattern:
            return f"- every table that matches {_code(table.source)}"
        asset = table_asset(config, table.target).uri
        return f"- {_code(table.source)} to {_code(f'{target.schema_name}.{table.target}')}, asset {_code(asset)}"

    return "\n".join(
        [
            "Copies these tables from MySQL to Redshift, and commits them together.",
            *map(_of_mode, dict.fromkeys(table.mode for table in tables)),
            "",
            *map(line, tables),
            "",
            *["Each table takes the rows of all sources. `find_sources` lists them in each run."]
            * config.source.has_many,
            f"If a table cannot go on, {others}, and the run fails.",
            *_on_running(group),
        ]
    )


def _on_running(configured: Configured) -> list[str]:
    config, entries = configured.config, configured.entries
    dating = (
        "A run is dated by the start of the interval that it reads, and begins when that has ended: on a daily "
        f"schedule, the run of 5 January begins on the 6th ({_code(config.timezone)}). A backfill makes a run for each "
        "interval that starts between its **From** and **To**, both included. A run with no date reads up to now."
    )
    in_order = runs_in_order(config, entries[0])
    sections = {
        "Runs": _IN_ORDER if in_order else _GOES_ON,
        "Dates": dating if any(each.cursor or each.wait_for for each in entries) else None,
        "Backfills": _BACKFILL_IN_ORDER if in_order else None,
        "Changes": f"To rebuild a copy from MySQL, trigger the DAG with **Reload**. To change the DAG, edit the config "
        f"named {_code(config.name)}. When all of its tables have loaded, the asset {_code(config_asset(config).uri)} "
        "gets an event.",
    }
    return [f"\n#### {title}\n\n{text}" for title, text in sections.items() if text]


def of_verification(config: Config, tables: Sequence[Table]) -> str:
    return "\n".join(
        [
            f"Compares each table with its copy in {_code(config.target.schema_name)} by checksum, and loads again the "
            "rows that differ. A table that has not been loaded yet is skipped.",
            "",
            *(f"- {_code(table.source)}, with `deletes: {table.deletes}`" for table in tables),
        ]
    )


def _code(text: str) -> str:
    """Returns a Markdown code span, fenced so that backticks in the text cannot close it."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {' '.join(text.split())} {fence}"
