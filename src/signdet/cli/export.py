"""Write a run's model as ONNX, or its dev and test scores as the CSV that `signdet score` reads."""

from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.run_options import add_run_options, load_detector
from signdet.core.errors import SigndetError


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

    from signdet.jobs.export import export
    from signdet.runs.run import Run

    run = Run.open_finished(options.run)
    export(run, lambda: load_detector(run, options), options.out, options.force)
    print(options.out)
    return 0
