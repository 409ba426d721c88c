"""Predicting for one input, and writing its output, plots, clips and poses."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.corpora.base import Media
from signdet.formats.crop import Crop
from signdet.formats.elan import read_eaf
from signdet.formats.elan_writing import link_to, open_for_writing, with_tiers, write_tiers
from signdet.formats.video import Video, is_video
from signdet.inference.detector import Detector
from signdet.inference.inputs import (
    existing_file,
    inputs_for_fps,
    is_read_as_video,
    name_of,
    origin_of,
    run_files,
)
from signdet.inference.prediction import Prediction, Span, with_person
from signdet.inference.video_files import Clips, SavedPoses
from signdet.poses.estimation import EstimatedPoses
from signdet.system.files import File, fingerprint, printable
from signdet.system.output_record import Entry, Origin, digest_if_there, entry_of, has_record
from signdet.system.outputs import Outputs, Writer, refuse_unwritable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What one command asks for each of its inputs."""

    detector: Detector
    crop: str = ""
    everybody: bool = False  # whether each person in the picture gets a result
    force: bool = False
    clips: Path | None = None  # the folder for them
    poses: Path | None = None  # likewise

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.clips, self.poses) if folder]

    def check(self, paths: Collection[Path]) -> None:
        Crop.parse(self.crop, "--crop")
        for folder in self.folders:
            refuse_unwritable(folder / "any file")
        videos = (Media(video=Video(path)) for path in paths if is_read_as_video(path))
        sources = map(self.detector.extractor.source, videos)
        if self.poses and not any(isinstance(one, EstimatedPoses) for one in sources):
            raise SigndetError("--save-poses is for a pose model on video. Leave it out.")


@dataclass(frozen=True)
class Row:
    """An input's row in a folder's summary. The record of outputs keeps it with the output."""

    recording: str
    input: str  # its path, as the user gave it
    status: str = "done"  # or skipped, kept or failed
    error: str = ""
    seconds: float = 0.0
    signing_seconds: float = 0.0
    nobody_seconds: float = 0.0
    spans: Sequence[Span] = ()
    settings: str = ""  # a hash of all that decides the result, except for `everybody`
    everybody: bool = False
    tiers: Mapping[str, str] = field(default_factory=dict)  # in an ELAN file, with their signatures

    @classmethod
    def of(cls, entry: Entry) -> "Row | None":
        stored = entry.details.get("row")
        return (
            cls(**stored | {"spans": [Span(*one) for one in stored["spans"]]}) if stored else None
        )

    def details(self) -> dict[str, Any]:
        return {"row": vars(self)}


def predict_file(
    request: Request,
    path: Path,
    out: Path,
    plot: File | bool,
    fps: float | None,
    video: Path | None,
) -> Prediction:
    """For one input, whose output the user has named."""
    existing_file(path)
    request.check([path])
    inputs_for_fps([path], fps, alone=True)
    if isinstance(plot, bool):
        picture, named = out.with_suffix(".png") if plot else None, [out]
    else:
        picture, named = Path(plot), [out, Path(plot)]
    prediction, _ = Job(request, path, name_of(path), out, picture, fps, video, named).run()
    if prediction.tiers and not read_eaf(out).media:
        log.warning("%s links to no video. Name one with --video.", out)
    return prediction


