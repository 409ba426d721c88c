"""Poses from video: who is in it, and then only the points and the rate that are needed.

Both are kept in the user's cache, so a video is searched and estimated only once.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from signdet.core.timeline import frames_in
from signdet.formats.crop import Crop
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.formats.video import Video
from signdet.poses.base import Poses, shoulder_steps, shoulder_widths
from signdet.poses.framing import (
    LONGEST_GAP,
    PERSON_WIDTH,
    SAMPLES_A_SECOND,
    Detection,
    Framing,
    Trajectory,
    trajectories,
)
from signdet.poses.holistic import BODY, LAYOUTS, SHOULDER_ROWS, Estimator, PersonDetector
from signdet.poses.skeleton import HOLISTIC
from signdet.poses.tracking import (
    CROP,
    CROP_OR_ALL,
    PRESENT,
    Detections,
    find_tracks,
    require_one_person,
)
from signdet.system.cache import FileCache, cached_file, is_cached, user_cache
from signdet.system.workers import each

Outcome = TypeVar("Outcome")
Picture = Callable[[], np.ndarray]
Row = tuple[float, ...]  # the number of a sample, and then a `Detection` in it

_LONGEST_PART = 30.0  # seconds; fixed, so that no result depends on the number of cores
_FEWEST_SAMPLES = 4  # of a short video; with fewer, one false detection could refuse it


@dataclass(frozen=True)
class Detail:
    """Which points are estimated, and how often."""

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
        frames = Frames.of(Video(self.path, self.crop))
        if not is_cached(frames.key("people"), ".npy"):
            estimate(frames, self.detail, search=True)  # decodes the video once for both
        return _People(frames).only_person(self.detail)

    def everybody(self) -> list[Poses]:
        return _People(Frames.of(Video(self.path, self.crop))).everybody(self.detail)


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

    @property
    def sample_step(self) -> int:
        """Every so many frames, one is a sample, in which people are searched for."""
        return max(1, min(math.ceil(self.fps / SAMPLES_A_SECOND), self.length // _FEWEST_SAMPLES))

    @property
    def sample_count(self) -> int:
        return math.ceil(self.length / self.sample_step)

    def key(self, *what: object) -> list[object]:
        """For the cache. The video counts by its content, so it may be renamed or copied."""
        return [self._digest, self.video.crop, *what]

    @cached_property
    def _digest(self) -> str:
        with user_cache() as folder:
            return FileCache(folder).digest(self.video.path)

    def pictures(self, numbers: Sequence[int]) -> Iterator[tuple[int, Picture]]:
        pictures = self.video.lazy_frames(self.fps, [(number, number + 1) for number in numbers])
        return zip(numbers, pictures, strict=True)

    def in_parts(self, work: Callable[[range], Outcome], title: str) -> Iterator[Outcome]:
        """The outcome for each range of frames, in the order in which they end."""
        count = math.ceil(self.length / self.fps / _LONGEST_PART)
        edges = (number * self.length // count for number in range(count + 1))
        parts = [range(first, stop) for first, stop in pairwise(edges)]
        return each(work, parts, title, unit="part") if count > 1 else map(work, parts)


# Enough to see whether hands move. It is fixed, so that the answer is the same for every model.
_ONLOOKER = Detail(BODY, 10)


class _People:
    """The people in a video, the most prominent first. Each track is a table of `Row`s."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self._origin = frames, frames.video.path
        table = _cached_table(frames, _search(frames))
        self._detections = _detections(frames, table)
        self._tracks = [table[track.rows] for track in find_tracks(self._detections)]

    def only_person(self, detail: Detail, remedy: str = CROP_OR_ALL) -> Poses:
        """Estimated in the whole picture, unless MediaPipe fails to follow the person there."""
        others = (self._framed(number, _ONLOOKER) for number in range(1, len(self._tracks)))
        require_one_person(self._origin, self._detections, others, remedy)
        whole = estimate(self._frames, detail)
        if not self._tracks:
            return whole
        noses = whole.points(["body/nose"])[:: self._frames.sample_step, 0]
        if self._follows_others(noses):
            return self._framed(0, detail)
        if self._lasts(np.isnan(_distances(noses, self._tracks[0]))):  # it loses a small person
            return max(whole, self._framed(0, detail), key=lambda one: np.sum(one.widths() > 0))
        return whole

    def everybody(self, detail: Detail) -> list[Poses]:
        if len(self._tracks) > 1:
            framed = (self._framed(number, detail) for number in range(len(self._tracks)))
            if len(people := list(filter(Poses.shows_anybody, framed))) > 1:
                return people
        # This refuses if there is somebody else, who could not be followed.
        return [self.only_person(detail, CROP)]

    @cached_property
    def _trajectories(self) -> list[Trajectory]:
        return trajectories(self._tracks, self._frames.sample_count)

    def _framed(self, number: int, detail: Detail) -> Poses:
        frames, people = self._frames, self._trajectories
        framing = Framing.of(people[number], people, frames.video.size(), frames.sample_step)
        return estimate(frames, detail, framing)

    def _follows_others(self, noses: np.ndarray) -> bool:
        """Whether these noses are ever an onlooker's, or for a while those of passers-by."""
        signer, *others = self._tracks
        for number, track in enumerate(others, 1):
            is_followed = np.any(_distances(noses, track) < 1)
            if is_followed and self._framed(number, _ONLOOKER).shows_anybody():
                return True
        in_company = np.bincount(self._detections.frames)[signer[:, 0].astype(int)] > 1
        return self._lasts(in_company & (_distances(noses, signer) > PERSON_WIDTH))

    def _lasts(self, holds: np.ndarray) -> bool:
        """Whether something holds for a while, given for each detection of the first person."""
        samples = self._tracks[0][holds, 0].astype(int)
        return PRESENT.is_reached(samples, self._detections.length, self._detections.rate)


