"""Following the signer through frames that list several people in no stable order."""

import math
import tempfile
import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.formats.crop import Box
from signdet.poses.base import CHUNK, Poses, mark_missing
from signdet.poses.skeleton import SHOULDERS, select

AS_LARGE = 0.6  # of the signer's size; a smaller person is in the background
WINDOW = 40  # seconds
STAYS = 0.25  # of any window, or of a shorter recording; somebody seen less is a passer-by
REMEDY = (
    "Give a crop that holds one of them, with --crop or in a column 'crop' of recordings.csv, or "
    "predict for each with --people all."
)


def require_alone(
    origin: object, second_seen: Sequence[bool] | np.ndarray, rate: float, remedy: str = REMEDY
) -> None:
    """`second_seen` says, `rate` times a second, whether somebody as large is beside the signer."""
    window = min(len(second_seen), max(1, round(WINDOW * rate)))
    counts = np.cumsum(np.r_[0, second_seen])
    if window and (counts[window:] - counts[:-window]).max() > STAYS * window:
        raise SigndetError(f"{origin}: shows several people of about the same size. {remedy}")


_REACH = 0.75  # in shoulder widths: how far from their last place a person is looked for
_RETURN = 1.5  # the same for a person whose track was lost
_TOGETHER = 0.05  # seen together in more than this share of frames, two tracks are two people
_SHORTEST_VISIT = 2.0  # seconds


def link(frames: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, dict[int, set[int]]]:
    """A track for each sighting, by nearness, and for each track those that are seen beside it."""
    last: dict[int, tuple[float, float, float]] = {}
    tracks = np.empty(len(frames), dtype=np.int64)
    together: Counter[tuple[int, int]] = Counter()
    for _, group in groupby(range(len(frames)), key=frames.__getitem__):
        seen = {index: places[index, :3].tolist() for index in group}
        pairs = sorted(
            (distance, index, track)
            for index, (x, y, width) in seen.items()
            for track, place in last.items()
            if (distance := math.dist((x, y), place[:2])) <= _REACH * max(width, place[2])
        )
        linked: dict[int, int] = {}
        for _, index, track in pairs:
            if index not in linked and track not in linked.values():
                linked[index] = track
        for index, (x, y, width) in seen.items():
            tracks[index] = track = linked.setdefault(index, index)
            before = last.pop(track, (x, y, width))
            last[track] = (x, y, width or before[2])
        together.update(combinations(sorted(linked.values()), 2))
        while len(last) > 32:  # forget those not seen for longest, to stay linear in crowds
            del last[next(iter(last))]
    sizes, seen_beside = np.bincount(tracks), defaultdict(set)
    for (one, other), count in together.items():
        if count > _TOGETHER * min(sizes[one], sizes[other]):
            seen_beside[one].add(other)
            seen_beside[other].add(one)
    return tracks, seen_beside


def people_among(
    frames: np.ndarray, places: np.ndarray, length: int, rate: float
) -> list[np.ndarray]:
    """The sightings of each person who stays, in order and one for each frame at most.

    `frames` is sorted. There are `length` frames in all, `rate` in a second.
    """
    tracks, seen_beside = link(frames, places)
    sizes = np.bincount(tracks)
    people: list[tuple[np.ndarray, set[int]]] = []  # the usual place of each, and their tracks
    for track in sorted(np.flatnonzero(sizes).tolist(), key=lambda track: -sizes[track]):
        place = np.median(places[tracks == track, :3], axis=0)
        for usual, own in people:
            near = math.dist(place[:2], usual[:2]) <= _RETURN * min(place[2], usual[2])
            if near and own.isdisjoint(seen_beside[track]):
                own.add(track)
                break
        else:
            people.append((place, {track}))
    sightings = (np.flatnonzero(np.isin(tracks, list(own))) for _, own in people)
    single = (own[np.unique(frames[own], return_index=True)[1]] for own in sightings)
    return [own for own in single if len(own) > shortest_visit(length, rate)]


def shortest_visit(length: int, rate: float) -> float:
    """Somebody who is in no more of the `length` frames than this is only passing."""
    return min(_SHORTEST_VISIT * rate, STAYS * length)


