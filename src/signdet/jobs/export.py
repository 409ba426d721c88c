"""Write a run's model as ONNX, or its scores as a table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.core.errors import SigndetError
from signdet.evaluation.predictions import write_predictions
from signdet.inference.inputs import run_files
from signdet.runs.run import Run
from signdet.system.outputs import Outputs

if TYPE_CHECKING:
    from signdet.inference.detector import Detector


def export(run: Run, load: Callable[[], "Detector"], out: Path, force: bool) -> None:
    if out.suffix.lower() not in (".onnx", ".csv"):
        raise SigndetError(f"{out}: is no kind of export. End its name in .onnx or .csv.")
    outputs = Outputs("export", force, named=[out], inputs=run_files(run.folder), renew=False)
    outputs.check(out)
    if out.suffix.lower() == ".csv":
        outputs.write({out: lambda path: write_predictions(path, run.scores(), run.recordings)})
    else:
        from signdet.inference.export import export_onnx

        detector = load()
        outputs.write({out: partial(export_onnx, detector.recipe, detector.model)})
