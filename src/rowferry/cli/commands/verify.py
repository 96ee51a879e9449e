"""`rowferry verify`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column
from rich.text import Text

from rowferry.cli.options import ConfigArgument, JsonOption, ReportOption, SourcesOption, TablesOption
from rowferry.cli.tables import call_and_report, results_grid
from rowferry.console import out, verdict_style
from rowferry.folding import by_target, counted, notes_on

if TYPE_CHECKING:
    from rowferry.verify.report import Report

_SHOWN_OF_EACH_KIND = 10


def verify(
    config_path: ConfigArgument,
    names: TablesOption = None,
    sources: SourcesOption = None,
    repair: Annotated[bool, typer.Option("--repair", help="Copy the rows that differ, and apply `deletes`.")] = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Let a repair delete or overwrite most of a table.")
    ] = False,
    next_slice: Annotated[bool, typer.Option("--next-slice", help="Take one of a table's `verify_slices`.")] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare source and warehouse, row for row. Exits 1 if differences remain, or rows are overdue."""
    reports = call_and_report(
        config_path,
        lambda it: it.verify(
            repair,
            tables=names,
            sources=sources,
            allow_mass_delete=allow_mass_delete,
            next_slice=next_slice,
            report=report,
        ),
        lambda reports, _: _print_reports(reports),
        as_json=as_json,
    )
    if not all(each.passes for each in reports):
        raise typer.Exit(1)


def _print_reports(reports: Sequence["Report"]) -> None:
    titles = ("Compared", "Pending", "Missing", "Extra", "Changed")
    numbers = (Column(title, justify="right", no_wrap=True) for title in titles)
    grid = results_grid(*numbers, names=[report.target for report in reports])
    for own in by_target(reports):
        names = ("rows_compared", "pending", "missing", "extra", "changed")
        counts = (f"{sum(getattr(each, name) for each in own):,}" for name in names)
        worst = min(own, key=lambda each: (each.passes, verdict_style(each.outcome) == "green"))
        outcome = Text(counted([each.outcome for each in own]), verdict_style(worst.outcome) if worst.passes else "red")
        grid.add_row(worst.target, *("" if all(each.error for each in own) else count for count in counts), outcome)
    out.print(grid)
    for note in (note for own in by_target(reports) for note in notes_on(own, _notes)):
        out.print(note, soft_wrap=True)


def _notes(report: "Report") -> list[str]:
    notes = [f"only slice {report.slice} was compared."] if report.slice else []
    for kind in ("missing", "extra", "changed"):
        shown = [str(example) for example in report.examples if example.kind == kind][:_SHOWN_OF_EACH_KIND]
        more = getattr(report, kind) - len(shown)
        notes += [*shown, *([f"and {more:,} more {kind}"] if more > 0 else [])]
    notes += [f"{each}." for each in (report.history_fault, report.lag, report.omitted) if each]
    if report.outcome == "nothing compared" and not (report.has_vanished or report.is_waiting):
        notes.append("nothing was compared, as the source has no row that should have been copied.")
    if report.repair:
        moved = report.repair
        notes.append(f"rows moved by the repair: {moved.rows_read:,}; found deleted: {moved.rows_gone:,}")
    if report.left_after_repair:
        notes.append(f"differences left after the repair: {report.left_after_repair:,}; verify again to see them")
    return [*notes, *(f"warning: {each}" for each in report.warnings)]