def _distances(noses: np.ndarray, track: np.ndarray) -> np.ndarray:
    """From each detection to the nose of its sample, in face sizes; NaN where there is no nose."""
    samples, x, y, sizes, _ = track.T
    return np.asarray(np.hypot(*(noses[samples.astype(int)].T - (x, y))) / sizes)


_SAMPLES_APART = 2 * SAMPLES_A_SECOND  # from one search to the next, while there is one person
_FEWEST_SEARCHES = 6  # in a short video


class _Search:
    """Finds the people in the samples of one part of a video.

    While there is no second person, it searches only every two seconds, and the samples between
    repeat what it found. When a second person appears, it goes back to those samples.
    """

    def __init__(self, frames: Frames, part: range) -> None:
        self._step = frames.sample_step
        self._stride = min(_SAMPLES_APART, math.ceil(frames.sample_count / _FEWEST_SEARCHES))
        self.numbers = range(math.ceil(part.start / self._step) * self._step, part.stop, self._step)
        self._detector = PersonDetector() if self.numbers else None
        self._found: dict[int, list[Detection]] = {}  # by sample
        self._skipped: dict[int, Picture] = {}  # the samples since the last search
        self._next = self._crowded_until = 0

    @property
    def rows(self) -> list[Row]:
        return [(sample, *one) for sample, found in self._found.items() for one in found]

    def see(self, number: int, picture: Picture) -> None:
        if number not in self.numbers:
            return
        sample = number // self._step
        if sample < self._next:
            self._found[sample], self._skipped[sample] = self._found[sample - 1], picture
            return
        self._found[sample] = self._detect(picture)
        if len(self._found[sample]) > 1:
            self._found |= {earlier: self._detect(own) for earlier, own in self._skipped.items()}
            self._crowded_until = sample + LONGEST_GAP
        self._skipped.clear()
        self._next = sample + (1 if sample < self._crowded_until else self._stride)

    def _detect(self, picture: Picture) -> list[Detection]:
        heads = self._detector(picture()) if self._detector else []
        return [Detection.of(head, picture()) for head in heads]

    def close(self) -> None:
        if self._detector is not None:
            self._detector.close()


def _search(frames: Frames) -> Iterator[Row]:
    """A generator, so the search starts only when its rows are read."""
    for rows in frames.in_parts(partial(_search_part, frames), "Finding people"):
        yield from rows


def _search_part(frames: Frames, part: range) -> list[Row]:
    with closing(_Search(frames, part)) as search:
        for number, picture in frames.pictures(search.numbers):
            search.see(number, picture)
    return search.rows


def _table(rows: Iterable[Row]) -> np.ndarray:
    """Sorted by sample, and the largest person first."""
    return np.array(sorted(rows, key=lambda row: (row[0], -row[3]))).reshape(-1, 5)


def _cached_table(frames: Frames, rows: Iterable[Row]) -> np.ndarray:
    """`rows` is read only if the cache lacks this video's people."""

    def write(path: Path) -> None:
        table = _table(rows)
        with path.open("wb") as file:
            np.save(file, table)

    with cached_file(frames.key("people"), ".npy", write) as path:
        return np.asarray(np.load(path))


def _detections(frames: Frames, table: np.ndarray) -> Detections:
    samples, places = table[:, 0].astype(int), table[:, 1:4] * (1, 1, PERSON_WIDTH)
    rate = frames.fps / frames.sample_step
    return Detections(samples, places, places[:, 2], frames.sample_count, rate)


