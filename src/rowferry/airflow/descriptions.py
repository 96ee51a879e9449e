"""The Markdown that Airflow's UI shows for the factory's DAGs."""

import re
from collections.abc import Sequence

from rowferry.airflow.lineage import table_asset
from rowferry.config import Config, Table
from rowferry.config.fields import Mode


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


def of_table(config: Config, table: Table) -> str:
    target = config.target
    facts = {
        "Mode": [table.mode],
        "Cursor": table.cursor,
        "Key": table.key,
        "Only": table.columns or (),
        "Left out": table.exclude,
        "Masked": list(table.mask),
        "Waits for": table.wait_for,
        "Time zone": [config.timezone],
        "Asset": [table_asset(target.schema_name, table.target, target.conn_id).uri],
    }
    return "\n".join(
        [
            f"Copies {_code(table.source)} from MySQL to {_code(f'{target.schema_name}.{table.target}')} in Redshift.",
            _of_mode(table.mode),
            "",
            *(f"- {name}: {', '.join(map(_code, values))}" for name, values in facts.items() if values),
            "",
            "Any task may be cleared, in any order. A run waits for the one before it, so clear a failed day first.",
            f"To change this DAG, edit the config named {_code(config.name)}.",
        ]
    )


def of_group(config: Config, tables: Sequence[Table]) -> str:
    target = config.target
    others = "all the others wait for it" if config.consistent else "the others are still loaded"

    def line(table: Table) -> str:
        if table.pattern:
            return f"- every table that matches {_code(table.source)}"
        asset = table_asset(target.schema_name, table.target, target.conn_id).uri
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
            "A failed run need not be cleared: the next one goes on from where each table stands.",
            f"To change this DAG, edit the config named {_code(config.name)}.",
        ]
    )


def of_verification(tables: Sequence[Table]) -> str:
    return "\n".join(
        [
            "Compares each table with its copy by checksum, and loads again the rows that differ.",
            "",
            *(f"- {_code(table.source)}, with `deletes: {table.deletes}`" for table in tables),
        ]
    )


def _code(text: str) -> str:
    """Returns a Markdown code span, fenced so that backticks in the text cannot close it."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {' '.join(text.split())} {fence}"
