"""From MySQL to files in S3: rowferry beside its peers."""

import subprocess
import sys
from collections.abc import Sequence
from html import escape
from pathlib import Path

from benchmarks.measure import Contender, Measurement, in_turns, measure
from benchmarks.tables import BenchTable
from rowferry.sandbox.instance import Sandbox

OURS = Contender("rowferry", "with_rowferry", Path(sys.executable))
IN_PIECES = Contender("rowferry, in pieces", "with_rowferry:pieces", OURS.python)
FLOORS = [Contender(f"Floor, {each} protocol", f"floor:{each}", OURS.python) for each in ("binary", "text")]
_NOT_IN_THE_CHART = ("Floor", "readers", "pieces")


def install_peers(peers_folder: Path) -> Path:
    """Returns their Python."""
    python, wanted = peers_folder / "bin" / "python", Path(__file__).parent / "requirements.txt"
    installed = peers_folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the peers into {peers_folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", peers_folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--requirement", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def contenders(python: Path, *, is_mariadb: bool) -> list[Contender]:
    """rivet sets a variable that MariaDB lacks."""
    return [
        *FLOORS,
        OURS,
        Contender("rowferry, `readers: 2`", "with_rowferry:readers", OURS.python),
        IN_PIECES,
        Contender("ConnectorX to Parquet", "with_connectorx", python),
        Contender("chdb", "with_chdb", python),
        *[Contender("rivet", "with_rivet", python)] * (not is_mariadb),
        Contender("dlt with ConnectorX", "with_dlt:connectorx", python),
        Contender("dlt with pyarrow", "with_dlt:pyarrow", python),
        Contender("Stock `SqlToS3Operator`", "with_stock_operator", OURS.python),
    ]


def race(sandbox: Sandbox, field: Sequence[Contender], table: BenchTable, repeats: int) -> dict[str, Measurement]:
    measure(sandbox, FLOORS[0], table, table.rows)  # warms the server's cache
    return in_turns(sandbox, field, table, table.rows, repeats)


def as_markdown(table: BenchTable, results: dict[str, Measurement]) -> str:
    lines = [
        f"`{table.name}`: {table.rows:,} rows, {len(table.columns)} columns",
        "",
        "| Contender | Seconds | Rows a second | Times rowferry's | Peak MB | MySQL CPU seconds |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    lines += [
        f"| {name} | {each.seconds:.2f} | {round(table.rows / each.seconds, -2):,.0f} "
        f"| {each.seconds / results[OURS.name].seconds:.2f} | {each.peak_megabytes:,.0f} "
        f"| {each.mysql_cpu_seconds:.2f} |"
        for name, each in results.items()
    ]
    return "\n".join(lines)


def as_svg(table: BenchTable, results: dict[str, Measurement]) -> str:
    shown = {
        name.replace("`", ""): each for name, each in results.items() if not any(map(name.count, _NOT_IN_THE_CHART))
    }
    scale = 380 / max(each.seconds for each in shown.values())
    height = 56 + 30 * len(shown)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" '
        'font-family="sans-serif" font-size="14">',
        f'<rect width="720" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-weight="bold">{table.rows:,} rows from MySQL to S3: seconds, and peak memory</text>',
    ]
    for place, (name, each) in enumerate(sorted(shown.items(), key=lambda item: item[1].seconds)):
        top, width = 44 + 30 * place, each.seconds * scale
        colour = "#0b6bcb" if name == OURS.name else "#aab2bd"
        parts += [
            f'<text x="186" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="196" y="{top}" width="{width:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{204 + width:.1f}" y="{top + 15}">{each.seconds:.1f} s, {each.peak_megabytes:,.0f} MB</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
