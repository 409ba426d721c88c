"""The report as text."""

from pathlib import Path

from signdet.report.comparison import Chapter, Comparison
from signdet.report.sheets import Sheet
from signdet.runs.run import Run
from signdet.text import columns


def _text(sheet: Sheet) -> list[str]:
    table = [columns(sheet.header, sheet.rows, sheet.left)] if sheet.rows else []
    return ["\n".join([sheet.title, *table, *sheet.notes])] if table or sheet.notes else []


def describe(comparison: Comparison) -> str:
    blocks = []
    for chapter in comparison.chapters:
        blocks.append(f"== {chapter.study.name} ==")
        for name in ("accuracy", "gaps", "published"):
            blocks += _text(chapter.sheets[name])
        blocks += ["\n".join(chapter.sheets["statistics"].notes), chapter.answer]
    for sheet in comparison.shared_sheets:
        blocks += _text(sheet)
    return "\n\n".join(blocks)


def describe_run(folder: Path) -> str:
    run = Run.open(folder)
    if run.result["status"] == "debug":
        return f"A trial of a few batches went through. It is no result.\nRun: {folder}\n"
    chapter = Chapter.of_run(run)
    return "\n".join([chapter.study.name, *_text(chapter.sheets["accuracy"]), f"Run: {folder}\n"])
