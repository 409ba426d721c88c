"""Reading, comparing and drawing finished runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from signdet.core.errors import SigndetError
from signdet.core.validation import check_arguments
from signdet.evaluation.ratios import Metric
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
    from signdet.jobs.report import report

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
