"""Starts a sandbox of its own, builds the tables once, and prints the figures as Markdown."""

import argparse
import compileall
import os
import platform
from importlib import import_module
from pathlib import Path

import MySQLdb

import rowferry
from benchmarks import binlog, race, tables, target
from rowferry.sandbox.instance import Sandbox

RACES = {table.name: table for table in (tables.ORDERS, tables.WIDE, tables.TEXTS)}
IN_THIS_PROCESS = "in_airflow", "scale", "proof", "bill", "tenants", "lag"
PARTS = [*RACES, "binlog", *IN_THIS_PROCESS]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of so many runs")
    parser.add_argument("--dir", type=Path, default=Path(".bench"), help="keeps the tables and the peers, about 10 GB")
    parser.add_argument("--chart", type=Path, help="write the chart of `orders` to this SVG file")
    options = parser.parse_args()

    compileall.compile_dir(Path(rowferry.__file__).parent, quiet=1)  # as pip has done for the peers
    sandbox = Sandbox(options.dir / "sandbox")
    sandbox.up()
    try:
        os.environ.update(sandbox.env, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        mysql = MySQLdb.connect(**sandbox.login("mysql"), charset="utf8mb4")
        machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
        print(f"{machine}, {mysql.get_server_info()}\n")
        target.forget(sandbox)
        peers = options.dir.resolve() / "peers"
        for table in (RACES[name] for name in options.only if name in RACES):
            table.ensure(mysql)
            field = race.contenders(race.install_peers(peers), is_mariadb="MariaDB" in mysql.get_server_info())
            results = race.race(sandbox, field, table, options.repeats)
            print(race.as_markdown(table, results), end="\n\n", flush=True)
            if options.chart and table is tables.ORDERS:
                options.chart.write_text(race.as_svg(table, results))
        if "binlog" in options.only:
            for paragraph in binlog.report(sandbox, race.install_peers(peers), options.repeats):
                print(paragraph, end="\n\n", flush=True)
        for name in (each for each in IN_THIS_PROCESS if each in options.only):
            # These import Airflow, which must find the sandbox's settings.
            bench = import_module("benchmarks.workbench").Workbench(sandbox, options.repeats)
            for line in (*import_module(f"benchmarks.{name}").report(bench), ""):
                print(line, flush=True)
    finally:
        sandbox.down()


main()