_CHUNK_FRAMES = 64
_LEAD_IN = 1.0  # seconds before a part, in which MediaPipe finds the person and settles
_KEPT = 0.9  # the weight of the past in MediaPipe's running mean of visibility
_CUT = 0.6  # shoulder widths; a longer step between two estimates is a cut


def estimate(
    frames: Frames, detail: Detail, framing: Framing | None = None, search: bool = False
) -> Poses:
    """The poses of the framed person, or of whoever MediaPipe finds in the whole picture.

    With `search`, the same pass over the video also puts its people into the cache.
    """
    step = detail.step(frames.fps)
    # An estimate of more points serves as well.
    keys = {own: frames.key(len(own), step, framing) for own in LAYOUTS}
    richer = (own for own in LAYOUTS if len(own) >= len(detail.layout))
    layout = next((own for own in richer if is_cached(keys[own], ".h5")), detail.layout)
    work = partial(_estimate_part, frames, layout, step, framing, search)

    def write(path: Path) -> None:
        people: list[Row] = []
        with writing_hdf5(path) as file:
            shape = frames.length, len(layout), 3
            chunks = min(frames.length, _CHUNK_FRAMES), *shape[1:]
            store = file.create_dataset("points", shape, "f4", chunks=chunks)
            for first, points, rows in frames.in_parts(work, "Estimating poses"):
                store[first : first + len(points)] = points
                # One part can be enough for a refusal, and the rest may take hours.
                require_one_person(frames.video.path, _detections(frames, _table(rows)), ())
                people += rows
        if search:
            _cached_table(frames, people)

    with cached_file(keys[layout], ".h5", write) as path:
        stored = open_hdf5(path)["points"]  # stays open, even if the cache drops the file
    rows = np.flatnonzero(np.isin(layout, detail.layout))

    def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
        return np.take(stored[first:stop], rows[list(columns)], axis=1)

    about = str(frames.video.path), detail.layout, frames.fps, frames.length
    within = framing.box if framing else (0, 0, *frames.video.size())
    return Poses(*about, read, from_mediapipe=True, within=within)


def _estimate_part(
    frames: Frames,
    layout: tuple[str, ...],
    step: int,
    framing: Framing | None,
    searching: bool,
    part: range,
) -> tuple[int, np.ndarray, list[Row]]:
    first = max(0, part.start - math.ceil(_LEAD_IN * frames.fps)) // step * step
    numbers = {min(n, frames.length - 1) for n in range(first, part.stop - 1 + step, step)}
    if framing and not any(map(framing.shows, numbers)):
        return part.start, np.zeros((len(part), len(layout), 3), np.float32), []
    points = []
    with (
        closing(Estimator(layout)) as estimator,
        closing(_Search(frames, part if searching else range(0))) as search,
    ):
        for number, picture in frames.pictures(sorted({*numbers, *search.numbers})):
            search.see(number, picture)
            if number in numbers and framing:
                points.append(framing.estimate(estimator, number, picture()))
            elif number in numbers:
                points.append(estimator(picture()))
    estimated = with_visibility_of_every_frame(np.array(points), step)
    return part.start, interpolated(estimated, sorted(numbers), part), search.rows


def with_visibility_of_every_frame(points: np.ndarray, step: int) -> np.ndarray:
    """The visibility that MediaPipe would report if it were shown every frame.

    It averages a point's visibility over the last pictures that it saw. Shown only one frame in
    `step`, it takes `step` times as long to notice a raised hand.
    """
    mended, seen = points.copy(), points.any(axis=(1, 2))
    for now in np.flatnonzero(seen[1:] & seen[:-1]) + 1 if step > 1 else ():
        before, after = points[now - 1 : now + 1, : len(BODY), 2]
        measured = (after - _KEPT * before) / (1 - _KEPT)
        lag = mended[now - 1, : len(BODY), 2] - measured
        mended[now, : len(BODY), 2] = np.clip(measured + _KEPT**step * lag, 0, 1)
    return mended


def interpolated(points: np.ndarray, numbers: Sequence[int], wanted: range) -> np.ndarray:
    """The points of all wanted frames, on straight lines between the frames with these numbers."""
    known, frames = np.array(numbers), np.array(wanted)
    before, after = known.searchsorted(frames, side="right") - 1, known.searchsorted(frames)
    share = (frames - known[before]) / np.maximum(known[after] - known[before], 1)
    start, end = points[before], points[after]
    shoulders, later = start[:, SHOULDER_ROWS, :2], end[:, SHOULDER_ROWS, :2]
    share[shoulder_steps(shoulders, later) > _CUT * shoulder_widths(shoulders)] = 0
    between = start + share.astype(np.float32)[:, None, None] * (end - start)
    between[~(start.any(axis=-1) & end.any(axis=-1))] = 0
    return between
