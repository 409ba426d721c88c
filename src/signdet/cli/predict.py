"""Find the signing in .pose files, OpenPose folders, videos, or folders of them.

For one input, --out is a .json, .csv or .eaf file. For many it is a folder, which also gets a
summary.csv; what is done is skipped, and a bad file does not stop the others.
"""

import logging
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.run_options import add_run_options, load_detector
from signdet.errors import SigndetError
from signdet.files import content_digest, fingerprint, refuse_overwrite
from signdet.inference.outputs import KINDS, Prediction, output_kind
from signdet.text import percent

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("predict", __doc__)
    add_run_options(parser)
    add = parser.add_argument
    add("inputs", metavar="INPUT", type=Path, nargs="+")
    add("--out", metavar="PATH", type=Path, required=True)
    add("--format", choices=KINDS, default="json", help="of the outputs in a folder")
    add("--fps", type=float, help="the frame rate of OpenPose folders, or of one .pose file")
    add("--crop", default="", help="left, right, top, bottom or 'x y width height'")
    add("--video", type=Path, help="the video that the .eaf of one pose input links to")
    add(
        "--plot",
        metavar="FILE",
        nargs="?",
        const=True,
        help="draw the timeline; default: a PNG beside the output",
    )
    add("--force", action="store_true", help="replace outputs that exist")
    options = parser.parse_args(arguments)

    from signdet.inference.piles import is_pile

    many = len(options.inputs) > 1 or is_pile(options.inputs[0])
    to_file = options.out.suffix.lower()[1:] in KINDS
    if many and (to_file or isinstance(options.plot, str) or options.video):
        raise SigndetError(
            "Several inputs need a folder as --out, with --format for the kind of file, and take "
            "neither --video nor a file name after --plot."
        )
    if many or options.out.is_dir() or not options.out.suffix:
        return _predict_many(options)
    return _predict_one(options)


def _predict_one(options: Namespace) -> int:
    from signdet.formats.video import is_video
    from signdet.inference.piles import name_of

    source, out, picture = options.inputs[0], options.out, None
    kind = output_kind(out)
    refuse_overwrite(out, options.force)
    if options.plot:
        from signdet.plots import kind_of

        picture = out.with_suffix(".png") if options.plot is True else Path(options.plot)
        kind_of(picture)
        refuse_overwrite(picture, options.force)
    if options.video and not is_video(options.video):
        raise SigndetError(f"{options.video}: is no video. Check the path.")
    prediction = _predictor(options)[0](source)
    prediction = replace(prediction, video=options.video or prediction.video)
    if kind == "eaf" and prediction.video is None:
        log.warning("%s links to no video. Name one with --video.", out)
    prediction.write(out, name_of(source))
    if picture:
        prediction.plot(picture, name_of(source))
    share = percent(prediction.signing_seconds / prediction.seconds)
    print(f"{out}: {len(prediction.segments)} segment(s), signing {share} % of the time")
    return 0


def _predict_many(options: Namespace) -> int:
    from signdet.inference.piles import SUMMARY, Pile, find_inputs
    from signdet.runs.run import BEST, RECIPE

    predict, reads_poses = _predictor(options)
    model = [content_digest(options.run / name) for name in (BEST, RECIPE)]
    made_with = fingerprint([model, options.fps, options.crop])
    pile = Pile(predict, made_with, options.out, options.format, bool(options.plot), options.force)
    counts = pile.run(find_inputs(options.inputs, reads_poses))
    tally = ", ".join(f"{counts[status]} {status}" for status in ("done", "skipped", "failed"))
    print(f"{tally}. Summary: {options.out / SUMMARY}")
    return int(counts["failed"] > 0)


def _predictor(options: Namespace) -> tuple[Callable[[Path], Prediction], bool]:
    """What predicts for one input, and whether it can read poses."""
    from signdet.runs.run import Run

    detector = load_detector(Run.open_finished(options.run), options)
    if detector.recipe.synthetic:
        log.warning("This run was trained on synthetic data, and knows nothing of real signing.")

    def predict(path: Path) -> Prediction:
        # Among many inputs the rate is meant for OpenPose, and must not replace a file's own.
        fps = options.fps if path.is_dir() or options.inputs == [path] else None
        return detector.predict(path, fps, options.crop)

    return predict, bool(detector.points)
