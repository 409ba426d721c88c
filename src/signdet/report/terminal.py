"""The report as text, for `report` and for the commands that finish runs."""

from pathlib import Path

from signdet.analysis.comparison import Comparison, study_of
from signdet.analysis.studies import Study
from signdet.report.contents import accuracy_table, corpus_notes, shared_tables, study_tables
from signdet.report.table import to_text
from signdet.runs.run import Run


def describe(comparison: Comparison) -> str:
    blocks, shown = [], ("accuracy", "gaps", "draws", "segments", "published")
    for study in comparison.tested:
        tables = study_tables(study)
        blocks.append(f"== {study.name} ==")
        blocks += [to_text(tables[name]) for name in shown]
        blocks += ["\n".join(corpus_notes(study)), study.answer]
    blocks += map(to_text, shared_tables(comparison))
    return "\n\n".join(filter(None, blocks))


def describe_run(run: Run) -> str:
    """One run's scores. Every job ends with this, so it reads no files and draws nothing."""
    if run.result.status == "debug":
        return f"The debug run went through. It is no result.\nRun: {run.folder}\n"
    return f"{_scores([study_of(run)])}\nRun: {run.folder}\n"


def describe_sweep(folder: Path, runs: list[Run]) -> str:
    """The scores of all jobs of one command, in one table."""
    comparison = Comparison.of(folder, runs)
    blocks = [_scores(comparison.tested)] if comparison.tested else []
    blocks += map(to_text, shared_tables(comparison))
    return "\n\n".join([*filter(None, blocks), f"Runs: {folder}\n"])


def _scores(studies: list[Study]) -> str:
    text = to_text(accuracy_table(studies))
    return f"{studies[0].name}\n{text}" if len(studies) == 1 else text
