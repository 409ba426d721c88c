"""`signdet report`, and the functions that give Python its tables and figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from signdet.commands.options import parse
from signdet.core.errors import SigndetError
from signdet.core.validation import check_arguments
from signdet.evaluation.counts import Metric
from signdet.system.files import File, optional_path
from signdet.system.outputs import Origin, Outputs, real_place

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from signdet.runs.run import Run

_TAKEN_BY_RUNS = ("result", "detector")  # the JSON beside such a page would pass for a run's


def write_report(
    folder: File,
    out: File | None = None,
    *,
    baseline: Sequence[str] | str = (),
    by: Sequence[str] | str = (),
    metric: Metric = "accuracy",
    figures: Literal["pdf", "svg"] = "pdf",
    wandb: bool = False,
    project: str | None = None,
    group: str | None = None,
    force: bool = False,
    verbose: bool = False,
) -> Path:
    """Compare all runs under a folder: how much of a score is leakage, and how sure that is.

    Writes one page, its JSON, and a folder beside them with tables (CSV, LaTeX) and figures.

    Args:
        folder (DIR): holds the runs, at any depth
        --out (FILE.html): the page; default: DIR/report.html
        baseline (KEY=VALUE): compare every other run with these, as in model=pose_lstm; may be
            repeated
        by (COLUMN): also give results for each value of this column of recordings.csv, such as
            kind; may be repeated
        metric: what the gaps, intervals and the table for a paper are taken in; default: accuracy
        figures: the format of the figures' files; default: pdf
        wandb: also log one summary run to wandb
        project: the wandb project of that run
        group: the wandb group of that run
        force: replace the file that --out names, and files of an earlier report that you edited

    Returns the path of the page. With `verbose`, it also prints the comparison.
    """
    from signdet.analysis.comparison import compare
    from signdet.report.contents import describe
    from signdet.report.dashboard import log_comparison
    from signdet.report.write import write_files

    check_arguments(write_report, {"figures": figures, "metric": metric})
    if (project or group) and not wandb:
        raise SigndetError("--project and --group belong to --wandb. Add that, or leave them out.")
    page = Path(out) if out else Path(folder, "report.html")
    if page.suffix.lower() != ".html" or page.stem.casefold() in _TAKEN_BY_RUNS:
        raise SigndetError(f"{page}: cannot be the report. Give a name such as report.html.")
    outputs = Outputs(
        "report", force, [optional_path(out)], origin=Origin(real_place(Path(folder)))
    )
    outputs.check(page, page.with_suffix(".json"))

    selectors, columns = ([one] if isinstance(one, str) else one for one in (baseline, by))
    comparison = compare(Path(folder), metric, selectors, columns)
    write_files(comparison, page, figures, outputs)
    if wandb:
        log_comparison(comparison, project, group)
    if verbose:
        print(describe(comparison))
    return page


def main(arguments: Sequence[str]) -> int:
    page = write_report(**parse("report", write_report, arguments), verbose=True)
    print(f"\nReport: {page}")
    return 0


def open_run(folder: File) -> "Run":
    """A run folder: its `result`, its `frames(partition)` and its `recordings`."""
    from signdet.runs.run import Run, folder_of

    return Run.open(folder_of(folder))


def load_results(folder: File) -> "pd.DataFrame":
    """A row for each partition of each finished run below `folder`, with metrics and settings."""
    from signdet.analysis.comparison import compare, results_frame

    return results_frame(compare(Path(folder)))


def plot_results(folder: File, metric: Metric = "accuracy") -> "dict[str, Figure]":
    """The report's figures by the names of their files, such as `gaps-1` and `accuracy-1`."""
    from signdet.analysis.comparison import compare
    from signdet.report.figures import draw, draw_shared

    check_arguments(plot_results, {"metric": metric})
    comparison = compare(Path(folder), metric)
    figures = draw_shared(comparison)
    for prefix, study in comparison.prefixed("study{}-").items():
        figures |= {prefix + name: figure for name, figure in draw(study).items()}
    return {name: figure for name, (figure, _) in figures.items()}


def plot_recording(run: File, recording: str | None = None) -> "Figure":
    """A recording's probabilities against its labels; by default the worst test recording's."""
    from signdet.report.figures import recording_figure
    from signdet.runs.run import Run

    opened = Run.open_finished(run)
    result = opened.result
    for partition in (name for name in ("test", "dev") if name in result.partitions):
        wanted = (d for d in opened.decisions(partition) if recording in (None, d.recording.id))
        if decisions := min(wanted, key=lambda one: one.accuracy, default=None):
            return recording_figure(decisions, result.synthetic, result.caveats.get(partition, ()))
    if recording is None:
        raise SigndetError(f"{opened.folder}: has no scores. Evaluate it, and name the new run.")
    raise SigndetError(
        f"{opened.folder}: has no scores for {recording!r}. Name a recording of dev or test."
    )