@dataclass(frozen=True)
class Job:
    """One input, and the files that its prediction goes to."""

    request: Request
    path: Path
    name: str  # of the recording; in a folder, it may begin with subfolders
    out: Path
    picture: Path | None = None
    fps: float | None = None
    video: Path | None = None  # the video that the input shows, if the user has said so
    named: Sequence[Path] = ()  # the outputs whose names the user gave; none in a folder

    def run(self) -> tuple[Prediction, Row]:
        """The output is written last and old clips go after it, so a failure loses nothing."""
        self._check()
        prediction = self._predict(self.request.everybody)
        if self._poses:
            self._poses.save(prediction)
        spans = self._clips.cut(prediction.spans) if self._clips else prediction.spans
        row = self._write(prediction, spans)
        if self._clips and self.request.force:
            self._clips.remove_all_but(spans)
        return replace(prediction, tiers=list(row.tiers)), row

    def add_missing(self, row: Row) -> Row:
        """For an input that is done: add the plots, poses and clips that it lacks."""
        lacks_poses = self._poses is not None and not self._poses.own
        drawn = entry_of(self.picture) if self.picture else None
        lacks_plots = self.picture and not (drawn and drawn.details == self._plot_details)
        if lacks_poses or lacks_plots:
            prediction = self._predict(row.everybody)
            if self._poses and lacks_poses:
                self._poses.save(prediction)
            if lacks_plots:
                plots = self._plots(prediction)
                self._outputs.write(plots, dict.fromkeys(plots, self._plot_details))
        spans = self._clips.cut(row.spans) if self._clips else row.spans
        return replace(row, input=str(self.path), spans=spans)

    @cached_property
    def origin(self) -> Origin:
        return origin_of(self.path)

    @cached_property
    def settings(self) -> str:
        detector = self.request.detector
        segments = asdict(detector.recipe.segmenter), detector.padding
        return fingerprint([detector.fingerprint, segments, self.fps, self._crop])

    @property
    def is_eaf(self) -> bool:
        return self.out.suffix.lower() == ".eaf"

    def _check(self) -> None:
        """Refuse before the work all that can be known before it."""
        if self.video and not (self.is_eaf or self.request.clips):
            raise SigndetError(
                f"{self.out}: cannot link to a video, as an .eaf can. Leave --video out."
            )
        if self.picture:
            from signdet.report.plots import kind_of

            kind_of(self.picture)
        if self.is_eaf:
            open_for_writing(self.out, [self._linked_stem], self.request.force)
        else:
            replace(self._outputs, renew=False).check(self.out)
        self._outputs.check(self.picture)
        if self.named and self.request.clips and not self._clips:
            raise SigndetError(f"{self.path}: has no pictures to cut. Name its video with --video.")

    def _predict(self, everybody: bool) -> Prediction:
        detector = self.request.detector
        predict = detector.predict_people if everybody else detector.predict
        return predict(self.path, self.fps, self.request.crop)

    def _write(self, prediction: Prediction, spans: Sequence[Span]) -> Row:
        numbers = prediction.seconds, prediction.signing_seconds, prediction.nobody_seconds
        settings = self.settings, self.request.everybody
        row = Row(self.name, str(self.path), "done", "", *numbers, spans, *settings)
        outputs, writers = self._outputs, self._plots(prediction)
        details: dict[Path, Any] = dict.fromkeys(writers, self._plot_details)

        if self.is_eaf:
            tiers, force = prediction.to_tiers(), self.request.force
            arguments = self.out, tiers, self._footage, [self._linked_stem], force
            if self.named and not has_record(self.out.parent):
                # Outside a folder of predictions, the signatures in the file are record enough.
                outputs.write(writers, details)
                return replace(row, tiers=dict.fromkeys(write_tiers(*arguments), ""))
            outputs = replace(outputs, extended={self.out: digest_if_there(self.out)})
            content, signatures = with_tiers(*arguments)
            row = replace(row, tiers=signatures)
            writers[self.out] = partial(Path.write_bytes, data=content)
            if not self.named and list(signatures) != list(tiers):
                log.info("%s: the new tier is %s.", self.out, some(map(repr, signatures)))
        elif self.out.suffix.lower() == ".csv":
            recording = printable(name_of(self.path))
            writers[self.out] = partial(prediction.write_csv, recording=recording)
        else:
            writers[self.out] = prediction.write_json
        outputs.write(writers, details | {self.out: row.details()})
        return row

    def _plots(self, prediction: Prediction) -> dict[Path, Writer]:
        """The timeline, and beside it one for each person."""
        if self.picture is None:
            return {}
        from signdet.report.plots import kind_of, render

        writers: dict[Path, Writer] = {}
        for person, one in {"": prediction, **prediction.by_person}.items():
            path = self.picture.with_stem(with_person(self.picture.stem, person))
            figure = one.plot(printable(with_person(self.name, person, ", ")))
            writers[path] = partial(Path.write_bytes, data=render(figure, kind_of(path)))
        return writers

    @property
    def _plot_details(self) -> dict[str, str]:
        return {"settings": self.settings}

    @cached_property
    def _outputs(self) -> Outputs:
        inputs = [existing_file(self.path), *run_files(self.request.detector.run.folder)]
        if self.path.is_dir():
            inputs += self.path.glob("*_keypoints.json")
        renew = not self.named  # in a folder, plots follow their output without being asked
        return Outputs("predict", self.request.force, self.named, inputs, renew, self.origin)

    @cached_property
    def _linked_stem(self) -> str:
        """The name under which the ELAN file links the input's video."""
        if self.video is None:
            return link_to(self.out, self.path, name_of(self.path), is_read_as_video(self.path))
        linked = [link.name for link in read_eaf(self.out).videos] if self.out.exists() else []
        if not (linked or is_video(self.video)):
            raise SigndetError(f"{self.video}: is no video. Check the path.")
        if linked and self.video.stem not in (Path(name).stem for name in linked):
            raise SigndetError(
                f"{self.out}: links to {some(linked)}, not to {self.video.name}. Give one of those "
                "as --video, or link this one in ELAN."
            )
        return self.video.stem

    @property
    def _crop(self) -> Crop | None:
        return Crop.parse(self.request.crop, "--crop")

    @property
    def _footage(self) -> Path | None:
        """The video file that shows the input. For an ELAN file, --video may be a mere name."""
        if self.video and is_video(self.video):
            return self.video
        if self.video and not self.is_eaf:
            raise SigndetError(f"{self.video}: is no video. Check the path.")
        return self.path if is_read_as_video(self.path) else None

    @cached_property
    def _clips(self) -> Clips | None:
        if self.request.clips is None or self._footage is None:
            return None
        video = Video(self._footage, self._crop)
        return Clips(self.request.clips, self.name, video, self._part_of(video), self.request.force)

    @cached_property
    def _poses(self) -> SavedPoses | None:
        if self.request.poses is None or not is_read_as_video(self.path):
            return None
        video, force = Video(self.path, self._crop), self.request.force
        return SavedPoses(self.request.poses, self.name, video, self._part_of(video), force)

    def _part_of(self, video: Video) -> Origin:
        """The left and the right half of a video each keep their own clips and poses."""
        digests = self.origin.digest, origin_of(video.path).digest
        return Origin(self.origin.path, fingerprint([*digests, video.crop], 32))
