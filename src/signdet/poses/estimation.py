"""Poses from video: only the points and the rate that are needed, and each video only once."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import h5py
import numpy as np

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.core.timeline import frames_in
from signdet.formats.crop import Crop
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.holistic import BODY, LAYOUTS, SHOULDER_ROWS, Estimator, FaceSearch
from signdet.poses.skeleton import HOLISTIC
from signdet.poses.tracking import WINDOW, require_alone
from signdet.system.cache import FileCache, user_cache
from signdet.system.files import fingerprint, locked, remove_partials
from signdet.system.workers import each

Outcome = TypeVar("Outcome")
_LONGEST_PART = 30.0  # seconds; fixed, so that no result depends on the number of cores


@dataclass(frozen=True)
class Frames:
    """All frames of a video, at its own rate."""

    video: Video
    fps: float
    length: int

    @classmethod
    def of(cls, video: Video) -> "Frames":
        timing = video.timing()
        return cls(video, timing.fps, frames_in(0, timing.duration, timing.fps)[1])

    def pictures(self, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        pictures = self.video.frames(self.fps, [(number, number + 1) for number in numbers])
        return zip(numbers, pictures, strict=True)

    def in_parts(self, work: Callable[[range], Outcome], title: str) -> Iterator[Outcome]:
        """The outcome for each range of frames, in the order in which they end."""
        count = math.ceil(self.length / self.fps / _LONGEST_PART)
        edges = (number * self.length // count for number in range(count + 1))
        parts = [range(first, stop) for first, stop in pairwise(edges)]
        return each(work, parts, title, unit="part") if count > 1 else map(work, parts)


_CHUNK_FRAMES = 64


def cached_poses(
    frames: Frames, layout: tuple[str, ...], how: object, write: Callable[[h5py.Dataset], bool]
) -> Poses:
    """If need be, `write` fills in all frames' points, and says whether others are there too."""
    video = frames.video
    with user_cache() as folder:
        key = fingerprint([__version__, FileCache(folder).digest(video.path), video.crop, how], 32)
        paths = {own: folder / f"{key}-{len(own)}.h5" for own in LAYOUTS if len(own) >= len(layout)}
        with locked(folder / f"{key}.lock"):
            for stored, path in paths.items():
                with suppress(OSError, KeyError):
                    return _opened(path, stored, layout, frames)
            remove_partials(paths[layout])
            with writing_hdf5(paths[layout]) as file:
                shape = frames.length, len(layout), 3
                chunks = min(frames.length, _CHUNK_FRAMES), *shape[1:]
                store = file.create_dataset("points", shape, "f4", chunks=chunks, fletcher32=True)
                file.attrs["crowded"] = write(store)
            return _opened(paths[layout], layout, layout, frames)


def _opened(path: Path, stored: Sequence[str], layout: tuple[str, ...], frames: Frames) -> Poses:
    """The file stays open, so it may be dropped from the cache meanwhile."""
    file, rows = open_hdf5(path), np.flatnonzero(np.isin(stored, layout))
    points = file["points"]
    path.touch()

    def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
        try:
            return np.take(points[first:stop], rows[list(columns)], axis=1)
        except OSError as error:
            path.unlink(missing_ok=True)
            raise SigndetError(f"{path}: was damaged, and is deleted. Start again.") from error

    about = str(frames.video.path), layout, frames.fps, frames.length
    return Poses(*about, read, from_mediapipe=True, crowded=bool(file.attrs["crowded"]))


_FEWEST_LOOKS = 6  # in a short video
_LONGEST_WAIT = 2.0  # seconds from one look to the next


class Look(NamedTuple):
    frame: int
    anybody: bool
    second_person: bool  # who is as large as the first
    other_face: bool  # of any size


class Lookout:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._faces: FaceSearch | None = None
        self.looks: list[Look] = []

    def look(self, frame: int, picture: np.ndarray, points: np.ndarray) -> None:
        self._faces = self._faces or FaceSearch()
        anybody, nose = bool(points.any()), points[0, :2]
        second = anybody and self._estimator.sees_second_person(picture, points)
        faces = self._faces(picture)
        other = any(not anybody or math.dist(face[:2], nose) > face.size for face in faces)
        self.looks.append(Look(frame, anybody, second, other))

    def close(self) -> None:
        if self._faces:
            self._faces.close()


def frames_between_looks(frames: Frames) -> float:
    return min(frames.length / _FEWEST_LOOKS, _LONGEST_WAIT * frames.fps)


def refuse_early(frames: Frames, part: Sequence[Look], step: int) -> None:
    """If the looks at one part are enough, whatever the rest of the video shows."""
    rate = frames.fps / step
    rest = [False] * math.ceil(WINDOW * rate)
    require_alone(frames.video.path, [look.second_person for look in part] + rest, rate)


