"""Predicting for one input, into one file."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.core.errors import SigndetError, some
from signdet.formats.arrays import file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.elan import read_eaf
from signdet.formats.elan_writing import open_for_writing, write_tiers
from signdet.formats.video import Video, is_video
from signdet.inference.findings import Findings
from signdet.inference.inputs import name_of, run_files
from signdet.inference.outputs import output_kind
from signdet.inference.segmenting import Segmenting
from signdet.jobs.clips import Clips
from signdet.jobs.saved_poses import SavedPoses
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
    everybody: bool = False  # whether each person in the picture gets a result
    segmenting: Segmenting = field(default_factory=Segmenting)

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

    def __call__(self, source: Path, alone: bool) -> Findings:
        detector, fps = self.detector, self.fps if _takes_fps(source, alone) else None
        if self.everybody:
            findings = detector.predict_people(source, fps, self.crop)
        else:
            findings = Findings(detector.predict(source, fps, self.crop))
        return findings.map(partial(self.segmenting, segmenter=detector.recipe.segmenter))

    def video(self, path: Path) -> Video:
        return Video(path, Crop.parse(self.crop, "--crop"))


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
    redo: bool = False  # whether an ELAN file may have our tiers, from a run that was stopped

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
            open_for_writing(self._eaf, self._stems, self.outputs.force or self.redo)

    def write(self, findings: Findings, title: str) -> list[str]:
        """Returns the names of the ELAN tiers, if there are any."""
        writers: dict[Path, Writer] = {}
        if self.picture:
            from signdet.report.plots import kind_of, render

            for path, figure in findings.plots(self.picture, title).items():
                writers[path] = partial(Path.write_bytes, data=render(figure, kind_of(path)))
        tiers = []
        if self._eaf:
            video, force = self.video or findings.whole.video, self.outputs.force or self.redo
            tiers = write_tiers(self._eaf, findings.tiers, video, self._stems, force)
        elif self.out and output_kind(self.out) == "csv":
            writers[self.out] = partial(findings.write_csv, recording=name_of(self.source))
        elif self.out:
            writers[self.out] = findings.write_json
        self.outputs.write(writers)
        return tiers


def predict_file(
    predictor: Predictor,
    source: Path,
    out: Path,
    picture: Path | None = None,
    video: Path | None = None,
    force: bool = False,
    clips: Clips | None = None,
    poses: SavedPoses | None = None,
) -> tuple[Findings, list[str]]:
    """What was found, and the names of its tiers if `out` is an ELAN file."""
    inputs = [file_and_key(source)[0], *run_files(predictor.run.folder)]
    if not inputs[0].exists():
        raise SigndetError(f"{source}: no such file or folder. Check the path.")
    if source.is_dir():
        inputs += source.glob("*_keypoints.json")
    predictor.check([source], alone=True)
    outputs = Outputs("predict", force, named=[out, picture], inputs=inputs, renew=False)
    destination = Destination(source, out, picture, outputs, video)
    if video:
        _check_video(video, out, clips)
    if clips:
        if not (video or is_video(source)):
            raise SigndetError(f"{source}: has no pictures to cut. Name its video with --video.")
        clips.check()
    destination.check()
    if poses:
        poses.check([source], predictor.detector.extractor)
    findings = predictor(source, alone=True)
    tiers = destination.write(findings, name_of(source))
    if tiers and not read_eaf(out).media:
        log.warning("%s links to no video. Name one with --video.", out)
    if poses:
        poses.write(name_of(source), predictor.video(source), findings)
    if clips:
        clips.cut(name_of(source), predictor.video(video or source), findings.spans)
    return findings, tiers


def _check_video(video: Path, out: Path, clips: Clips | None) -> None:
    is_eaf = output_kind(out) == "eaf"
    if not (is_eaf or clips):
        raise SigndetError(f"{out}: cannot link to a video, as an .eaf can. Leave --video out.")
    if not is_video(video):
        raise SigndetError(f"{video}: is no video. Check the path.")
    linked = [link.name for link in read_eaf(out).videos] if is_eaf and out.exists() else []
    if linked and video.stem not in (Path(name).stem for name in linked):
        raise SigndetError(
            f"{out}: links to {some(linked)}, not to {video.name}. Give one of those as --video, "
            "or link this one in ELAN."
        )
