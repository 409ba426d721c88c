"""Estimating poses from video, with only the points and at the rate that are needed.

MediaPipe estimates one person at a time, so where there are several, it is shown each one's part of
the picture. The poses are kept in the user's cache, so a video is estimated only once.
"""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from signdet.formats.crop import Box, Crop, PersonBox
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.formats.video import Video
from signdet.poses.base import Poses, shoulder_steps, shoulder_widths
from signdet.poses.detection import PERSON_WIDTH, Frames, Row, Search, detect, slices, table_of
from signdet.poses.holistic import BODY, LAYOUTS, SHOULDER_ROWS, Estimator
from signdet.poses.people import CROP, CROP_OR_ALL, SAME_SIZE, person_at, require_one_person
from signdet.poses.skeleton import HOLISTIC
from signdet.poses.tracking import PRESENT, Detections, Trajectory, find_tracks, trajectories
from signdet.system.cache import cached_file, is_cached
from signdet.system.workers import available_cores, outcomes_of


@dataclass(frozen=True)
class Detail:
    """Which points are estimated, and how often."""

    layout: tuple[str, ...] = HOLISTIC
    fps: float | None = None  # at least so many frames a second are estimated; None takes all
    sparing: bool = False  # with a sparing `Estimator`, which follows the hands between bodies

    def step(self, fps: float) -> float:
        """The frames from one estimate to the next. 2.5 stands for two or three."""
        step = 1.01 * fps / self.fps if self.fps else 1  # 29.97 counts as 30
        return max(1, math.floor(2 * step) / 2 if self.sparing else math.floor(step))


@dataclass(frozen=True)
class EstimatedPoses:
    path: Path
    crop: Crop | None = None
    detail: Detail = field(default=Detail(), compare=False)  # follows from the features' settings

    def open(self) -> Poses:
        if isinstance(self.crop, PersonBox):
            return person_at(replace(self, crop=None), self.crop)
        frames = Frames.of(Video(self.path, self.crop))
        if not is_cached(frames.key("people"), ".npy"):
            estimate(frames, self.detail, search=True)  # decodes the video once for both
        return _People(frames).only_person(self.detail)

    def everybody(self) -> list[Poses]:
        return _People(Frames.of(Video(self.path, self.crop))).everybody(self.detail)