def is_crowded(frames: Frames, looks: Sequence[Look], step: int) -> bool:
    """Whether another face stays for two looks. A second person of the same size is refused."""
    seen = [look.second_person for look in looks if look.anybody]
    require_alone(frames.video.path, seen, frames.fps / step)
    return any(one.other_face and later.other_face for one, later in pairwise(looks))


_LEAD_IN = 1.0  # seconds before a part, in which MediaPipe finds the person and settles
_KEPT = 0.9  # the weight of the past in MediaPipe's running mean of visibility
_CUT = 0.6  # shoulder widths; if a shoulder went further between two estimates, it jumped

# The points of one of several people, from a frame's number and its picture.
Framing = Callable[[Estimator, int, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Detail:
    layout: tuple[str, ...] = HOLISTIC
    fps: float | None = None  # at least so many frames a second are estimated; None takes all

    def step(self, fps: float) -> int:
        return max(1, math.floor(1.01 * fps / self.fps)) if self.fps else 1  # 29.97 counts as 30


@dataclass(frozen=True)
class EstimatedPoses:
    path: Path
    crop: Crop | None = None
    detail: Detail = field(default=Detail(), compare=False)  # follows from the features' settings

    def open(self) -> Poses:
        return estimate(Frames.of(Video(self.path, self.crop)), self.detail)


def estimate(frames: Frames, detail: Detail, framing: Framing | None = None) -> Poses:
    """Without a `framing`, of the whole picture. That is refused if it shows several people."""
    step = detail.step(frames.fps)
    look_step = step * math.ceil(frames_between_looks(frames) / step)
    work = partial(_estimate_part, frames, detail.layout, step, look_step, framing)

    def write(store: h5py.Dataset) -> bool:
        looks: list[Look] = []
        for first, points, own in frames.in_parts(work, "Estimating poses"):
            store[first : first + len(points)] = points
            refuse_early(frames, own, look_step)
            looks += own
        return is_crowded(frames, sorted(looks), look_step)

    return cached_poses(frames, detail.layout, [step, framing], write)


def _estimate_part(
    frames: Frames,
    layout: tuple[str, ...],
    step: int,
    look_step: int,
    framing: Framing | None,
    part: range,
) -> tuple[int, np.ndarray, list[Look]]:
    first = max(0, part.start - math.ceil(_LEAD_IN * frames.fps)) // step * step
    numbers = [min(n, frames.length - 1) for n in range(first, part.stop - 1 + step, step)]
    points = []
    with closing(Estimator(layout)) as estimator, closing(Lookout(estimator)) as lookout:
        for number, picture in frames.pictures(numbers):
            points.append(framing(estimator, number, picture) if framing else estimator(picture))
            if not framing and number in part and number % look_step == 0:
                lookout.look(number, picture, points[-1])
    estimated = with_visibility_of_every_frame(np.array(points), step)
    return part.start, interpolated(estimated, numbers, part), lookout.looks


def with_visibility_of_every_frame(points: np.ndarray, step: int) -> np.ndarray:
    """MediaPipe averages a point's visibility over the last pictures that it was shown.

    Shown only every `step`-th, it would take `step` times as long to notice a raised hand.
    """
    mended, seen = points.copy(), points.any(axis=(1, 2))
    for now in np.flatnonzero(seen[1:] & seen[:-1]) + 1 if step > 1 else ():
        before, after = points[now - 1 : now + 1, : len(BODY), 2]
        measured = (after - _KEPT * before) / (1 - _KEPT)
        lag = mended[now - 1, : len(BODY), 2] - measured
        mended[now, : len(BODY), 2] = np.clip(measured + _KEPT**step * lag, 0, 1)
    return mended


def interpolated(points: np.ndarray, numbers: Sequence[int], wanted: range) -> np.ndarray:
    """From the frames with these `numbers` to all wanted ones, on straight lines."""
    known, frames = np.array(numbers), np.array(wanted)
    before, after = known.searchsorted(frames, side="right") - 1, known.searchsorted(frames)
    share = (frames - known[before]) / np.maximum(known[after] - known[before], 1)
    start, end = points[before], points[after]
    shoulders, later = start[:, SHOULDER_ROWS, :2], end[:, SHOULDER_ROWS, :2]
    width = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)
    share[np.linalg.norm(later - shoulders, axis=-1).max(axis=1) > _CUT * width] = 0
    between = start + share.astype(np.float32)[:, None, None] * (end - start)
    between[~(start.any(axis=-1) & end.any(axis=-1))] = 0
    return between
