"""Write a run's model as ONNX, or its dev and test scores as the CSV that `signdet score` reads."""

from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.run_options import add_run_options, load_detector
from signdet.errors import SigndetError
from signdet.files import Outputs


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("export", __doc__)
    add_run_options(parser)
    parser.add_argument("--out", metavar="FILE.onnx|FILE.csv", type=Path, required=True)
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    options = parser.parse_args(arguments)
    kind = options.out.suffix.lower()
    if kind not in (".onnx", ".csv"):
        raise SigndetError(f"{options.out}: is no kind of export. End its name in .onnx or .csv.")
    if kind == ".csv" and (options.trust or options.config_dir or options.weights):
        raise SigndetError("A CSV needs no model. Leave --trust, --config-dir and --weights out.")

    from signdet.inference.inputs import run_files
    from signdet.runs.run import Run

    out, inputs = options.out, run_files(options.run)
    outputs = Outputs("export", options.force, named=[out], inputs=inputs, renew=False)
    outputs.check(out)
    run = Run.open_finished(options.run)
    if kind == ".csv":
        from signdet.evaluation.predictions import write_predictions

        outputs.write({out: lambda path: write_predictions(path, run.scores(), run.recordings)})
    else:
        detector = load_detector(run, options)
        from signdet.inference.export import export_onnx

        outputs.write({out: lambda path: export_onnx(detector, path)})
    print(out)
    return 0
