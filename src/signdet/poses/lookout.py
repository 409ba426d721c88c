"""Looking for other people while one person's poses are estimated."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signdet.poses.face_search import FaceSearch
from signdet.poses.holistic import Estimator
from signdet.poses.second_person import WINDOW, require_alone
from signdet.poses.video_parts import Frames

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
