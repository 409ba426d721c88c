"""The report as text."""

from signdet.analysis.comparison import Comparison
from signdet.analysis.grouping import study_of
from signdet.core.text import columns
from signdet.report.tables import Sheet, accuracy_sheet, shared_sheets, sheets_of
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
        return f"A trial of a few batches went through. It is no result.\nRun: {run.folder}\n"
    study = study_of(run)
    return "\n".join([study.name, *_text(accuracy_sheet(study)), f"Run: {run.folder}\n"])
