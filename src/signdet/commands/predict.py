"""`signdet predict`, and `signdet.load` for the detector itself."""

import logging
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from annotated_types import Interval

from signdet.commands.options import parse
from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SECONDS
from signdet.core.validation import Share, check_arguments
from signdet.system.files import File, optional_path, printable
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.inference.detector import Detector
    from signdet.inference.folder import Summary
    from signdet.inference.prediction import Prediction

log = logging.getLogger(__name__)

Format = Literal["json", "csv", "eaf"]
Seconds = Annotated[float, Interval(ge=0, le=MAX_SECONDS)]


@restoring_environment()
def load(
    run: File,
    *,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Detector":
    """The detector in a run folder, or `builtin`.

    No code comes from the folder. A model or extractor that is not signdet's own is imported only
    if `trust` names it, from `config_dir` if it is not installed. `weights` is a folder with a
    picture backbone's weights, where they are not to come from huggingface.co.
    """
    from signdet.runs.run import Run

    finished = Run.open_finished(run)  # a wrong folder is refused before the slow imports
    from signdet.inference.detector import Detector

    with importing_from(config_dir):
        return Detector.of(finished, [trust] if isinstance(trust, str) else trust, weights)


@restoring_environment()
def predict(
    run: File,
    inputs: File | Sequence[File],
    *,
    out: File,
    format: Format | None = None,
    fps: float | None = None,
    crop: str = "",
    skeleton: str = "",
    picture_size: str = "",
    people: Literal["all"] | None = None,
    video: File | None = None,
    clips: File | None = None,
    save_poses: File | None = None,
    threshold: Share | None = None,
    min_pause: Seconds | None = None,
    min_signing: Seconds | None = None,
    padding: Seconds = 0.0,
    plot: File | bool = False,
    force: bool = False,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Prediction | Summary":
    """Find signing in videos, poses, keypoints, arrays of features, or folders of them.

    For one input, --out is a .json, .csv or .eaf file. An .eaf that exists gains a tier.
    For many it is a folder, which also gets a summary.csv and a spans.csv. What is done is
    skipped, and a bad file does not stop the others. Check the result with `signdet review`.

    Args:
        run (RUN): builtin, or the folder of a trained detector
        inputs (INPUT): files or folders
        out (PATH): the file or the folder for the output
        format: of the outputs in a folder; default json
        fps: the rate of keypoints, OpenPose folders, arrays of features, or one .pose file
        crop: left, right, top, bottom or 'x y width height'
        skeleton: the layout of keypoints, where their shape leaves doubt, such as mediapipe-75
        picture_size (WxH): for keypoints, the size of their picture, such as 1280x720
        people: give each person in the picture a result
        video: the video that one input shows, for an .eaf or for --clips
        clips (DIR): cut the signing out of the videos
        save_poses (DIR): keep the videos' poses as .pose files
        threshold (P): the least probability that counts as signing
        min_pause (SECONDS): a shorter pause counts as signing
        min_signing (SECONDS): shorter signing is dropped
        padding (SECONDS): added before and after each segment
        plot (FILE): draw the timeline; default: a PNG beside the output
        force: replace earlier outputs; in an .eaf, only the predicted tiers
        trust (MODULE.CLASS): allow importing this model or extractor
        config_dir (DIR): the folder with that model's module
        weights (DIR): a picture backbone's weights

    Returns:
        The `Prediction` if `out` is a file, and a `Summary` if it is a folder.
    """
    choices = {"format": format, "people": people, "threshold": threshold, "padding": padding}
    check_arguments(predict, choices | {"min_pause": min_pause, "min_signing": min_signing})
    paths = [Path(one) for one in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    out, fps = Path(out), None if fps is None else float(fps)
    to_folder = _is_folder_output(paths, out, format)
    if to_folder and (video or not isinstance(plot, bool)):
        raise SigndetError("A folder as --out takes neither --video nor a file name after --plot.")

    from signdet.inference.decisions import Decisions
    from signdet.inference.folder import predict_folder
    from signdet.inference.inputs import existing_file, inputs_for_fps, name_of
    from signdet.inference.job import Job, Request

    with importing_from(config_dir):
        detector = load(run, trust=trust, weights=weights)
        if detector.spec.synthetic:
            log.warning(
                "This run was trained on synthetic data, and knows nothing of real signing."
            )
        detector = detector.with_segments(threshold, min_pause, min_signing, padding)
        folders = optional_path(clips), optional_path(save_poses)
        decisions = Decisions(out if to_folder else out.parent)
        request = Request(
            detector, crop, people == "all", force, *folders, decisions, skeleton, picture_size
        )
        if to_folder:
            return predict_folder(request, paths, out, format or "json", bool(plot), fps)

        existing_file(path := paths[0])
        request.check(paths)
        inputs_for_fps(paths, fps, alone=True)
        if isinstance(plot, bool):
            picture, named = out.with_suffix(".png") if plot else None, [out]
        else:
            picture, named = Path(plot), [out, Path(plot)]
        job = Job(request, path, name_of(path), out, picture, fps, optional_path(video), named)
        return job.run()[0]


def _is_folder_output(inputs: Sequence[Path], out: Path, format: Format | None) -> bool:
    """Refuses an `out` that fits neither the inputs nor the format."""
    from signdet.inference.inputs import is_folder_of_inputs

    if not inputs:
        raise SigndetError("There is no input. Name a file or a folder.")
    suffix = "" if out.is_dir() else out.suffix.lower()[1:]
    if len(inputs) > 1 or is_folder_of_inputs(inputs[0]):
        if suffix in get_args(Format):
            raise SigndetError(
                "Several inputs need a folder as --out, with --format for the kind of file."
            )
        return True
    if suffix and suffix not in get_args(Format):
        raise SigndetError(f"{out}: is no kind of output. End its name in .json, .csv or .eaf.")
    if suffix and format not in (None, suffix):
        raise SigndetError(f"{out}: does not end in .{format}. Leave --format out.")
    return not suffix


def main(arguments: Sequence[str]) -> int:
    options = parse("predict", predict, arguments)
    found = predict(**options)
    from signdet.inference.folder import Summary

    if isinstance(found, Summary):
        print(printable(f"{found.describe()}. Summary: {found.table}"))
        return 0 if found.ok else 1
    tiers = f", tier {', '.join(map(repr, found.tiers))}" if found.tiers else ""
    print(printable(f"{Path(options['out'])}{tiers}: {found.describe()}"))
    return 0
