"""MediaPipe (extra `pose`): one person's points in a picture."""

import os
import platform
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from signdet.core.errors import SetupError, require_extra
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


def solutions() -> Any:
    require_mediapipe()
    try:
        from mediapipe.python import solutions as found
    except ImportError as error:
        if "cannot open shared object file" not in str(error):
            raise
        raise SetupError(
            f"MediaPipe needs a system library that this machine lacks ({error}). On Debian or "
            "Ubuntu, run: apt-get install libgl1 libglib2.0-0"
        ) from error
    return found


def layout_for(choice: Sequence[str]) -> tuple[str, ...]:
    """The smallest of `LAYOUTS` with these points or groups of points."""
    if any(name.startswith(("all", "face")) for name in choice):
        return HOLISTIC
    return BODY if all(name.startswith("body") for name in choice) else BODY + HANDS


class Graph:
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
        solution = solutions().pose.Pose if layout == BODY else solutions().holistic.Holistic
        self._graph = Graph(solution, static_image_mode=stills)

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
