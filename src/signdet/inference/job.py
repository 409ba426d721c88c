"""Predicting for one input, and writing its output, plots, clips and poses."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.timeline import frames_in
from signdet.corpora.base import Media
from signdet.formats.crop import Crop, PersonBox
from signdet.formats.elan import read_eaf
from signdet.formats.elan_writing import has_tiers, link_to, with_tiers
from signdet.formats.video import Video, is_video, write_mp4
from signdet.inference.decisions import REJECTED, Decisions
from signdet.inference.detector import Detector, box_of
from signdet.inference.inputs import (
    existing_file,
    is_read_as_video,
    media_of,
    name_of,
    origin_of,
    run_files,
)
from signdet.inference.prediction import Prediction, Row, Span, with_person
from signdet.poses.estimation import EstimatedPoses
from signdet.poses.people import Person
from signdet.poses.pose_file import write_pose
from signdet.system.files import fingerprint, printable
from signdet.system.outputs import (
    Origin,
    Outputs,
    Writer,
    entries_in,
    entry_of,
    open_record,
    refuse_unwritable,
)

log = logging.getLogger(__name__)

_AFTER_STEM = re.compile(r"(_person-\d+)?(\.pose|_\d{8}-\d{8}\.mp4)")  # of poses and clips


@dataclass(frozen=True)
class Request:
    """What one command asks for each of its inputs."""

    detector: Detector
    crop: str
    everybody: bool  # whether each person in the picture gets a result
    force: bool
    clips: Path | None  # the folder for them
    poses: Path | None  # likewise
    decisions: Decisions
    skeleton: str
    picture_size: str

    def check(self, paths: Iterable[Path]) -> None:
        if isinstance(Crop.parse(self.crop, "--crop"), PersonBox):
            raise SigndetError("--crop takes a part of the picture. For people, use --people all.")
        for folder in filter(None, (self.clips, self.poses)):
            refuse_unwritable(folder / "any file")
        if self.poses and not self.to_estimate(paths):
            raise SigndetError("--save-poses is for a pose model on video. Leave it out.")

    def to_estimate(self, paths: Iterable[Path]) -> list[EstimatedPoses]:
        """The poses of those inputs that are videos, if the detector takes poses."""
        crop = Crop.parse(self.crop, "--crop")
        videos = (Media(video=Video(path, crop)) for path in paths if is_read_as_video(path))
        sources = map(self.detector.extractor.source, videos)
        return [source for source in sources if isinstance(source, EstimatedPoses)]


class Job:
    """One input, and the files that its prediction goes to."""

    def __init__(
        self,
        request: Request,
        path: Path,
        name: str,  # of the recording; in a folder, it may begin with subfolders
        out: Path,
        picture: Path | None,
        fps: float | None,
        video: Path | None = None,  # the video that the input shows, if the user has said so
        named: Sequence[Path] = (),  # the outputs whose names the user gave; none in a folder
    ) -> None:
        self.request, self.path, self.name = request, path, name
        self.out, self.picture, self.video, self.named = out, picture, video, named
        self.origin, self.is_eaf = origin_of(path), out.suffix.lower() == ".eaf"
        detector, self.crop = request.detector, Crop.parse(request.crop, "--crop")
        segments = asdict(detector.spec.segmenter), detector.padding
        layout = {"skeleton": request.skeleton, "picture_size": request.picture_size}
        self.settings = fingerprint([detector.fingerprint, segments, fps, self.crop, layout])
        self.options: dict[str, Any] = {"fps": fps, "crop": request.crop, **layout}  # of reading

        inputs = [existing_file(path), *run_files(detector.run.folder)]
        inputs += path.glob("*_keypoints.json")
        renew = not named  # in a folder, plots follow their output without being asked
        eaf = out if self.is_eaf else None
        self.outputs = Outputs("predict", request.force, named, inputs, renew, self.origin, eaf)
        own_video = path if is_read_as_video(path) else None
        # For an ELAN file, `video` may be a mere name.
        self.footage = video if video and is_video(video) else own_video
        self.clips = self._video_files(request.clips, self.footage)
        self.poses = self._video_files(request.poses, own_video)

    def run(self) -> tuple[Prediction, Row]:
        """The output is written last and old clips go after it, so a failure loses nothing."""
        self._check()
        prediction = self._predict(self.request.everybody)
        if self.poses:
            self.poses.save_poses(prediction)
        row = self._write(prediction, self._with_clips(self._row_of(prediction)))
        self._remove_old_clips(row)
        return replace(prediction, tiers=list(row.tiers)), row

    def skip(self) -> Row | None:
        """The row of an input that is done, once it has its plots, poses and clips; else None."""
        entry = None if self.request.force else entry_of(self.out)
        row = Row.of(entry)
        if not (entry and entry.origin and row):
            return None
        if self.is_eaf and not has_tiers(self.out, row.tiers):
            return None
        if entry.origin.path == self.origin.path and entry.origin != self.origin:
            raise SigndetError(f"{self.path}: has changed since {self.out} was made. Pass --force.")
        self.outputs.refuse_other_input(self.out)
        if row.settings != self.settings:
            raise SigndetError(
                f"{self.out}: was made with another run or other options. Pass --force to replace "
                "it, or choose another --out."
            )

        if self.poses and not self.poses.own(".pose"):
            self.poses.save_poses(self._predict(row.everybody))
        drawn = entry_of(self.picture) if self.picture else None
        if self.picture and not (drawn and drawn.details == self.settings):
            plots = self._plots(self._predict(row.everybody))
            self.outputs.write(plots, dict.fromkeys(plots, self.settings))
        completed = replace(self._with_clips(row), input=str(self.path))
        self._remove_old_clips(completed, row.clips)
        if completed != row or entry.origin != self.origin:
            with open_record(self.out.parent) as record:
                record.store(self.out, entry._replace(origin=self.origin, details=vars(completed)))
        return replace(completed, recording=self.name, status="skipped")

    def _check(self) -> None:
        """Refuse before the work all that can be known before it."""
        if self.video and not (self.is_eaf or self.request.clips):
            raise SigndetError(
                f"{self.out}: cannot link to a video, as an .eaf can. Leave --video out."
            )
        if self.picture:
            from signdet.report.plots import kind_of

            kind_of(self.picture)
        if self.video and not (is_video(self.video) or self._linked_videos):
            raise SigndetError(f"{self.video}: is no video. Check the path.")
        if self.is_eaf:
            with_tiers(self.out, {}, None, self._linked_stem, self.request.force)
        replace(self.outputs, renew=False).check(self.out)
        self.outputs.check(self.picture)
        if self.named and self.request.clips and not self.clips:
            raise SigndetError(f"{self.path}: has no pictures to cut. Name its video with --video.")

    def _predict(self, everybody: bool) -> Prediction:
        detector = self.request.detector
        predict = detector.predict_people if everybody else detector.predict
        return predict(self.path, **self.options)

    def _row_of(self, prediction: Prediction) -> Row:
        media = media_of(self.path, extractor=self.request.detector.extractor, **self.options)
        return Row(
            self.name,
            str(self.path),
            seconds=prediction.seconds,
            signing_seconds=prediction.signing_seconds,
            nobody_seconds=prediction.nobody_seconds,
            spans=prediction.spans,
            settings=self.settings,
            everybody=self.request.everybody,
            padding=prediction.padding,
            boxes={name: one.box or _box(one, media) for name, one in prediction.by_person.items()},
            kind="video" if media.video else "pose" if media.pose else "features",
            options={name: value for name, value in self.options.items() if value},
        )

    def _reviewed_spans(self, row: Row) -> list[Span]:
        lanes = self.request.decisions.lanes([(self.origin, row)])
        return [span for lane in lanes for span in lane.spans]

    def _with_clips(self, row: Row) -> Row:
        if not self.clips:
            return row
        spans = [span for span in self._reviewed_spans(row) if span.decision != REJECTED]
        return replace(row, clips=self.clips.cut(spans))

    def _remove_old_clips(self, row: Row, earlier: Iterable[str] = ()) -> None:
        if self.clips:
            endings = [span.clip_ending for span in (*row.spans, *self._reviewed_spans(row))]
            self.clips.remove_clips([*earlier, *endings], but=row.clips)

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

    def _write(self, prediction: Prediction, row: Row) -> Row:
        plots = self._plots(prediction)
        write: Writer = prediction.write_json
        signatures: dict[str, str] = {}
        if self.is_eaf:
            tiers, stem = prediction.to_tiers(), self._linked_stem
            data, signatures = with_tiers(self.out, tiers, self.footage, stem, self.request.force)
            write = partial(Path.write_bytes, data=data)
            if not self.named and list(signatures) != list(tiers):
                log.info("%s: the new tier is %s.", self.out, some(map(repr, signatures)))
            if self.named and not (self.footage or self._linked_videos):
                log.warning("%s links to no video. Name one with --video.", self.out)
        elif self.out.suffix.lower() == ".csv":
            write = partial(prediction.write_csv, recording=printable(name_of(self.path)))
        row = replace(row, tiers=signatures)
        details = dict.fromkeys(plots, self.settings) | {self.out: vars(row)}
        self.outputs.write(plots | {self.out: write}, details)
        return row

    @cached_property
    def _linked_videos(self) -> list[str]:
        is_there = self.is_eaf and self.out.exists()
        return [link.name for link in read_eaf(self.out).videos] if is_there else []

    @cached_property
    def _linked_stem(self) -> str:
        """The name under which the ELAN file links the input's video."""
        if self.video is None:
            return link_to(self.out, self.path, name_of(self.path), is_read_as_video(self.path))
        linked = self._linked_videos
        if linked and self.video.stem not in (Path(name).stem for name in linked):
            raise SigndetError(
                f"{self.out}: links to {some(linked)}, not to {self.video.name}. Give one of those "
                "as --video, or link this one in ELAN."
            )
        return self.video.stem

    def _video_files(self, folder: Path | None, video: Path | None) -> "VideoFiles | None":
        if folder is None or video is None:
            return None
        # The left and the right half of a video each keep their own clips and poses.
        digest = fingerprint([self.origin.digest, origin_of(video).digest, self.crop], 32)
        origin = Origin(self.origin.path, digest)
        return VideoFiles(folder / self.name, Video(video, self.crop), origin, self.request.force)


