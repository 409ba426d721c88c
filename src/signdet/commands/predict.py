"""Find signing in .pose files, OpenPose folders, videos, arrays of features, or folders of them.

For one input, --out is a .json, .csv or .eaf file; an .eaf that exists gains a tier.
For many it is a folder, which also gets a summary.csv and a spans.csv; what is done is skipped,
and a bad file does not stop the others.
"""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.commands.older_options import add_run_options, load_detector, probability, seconds
from signdet.commands.options import command_parser
from signdet.core.errors import SigndetError
from signdet.inference.outputs import KINDS
from signdet.runs.run import Run
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.inference.detector import Detector


@restoring_environment()
def load(
    run: File,
    *,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Detector":
    """The detector in a run folder.

    No code comes from the folder. A model or extractor that is not signdet's own is imported only
    if `trust` names it, from `config_dir` if it is not installed. `weights` is a folder with a
    picture backbone's weights, where they are not to come from huggingface.co.
    """
    finished = Run.open_finished(Path(run))  # a wrong folder need not wait for torch
    from signdet.inference.detector import Detector

    with importing_from(config_dir):
        return Detector.of(finished, [trust] if isinstance(trust, str) else trust, weights)


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("predict", __doc__)
    add_run_options(parser)
    add = parser.add_argument
    add("inputs", metavar="INPUT", type=Path, nargs="+")
    add("--out", metavar="PATH", type=Path, required=True)
    add("--format", choices=KINDS, help="of the outputs in a folder; default json")
    add("--fps", type=float, help="the rate of OpenPose folders, arrays, or one .pose file")
    add("--crop", default="", help="left, right, top, bottom or 'x y width height'")
    add("--people", choices=["all"], help="a result for each person in the picture")
    add("--video", type=Path, help="the video of one pose input, for an .eaf or for --clips")
    add("--clips", metavar="DIR", type=Path, help="cut the signing out of the videos")
    add("--save-poses", metavar="DIR", type=Path, help="keep the videos' poses as .pose files")
    add("--threshold", metavar="P", type=probability, help="the least probability of signing")
    add_seconds = partial(add, metavar="SECONDS", type=seconds)
    add_seconds("--min-pause", help="a shorter pause counts as signing")
    add_seconds("--min-signing", help="shorter signing is dropped")
    add_seconds("--padding", default=0.0, help="added before and after each segment")
    add(
        "--plot",
        metavar="FILE",
        nargs="?",
        const=True,
        help="draw the timeline; default: a PNG beside the output",
    )
    add("--force", action="store_true", help="replace earlier outputs; in an .eaf, our tiers alone")
    options = parser.parse_args(arguments)

    from signdet.inference.inputs import SUMMARY, is_folder_of_inputs
    from signdet.inference.segmenting import Segmenting
    from signdet.jobs.clips import Clips
    from signdet.jobs.predict import Predictor, predict_file
    from signdet.jobs.predict_folder import FolderPrediction
    from signdet.jobs.saved_poses import SavedPoses
    from signdet.runs.run import Run

    inputs, out, plot = options.inputs, options.out, options.plot
    many = len(inputs) > 1 or is_folder_of_inputs(inputs[0])
    suffix = "" if out.is_dir() else out.suffix.lower()[1:]
    to_folder = many or not suffix
    if many and suffix in KINDS:
        raise SigndetError(
            "Several inputs need a folder as --out, with --format for the kind of file."
        )
    if to_folder and (isinstance(plot, str) or options.video):
        raise SigndetError("A folder as --out takes neither --video nor a file name after --plot.")
    if not to_folder and options.format not in (None, suffix):
        raise SigndetError(f"{out}: does not end in .{options.format}. Leave --format out.")

    run = Run.open_finished(options.run)
    segmenting = Segmenting(
        options.threshold, options.min_pause, options.min_signing, options.padding
    )
    load, force = partial(load_detector, run, options), options.force
    predictor = Predictor(run, load, options.fps, options.crop, bool(options.people), segmenting)
    clips = Clips(options.clips, force) if options.clips else None
    poses = SavedPoses(options.save_poses, force) if options.save_poses else None
    if to_folder:
        kind = options.format or "json"
        summary = FolderPrediction(predictor, out, kind, bool(plot), force, clips, poses).run(
            inputs
        )
        print(f"{summary.describe()}. Summary: {out / SUMMARY}")
        return int(summary.count("failed") > 0)
    picture = out.with_suffix(".png") if plot is True else Path(plot) if plot else None
    findings, tiers = predict_file(
        predictor, inputs[0], out, picture, options.video, force, clips, poses
    )
    where = f"{out}, tier {', '.join(map(repr, tiers))}" if tiers else out
    print(f"{where}: {findings.describe()}")
    return 0
