"""Poses from files that list any number of people in each frame, in no stable order."""

import math
import tempfile
import weakref
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.formats.crop import Box
from signdet.poses.base import CHUNK, Poses, mark_missing, shoulder_widths
from signdet.poses.skeleton import SHOULDERS, select
from signdet.poses.tracking import CROP, Detections, Track, find_tracks, require_one_person


class PointStore:
    """The points of every detection in a recording, kept on disk so that memory stays flat."""

    def __init__(self, origin: object, names: Sequence[str]) -> None:
        self.origin, self.names = str(origin), tuple(names)
        self.length = 0
        self.frames = array("i")  # of each detection
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as this object
        weakref.finalize(self, self._file.close)

    def add(self, frame: int, people: Sequence[bytes]) -> None:
        """Each person is x, y and confidence of every point, as float32. Any frame order works."""
        self.length = max(self.length, frame + 1)
        for person in people:
            self.frames.append(frame)
            self._file.write(person)

    def load(self, numbers: np.ndarray) -> np.ndarray:
        """The points of the detections with these numbers; zeros for the number -1."""
        people = np.zeros((len(numbers), len(self.names), 3), dtype=np.float32)
        breaks = np.flatnonzero((np.diff(numbers) != 1) | (numbers[:-1] < 0)) + 1
        for first, run in zip(numbers[np.r_[0, breaks]], np.split(people, breaks), strict=True):
            if first >= 0:
                self._file.seek(int(first) * people[0].nbytes)
                self._file.readinto(run.data)
        return people

    def places(self) -> np.ndarray:
        """For each detection: x and y between the shoulders, their width, and total confidence."""
        columns = [self.names.index(name) for name in select(SHOULDERS, self.names, self.origin)]
        places = [np.empty((0, 4), dtype=np.float32)]
        for first in range(0, len(self.frames), CHUNK):
            people = self.load(np.arange(first, min(first + CHUNK, len(self.frames))))
            pair = mark_missing(people[:, columns], people[:, columns, 2])
            pair = np.where(np.isnan(pair), pair[:, ::-1], pair)  # one shoulder still gives a place
            confidence = people[..., 2].sum(axis=1)
            places.append(np.column_stack([pair.mean(axis=1), shoulder_widths(pair), confidence]))
        return np.concatenate(places)


class ListedPeople:
    """The people whose shoulders are inside `box`, or all of them.

    With a `step` of 3, only every third frame has poses, and their rate is a third of `fps`.
    `traits` are further fields of each person's `Poses`.
    """

    def __init__(
        self, store: PointStore, fps: float, box: Box | None, step: int = 1, **traits: Any
    ) -> None:
        check_length(store.origin, store.length, fps)
        self._store, self._fps, self._length = store, fps / step, math.ceil(store.length / step)
        self._frames = np.array(store.frames, dtype=np.int32) // step
        self._traits = traits
        self._detections: Detections | None = None
        # The rows of a track count among these detections of the store.
        self._numbers = np.arange(len(self._frames))
        self._tracks = [Track(self._numbers, np.zeros_like(self._numbers))]
        if box is not None or len(np.unique(self._frames)) < len(self._frames):
            self._track(box)

    def most_prominent(self) -> Poses:
        return self._poses(self._tracks[0])

    def only_person(self) -> Poses:
        if self._detections is not None:
            others = map(self._poses, self._tracks[1:])
            require_one_person(self._store.origin, self._detections, others)
        return self.most_prominent()

    def everybody(self) -> list[Poses]:
        if self._detections is not None and len(self._tracks) == 1:
            # Somebody who could not be followed must not be left out in silence.
            require_one_person(self._store.origin, self._detections, (), CROP)
        return [self._poses(track) for track in self._tracks]

    def _track(self, box: Box | None) -> None:
        places = self._store.places()
        x, y, width, confidence = places.T
        usable = ~np.isnan(x)
        if box is not None:
            usable &= (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
            if not usable.any():
                raise SigndetError(
                    f"{self._store.origin}: nobody is inside the crop. Correct the crop."
                )
        order = np.lexsort((x, -width * confidence, self._frames))
        self._numbers = own = order[usable[order]]
        prominence = (width * confidence)[own]
        found = Detections(self._frames[own], places[own, :3], prominence, self._length, self._fps)
        self._tracks = find_tracks(found) or [Track(own, own)]
        # A signer who turns looks narrow, but has not become as small as an onlooker.
        sizes, signer = found.places.copy(), self._tracks[0].rows
        if len(signer):
            sizes[signer, 2] = np.maximum(sizes[signer, 2], np.median(sizes[signer, 2]))
        self._detections = replace(found, places=sizes)

    def _poses(self, track: Track) -> Poses:
        own = self._numbers[track.rows]
        numbers = np.full(self._length, -1, dtype=np.int32)
        numbers[self._frames[own]] = own
        # A jump from one tracklet to the next is no movement, so that frame is left empty.
        numbers[self._frames[own[1:][np.diff(track.tracklets) != 0]]] = -1

        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            return self._store.load(numbers[first:stop]).take(columns, axis=1)

        origin, names = self._store.origin, self._store.names
        return Poses(origin, names, self._fps, self._length, read, **self._traits)
