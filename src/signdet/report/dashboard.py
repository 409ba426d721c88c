"""What goes to wandb: numbers, tables and charts. Never a picture of a person."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from io import BytesIO
from typing import Any

import pandas as pd

from signdet.analysis.comparison import Comparison, study_of, to_json
from signdet.analysis.studies import Study
from signdet.core.errors import wandb_refusal
from signdet.report.contents import shared_tables, study_tables
from signdet.report.paper import paper_tables
from signdet.report.table import CAVEATS, Table
from signdet.runs.run import Run


def run_media(run: Run) -> dict[str, Any]:
    """What a job logs beside its metrics: its name in reports, caveats, tables and figures."""
    study = study_of(run)
    media = {"study": study.name}
    media |= {
        f"{name}/caveats": " ".join(texts) for name, texts in run.result.caveats.items() if texts
    }
    return media if study.is_trial else media | _study_media(study, "")


def log_comparison(comparison: Comparison, project: str | None, group: str | None) -> None:
    """Add one summary run that holds the comparison."""
    import wandb

    from signdet.report.figures import draw_shared

    folder, summary = comparison.folder, to_json(comparison)
    synthetic = any(run.result.synthetic for run in comparison.runs)
    # A cell of the paper's table has a score and its interval, and so stays text.
    papers = (replace(t, text_columns=len(t.frame.columns)) for t in paper_tables(comparison))
    tables = [*papers, *shared_tables(comparison)]
    media = _media(tables, draw_shared(comparison), "")
    for prefix, study in comparison.prefixed("study{}/").items():
        media |= _study_media(study, prefix)
    media |= {"answer": " ".join(summary["answers"])}
    media |= {key: [_without_gains(gap) for gap in summary[key]] for key in ("gaps", "baseline")}
    try:
        with wandb.init(
            project=project or os.environ.get("WANDB_PROJECT", "signdet"),
            group=group,
            name=f"report-{folder.resolve().name}",
            job_type="report",
            tags=["synthetic"] if synthetic else [],
            dir=folder.absolute(),  # wandb's service may have started in another folder
            config={"studies": [study.name for study in comparison.tested]},
        ) as run:
            run.log(media)
    except wandb.errors.Error as error:
        raise wandb_refusal(error) from error


def _without_gains(gap: dict[str, Any]) -> dict[str, Any]:
    """Each person would become a key of the run. The table of signers has their gains."""
    return {key: value for key, value in gap.items() if key != "gains"}


def _study_media(study: Study, prefix: str) -> dict[str, Any]:
    from signdet.report.figures import draw

    return _media(study_tables(study).values(), draw(study), prefix)


def _media(tables: Iterable[Table], figures: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    import wandb
    from PIL import Image

    from signdet.report.plots import render

    media = {f"{prefix}tables/{one.name}": _wandb_table(one) for one in tables if not one.empty}
    for name, (figure, caption) in figures.items():
        picture = Image.open(BytesIO(render(figure, "png")))
        media[f"{prefix}figures/{name}"] = wandb.Image(picture, caption=caption)
    return media


def _wandb_table(table: Table) -> Any:
    """With numbers as numbers, so that the dashboard can sort and plot them."""
    import wandb

    frame = table.for_programs()
    for name in frame.columns[table.text_columns :].drop(CAVEATS, errors="ignore"):
        # A p-value of <0.001 becomes its bound.
        numbers = [float(cell.lstrip("<")) if cell[-1:].isdigit() else None for cell in frame[name]]
        frame[name] = pd.Series(numbers, dtype=object)  # None must not become NaN
    return wandb.Table(dataframe=frame)