def estimated_ahead(sources: Sequence[EstimatedPoses], everybody: bool) -> Iterator[Path]:
    """Estimate short videos side by side, and yield each one's path once its poses are cached.

    A long video is passed over, since its parts use all cores. So is one that fails.
    """
    if (workers := min(available_cores(), len(sources))) > 1:
        # With few videos, the other cores would wait for one that has several parts.
        most_parts = min(len(sources) // workers, _PARTS_FOR_A_CORE * workers)
        work = partial(_estimate_if_short, everybody, most_parts)
        with outcomes_of(work, sources, workers) as paths:
            yield from filter(None, paths)


def _estimate_if_short(everybody: bool, most_parts: int, source: EstimatedPoses) -> Path | None:
    logging.disable()  # whoever opens the poses next says the same, warnings and errors too
    with suppress(Exception):
        if len(Frames.of(Video(source.path, source.crop)).parts) <= most_parts:
            (source.everybody if everybody else source.open)()
            return source.path
    return None


_PARTS_FOR_A_CORE = 4  # a video with more of them keeps all cores busy by itself
# Enough to see whether hands move. It is fixed, so that the answer is the same for every model.
_ONLOOKER = Detail(BODY, 10)


class _People:
    """The people in a video, the most prominent first. Each track is a table of `Row`s."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        table = detect(frames)
        self._detections = _detections(frames, table)
        self._tracks = [table[track.rows] for track in find_tracks(self._detections)]

    def only_person(self, detail: Detail, remedy: str = CROP_OR_ALL) -> Poses:
        """Estimated in the whole picture, unless MediaPipe fails to follow the person there."""
        others = (self._framed(number, _ONLOOKER) for number in range(1, len(self._tracks)))
        require_one_person(self._frames.video.path, self._detections, others, remedy)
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
        return [self.only_person(detail, CROP)]  # refuses if somebody else could not be followed

    @cached_property
    def _trajectories(self) -> list[Trajectory]:
        return trajectories(self._tracks, self._frames.sample_count)

    def _framed(self, number: int, detail: Detail) -> Poses:
        return estimate(self._frames, detail, _Framing(self._frames, self._trajectories, number))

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


def _detections(frames: Frames, table: np.ndarray) -> Detections:
    samples, places = table[:, 0].astype(int), table[:, 1:4] * (1, 1, PERSON_WIDTH)
    rate = frames.fps / frames.sample_step
    return Detections(samples, places, places[:, 2], frames.sample_count, rate)


class _Framing:
    """Shows MediaPipe one person's part of each picture, with all else blacked out."""

    def __init__(self, frames: Frames, people: Sequence[Trajectory], number: int) -> None:
        self.number, self._own = number, people[number]
        self._others = [one for one in people if one is not self._own]
        self._size, self._step = frames.video.size(), frames.sample_step
        # The crop changes only at a cut, since MediaPipe follows a person from picture to picture.
        shots: list[list[int]] = []
        for sample, person in self._own.items():
            if not shots or not person.overlaps(self._own[shots[-1][-1]]):
                shots.append([])
            shots[-1].append(sample)
        self.crops: dict[int, Box] = {}  # by sample
        for shot in shots:
            self.crops |= dict.fromkeys(shot, _around(self._boxes(sample)[0] for sample in shot))

    def shows(self, frame: int) -> bool:
        return frame // self._step in self._own

    def _boxes(self, sample: int) -> tuple[Box, list[Box]]:
        """The person's box, and those of smaller people, who may be inside it like an inset."""
        person = self._own[sample]
        others = [one[sample] for one in self._others if sample in one]
        smaller = [other for other in others if other.size < SAME_SIZE * person.size]
        box = person.box((other for other in others if other not in smaller), self._size)
        return box, [other.box([person], self._size) for other in smaller]

    def estimate(self, estimator: Estimator, frame: int, picture: np.ndarray) -> np.ndarray:
        """The person's points, in the pixels of the whole picture."""
        nobody, sample = np.zeros((len(estimator.layout), 3), np.float32), frame // self._step
        if not self.shows(frame):
            return nobody
        (box, hidden), crop = self._boxes(sample), self.crops[sample]
        shown = np.zeros_like(picture)
        shown[slices(box)] = picture[slices(box)]
        for other in hidden:
            shown[slices(other)] = 0
        points = estimator(shown[slices(crop)])
        points[points.any(axis=1), :2] += crop[:2]
        # Around something that only looks like a face, MediaPipe finds a neighbour or a phantom.
        nose, person = points[0], self._own[sample]
        distances = (one[sample].distance(nose) for one in self._others if sample in one)
        reach = min([PERSON_WIDTH * person.size, *distances])
        return points if person.distance(nose) < reach else nobody


def _around(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


_SUFFIX = ".points"  # HDF5, under a name that no search for inputs takes
_CHUNK_FRAMES = 64
_LEAD_IN = 1.0  # seconds before a part, in which MediaPipe finds the person and settles
_KEPT = 0.9  # the weight of the past in MediaPipe's running mean of visibility
_MOVING_WITH_HAND = {"elbow": 0.4, "wrist": 1, "pinky": 1, "index": 1, "thumb": 1}
_CUT = 0.6  # shoulder widths; a longer step between two estimates is a cut


def estimate(
    frames: Frames, detail: Detail, framing: _Framing | None = None, search: bool = False
) -> Poses:
    """The poses of the framed person, or of whoever MediaPipe finds in the whole picture.

    With `search`, the same pass over the video also puts its people into the cache.
    """
    step = detail.step(frames.fps)
    # An estimate of more points serves as well.
    how = step, framing and framing.number, detail.sparing
    keys = {own: frames.key(len(own), *how) for own in LAYOUTS}
    richer = (own for own in LAYOUTS if len(own) >= len(detail.layout))
    layout = next((own for own in richer if is_cached(keys[own], _SUFFIX)), detail.layout)
    work = partial(_estimate_part, frames, replace(detail, layout=layout), framing, search)

    def write(path: Path) -> None:
        searched = []
        with writing_hdf5(path) as file:
            shape = frames.length, len(layout), 3
            chunks = min(frames.length, _CHUNK_FRAMES), *shape[1:]
            store = file.create_dataset("points", shape, "f4", chunks=chunks)
            for first, points, rows in frames.in_parts(work, "Estimating poses"):
                store[first : first + len(points)] = points
                # One part can be enough for a refusal, and the rest may take hours.
                require_one_person(frames.video.path, _detections(frames, table_of(rows)), ())
                searched.append(rows)
        if search:
            detect(frames, searched)

    with cached_file(keys[layout], _SUFFIX, write) as path:
        stored = open_hdf5(path)["points"]  # stays open, even if the cache drops the file
    rows = np.flatnonzero(np.isin(layout, detail.layout))

    def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
        return np.take(stored[first:stop], rows[list(columns)], axis=1)

    about = str(frames.video.path), detail.layout, frames.fps, frames.length
    within = _around(framing.crops.values()) if framing else (0, 0, *frames.video.size())
    return Poses(*about, read, from_mediapipe=True, within=within)


def _estimate_part(
    frames: Frames, detail: Detail, framing: _Framing | None, searching: bool, part: range
) -> tuple[int, np.ndarray, list[Row]]:
    step = detail.step(frames.fps)
    first = max(0, part.start - math.ceil(_LEAD_IN * frames.fps))
    turns = range(int(first / step), math.ceil((part.stop - 1) / step) + 1)
    numbers = {min(round(turn * step), frames.length - 1) for turn in turns}
    if framing and not any(map(framing.shows, numbers)):
        return part.start, np.zeros((len(part), len(detail.layout), 3), np.float32), []
    found: dict[int, np.ndarray] = {}
    with_body = {max(numbers)}
    with ExitStack() as stack:
        estimator = Estimator(detail.layout, sparing=detail.sparing, keeps_body=detail.sparing)
        stack.enter_context(closing(estimator))
        search = stack.enter_context(closing(Search(frames, part))) if searching else None
        samples = search.numbers if search else []
        for number, picture in frames.pictures(sorted({*numbers, *samples})):
            if search and number in samples:
                search.see(number, picture)
            if number not in numbers:
                continue
            if framing:
                found[number] = framing.estimate(estimator, number, picture())
            else:
                found[number] = estimator(picture())
            if estimator.body_age == 0 or not found[number].any():
                with_body.add(number)
    known = sorted(with_body)
    steps = np.maximum(np.diff(known, prepend=known[0]), int(step))
    bodies = np.array([found[number] for number in known])
    bodies = with_visibility_of_every_frame(bodies, steps, is_smoothed=not detail.sparing)
    points = interpolated(bodies, known, part)
    if len(known) < len(found):
        _move_hands(points, interpolated(np.array(list(found.values())), list(found), part))
    return part.start, points, search.rows if search else []


def _move_hands(points: np.ndarray, finer: np.ndarray) -> None:
    """Take the hands from a finer estimate, and let the arms go along with them."""
    for side, wrist in (("left", len(BODY)), ("right", len(BODY) + 21)):
        is_in_both = points[:, wrist, 2:] * finer[:, wrist, 2:]
        moved = is_in_both * (finer[:, wrist, :2] - points[:, wrist, :2])
        for name, share in _MOVING_WITH_HAND.items():
            points[:, BODY.index(f"body/{side}_{name}"), :2] += share * moved
    points[:, len(BODY) :] = finer[:, len(BODY) :]


def with_visibility_of_every_frame(
    points: np.ndarray, steps: int | np.ndarray, is_smoothed: bool = True
) -> np.ndarray:
    """The visibility that MediaPipe would report if it were shown every frame.

    It averages a point's visibility over the last pictures that it saw. Shown only one frame in
    three, it takes three times as long to notice a raised hand. `steps` are the frames from each
    picture's predecessor.
    """
    mended, seen = points.copy(), points.any(axis=(1, 2))
    steps = np.broadcast_to(steps, len(points))
    if is_smoothed and steps.max() == 1:
        return mended
    for now in np.flatnonzero(seen[1:] & seen[:-1]) + 1:
        before, after = points[now - 1 : now + 1, : len(BODY), 2]
        measured = (after - _KEPT * before) / (1 - _KEPT) if is_smoothed else after
        lag = mended[now - 1, : len(BODY), 2] - measured
        mended[now, : len(BODY), 2] = np.clip(measured + _KEPT ** int(steps[now]) * lag, 0, 1)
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
