"""What goes to wandb: numbers, tables and charts. Never a picture of a person."""

from io import BytesIO
from typing import Any

from signdet.errors import SigndetError
from signdet.report.comparison import Chapter, Comparison
from signdet.report.sheets import Sheet
from signdet.runs.run import Run


def final_metrics(run: Run) -> dict[str, float]:
    """Named `partition/metric` in every condition. An undefined one is left out."""
    metrics = {}
    for partition, own in run.result["partitions"].items():
        bounds = zip(
            ("accuracy_ci_low", "accuracy_ci_high"), own["accuracy_ci"] or (), strict=False
        )
        for name, value in (*own.items(), *bounds):
            if isinstance(value, int | float) and not isinstance(value, bool):
                metrics[f"{partition}/{name}"] = value
        if own["hours"]:
            metrics[f"{partition}/unscored_share"] = max(
                0, 1 - own["hours"] / own["hours_labelled"]
            )
    return metrics


def run_media(run: Run) -> dict[str, Any]:
    return _media(Chapter.of_run(run), "")


def log_comparison(comparison: Comparison, project: str | None, group: str | None) -> None:
    """One summary run that holds the comparison."""
    import wandb

    folder, summary = comparison.findings.folder, comparison.to_json()
    synthetic = any(chapter.study.result["synthetic"] for chapter in comparison.chapters)
    logged = {
        f"tables/{sheet.name}": _table(sheet) for sheet in comparison.shared_sheets if sheet.rows
    }
    for number, chapter in enumerate(comparison.chapters, start=1):
        logged |= _media(chapter, f"study{number}/" if len(comparison.chapters) > 1 else "")
    try:
        with wandb.init(
            project=project,
            group=group,
            name=f"report-{folder.resolve().name}",
            job_type="report",
            tags=["synthetic"] * synthetic,
            dir=folder,
            config={"studies": [chapter.study.name for chapter in comparison.chapters]},
        ) as run:
            run.log({**logged, "answer": " ".join(summary["answers"]), "gaps": summary["gaps"]})
    except wandb.errors.Error as error:
        raise wandb_refusal(error) from error


def wandb_refusal(error: Exception) -> SigndetError:
    return SigndetError(
        f"wandb did not start ({error}). Run `wandb login`, or set WANDB_MODE=offline."
    )


def _media(chapter: Chapter, prefix: str) -> dict[str, Any]:
    import wandb
    from PIL import Image

    from signdet.plots import render
    from signdet.report.figures import draw

    media = {f"{prefix}tables/{name}": _table(s) for name, s in chapter.sheets.items() if s.rows}
    for name, drawing in draw(chapter.study):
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
