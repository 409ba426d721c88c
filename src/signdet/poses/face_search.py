"""Where the faces in a picture are, small ones too (extra `pose`)."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from signdet.poses.holistic import quietly, require_mediapipe, started

# MediaPipe misses a face below about a twentieth of its picture, so we search tiles as well.
_TILE, _OVERLAP = 0.4, 0.1  # of the picture's longer side


class Face(NamedTuple):
    x: float  # of its middle, in pixels
    y: float
    size: float


class FaceSearch:
    def __init__(self) -> None:
        require_mediapipe()
        from mediapipe.python.solutions.face_detection import FaceDetection

        self._far = started(FaceDetection, min_detection_confidence=0.6, model_selection=1)
        self._near = started(FaceDetection, min_detection_confidence=0.6, model_selection=0)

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
