"""Detecting people: where somebody is in a single frame.

A video is searched about twice a second. Those frames are called samples, and are numbered from 0.
A pose file lists everybody in every frame.
"""

import math
import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, pairwise, product
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from signdet.core.timeline import frames_in
from signdet.formats.crop import Box
from signdet.formats.video import Video
from signdet.poses.base import CHUNK, VISIBLE, mark_missing, shoulder_widths
from signdet.poses.holistic import BODY, SHOULDER_ROWS, Estimator, Graph, solutions
from signdet.poses.skeleton import SHOULDERS, select
from signdet.system.cache import FileCache, cached_file, user_cache
from signdet.system.workers import each

# In face sizes. Distances count from the middle of the face.
PERSON_WIDTH = 2.5  # with the upper arms
_SHOULDER_WIDTH = 1.75  # the median of the sample's clips
_TRUNK = (-1.75, -1.5, 1.75, 5.5)  # left, top, right and bottom of the head and the trunk
_ASIDE, _ABOVE, _BELOW = 3.5, 2.0, 5.5  # how far a signer's arms can reach
_HAIR = 1.2  # up to the top of the head


class Detection(NamedTuple):
    """The middle and the width of a face, and how far down its person is shown, in pixels."""

    x: float
    y: float
    size: float
    bottom: float = math.inf

    def distance(self, point: Sequence[float] | np.ndarray) -> float:
        return math.dist(self[:2], point[:2])

    def overlaps(self, other: "Detection") -> bool:
        return self.distance(other) < PERSON_WIDTH * min(self.size, other.size)

    def trunk(self) -> Box:
        corners = np.tile(self[:2], 2) + self.size * np.array(_TRUNK)
        return tuple(np.maximum(corners, 0).astype(int))

    def covers(self, other: "Detection") -> bool:
        left, top, right, bottom = self.trunk()
        return bool(left <= other.x < right and top <= other.y < bottom)

    def box(self, others: Iterable["Detection"], size: tuple[int, int]) -> Box:
        """The space that a person's arms can reach, in a picture of this width and height.

        It ends halfway to a neighbour, and at the head of somebody below.
        """
        x, y, face, bottom = self
        left, right = max(0, x - _ASIDE * face), min(size[0], x + _ASIDE * face)
        top = max(0, y - _ABOVE * face)
        for other in others:
            across, down = other.x - x, other.y - y
            if abs(across) >= abs(down):
                if across > 0:
                    right = min(right, x + across / 2)
                else:
                    left = max(left, x + across / 2)
            elif down > 0 and bottom > other.y - other.size / 2:  # no seam lies between them
                bottom = max(y + down / 2, other.y - _HAIR * other.size)
            elif down < 0:
                top = max(top, y + down / 2, y - _HAIR * face)
        return int(left), int(top), math.ceil(right), math.ceil(bottom)


