"""`rowferry demo`."""

import tempfile
from pathlib import Path

import typer

from rowferry.cli.commands.sandbox import open_sandbox


def demo() -> None:
    """Run the shipped DAGs on three days of data in a throwaway sandbox, and compare source and warehouse."""
    with tempfile.TemporaryDirectory(prefix="rowferry-demo-") as folder:
        sandbox = open_sandbox(Path(folder))
        from rowferry.sandbox.demo import run_demo

        if not run_demo(sandbox):
            raise typer.Exit(1)
