"""Write a run's model as ONNX, or its dev and test scores as the CSV that `signdet score` reads."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.commands.older_options import add_run_options, load_detector
from signdet.commands.options import command_parser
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


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("export", __doc__)
    add_run_options(parser)
    parser.add_argument("--out", metavar="FILE.onnx|FILE.csv", type=Path, required=True)
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    options = parser.parse_args(arguments)
    if options.out.suffix.lower() == ".csv" and (
        options.trust or options.config_dir or options.weights
    ):
        raise SigndetError("A CSV needs no model. Leave --trust, --config-dir and --weights out.")

    from signdet.runs.run import Run

    run = Run.open_finished(options.run)
    export(run, lambda: load_detector(run, options), options.out, options.force)
    print(options.out)
    return 0
