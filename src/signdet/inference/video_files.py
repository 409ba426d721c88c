"""The clips that are cut from a video, and the poses that are saved from it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path

from signdet.core.timeline import frames_in
from signdet.formats.crop import Crop
from signdet.formats.video import Video, write_mp4
from signdet.inference.prediction import Prediction, Span, with_person
from signdet.poses.pose_file import write_pose
from signdet.system.files import fingerprint
from signdet.system.output_record import Origin, entries_in
from signdet.system.outputs import Outputs, Writer


@dataclass(frozen=True)
class _VideoFiles:
    """One video's files, in a folder that other videos and other commands may use too."""

    folder: Path
    name: str  # of the recording
    video: Video
    origin: Origin  # each crop of a video has another digest
    force: bool

    ending = re.compile("")  # what follows the stem in a file's name

    @cached_property
    def own(self) -> set[Path]:
        """The files that this video has there already, edited or not."""
        return {path for path, is_own in self._files(self._stem) if is_own}

    @cached_property
    def _stem(self) -> Path:
        """The recording's name, with a hash if another video has files under that name."""
        plain = self.folder / self.name
        hashed = self.folder / f"{self.name}-{fingerprint(self.origin.digest, 6)}"
        taken = not all(is_own for _, is_own in self._files(plain))
        return hashed if taken or any(is_own for _, is_own in self._files(hashed)) else plain

    def _files(self, stem: Path) -> Iterator[tuple[Path, bool]]:
        for separator in "._":  # or the stem 1 would read the entries of 10, 100 and so on
            for path, entry in entries_in(stem.parent, stem.name + separator).items():
                if entry.origin and self.ending.fullmatch(path.name.removeprefix(stem.name)):
                    yield path, entry.origin.digest == self.origin.digest

    def _path(self, person: str, ending: str) -> Path:
        return self._stem.with_name(with_person(self._stem.name, person) + ending)

    @property
    def _outputs(self) -> Outputs:
        return Outputs("predict", self.force, inputs=[self.video.path], origin=self.origin)


class SavedPoses(_VideoFiles):
    ending = re.compile(r"(_person-\d+)?\.pose")

    def save(self, prediction: Prediction) -> None:
        size = self.video.size()
        writers = {
            self._path(person, ".pose"): partial(write_pose, poses=one.poses, size=size)
            for person, one in prediction.by_person.items()
            if one.poses
        }
        self._outputs.write(writers)


class Clips(_VideoFiles):
    ending = re.compile(r"(_person-\d+)?_\d{8}-\d{8}\.mp4")

    def cut(self, spans: Sequence[Span]) -> list[Span]:
        """The spans with their clips. Without `force`, a clip that is there is not cut again."""
        spans = [span._replace(clip=str(self._path_of(span))) for span in spans]
        wanted = [span for span in spans if self.force or Path(span.clip) not in self.own]
        self._outputs.check(*(Path(span.clip) for span in wanted))
        writers: dict[Path, Writer] = {}
        for (_, box), group in groupby(wanted, lambda span: (span.person, span.box)):
            writers |= self._writers(list(group), self._cropped(box) if box else self.video)
        self._outputs.write(writers)
        return spans

    def remove_all_but(self, spans: Sequence[Span]) -> None:
        """Remove the video's earlier clips, unless they were edited."""
        self._outputs.remove(self.own - {Path(span.clip) for span in spans})

    def _path_of(self, span: Span) -> Path:
        """Named by its start and end in milliseconds, so that a video's clips sort by time."""
        return self._path(span.person, f"_{span.start * 1000:08.0f}-{span.end * 1000:08.0f}.mp4")

    def _writers(self, spans: Sequence[Span], video: Video) -> dict[Path, Writer]:
        """They share one pass over the video, so they must run in this order."""
        fps = video.timing().fps
        ranges = [frames_in(span.start, span.end, fps) for span in spans]
        ranges = [(first, max(stop, first + 1)) for first, stop in ranges]
        pictures = video.frames(fps, ranges)
        return {
            Path(span.clip): partial(write_mp4, pictures=islice(pictures, stop - first), fps=fps)
            for span, (first, stop) in zip(spans, ranges, strict=True)
        }

    def _cropped(self, box: Sequence[int]) -> Video:
        """OpenPose does not say where the picture ends, so its boxes may reach past that."""
        x, y, width, height = box
        right, bottom = Video(self.video.path).size()
        return Video(self.video.path, Crop(x, y, min(width, right - x), min(height, bottom - y)))
