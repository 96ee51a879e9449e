"""`rowferry doctor`."""

import textwrap
from collections import Counter
from typing import TYPE_CHECKING

import typer
from rich.text import Text

from rowferry.cli.options import ConfigArgument, JsonOption, SourcesOption, TablesOption, open_replication
from rowferry.console import out, print_json

if TYPE_CHECKING:
    from rowferry.doctor.checks import Check

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}
_RESULT_WIDTH, _NAME_WIDTH = 9, 15
_STATEMENTS_SHOWN = 5


def doctor(
    config_path: ConfigArgument, names: TablesOption = None, sources: SourcesOption = None, as_json: JsonOption = False
) -> None:
    """Try each connection and permission, and say how to fix what fails."""
    with open_replication(config_path) as replication:
        checks = replication.doctor(
            tables=names, sources=sources, on_check=(lambda _: None) if as_json else _print_check
        )
    exit_status = max(check.exit_status for check in checks)
    if as_json:
        print_json(checks)
    else:
        counts, verdict = Counter(check.result for check in checks), "Not ready" if exit_status else "Ready to run"
        out.print(f"\n{verdict}. Failures: {counts['failed']}. Warnings: {counts['warning']}.", style="bold")
    raise typer.Exit(exit_status)


def _print_check(check: "Check") -> None:
    head = Text.assemble((check.result.ljust(_RESULT_WIDTH), _STYLES[check.result]), check.name.ljust(_NAME_WIDTH))
    if check.result in ("ok", "skipped"):
        lines = textwrap.wrap(
            check.message, max(out.width - len(head), 20), break_long_words=False, break_on_hyphens=False
        )
        out.print(head + ("\n" + " " * len(head)).join(lines), soft_wrap=True)
        return
    head.rstrip()
    # People copy and search for these messages, so leave the wrapping to the terminal.
    out.print(head + f"\n  {check.message}", soft_wrap=True)
    for statement in check.statements[:_STATEMENTS_SHOWN]:
        out.print(f"    {statement}", style="cyan", soft_wrap=True)
    if len(check.statements) > _STATEMENTS_SHOWN:
        out.print(f"    and {len(check.statements) - _STATEMENTS_SHOWN} more, which --json lists")
