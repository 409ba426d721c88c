"""The report as text, for `report` and for the commands that finish runs."""

from pathlib import Path

from signdet.analysis.comparison import Comparison, compare
from signdet.analysis.grouping import group_runs, study_of
from signdet.report.contents import corpus_notes, shared_tables, study_tables, sweep_table
from signdet.report.table import to_text
from signdet.runs.run import Run

_TABLES_SHOWN = ("accuracy", "gaps", "draws", "segments", "published")


def describe(comparison: Comparison) -> str:
    blocks = []
    for compared in comparison.studies:
        tables = study_tables(compared)
        blocks.append(f"== {compared.study.name} ==")
        blocks += [to_text(tables[name]) for name in _TABLES_SHOWN]
        blocks += ["\n".join(corpus_notes(compared.study)), compared.answer]
    blocks += map(to_text, shared_tables(comparison))
    return "\n\n".join(filter(None, blocks))


def describe_run(run: Run) -> str:
    """One run's scores. Every job ends with this, so it reads no files and draws nothing."""
    if run.result.status == "debug":
        return f"The debug run went through. It is no result.\nRun: {run.folder}\n"
    return f"{to_text(sweep_table([study_of(run)]))}\nRun: {run.folder}\n"


def describe_sweep(folder: Path, runs: list[Run]) -> str:
    """The scores of all jobs of one command, in one table."""
    comparison = compare(group_runs(folder, runs))
    studies = [compared.study for compared in comparison.studies]
    tables = [sweep_table(studies)] if studies else []
    blocks = map(to_text, tables + shared_tables(comparison))
    return "\n\n".join([*filter(None, blocks), f"Runs: {folder}\n"])
