"""The report as text."""

from pathlib import Path

from signdet.analysis.comparison import Comparison, compare
from signdet.analysis.grouping import RunCollection, group, study_of
from signdet.core.text import columns
from signdet.report.tables import Sheet, accuracy_sheet, shared_sheets, sheets_of, sweep_sheet
from signdet.runs.run import Run


def _text(sheet: Sheet) -> list[str]:
    table = [columns(sheet.header, sheet.rows, sheet.left)] if sheet.rows else []
    return ["\n".join([sheet.title, *table, *sheet.notes])] if table or sheet.notes else []


def describe(comparison: Comparison) -> str:
    blocks = []
    for compared in comparison.studies:
        blocks.append(f"== {compared.study.name} ==")
        sheets = sheets_of(compared)
        for name in ("accuracy", "gaps", "published"):
            blocks += _text(sheets[name])
        blocks += ["\n".join(sheets["statistics"].notes), compared.answer]
    for sheet in shared_sheets(comparison):
        blocks += _text(sheet)
    return "\n\n".join(blocks)


def describe_run(run: Run) -> str:
    if run.result.status == "debug":
        return f"The debug run went through. It is no result.\nRun: {run.folder}\n"
    study = study_of(run)
    return "\n".join([study.name, *_text(accuracy_sheet(study)), f"Run: {run.folder}\n"])


def describe_sweep(folder: Path, runs: list[Run]) -> str:
    """One table for all jobs of a command."""
    found = RunCollection(folder, runs)
    group(found)
    comparison = compare(found)
    studies = [compared.study for compared in comparison.studies]
    sheets = [*([sweep_sheet(studies)] if studies else []), *shared_sheets(comparison)]
    return "\n\n".join([*(text for sheet in sheets for text in _text(sheet)), f"Runs: {folder}\n"])
