"""MediaPipe (extra `pose`): one person's points in a picture, and where everybody's head is."""

import math
import os
import platform
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from signdet.core.errors import SetupError, require_extra
from signdet.poses.base import VISIBLE
from signdet.poses.skeleton import HANDS, HOLISTIC, SHOULDERS
from signdet.system.logs import output_to

BODY = HOLISTIC[:33]
LAYOUTS = BODY, BODY + HANDS, HOLISTIC  # each holds the one before it
SHOULDER_ROWS = [BODY.index(name) for name in SHOULDERS]


def require_mediapipe() -> None:
    # In these two cases the extra would install nothing.
    instead = "give .pose files or OpenPose folders"
    if sys.platform == "linux" and platform.machine() == "aarch64":
        raise SetupError(
            "Estimating poses from video takes a MediaPipe that has no build for ARM Linux. Use "
            f"another machine, or {instead}."
        )
    if sys.version_info >= (3, 13):
        raise SetupError(
            "Estimating poses from video takes a MediaPipe that has no build for Python 3.13. Use "
            f"Python 3.11 or 3.12 with the 'pose' extra, or {instead}."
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


class _Graph:
    """One of MediaPipe's solutions, silenced.

    Its compiled code writes notes for its own developers, and has no switch for that.
    """

    def __init__(self, solution: Callable[..., Any], **settings: object) -> None:
        warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
        with output_to(os.devnull):
            self._graph = solution(**settings)
            # It starts in the background and writes its notes then. A first picture waits for that.
            self._graph.process(np.zeros((8, 8, 3), dtype=np.uint8))

    def __call__(self, picture: np.ndarray) -> Any:
        with output_to(os.devnull):
            return self._graph.process(np.ascontiguousarray(picture))

    def close(self) -> None:
        self._graph.close()


class Estimator:
    """Follows one person through the pictures of a video, unless `stills` says they are unrelated.

    For the body alone it runs MediaPipe Pose, which is Holistic's first stage.
    """

    def __init__(self, layout: tuple[str, ...], stills: bool = False) -> None:
        self.layout, self._parts = layout, {"pose": len(BODY)}
        if layout == HOLISTIC:
            self._parts["face"] = 468
        if layout != BODY:
            self._parts |= {"left_hand": 21, "right_hand": 21}
        solution = _solutions().pose.Pose if layout == BODY else _solutions().holistic.Holistic
        self._graph = _Graph(solution, static_image_mode=stills)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """For each point of the layout: x and y in pixels, and its visibility; 0 if not found."""
        found = self._graph(picture)
        parts = ((getattr(found, f"{name}_landmarks"), n) for name, n in self._parts.items())
        return np.concatenate([_points(part, count, picture) for part, count in parts])

    def close(self) -> None:
        self._graph.close()


def _points(part: Any, count: int, picture: np.ndarray) -> np.ndarray:
    if not part:
        return np.zeros((count, 3), dtype=np.float32)
    # Only the body's points have a visibility.
    points = [(p.x, p.y, p.visibility if p.HasField("visibility") else 1) for p in part.landmark]
    return (np.array(points) * (picture.shape[1], picture.shape[0], 1)).astype(np.float32)


# MediaPipe misses a face below about a twentieth of its picture, so tiles are searched as well.
_TILE, _OVERLAP = 0.4, 0.1  # of the picture's longer side
_SMALLEST = 1 / 20  # the same; a body with a smaller head is most often a false detection
_MOST_FACELESS = 4  # people in one picture
# In face sizes. The first is the median of the sample's clips.
_SHOULDER_WIDTH = 1.75
_TRUNK = (-1.75, -1.5, 1.75, 5.5)  # the box of the head and the trunk, from the middle of the face


class Head(NamedTuple):
    x: float  # of the middle of the face, in pixels
    y: float
    size: float  # the width of the face

    def trunk(self) -> np.ndarray:
        """Left, top, right and bottom."""
        return np.maximum(np.tile(self[:2], 2) + self.size * np.array(_TRUNK), 0).astype(int)

    def covers(self, other: "Head") -> bool:
        left, top, right, bottom = self.trunk()
        return bool(left <= other.x < right and top <= other.y < bottom)


class PersonDetector:
    """Finds people by their faces, and by their bodies if a face is blurred or turned away."""

    def __init__(self) -> None:
        faces = _solutions().face_detection.FaceDetection
        self._far = _Graph(faces, min_detection_confidence=0.6, model_selection=1)
        self._near = _Graph(faces, min_detection_confidence=0.6, model_selection=0)
        self.bodies = Estimator(BODY, stills=True)

    def __call__(self, picture: np.ndarray) -> list[Head]:
        faces = [face for face in self._faces(picture) if self._confirms(picture, face)]
        heads = [face for face in faces if not self._is_hand(picture, face, faces)]
        # MediaPipe finds one body in a picture, so those who are known are painted over first.
        rest = picture.copy()
        for _ in range(_MOST_FACELESS):
            for left, top, right, bottom in map(Head.trunk, heads):
                rest[top:bottom, left:right] = 0
            head = self._faceless(rest)
            if head is None or any(known.covers(head) for known in heads):
                break
            heads.append(head)
        return heads

    def _faces(self, picture: np.ndarray) -> list[Head]:
        height, width = picture.shape[:2]
        side, overlap = (round(share * max(height, width)) for share in (_TILE, _OVERLAP))
        faces = list(_faces_in(self._far, picture, 0, 0, max(height, width)))
        for top, left in product(_starts(height, side, overlap), _starts(width, side, overlap)):
            for face in _faces_in(self._far, picture, left, top, side):
                # A larger face may be cut by the tile's edge, and shows in the whole picture.
                if face.size < overlap and not any(_is_same(face, other) for other in faces):
                    faces.append(face)
        return faces

    def _confirms(self, picture: np.ndarray, face: Head) -> bool:
        """One network now and then takes a hand for a face, but the other seldom agrees."""
        left, top = (max(0, int(middle - 1.5 * face.size)) for middle in face[:2])
        found = _faces_in(self._near, picture, left, top, math.ceil(3 * face.size))
        return any(math.dist(face[:2], other[:2]) < 0.5 * face.size for other in found)

    def _is_hand(self, picture: np.ndarray, face: Head, faces: Sequence[Head]) -> bool:
        """Whether it lies in front of a larger person, and has no body of its own."""
        if not any(other.size > face.size and other.covers(face) for other in faces):
            return False
        left, top, right, bottom = face.trunk()
        nose = self.bodies(picture[top:bottom, left:right])[0, :2] + (left, top)
        return math.dist(nose, face[:2]) > 0.5 * face.size

    def _faceless(self, picture: np.ndarray) -> Head | None:
        points = self.bodies(picture)
        nose, shoulders = points[0, :2].tolist(), points[SHOULDER_ROWS]
        # From the side the shoulders are narrow, but the nose is still a face's size above them.
        neck = math.dist(nose, shoulders[:, :2].mean(axis=0))
        size = max(math.dist(*shoulders[:, :2]) / _SHOULDER_WIDTH, neck)
        if shoulders[:, 2].min() <= VISIBLE or size < _SMALLEST * max(picture.shape):
            return None
        return Head(nose[0], nose[1], size)

    def close(self) -> None:
        for graph in (self._far, self._near, self.bodies):
            graph.close()


def _faces_in(graph: _Graph, picture: np.ndarray, left: int, top: int, side: int) -> Iterator[Head]:
    """The faces in one square of the picture."""
    part = picture[top : top + side, left : left + side]
    height, width = part.shape[:2]
    for found in graph(part).detections or ():
        box = found.location_data.relative_bounding_box
        x, y = (box.xmin + box.width / 2) * width, (box.ymin + box.height / 2) * height
        yield Head(left + x, top + y, box.width * width)


def _starts(length: int, side: int, overlap: int) -> list[int]:
    """Where the tiles begin, along one side of the picture."""
    last = max(0, length - side)
    return np.linspace(0, last, math.ceil(last / (side - overlap)) + 1).astype(int).tolist()


def _is_same(one: Head, other: Head) -> bool:
    return math.dist(one[:2], other[:2]) < 0.7 * max(one.size, other.size)
