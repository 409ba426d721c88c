"""What goes to wandb: numbers, tables and charts. Never a picture of a person."""

import os
from io import BytesIO
from typing import Any

import pandas as pd

from signdet.analysis.comparison import Comparison, study_of, to_json
from signdet.analysis.studies import Study
from signdet.core.errors import wandb_refusal
from signdet.report.contents import shared_tables, study_tables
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

    folder, summary = comparison.folder, to_json(comparison)
    synthetic = any(run.result.synthetic for run in comparison.runs)
    media = {f"tables/{t.name}": _wandb_table(t) for t in shared_tables(comparison) if not t.empty}
    for prefix, study in comparison.prefixed("study{}/").items():
        media |= _study_media(study, prefix)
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
            run.log({**media, "answer": " ".join(summary["answers"]), "gaps": summary["gaps"]})
    except wandb.errors.Error as error:
        raise wandb_refusal(error) from error


def _study_media(study: Study, prefix: str) -> dict[str, Any]:
    import wandb
    from PIL import Image

    from signdet.report.figures import draw
    from signdet.report.plots import render

    tables = (table for table in study_tables(study).values() if not table.empty)
    media = {f"{prefix}tables/{table.name}": _wandb_table(table) for table in tables}
    for name, (figure, caption) in draw(study).items():
        picture = Image.open(BytesIO(render(figure, "png")))
        media[f"{prefix}figures/{name}"] = wandb.Image(picture, caption=caption)
    return media


def _wandb_table(table: Table) -> Any:
    """With numbers as numbers, so that the dashboard can sort and plot them."""
    import wandb

    frame = table.for_programs()
    for name in frame.columns[table.text_columns :].drop(CAVEATS, errors="ignore"):
        numbers = [float(cell) if cell[-1:].isdigit() else None for cell in frame[name]]
        frame[name] = pd.Series(numbers, dtype=object)  # None must not become NaN
    return wandb.Table(dataframe=frame)
