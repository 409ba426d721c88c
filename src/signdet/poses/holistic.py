"""Poses estimated from video with MediaPipe Holistic (extra `pose`)."""

import math
import os
import sys
import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from signdet.core.errors import SetupError, require_extra
from signdet.core.timeline import frames_in
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.second_person import AS_LARGE, WINDOW, require_alone
from signdet.poses.skeleton import HOLISTIC, SHOULDERS
from signdet.poses.tracking import Detections
from signdet.system.logs import output_to

LOOKS_A_SECOND = 4  # for a second person
_SHOULDERS = [HOLISTIC.index(name) for name in SHOULDERS]
_HEAD_AND_TRUNK = [
    *range(11),
    *_SHOULDERS,
    *(HOLISTIC.index(f"body/{s}_hip") for s in ("left", "right")),
]
_MARGIN = 0.4  # in shoulder widths, around those points


def require_mediapipe() -> None:
    if sys.version_info >= (3, 13):  # where the extra would install nothing
        raise SetupError(
            "Estimating poses from video takes a MediaPipe that has no build for Python 3.13. Use "
            "Python 3.11 or 3.12 with the 'pose' extra, or give .pose files or OpenPose folders."
        )
    require_extra("pose", "Estimating poses from video", "mediapipe")


class Holistic:
    """Takes the pictures of one video in order, since it tracks the person between them."""

    def __init__(self) -> None:
        require_mediapipe()
        from mediapipe.python.solutions import holistic, pose

        warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
        with output_to(os.devnull):
            self._model = holistic.Holistic(model_complexity=1)
            self._search = pose.Pose(static_image_mode=True, model_complexity=1)
            for graph in (self._model, self._search):  # they start, and say so, in the background
                graph.process(np.zeros((8, 8, 3), dtype=np.uint8))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """For each point of `HOLISTIC`: x and y in pixels, and its visibility."""
        found = quietly(self._model, picture)
        parts = [
            (found.pose_landmarks, 33),
            (found.face_landmarks, 468),
            (found.left_hand_landmarks, 21),
            (found.right_hand_landmarks, 21),
        ]
        return np.concatenate([_points(part, count, picture) for part, count in parts])

    def sees_second_person(self, picture: np.ndarray, points: np.ndarray) -> bool:
        """Whether somebody as large is beside the person at `points`.

        MediaPipe finds one person in a picture, so that one is painted over for a second search.
        """
        width = math.dist(*points[_SHOULDERS, :2])
        trunk = points[_HEAD_AND_TRUNK, :2]
        corners = [trunk.min(axis=0) - _MARGIN * width, trunk.max(axis=0) + _MARGIN * width]
        (left, top), (right, bottom) = np.maximum(corners, 0).astype(int)
        rest = picture.copy()
        rest[top:bottom, left:right] = 0
        other = _points(quietly(self._search, rest).pose_landmarks, 33, picture)[_SHOULDERS]
        x, y, _ = other.mean(axis=0)
        apart = not (left <= x < right and top <= y < bottom)
        seen = bool(other[:, 2].min() > 0.5)
        return apart and seen and math.dist(*other[:, :2]) > AS_LARGE * width

    def close(self) -> None:
        self._model.close()
        self._search.close()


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


@dataclass(frozen=True)
class EstimatedPoses:
    path: Path
    crop: Crop | None = None

    def open(self) -> Poses:
        video = Video(self.path, self.crop)
        timing = video.timing()
        pictures = video.frames(timing.fps, [frames_in(0, timing.duration, timing.fps)])
        detections, second_seen = Detections(self.path, HOLISTIC), []
        between_looks = math.ceil(timing.fps / LOOKS_A_SECOND)
        rate = timing.fps / between_looks
        with closing(Holistic()) as holistic:
            for number, picture in enumerate(pictures):
                points = holistic(picture)
                detections.add(number, [points.tobytes()])
                if number % between_looks == 0 and points.any():
                    second_seen.append(holistic.sees_second_person(picture, points))
                    if second_seen[-1] and len(second_seen) > WINDOW * rate:  # refuse early
                        require_alone(self.path, second_seen, rate)
        require_alone(self.path, second_seen, rate)
        return replace(detections.signer(timing.fps), from_mediapipe=True)
