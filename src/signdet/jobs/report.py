"""Compare the runs below a folder, and write the report."""

from collections.abc import Sequence
from pathlib import Path

from signdet.analysis.comparison import Comparison, compare
from signdet.analysis.grouping import find_runs
from signdet.report.write import check_report, write_report


def report(
    folder: Path, out: Path | None, baseline: Sequence[str], figures: str, force: bool
) -> tuple[Path, Comparison]:
    """The page, and what it says."""
    page = out or folder / "report.html"
    check_report(page, force)
    comparison = compare(find_runs(folder), baseline)
    write_report(comparison, page, figures, force)
    return page, comparison
