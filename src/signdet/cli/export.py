"""Write a run's model as ONNX, or its dev and test scores as the CSV that `signdet score` reads."""

from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.run_options import add_run_options, load_detector
from signdet.errors import SigndetError
from signdet.files import refuse_overwrite


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("export", __doc__)
    add_run_options(parser)
    parser.add_argument("--out", metavar="FILE.onnx|FILE.csv", type=Path, required=True)
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    options = parser.parse_args(arguments)
    kind = options.out.suffix.lower()
    if kind not in (".onnx", ".csv"):
        raise SigndetError(f"{options.out}: is no kind of export. End its name in .onnx or .csv.")
    refuse_overwrite(options.out, options.force)
    from signdet.runs.run import Run

    run = Run.open_finished(options.run)
    if kind == ".csv":
        from signdet.evaluation.predictions import write_predictions

        write_predictions(options.out, run.scores(), run.recordings)
    else:
        detector = load_detector(run, options)
        from signdet.inference.export import export_onnx

        export_onnx(detector, options.out)
    print(options.out)
    return 0