class Detections:
    """Everybody who was seen in a recording, kept on disk so that memory stays flat."""

    def __init__(self, origin: object, names: Sequence[str]) -> None:
        self.origin, self.names = str(origin), tuple(names)
        self.length = 0
        self._frames = array("i")
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as this object
        weakref.finalize(self, self._file.close)

    def add(self, frame: int, people: Sequence[bytes]) -> None:
        """Each person is x, y and confidence of every point, as float32. Any frame order works."""
        self.length = max(self.length, frame + 1)
        for person in people:
            self._frames.append(frame)
            self._file.write(person)

    def signer(
        self, fps: float, box: Box | None = None, alone: bool = True, step: int = 1
    ) -> Poses:
        """The most prominent person in the box. If `alone`, nobody there may be as large.

        With a `step` of 3, only every third frame has poses, and the rate is a third of `fps`.
        """
        frames, length = self._stepped(fps, step)
        rows = np.full(length, -1, dtype=np.int32)
        rows[frames] = np.arange(len(frames), dtype=np.int32)
        crowded = bool(np.count_nonzero(rows >= 0) < len(frames))
        if box is not None or crowded:
            rows, second_seen = self._choose(frames, length, box)
            if alone:
                require_alone(self.origin, second_seen, fps / step)
        return self._poses(rows, fps / step, crowded)

    def everybody(self, fps: float, box: Box | None = None, step: int = 1) -> list[Poses]:
        """Each person who stays in the box, whatever their size."""
        frames, length = self._stepped(fps, step)
        places = self._places()
        order = self._in_order(frames, places, box)
        people = []
        for own in people_among(frames[order], places[order], length, fps / step):
            rows = np.full(length, -1, dtype=np.int32)
            rows[frames[order[own]]] = order[own]
            people.append(self._poses(rows, fps / step))
        return people

    def _stepped(self, fps: float, step: int) -> tuple[np.ndarray, int]:
        """The frame of each detection, and the number of frames."""
        check_length(self.origin, self.length, fps)
        return np.array(self._frames, dtype=np.int32) // step, math.ceil(self.length / step)

    def _poses(self, rows: np.ndarray, fps: float, crowded: bool = False) -> Poses:
        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            return self._load(rows[first:stop]).take(columns, axis=1)

        return Poses(self.origin, self.names, fps, len(rows), read, crowded=crowded)

    def _load(self, rows: np.ndarray) -> np.ndarray:
        people = np.zeros((len(rows), len(self.names), 3), dtype=np.float32)
        breaks = np.flatnonzero((np.diff(rows) != 1) | (rows[:-1] < 0)) + 1
        for first, run in zip(rows[np.r_[0, breaks]], np.split(people, breaks), strict=True):
            if first >= 0:
                self._file.seek(int(first) * people[0].nbytes)
                self._file.readinto(run.data)
        return people

    def _places(self) -> np.ndarray:
        """For each detection: x and y between the shoulders, their distance, total confidence."""
        columns = [self.names.index(name) for name in select(SHOULDERS, self.names, self.origin)]
        places = [np.empty((0, 4), dtype=np.float32)]
        for first in range(0, len(self._frames), CHUNK):
            people = self._load(np.arange(first, min(first + CHUNK, len(self._frames))))
            pair = mark_missing(people[:, columns], people[:, columns, 2])
            pair = np.where(np.isnan(pair), pair[:, ::-1], pair)  # one shoulder still gives a place
            width = np.linalg.norm(pair[:, 0] - pair[:, 1], axis=1)
            places.append(np.column_stack([pair.mean(axis=1), width, people[..., 2].sum(axis=1)]))
        return np.concatenate(places)

    def _in_order(self, frames: np.ndarray, places: np.ndarray, box: Box | None) -> np.ndarray:
        """The detections that have a place in the box: by frame, and the most prominent first."""
        x, y, width, confidence = places.T
        usable = ~np.isnan(x)
        if box is not None:
            usable &= (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
            if not usable.any():
                raise SigndetError(f"{self.origin}: nobody is inside the crop. Correct the crop.")
        order = np.lexsort((x, -width * confidence, frames))
        return order[usable[order]]

    def _choose(
        self, frames: np.ndarray, length: int, box: Box | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The signer's detection in each frame, and whether a second person is beside each."""
        places = self._places()
        order, (width, confidence) = self._in_order(frames, places, box), places.T[2:]
        tracks, seen_beside = link(frames[order], places[order])
        wanted = _signer_tracks(tracks, (width * confidence)[order], seen_beside)
        others, order, tracks = order[~wanted], order[wanted], tracks[wanted]
        chosen, first = np.unique(frames[order], return_index=True)
        rows = np.full(length, -1, dtype=np.int32)
        rows[chosen] = order[first]
        largest_other = np.zeros(length, dtype=np.float32)
        np.maximum.at(largest_other, frames[others], width[others])
        usual = np.median(width[order]) if len(order) else 0  # a signer who turns looks narrow
        second_seen = largest_other[chosen] > AS_LARGE * np.fmax(width[rows[chosen]], usual)
        # A jump from one track to another is no movement.
        rows[chosen[1:][np.diff(tracks[first]) != 0]] = -1
        return rows, second_seen


def _signer_tracks(
    tracks: np.ndarray, prominence: np.ndarray, seen_beside: Mapping[int, set[int]]
) -> np.ndarray:
    """Which detections are the signer: the most prominent track, and those never seen beside it."""
    sizes, weights = np.bincount(tracks), np.bincount(tracks, weights=prominence)
    accepted: set[int] = set()
    for track in sorted(np.flatnonzero(sizes).tolist(), key=lambda track: -weights[track]):
        if accepted.isdisjoint(seen_beside[track]):
            accepted.add(track)
    return np.isin(tracks, list(accepted))
