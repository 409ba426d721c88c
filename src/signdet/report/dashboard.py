"""What goes to wandb: numbers, tables and charts. Never a picture of a person."""

from io import BytesIO
from typing import Any

from signdet.analysis.comparison import Comparison, StudyComparison
from signdet.analysis.grouping import study_of
from signdet.analysis.trials import is_trial
from signdet.core.errors import wandb_refusal
from signdet.report.tables import Sheet, shared_sheets, sheets_of
from signdet.runs.run import Run


def run_media(run: Run) -> dict[str, Any]:
    study = study_of(run)
    return {} if is_trial(study) else _media(StudyComparison.of(study), "")


def log_comparison(comparison: Comparison, project: str | None, group: str | None) -> None:
    """One summary run that holds the comparison."""
    import wandb

    folder, summary = comparison.found.folder, comparison.to_json()
    synthetic = any(run.result.synthetic for run in comparison.found.runs)
    logged = {
        f"tables/{sheet.name}": _table(sheet) for sheet in shared_sheets(comparison) if sheet.rows
    }
    for number, compared in enumerate(comparison.studies, start=1):
        logged |= _media(compared, f"study{number}/" if len(comparison.studies) > 1 else "")
    try:
        with wandb.init(
            project=project,
            group=group,
            name=f"report-{folder.resolve().name}",
            job_type="report",
            tags=["synthetic"] if synthetic else [],
            dir=folder,
            config={"studies": [compared.study.name for compared in comparison.studies]},
        ) as run:
            run.log({**logged, "answer": " ".join(summary["answers"]), "gaps": summary["gaps"]})
    except wandb.errors.Error as error:
        raise wandb_refusal(error) from error


def _media(compared: StudyComparison, prefix: str) -> dict[str, Any]:
    import wandb
    from PIL import Image

    from signdet.report.figures import draw
    from signdet.report.plots import render

    media = {
        f"{prefix}tables/{name}": _table(s) for name, s in sheets_of(compared).items() if s.rows
    }
    for name, drawing in draw(compared.study):
        picture = Image.open(BytesIO(render(drawing.figure, "png")))
        media[f"{prefix}figures/{name}"] = wandb.Image(picture, caption=drawing.caption)
    return media


def _table(sheet: Sheet) -> Any:
    import wandb

    def number(cell: str) -> float | None:
        return float(cell) if cell[-1:].isdigit() else None

    # wandb wants each column's name once, and numbers as numbers.
    header = [
        f"{name} ({sheet.header[index - 1]})" if sheet.header.count(name) > 1 else name
        for index, name in enumerate(sheet.header)
    ]
    rows = [[*row[: sheet.left], *map(number, row[sheet.left :])] for row in sheet.rows]
    return wandb.Table(columns=[*header], data=rows)
