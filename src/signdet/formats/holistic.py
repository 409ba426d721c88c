"""Poses estimated from video with MediaPipe Holistic (extra `pose`)."""

import sys
import warnings
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signdet.errors import SetupError, require_extra
from signdet.formats.crop import Crop
from signdet.formats.people import Detections
from signdet.formats.poses import Poses
from signdet.formats.skeleton import HOLISTIC
from signdet.formats.video import Video
from signdet.timeline import frames_in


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
        from mediapipe.python.solutions import holistic

        warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
        self._model = holistic.Holistic(model_complexity=1)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """x and y in pixels, and a confidence, for each point of `HOLISTIC`."""
        found = self._model.process(np.ascontiguousarray(picture))
        parts = [
            (found.pose_landmarks, 33),
            (found.face_landmarks, 468),
            (found.left_hand_landmarks, 21),
            (found.right_hand_landmarks, 21),
        ]
        points = np.concatenate(
            [
                [(point.x, point.y, 1.0) for point in part.landmark] if part else np.zeros((n, 3))
                for part, n in parts
            ]
        )
        return (points * (picture.shape[1], picture.shape[0], 1)).astype(np.float32)

    def close(self) -> None:
        self._model.close()


@dataclass(frozen=True)
class EstimatedPoses:
    path: Path
    crop: Crop | None = None

    def open(self) -> Poses:
        video = Video(self.path, self.crop)
        timing = video.timing()
        pictures = video.frames(timing.fps, [frames_in(0, timing.duration, timing.fps)])
        with closing(Holistic()) as holistic:
            detections = Detections(self.path, HOLISTIC)
            for number, picture in enumerate(pictures):
                detections.add(number, [holistic(picture).tobytes()])
        return detections.signer(timing.fps)
