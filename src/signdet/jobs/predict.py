"""Predicting for one input, into one file."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.core.errors import SigndetError, some
from signdet.formats.arrays import file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.elan import read_eaf
from signdet.formats.elan_writing import open_for_writing, write_tier
from signdet.formats.video import is_video
from signdet.inference.inputs import name_of, run_files
from signdet.inference.outputs import Prediction, output_kind
from signdet.runs.run import Run
from signdet.system.outputs import Outputs, Writer

if TYPE_CHECKING:
    from signdet.inference.detector import Detector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predictor:
    """A run, and how to read the inputs. The model is loaded late, so that refusals come fast."""

    run: Run
    load: Callable[[], "Detector"]
    fps: float | None = None
    crop: str = ""

    @cached_property
    def detector(self) -> "Detector":
        detector = self.load()
        if detector.recipe.synthetic:
            log.warning(
                "This run was trained on synthetic data, and knows nothing of real signing."
            )
        return detector

    def check(self, sources: Collection[Path], alone: bool) -> None:
        Crop.parse(self.crop, "--crop")
        if self.fps is not None and not any(_takes_fps(source, alone) for source in sources):
            raise SigndetError(
                "--fps is for OpenPose folders, for arrays of features, or for a .pose file that "
                "is the only input. Leave it out."
            )

    def __call__(self, source: Path, alone: bool) -> Prediction:
        fps = self.fps if _takes_fps(source, alone) else None
        return self.detector.predict(source, fps, self.crop)


def _takes_fps(source: Path, alone: bool) -> bool:
    """Among many inputs, --fps is for those that store no rate. A .pose file keeps its own."""
    has_no_rate = source.is_dir() or is_array_file(file_and_key(source)[0])
    return has_no_rate or (alone and source.suffix.lower() == ".pose")


@dataclass(frozen=True)
class Destination:
    """Where one input's prediction goes. Either file may be left out."""

    source: Path
    out: Path | None
    picture: Path | None
    outputs: Outputs
    video: Path | None = None  # the one that the poses are from

    @property
    def _eaf(self) -> Path | None:
        return self.out if self.out and output_kind(self.out) == "eaf" else None

    @property
    def _stems(self) -> list[str]:
        return [name_of(self.video or self.source)]

    def check(self) -> None:
        if self.picture:
            from signdet.report.plots import kind_of

            kind_of(self.picture)
        self.outputs.check(None if self._eaf else self.out, self.picture)
        if self._eaf:
            open_for_writing(self._eaf, self._stems, self.outputs.force)

    def write(self, prediction: Prediction, title: str) -> str:
        """Returns the name of the ELAN tier, if there is one."""
        writers: dict[Path, Writer] = {}
        if self.picture:
            from signdet.report.plots import kind_of, render

            drawn = render(prediction.plot(title), kind_of(self.picture))
            writers[self.picture] = partial(Path.write_bytes, data=drawn)
        tier = ""
        if self._eaf:
            segments, video = prediction.rounded_segments, prediction.video
            tier = write_tier(self._eaf, segments, video, self._stems, self.outputs.force)
        elif self.out and output_kind(self.out) == "csv":
            writers[self.out] = partial(prediction.write_csv, recording=name_of(self.source))
        elif self.out:
            writers[self.out] = prediction.write_json
        self.outputs.write(writers)
        return tier


def predict_file(
    predictor: Predictor,
    source: Path,
    out: Path,
    picture: Path | None = None,
    video: Path | None = None,
    force: bool = False,
) -> tuple[Prediction, str]:
    """The prediction, and the name of its tier if `out` is an ELAN file."""
    inputs = [file_and_key(source)[0], *run_files(predictor.run.folder)]
    if not inputs[0].exists():
        raise SigndetError(f"{source}: no such file or folder. Check the path.")
    if source.is_dir():
        inputs += source.glob("*_keypoints.json")
    predictor.check([source], alone=True)
    outputs = Outputs("predict", force, named=[out, picture], inputs=inputs, renew=False)
    destination = Destination(source, out, picture, outputs, video)
    if video:
        _check_video(video, out)
    destination.check()
    prediction = predictor(source, alone=True)
    prediction = replace(prediction, video=video or prediction.video)
    tier = destination.write(prediction, name_of(source))
    if tier and not read_eaf(out).media:
        log.warning("%s links to no video. Name one with --video.", out)
    return prediction, tier


def _check_video(video: Path, out: Path) -> None:
    if output_kind(out) != "eaf":
        raise SigndetError(f"{out}: cannot link to a video, as an .eaf can. Leave --video out.")
    if not is_video(video):
        raise SigndetError(f"{video}: is no video. Check the path.")
    linked = [link.name for link in read_eaf(out).videos] if out.exists() else []
    if linked and video.stem not in (Path(name).stem for name in linked):
        raise SigndetError(
            f"{out}: links to {some(linked)}, not to {video.name}. Give one of those as --video, "
            "or link this one in ELAN."
        )
