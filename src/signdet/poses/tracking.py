"""Following the signer through frames that list several people in no stable order."""

import math
import tempfile
import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.formats.crop import Box
from signdet.poses.base import CHUNK, Poses, mark_missing
from signdet.poses.second_person import AS_LARGE, require_alone
from signdet.poses.skeleton import SHOULDERS, select

_REACH = 0.75  # in shoulder widths: how far from their last place a person is looked for
_TOGETHER = 0.05  # seen together in more than this share of frames, two tracks are two people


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
        check_length(self.origin, self.length, fps)
        length, fps = math.ceil(self.length / step), fps / step
        frames = np.array(self._frames, dtype=np.int32) // step
        rows = np.full(length, -1, dtype=np.int32)
        rows[frames] = np.arange(len(frames), dtype=np.int32)
        if box is not None or np.count_nonzero(rows >= 0) < len(frames):
            rows, second_seen = self._choose(frames, length, box)
            if alone:
                require_alone(self.origin, second_seen, fps)

        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            return self._load(rows[first:stop]).take(columns, axis=1)

        return Poses(self.origin, self.names, fps, length, read)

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

    def _choose(
        self, frames: np.ndarray, length: int, box: Box | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The signer's detection in each frame, and whether a second person is beside each."""
        places = self._places()
        x, y, width, confidence = places.T
        usable = ~np.isnan(x)
        if box is not None:
            usable &= (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
            if not usable.any():
                raise SigndetError(f"{self.origin}: nobody is inside the crop. Correct the crop.")
        prominence = width * confidence
        order = np.lexsort((x, -prominence, frames))
        order = order[usable[order]]
        tracks, together = _link(frames[order], places[order])
        wanted = _signer_tracks(tracks, prominence[order], together)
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


def _link(frames: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Counter[tuple[int, int]]]:
    """A track for each detection, by nearness, and how often two tracks share a frame."""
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
    return tracks, together


def _signer_tracks(
    tracks: np.ndarray, prominence: np.ndarray, together: Counter[tuple[int, int]]
) -> np.ndarray:
    """Which detections are the signer: the most prominent track, and those never seen beside it."""
    sizes, weights = np.bincount(tracks), np.bincount(tracks, weights=prominence)
    seen_beside = defaultdict(set)
    for (one, other), count in together.items():
        if count > _TOGETHER * min(sizes[one], sizes[other]):
            seen_beside[one].add(other)
            seen_beside[other].add(one)
    accepted: set[int] = set()
    for track in sorted(np.flatnonzero(sizes).tolist(), key=lambda track: -weights[track]):
        if accepted.isdisjoint(seen_beside[track]):
            accepted.add(track)
    return np.isin(tracks, list(accepted))