def slices(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


# MediaPipe misses a face below about a twentieth of its picture, so tiles are searched as well.
_TILE, _OVERLAP = 0.4, 0.1  # of the picture's longer side
_SMALLEST = 1 / 20  # the same; a body with a smaller head is most often a false detection
_MOST_FACELESS = 4  # people in one picture
_NOISE = 8  # of 255; compression leaves this much variation in an area of one colour
_SEAM = 0.6  # of the width; the body hides more than the rest of a line that runs behind it


class PersonDetector:
    """Finds people by their faces, and by their bodies if a face is blurred or turned away."""

    def __init__(self) -> None:
        faces = solutions().face_detection.FaceDetection
        self._far = Graph(faces, min_detection_confidence=0.6, model_selection=1)
        self._near = Graph(faces, min_detection_confidence=0.6, model_selection=0)
        self.bodies = Estimator(BODY, stills=True)

    def __call__(self, picture: np.ndarray) -> list[Detection]:
        faces = [face for face in self._faces(picture) if self._confirms(picture, face)]
        heads = [face for face in faces if not self._is_hand(picture, face, faces)]
        # MediaPipe finds one body in a picture, so those who are known are painted over first.
        rest = picture.copy()
        for _ in range(_MOST_FACELESS):
            for known in heads:
                rest[slices(known.trunk())] = 0
            head = self._faceless(rest)
            if head is None or any(known.covers(head) for known in heads):
                break
            heads.append(head)
        return [head._replace(bottom=_lower_edge(head, picture)) for head in heads]

    def _faces(self, picture: np.ndarray) -> list[Detection]:
        height, width = picture.shape[:2]
        side, overlap = (round(share * max(height, width)) for share in (_TILE, _OVERLAP))
        faces = list(_faces_in(self._far, picture, 0, 0, max(height, width)))
        for top, left in product(_starts(height, side, overlap), _starts(width, side, overlap)):
            for face in _faces_in(self._far, picture, left, top, side):
                is_new = all(face.distance(one) >= 0.7 * max(face.size, one.size) for one in faces)
                # A larger face may be cut by the tile's edge, and shows in the whole picture.
                if face.size < overlap and is_new:
                    faces.append(face)
        return faces

    def _confirms(self, picture: np.ndarray, face: Detection) -> bool:
        """One network now and then takes a hand for a face, but the other seldom agrees."""
        left, top = (max(0, int(middle - 1.5 * face.size)) for middle in face[:2])
        found = _faces_in(self._near, picture, left, top, math.ceil(3 * face.size))
        return any(face.distance(other) < 0.5 * face.size for other in found)

    def _is_hand(self, picture: np.ndarray, face: Detection, faces: Sequence[Detection]) -> bool:
        """Whether it lies in front of a larger person, and has no body of its own."""
        if not any(other.size > face.size and other.covers(face) for other in faces):
            return False
        trunk = face.trunk()
        nose = self.bodies(picture[slices(trunk)])[0, :2] + trunk[:2]
        return face.distance(nose) > 0.5 * face.size

    def _faceless(self, picture: np.ndarray) -> Detection | None:
        points = self.bodies(picture)
        nose, shoulders = points[0, :2].tolist(), points[SHOULDER_ROWS]
        # From the side the shoulders are narrow, but the nose is still a face's size above them.
        neck = math.dist(nose, shoulders[:, :2].mean(axis=0))
        size = max(math.dist(*shoulders[:, :2]) / _SHOULDER_WIDTH, neck)
        if shoulders[:, 2].min() <= VISIBLE or size < _SMALLEST * max(picture.shape):
            return None
        return Detection(nose[0], nose[1], size)

    def close(self) -> None:
        for graph in (self._far, self._near, self.bodies):
            graph.close()


def _faces_in(
    graph: Graph, picture: np.ndarray, left: int, top: int, side: int
) -> Iterator[Detection]:
    """The faces in one square of the picture."""
    part = picture[top : top + side, left : left + side]
    height, width = part.shape[:2]
    for found in graph(part).detections or ():
        box = found.location_data.relative_bounding_box
        x, y = (box.xmin + box.width / 2) * width, (box.ymin + box.height / 2) * height
        yield Detection(left + x, top + y, box.width * width)


def _starts(length: int, side: int, overlap: int) -> list[int]:
    """Where the tiles begin, along one side of the picture."""
    last = max(0, length - side)
    return np.linspace(0, last, math.ceil(last / (side - overlap)) + 1).astype(int).tolist()


def _lower_edge(head: Detection, picture: np.ndarray) -> int:
    """How far down a person is shown. A call's tile or an inset ends in a seam across the body.

    MediaPipe would take whatever is below that seam for the hips and the resting hands.
    """
    x, y, size, _ = head
    top, bottom = int(y + 0.4 * size), min(len(picture), int(y + _BELOW * size))
    columns = slice(max(0, int(x - 2 * size)), int(x + 2 * size), max(1, int(size / 32)))
    strip = picture[top:bottom, columns].astype(np.int16)
    if not strip.size:
        return bottom
    steps = np.abs(strip[2:] - strip[:-2]).max(axis=2)
    sharp = steps[3:-3] > 2 * np.maximum(steps[:-6], steps[6:]) + 4
    seams = np.flatnonzero(sharp.sum(axis=1) > _SEAM * strip.shape[1])
    # Dark clothes hide the seam to a black bar, but from there on all rows are of one colour.
    filled = np.flatnonzero(np.ptp(strip, axis=1).max(axis=1) > _NOISE)
    ends = [*(seams[:1] + 4), *(filled[-1:] + 1), bottom - top]
    return top + int(min(ends))


Outcome = TypeVar("Outcome")
Picture = Callable[[], np.ndarray]
Row = tuple[float, ...]  # the number of a sample, and then a `Detection` in it

SAMPLES_A_SECOND = 2
LONGEST_GAP = 5 * SAMPLES_A_SECOND  # samples for which a person is assumed to stay where they were
_SAMPLES_APART = 2 * SAMPLES_A_SECOND  # from one search to the next, while there is one person
_FEWEST_SEARCHES = 3  # in a short video
_LONGEST_PART = 30.0  # seconds; fixed, so that no result depends on the number of cores
_FEWEST_SAMPLES = 4  # of a short video; with fewer, one false detection could refuse it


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

    @property
    def parts(self) -> list[range]:
        count = math.ceil(self.length / self.fps / _LONGEST_PART)
        edges = (number * self.length // count for number in range(count + 1))
        return [range(first, stop) for first, stop in pairwise(edges)]

    def in_parts(self, work: Callable[[range], Outcome], title: str) -> Iterator[Outcome]:
        """The outcome for each range of frames, in the order in which they end."""
        parts = self.parts
        return each(work, parts, title, unit="part") if len(parts) > 1 else map(work, parts)


class Search:
    """Finds the people in the samples of one part of a video.

    While there is no second person, it searches only every two seconds, and the samples between
    repeat what it found. When a second person appears, it goes back to those samples.
    """

    def __init__(self, frames: Frames, part: range) -> None:
        self._step = frames.sample_step
        self._stride = min(_SAMPLES_APART, math.ceil(frames.sample_count / _FEWEST_SEARCHES))
        self.numbers = [number for number in part if number % self._step == 0]
        self._detector = PersonDetector()
        self._found: dict[int, list[Detection]] = {}  # by sample
        self._skipped: dict[int, Picture] = {}  # the samples since the last search
        self._next = self._crowded_until = 0

    @property
    def rows(self) -> list[Row]:
        return [(sample, *one) for sample, found in self._found.items() for one in found]

    def see(self, number: int, picture: Picture) -> None:
        """Call it with each frame of `numbers`, in order."""
        sample = number // self._step
        if sample < self._next:
            self._found[sample], self._skipped[sample] = self._found[sample - 1], picture
            return
        self._found[sample] = self._detector(picture())
        if len(self._found[sample]) > 1:
            for earlier, skipped in self._skipped.items():
                self._found[earlier] = self._detector(skipped())
            self._crowded_until = sample + LONGEST_GAP
        self._skipped.clear()
        self._next = sample + (1 if sample < self._crowded_until else self._stride)

    def close(self) -> None:
        self._detector.close()


def _search(frames: Frames, part: range) -> list[Row]:
    with closing(Search(frames, part)) as search:
        for number, picture in frames.pictures(search.numbers):
            search.see(number, picture)
    return search.rows


def table_of(rows: Iterable[Row]) -> np.ndarray:
    """Sorted by sample, and the largest person first."""
    return np.array(sorted(rows, key=lambda row: (row[0], -row[3]))).reshape(-1, 5)


def detect(frames: Frames, searched: Sequence[list[Row]] = ()) -> np.ndarray:
    """The table of all detections in a video, which is kept in the user's cache.

    `searched` has the rows of each part, if the caller has searched the video already.
    """

    def write(path: Path) -> None:
        parts = searched or frames.in_parts(partial(_search, frames), "Finding people")
        with path.open("wb") as file:
            np.save(file, table_of(chain.from_iterable(parts)))

    with cached_file(frames.key("people"), ".npy", write) as path:
        return np.asarray(np.load(path))


class PointStore:
    """The points of every detection in a pose file, kept on disk so that memory stays flat."""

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
        if not self.frames:  # an empty file cannot be mapped
            return np.zeros((len(numbers), len(self.names), 3), dtype=np.float32)
        self._file.flush()
        stored = np.memmap(self._file, np.float32, "r").reshape(-1, len(self.names), 3)
        people = np.asarray(stored[numbers])
        people[numbers < 0] = 0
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
