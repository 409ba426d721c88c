"""The people in one recording, each with their own poses and a box."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signdet.formats.crop import Box
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.estimation import Detail, EstimatedPoses, Frames, estimate
from signdet.poses.holistic import Estimator, Face, FaceSearch
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import SHOULDERS, select
from signdet.poses.tracking import AS_LARGE, STAYS, people_among
from signdet.system.cache import FileCache, user_cache

# From the middle of a face, in face sizes: the space that a signer's arms can reach.
_ASIDE, _ABOVE, _BELOW = 3.5, 2.0, 5.5
_HEAD = 1.2  # the same for the top of the head, with some room
_PLAIN = 8  # of 255; compression leaves so much noise in one colour
_SEAM = 0.6  # of a line across the body; a line behind the person is mostly hidden by them


class Spot(NamedTuple):
    """A face, and how far down its person is shown."""

    x: float
    y: float
    size: float
    bottom: float

    @classmethod
    def of(cls, face: Face, picture: np.ndarray) -> "Spot":
        """A call's tile or an inset ends in a straight seam across the body.

        If MediaPipe saw what is below, it would take that for the hips and the resting hands.
        """
        x, y, size = face
        top, bottom = int(y + 0.4 * size), min(len(picture), int(y + _BELOW * size))
        strip = picture[top:bottom, max(0, int(x - 2 * size)) : int(x + 2 * size)].astype(np.int16)
        steps = np.abs(strip[2:] - strip[:-2]).max(axis=2)
        sharp = steps[3:-3] > 2 * np.maximum(steps[:-6], steps[6:]) + 4
        seams = np.flatnonzero(sharp.sum(axis=1) > _SEAM * strip.shape[1])
        # Dark clothes hide the seam to a black bar, but from there on all rows are of one colour.
        filled = np.flatnonzero(np.ptp(strip, axis=1).max(axis=1) > _PLAIN)
        ends = [*(seams[:1] + 4), *(filled[-1:] + 1), bottom - top]
        return cls(*face, top + int(min(ends)))


@dataclass(frozen=True)
class Place:
    """One person's box, and the smaller people inside it, such as an interpreter in a corner."""

    box: Box
    hidden: tuple[Box, ...]

    @classmethod
    def of(cls, face: Spot, others: Sequence[Spot], size: tuple[int, int]) -> "Place":
        smaller = [other for other in others if other.size < AS_LARGE * face.size]
        hidden = (_box(one, [face], size) for one in smaller)
        return cls(_box(face, [one for one in others if one not in smaller], size), tuple(hidden))

    def show(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        """A crop of the picture that is black wherever it is not this person's."""
        own = np.zeros_like(picture)
        own[_slices(self.box)] = picture[_slices(self.box)]
        for box in self.hidden:
            own[_slices(box)] = 0
        return own[_slices(crop)]


def around(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def _box(face: Spot, neighbours: Sequence[Spot], size: tuple[int, int]) -> Box:
    """It ends halfway to a face beside it, and at the head of one below."""
    x, y, width, bottom = face
    left, right = max(0, x - _ASIDE * width), min(size[0], x + _ASIDE * width)
    top = max(0, y - _ABOVE * width)
    for other in neighbours:
        across, down = other.x - x, other.y - y
        if abs(across) >= abs(down):
            if across > 0:
                right = min(right, x + across / 2)
            else:
                left = max(left, x + across / 2)
        elif down > 0 and bottom > other.y - other.size / 2:  # no seam has ended it before
            bottom = max(y + down / 2, other.y - _HEAD * other.size)
        elif down < 0:
            top = max(top, y + down / 2, y - _HEAD * width)
    return int(left), int(top), math.ceil(right), math.ceil(bottom)


def _slices(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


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


Source = EstimatedPoses | OpenPoseFolder | PoseFile
_PARTS = ("body/", "left_hand/", "right_hand/")
_VISIBLE = 0.5  # MediaPipe only guesses the points at or below it
_MARGINS = (-0.2, -0.5, 0.2, 0.2)  # around the points, in shoulder widths; the head needs more


class Person:
    """A source of poses that have been read already. `within` is the part of the picture."""

    path: Path | None = None

    def __init__(self, poses: Poses, within: Box | None = None) -> None:
        self._poses, self._within = poses, within
        chunks = poses.chunks(select(SHOULDERS, poses.names, poses.origin))
        shoulders = np.concatenate(list(chunks))
        self.middles = shoulders.mean(axis=1)  # NaN unless a frame shows both shoulders
        self.widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1)

    def open(self) -> Poses:
        return self._poses

    @property
    def is_there(self) -> bool:
        return bool(np.any(self.widths > 0))

    def beside(self, other: "Person") -> np.ndarray:
        """For each frame, whether it shows both, in different places."""
        apart = np.linalg.norm(self.middles - other.middles, axis=1)
        return apart > 0.5 * np.minimum(self.widths, other.widths)

    def box(self) -> Box:
        """Around all places where the body and the hands have been, but for a few strays."""
        poses = replace(self._poses, min_visibility=_VISIBLE)
        corners = np.concatenate(
            [
                np.hstack([np.fmin.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)])
                for chunk in poses.chunks([n for n in poses.names if n.startswith(_PARTS)])
            ]
        )
        low, high = np.nanpercentile(corners, [1, 99], axis=0)
        box = np.r_[low[:2], high[2:]] + np.nanmedian(self.widths) * np.array(_MARGINS)
        within = self._within or (0, 0, math.inf, math.inf)
        left, top, right, bottom = box.clip(within[:2] * 2, within[2:] * 2).round().astype(int)
        return int(left), int(top), int(right), int(bottom)


def people_in(source: Source, besides: Person | None = None) -> list[Person]:
    """Everybody who stays; or only those who are seen beside the person `besides`."""
    if isinstance(source, EstimatedPoses):
        crowd = Crowd.of(Video(source.path, source.crop))
        routes = [one for one in crowd.routes if not besides or _leaves(crowd, one, besides)]
        found = [Person(*crowd.poses(route, source.detail)) for route in routes]
    else:
        found = [Person(poses) for poses in source.everybody()]
    return [one for one in found if one.is_there and (not besides or one.beside(besides).any())]


def _leaves(crowd: Crowd, route: Route, person: Person) -> bool:
    """Whether this face is often not that person's, which makes it worth estimating its poses."""
    elsewhere = [
        math.dist(face[:2], person.middles[look * crowd.step]) > 2 * face.size
        for look, face in route.items()
    ]
    return bool(np.mean(elsewhere) > STAYS)
