"""Compare all runs under a folder: how much of a score is leakage, and how sure that is.

Writes one page, its JSON, and a folder beside them with tables (CSV, LaTeX) and figures.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from signdet.analysis.comparison import Comparison, compare
from signdet.analysis.grouping import find_runs
from signdet.commands.options import command_parser
from signdet.core.errors import SigndetError
from signdet.core.validation import check_arguments
from signdet.evaluation.counts import Metric
from signdet.report.write import check_report
from signdet.report.write import write_report as write_files
from signdet.runs.run import Run
from signdet.system.files import File

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def open_run(folder: File) -> Run:
    """A run folder: its `result`, its `frames(partition)` and its `recordings`."""
    return Run.open(Path(folder))


def load_results(folder: File) -> "pd.DataFrame":
    """A row for each partition of each finished run below `folder`, with metrics and settings."""
    from signdet.analysis.frame import results_frame

    return results_frame(Path(folder))


def write_report(
    folder: File,
    out: File | None = None,
    *,
    baseline: Sequence[str] | str = (),
    metric: Metric = "accuracy",
    figures: Literal["pdf", "svg"] = "pdf",
    force: bool = False,
) -> Path:
    """Compare the runs below `folder`. Returns the page, by default `folder/report.html`."""

    check_arguments(write_report, {"figures": figures, "metric": metric})
    selectors = [baseline] if isinstance(baseline, str) else baseline
    return report(Path(folder), Path(out) if out else None, selectors, figures, force, metric)[0]


def plot_results(folder: File, metric: Metric = "accuracy") -> "dict[str, Figure]":
    """The report's figures by the names of their files, such as `accuracy-1` and `overlap-1`."""
    from signdet.analysis.grouping import find_runs
    from signdet.analysis.trials import is_trial
    from signdet.report.figures import draw

    check_arguments(plot_results, {"metric": metric})
    studies = [study for study in find_runs(Path(folder), metric).studies if not is_trial(study)]
    return {
        f"study{number}-{name}" if len(studies) > 1 else name: drawing.figure
        for number, study in enumerate(studies, start=1)
        for name, drawing in draw(study)
    }


def plot_recording(run: File, recording: str | None = None) -> "Figure":
    """A recording's probabilities against its labels; by default the worst test recording's."""
    from signdet.evaluation.metrics import worst
    from signdet.report.figures import recording_figure

    opened = Run.open_finished(Path(run))
    for partition in (name for name in ("test", "dev") if name in opened.result.partitions):
        own = (one for one in opened.decisions(partition) if recording in (None, one.recording.id))
        for decisions in worst(own, 1):
            return recording_figure(decisions, opened.result.synthetic)
    raise SigndetError(
        f"{opened.folder}: has no scores for {recording!r}. Name one of dev or test."
    )


def report(
    folder: Path,
    out: Path | None,
    baseline: Sequence[str],
    figures: str,
    force: bool,
    metric: Metric = "accuracy",
) -> tuple[Path, Comparison]:
    """The page, and what it says."""
    page = out or folder / "report.html"
    check_report(page, force)
    comparison = compare(find_runs(folder, metric), baseline)
    write_files(comparison, page, figures, force)
    return page, comparison


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("report", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--out", metavar="FILE.html", type=Path, help="default: DIR/report.html")
    parser.add_argument("--figures", choices=["pdf", "svg"], default="pdf")
    parser.add_argument(
        "--metric",
        choices=["accuracy", "balanced_accuracy", "f1", "iou"],
        default="accuracy",
        help="what the gaps, intervals and the table for a paper are taken in; default: accuracy",
    )
    parser.add_argument(
        "--baseline",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="compare every other run with these, as in model=pose_lstm; may be repeated",
    )
    parser.add_argument("--wandb", action="store_true", help="also log one summary run to wandb")
    parser.add_argument("--project", help="of that run")
    parser.add_argument("--group", help="of that run")
    parser.add_argument("--force", action="store_true", help="replace files that were edited")
    options = parser.parse_args(arguments)
    if (options.project or options.group) and not options.wandb:
        raise SigndetError("--project and --group belong to --wandb. Add that, or leave them out.")

    from signdet.report.dashboard import log_comparison
    from signdet.report.terminal import describe

    page, comparison = report(
        options.folder,
        options.out,
        options.baseline,
        options.figures,
        options.force,
        options.metric,
    )
    if options.wandb:
        project = options.project or os.environ.get("WANDB_PROJECT", "signdet")
        log_comparison(comparison, project, options.group)
    print(f"{describe(comparison)}\n\nReport: {page}")
    return 0
