"""MediaPipe (extra `pose`): one person's points in a picture."""

import math
import os
import platform
import sys
import warnings
from collections import defaultdict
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


_BLANK = np.zeros((8, 8, 3), dtype=np.uint8)
_idle: defaultdict[object, list[Any]] = defaultdict(list)  # solutions, by their settings


class Graph:
    """One of MediaPipe's solutions, silenced.

    Its compiled code writes notes for its own developers, and has no switch for that. Loading them
    takes as long as a short video does, so one that was closed serves again.
    """

    def __init__(self, solution: Callable[..., Any], **settings: object) -> None:
        warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
        self._idle = _idle[solution, *settings.items()]
        with output_to(os.devnull):
            try:
                self._graph = self._idle.pop()
                if settings.get("static_image_mode") is False:
                    self._graph.reset()  # or it would go on averaging an earlier video's visibility
            except IndexError:
                self._graph = solution(**settings)
            # It starts in the background and writes its notes then. A first picture waits for that.
            self(_BLANK)

    def __call__(self, picture: np.ndarray, *more: object) -> Any:
        self._can_serve_again = False  # unless this picture goes through
        with output_to(os.devnull):
            found = self._graph.process(np.ascontiguousarray(picture), *more)
        self._can_serve_again = True
        return found

    def close(self) -> None:
        if self._can_serve_again:
            self._idle.append(self._graph)
        self._can_serve_again = False


class _Hand:
    """Holistic's stage for one hand, which looks where the body's points say that it is."""

    _CONFIG = """
        input_stream: "image" input_stream: "from_pose" output_stream: "hand"
        node {
            calculator: "HandLandmarksFromPoseCpu"
            input_stream: "IMAGE:image"
            input_stream: "HAND_LANDMARKS_FROM_POSE:from_pose"
            output_stream: "HAND_LANDMARKS:hand"
        }
    """

    def __init__(self) -> None:
        from google.protobuf.text_format import Parse
        from mediapipe.framework.calculator_pb2 import CalculatorGraphConfig
        from mediapipe.framework.formats.landmark_pb2 import NormalizedLandmarkList
        from mediapipe.python.solution_base import SolutionBase

        self._graph = SolutionBase(graph_config=Parse(self._CONFIG, CalculatorGraphConfig()))
        self._listed = NormalizedLandmarkList

    def process(self, picture: np.ndarray, from_pose: Sequence[Any] = ({},) * 3) -> Any:
        """`from_pose` has the wrist and two knuckles. By default they are invisible."""
        inputs = {"image": picture, "from_pose": self._listed(landmark=from_pose)}
        return self._graph.process(inputs).hand


_HAND_ROWS = [
    [BODY.index(f"body/{side}_{point}") for point in ("wrist", "pinky", "index")]
    for side in ("left", "right")
]
# In shoulder widths.
_LOWERED = 1.2  # below the shoulders; about the hips, or the lap
_BEYOND_EDGE = 0.1  # the fingers reach farther than the knuckles


class Estimator:
    """Follows one person through the pictures of a video, unless `stills` says they are unrelated.

    It gives Holistic's points, but runs only the stages that the layout needs. With `skip_rest` it
    does not look for a hand that hangs down or is out of the picture.
    """

    def __init__(
        self, layout: tuple[str, ...], stills: bool = False, skip_rest: bool = False
    ) -> None:
        self.layout, self._skip_rest = layout, skip_rest
        solution = solutions().holistic.Holistic if layout == HOLISTIC else solutions().pose.Pose
        self._graph = Graph(solution, static_image_mode=stills)
        self._hands = [Graph(_Hand), Graph(_Hand)] if layout == BODY + HANDS else []
        self.is_resting = False  # whether both hands were skipped in the last picture

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """For each point of the layout: x and y in pixels, and its visibility; 0 if not found."""
        found = self._graph(picture)
        body = _points(found.pose_landmarks, len(BODY), picture)
        if self.layout == BODY:
            return body
        if self.layout == HOLISTIC:
            face = [_points(found.face_landmarks, 468, picture)]
            hands = [found.left_hand_landmarks, found.right_hand_landmarks]
        else:
            face, hands = [], self._hands_of(found.pose_landmarks, body, picture)
        return np.concatenate([body, *face, *(_points(hand, 21, picture) for hand in hands)])

    def _hands_of(self, pose: Any, body: np.ndarray, picture: np.ndarray) -> list[Any]:
        hands, self.is_resting = [], self._skip_rest
        for graph, rows in zip(self._hands, _HAND_ROWS, strict=True):
            if pose and not (self._skip_rest and _rests(body, rows, picture)):
                hands.append(graph(picture, [pose.landmark[row] for row in rows]))
                self.is_resting = False
            else:
                hands.append(graph(_BLANK))  # which ends its tracking
        return hands

    def close(self) -> None:
        for graph in (self._graph, *self._hands):
            graph.close()


def _rests(body: np.ndarray, rows: Sequence[int], picture: np.ndarray) -> bool:
    """Whether the hand at these rows of the body hangs down, or is below the picture."""
    shoulders, top = body[SHOULDER_ROWS, :2], body[rows, 1].min()
    middle = shoulders.mean(axis=0)
    # From the side the shoulders are narrow, but the neck is as long as ever.
    width = max(math.dist(*shoulders), 1.5 * math.dist(body[0, :2], middle))
    return bool(top > min(middle[1] + _LOWERED * width, len(picture) + _BEYOND_EDGE * width))


def _points(part: Any, count: int, picture: np.ndarray) -> np.ndarray:
    if not part:
        return np.zeros((count, 3), dtype=np.float32)
    # Only the body's points have a visibility.
    points = [(p.x, p.y, p.visibility if p.HasField("visibility") else 1) for p in part.landmark]
    return (np.array(points) * (picture.shape[1], picture.shape[0], 1)).astype(np.float32)