def _box(alone: Prediction, media: Media) -> Sequence[int] | None:
    """Around the only person. For a picture model it is the crop, if there is one."""
    if alone.poses and (person := Person(alone.poses)).is_there:
        return box_of(person, media)
    if media.video and (region := media.video.region()):
        return *region[:2], *media.video.size()
    return None


class VideoFiles:
    """One video's clips and saved poses, in a folder that other videos may use too.

    Their names begin with `stem`, and a hash follows it if another video has files under that name.
    """

    def __init__(self, stem: Path, video: Video, origin: Origin, force: bool) -> None:
        self._video, self._digest, self._force = video, origin.digest, force
        self._outputs = Outputs("predict", force, inputs=[video.path], origin=origin)
        hashed = stem.with_name(f"{stem.name}-{fingerprint(origin.digest, 6)}")
        taken = not all(self._files(stem).values())
        self._stem = hashed if taken or any(self._files(hashed).values()) else stem

    def own(self, suffix: str) -> set[Path]:
        """The files that this video has there already, edited or not."""
        files = self._files(self._stem).items()
        return {path for path, is_own in files if is_own and path.suffix == suffix}

    def save_poses(self, prediction: Prediction) -> None:
        size = self._video.size()
        writers = {
            self._path(with_person("", person) + ".pose"): partial(
                write_pose, poses=one.poses, size=size
            )
            for person, one in prediction.by_person.items()
            if one.poses
        }
        self._outputs.write(writers)

    def cut(self, spans: Sequence[Span]) -> dict[str, str]:
        """The clips by their endings. Without `force`, a clip that is there is not cut again."""
        paths = {span.clip_ending: self._path(span.clip_ending) for span in spans}
        done = set() if self._force else self.own(".mp4")
        wanted = [span for span in spans if paths[span.clip_ending] not in done]
        self._outputs.check(*(paths[span.clip_ending] for span in wanted))
        writers: dict[Path, Writer] = {}
        for (_, box), group in groupby(wanted, lambda span: (span.person, span.box)):
            for one_pass in _without_overlaps(group):
                writers |= self._writers(one_pass, self._cropped(box) if box else self._video)
        self._outputs.write(writers)
        return {ending: str(path) for ending, path in paths.items()}

    def remove_clips(self, endings: Iterable[str], but: Iterable[str]) -> None:
        """Remove these clips, or with `force` all of the video's. Edited ones stay."""
        clips = self.own(".mp4") if self._force else set(map(self._path, endings))
        self._outputs.remove(clips - set(map(self._path, but)))

    def _writers(self, spans: Sequence[Span], video: Video) -> dict[Path, Writer]:
        """They share one pass over the video, so they must run in this order."""
        fps = video.timing().fps
        ranges = [frames_in(span.start, span.end, fps) for span in spans]
        ranges = [(first, max(stop, first + 1)) for first, stop in ranges]
        pictures, write = video.frames(fps, ranges), partial(write_mp4, fps=fps)
        return {
            self._path(span.clip_ending): partial(write, pictures=islice(pictures, stop - first))
            for span, (first, stop) in zip(spans, ranges, strict=True)
        }

    def _files(self, stem: Path) -> dict[Path, bool]:
        """The clips and poses with this stem, and whether each is this video's."""
        return {
            path: entry.origin.digest == self._digest
            for separator in "._"  # or the stem 1 would read the entries of 10, 100 and so on
            for path, entry in entries_in(stem.parent, stem.name + separator).items()
            if entry.origin and _AFTER_STEM.fullmatch(path.name.removeprefix(stem.name))
        }

    def _path(self, ending: str) -> Path:
        return self._stem.with_name(self._stem.name + ending)

    def _cropped(self, box: Sequence[int]) -> Video:
        """OpenPose does not say where the picture ends, so its boxes may reach past that."""
        x, y, width, height = box
        right, bottom = Video(self._video.path).size()
        return Video(self._video.path, Crop(x, y, min(width, right - x), min(height, bottom - y)))


def _without_overlaps(spans: Iterable[Span]) -> list[list[Span]]:
    """A pass over a video cannot go back, and padding can make a reviewer's spans overlap."""
    passes: list[list[Span]] = []
    for span in spans:
        if fitting := next((one for one in passes if one[-1].end <= span.start), None):
            fitting.append(span)
        else:
            passes.append([span])
    return passes
