"""Everybody in a video. Faces say where each is, and MediaPipe sees them one by one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from signdet.formats.crop import Box
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.estimation import Detail, estimate
from signdet.poses.face_search import FaceSearch
from signdet.poses.holistic import Estimator
from signdet.poses.places import Place, Spot, around
from signdet.poses.tracks import people_among
from signdet.poses.video_parts import Frames
from signdet.system.file_cache import FileCache
from signdet.system.user_cache import user_cache

_LOOKS_A_SECOND = 2
_SHOULDERS = 2.5  # their width, in face sizes
_UNSEEN = 5 * _LOOKS_A_SECOND  # for so many looks, a person may hide their face or turn away
_WHILE = 4 * _LOOKS_A_SECOND
_STEADY = 3  # a face's place is the median of this many sightings before and after

Route = dict[int, Spot]  # where one person is, by the number of the look


@dataclass(frozen=True)
class Crowd:
    frames: Frames
    step: int  # frames from one look to the next
    size: tuple[int, int]
    routes: Sequence[Route]

    @classmethod
    def of(cls, video: Video) -> "Crowd":
        frames = Frames.of(video)
        step = math.ceil(frames.fps / _LOOKS_A_SECOND)

        def search() -> list[tuple[float, ...]]:
            parts = frames.in_parts(partial(_faces_in, frames, step), "Finding faces")
            return sorted(chain.from_iterable(parts), key=lambda face: face[0])

        with user_cache() as folder:
            seen = FileCache(folder).about(video.path, ["faces", video.crop], search)
        return cls(frames, step, video.size(), routes_of(seen, math.ceil(frames.length / step)))

    def poses(self, route: Route, detail: Detail) -> tuple[Poses, Box]:
        """One person's poses in the pixels of the picture, and the part that was searched."""
        places = {
            look: Place.of(face, self._others(route, look), self.size)
            for look, face in route.items()
        }
        crop = around(place.box for place in places.values())
        return estimate(self.frames, detail, _OnePerson(route, places, crop, self.step)), crop

    def _others(self, route: Route, look: int) -> list[Spot]:
        return [other[look] for other in self.routes if other is not route and look in other]


def _faces_in(frames: Frames, step: int, part: range) -> list[tuple[float, ...]]:
    with closing(FaceSearch()) as search:
        return [
            (number // step, *Spot.of(face, picture))
            for number, picture in frames.pictures([n for n in part if n % step == 0])
            for face in search(picture)
        ]


@dataclass(frozen=True)
class _OnePerson:
    """Shows MediaPipe one person's part of each picture."""

    route: Route
    places: Mapping[int, Place]
    crop: Box  # stays the same, since MediaPipe tracks a person from picture to picture
    step: int

    def __call__(self, estimator: Estimator, number: int, picture: np.ndarray) -> np.ndarray:
        nobody, look = np.zeros((len(estimator.layout), 3), np.float32), number // self.step
        if look not in self.route:
            return nobody
        points, face = estimator(self.places[look].show(picture, self.crop)), self.route[look]
        points[points.any(axis=1), :2] += self.crop[:2]
        # Around something that only looks like a face, it finds a neighbour or a phantom.
        return points if math.dist(points[0, :2], face[:2]) < _SHOULDERS * face.size else nobody


def routes_of(seen: Sequence[tuple[float, ...]], length: int) -> list[Route]:
    """`seen` has the number of the look before each face."""
    table = np.array(seen).reshape(-1, 5)
    looks, faces = table[:, 0].astype(int), table[:, 1:]
    people = people_among(looks, faces[:, :3] * (1, 1, _SHOULDERS), length, _LOOKS_A_SECOND)
    people = [own for own in people if _is_lasting(looks[own], length)]
    guesses = [
        (unseen, number, look, face)
        for number, own in enumerate(people)
        for look, unseen, face in _filled(looks[own], faces[own], length)
    ]
    # After a cut or a new layout, a place belongs to the person who was seen there most recently.
    routes: list[Route] = [{} for _ in people]
    for unseen, number, look, face in sorted(guesses):
        if not unseen or not any(_too_near(face, one[look]) for one in routes if look in one):
            routes[number][look] = face
    return [dict(sorted(route.items())) for route in routes]


def _is_lasting(looks: np.ndarray, length: int) -> bool:
    """A face is seen in most looks for a while. A hand passes for one only now and then."""
    window = min(length, _WHILE)
    within = np.searchsorted(looks, looks + window) - np.arange(len(looks))
    return bool(within.max() > 0.6 * window)


def _filled(looks: np.ndarray, faces: np.ndarray, length: int) -> Iterator[tuple[int, int, Spot]]:
    """For each look near a sighting: its number, how far that sighting is, and a steady face."""
    face = None
    for look in range(max(0, looks[0] - _UNSEEN), min(length, looks[-1] + _UNSEEN + 1)):
        nearest = int(np.abs(looks - look).argmin())
        if (unseen := abs(int(looks[nearest]) - look)) <= _UNSEEN:
            near = faces[max(0, nearest - _STEADY) : nearest + _STEADY + 1]
            now = Spot(*np.median(near, axis=0).tolist())
            if face is None or math.dist(face, now) > face.size / 2:
                face = now
            yield look, unseen, face


def _too_near(one: Spot, other: Spot) -> bool:
    return math.dist(one[:2], other[:2]) < _SHOULDERS * min(one.size, other.size)
