"""One person's points in pictures, by MediaPipe (extra `pose`)."""

import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from signdet.core.errors import SetupError, require_extra
from signdet.poses.skeleton import HANDS, HOLISTIC, SHOULDERS
from signdet.poses.tracking import AS_LARGE
from signdet.system.logs import output_to

BODY = HOLISTIC[:33]
LAYOUTS = BODY, BODY + HANDS, HOLISTIC  # each holds the one before it
SHOULDER_ROWS = [BODY.index(name) for name in SHOULDERS]
_HEAD_AND_TRUNK = [
    *range(11),
    *SHOULDER_ROWS,
    *(BODY.index(f"body/{side}_hip") for side in ("left", "right")),
]
_MARGIN = 0.4  # in shoulder widths, around those points


def require_mediapipe() -> None:
    if sys.version_info >= (3, 13):  # where the extra would install nothing
        raise SetupError(
            "Estimating poses from video takes a MediaPipe that has no build for Python 3.13. Use "
            "Python 3.11 or 3.12 with the 'pose' extra, or give .pose files or OpenPose folders."
        )
    require_extra("pose", "Estimating poses from video", "mediapipe")


def _solutions() -> Any:
    require_mediapipe()
    try:
        from mediapipe.python import solutions
    except ImportError as error:
        if "cannot open shared object file" not in str(error):
            raise
        raise SetupError(
            f"MediaPipe needs a system library that this machine lacks ({error}). On Debian or "
            "Ubuntu, run: apt-get install libgl1 libglib2.0-0"
        ) from error
    return solutions


def layout_for(choice: Sequence[str]) -> tuple[str, ...]:
    """The smallest of `LAYOUTS` with these points or groups of points."""
    if any(name.startswith(("all", "face")) for name in choice):
        return HOLISTIC
    return BODY if all(name.startswith("body") for name in choice) else BODY + HANDS


class Estimator:
    """Takes the pictures of one video in order, since it tracks the person between them.

    For the body alone it runs MediaPipe Pose, which is Holistic's first stage.
    """

    def __init__(self, layout: tuple[str, ...]) -> None:
        solutions = _solutions()
        warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
        self.layout, self._parts = layout, {"pose": len(BODY)}
        if layout == HOLISTIC:
            self._parts["face"] = 468
        if layout != BODY:
            self._parts |= {"left_hand": 21, "right_hand": 21}
        self._model = started(
            solutions.pose.Pose if layout == BODY else solutions.holistic.Holistic
        )
        self._graphs = [self._model]

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """For each point of the layout: x and y in pixels, and its visibility."""
        found = quietly(self._model, picture)
        parts = ((getattr(found, f"{name}_landmarks"), n) for name, n in self._parts.items())
        return np.concatenate([_points(part, count, picture) for part, count in parts])

    @cached_property
    def _search(self) -> Any:
        from mediapipe.python.solutions.pose import Pose

        self._graphs.append(started(Pose, static_image_mode=True))
        return self._graphs[-1]

    def sees_second_person(self, picture: np.ndarray, points: np.ndarray) -> bool:
        """Whether somebody as large is beside the person at `points`.

        MediaPipe finds one person in a picture, so that one is painted over for a second search.
        """
        width = math.dist(*points[SHOULDER_ROWS, :2])
        trunk = points[_HEAD_AND_TRUNK, :2]
        corners = [trunk.min(axis=0) - _MARGIN * width, trunk.max(axis=0) + _MARGIN * width]
        (left, top), (right, bottom) = np.maximum(corners, 0).astype(int)
        rest = picture.copy()
        rest[top:bottom, left:right] = 0
        found = quietly(self._search, rest).pose_landmarks
        other = _points(found, len(BODY), picture)[SHOULDER_ROWS]
        x, y, _ = other.mean(axis=0)
        apart = not (left <= x < right and top <= y < bottom)
        seen = bool(other[:, 2].min() > 0.5)
        return apart and seen and math.dist(*other[:, :2]) > AS_LARGE * width

    def close(self) -> None:
        for graph in self._graphs:
            graph.close()


def started(solution: Callable[..., Any], **settings: object) -> Any:
    """A graph starts, and says so, in the background. A first picture waits for that."""
    with output_to(os.devnull):
        graph = solution(**settings)
        graph.process(np.zeros((8, 8, 3), dtype=np.uint8))
    return graph


def quietly(graph: Any, picture: np.ndarray) -> Any:
    """MediaPipe's compiled code writes notes for its own developers, and has no switch for that."""
    with output_to(os.devnull):
        return graph.process(np.ascontiguousarray(picture))


def _points(part: Any, count: int, picture: np.ndarray) -> np.ndarray:
    if not part:
        return np.zeros((count, 3), dtype=np.float32)
    # Only the body's points have a visibility.
    points = [(p.x, p.y, p.visibility if p.HasField("visibility") else 1) for p in part.landmark]
    return (np.array(points) * (picture.shape[1], picture.shape[0], 1)).astype(np.float32)


# MediaPipe misses a face below about a twentieth of its picture, so we search tiles as well.
_TILE, _OVERLAP = 0.4, 0.1  # of the picture's longer side


class Face(NamedTuple):
    x: float  # of its middle, in pixels
    y: float
    size: float


class FaceSearch:
    def __init__(self) -> None:
        detection = _solutions().face_detection.FaceDetection
        self._far = started(detection, min_detection_confidence=0.6, model_selection=1)
        self._near = started(detection, min_detection_confidence=0.6, model_selection=0)

    def __call__(self, picture: np.ndarray) -> list[Face]:
        height, width = picture.shape[:2]
        side, overlap = (round(share * max(height, width)) for share in (_TILE, _OVERLAP))
        faces = list(_faces(self._far, picture, 0, 0, max(height, width)))
        for top, left in product(_starts(height, side, overlap), _starts(width, side, overlap)):
            for face in _faces(self._far, picture, left, top, side):
                # A larger face may be cut by the tile's edge, and shows in the whole picture.
                if face.size < overlap and not any(_same(face, other) for other in faces):
                    faces.append(face)
        return [face for face in faces if self._confirms(picture, face)]

    def _confirms(self, picture: np.ndarray, face: Face) -> bool:
        """One network now and then takes a hand for a face, but the other rarely agrees."""
        left, top = (max(0, int(middle - 1.5 * face.size)) for middle in face[:2])
        found = _faces(self._near, picture, left, top, math.ceil(3 * face.size))
        return any(math.dist(face[:2], other[:2]) < 0.5 * face.size for other in found)

    def close(self) -> None:
        self._far.close()
        self._near.close()


def _faces(model: Any, picture: np.ndarray, left: int, top: int, side: int) -> Iterator[Face]:
    """Those in one square of the picture."""
    part = picture[top : top + side, left : left + side]
    height, width = part.shape[:2]
    for found in quietly(model, part).detections or ():
        box = found.location_data.relative_bounding_box
        x, y = (box.xmin + box.width / 2) * width, (box.ymin + box.height / 2) * height
        yield Face(left + x, top + y, box.width * width)


def _starts(length: int, side: int, overlap: int) -> list[int]:
    last = max(0, length - side)
    return np.linspace(0, last, math.ceil(last / (side - overlap)) + 1).astype(int).tolist()


def _same(one: Face, other: Face) -> bool:
    return math.dist(one[:2], other[:2]) < 0.7 * max(one.size, other.size)
