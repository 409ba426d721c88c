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
                if settings.get("smooth_landmarks"):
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
    """Holistic's stage for one hand, which looks where it is told that the palm is."""

    _CONFIG = """
        input_stream: "image" input_stream: "palm" input_side_packet: "complexity"
        output_stream: "hand"
        node { calculator: "ImagePropertiesCalculator"
            input_stream: "IMAGE:image" output_stream: "SIZE:size" }
        node { calculator: "HandLandmarksFromPoseToRecropRoi"
            input_stream: ["IMAGE_SIZE:size", "HAND_LANDMARKS_FROM_POSE:palm"]
            output_stream: "ROI:rough" }
        node { calculator: "HandRecropByRoiCpu"
            input_stream: ["IMAGE:image", "ROI:rough"] output_stream: "HAND_ROI_FROM_RECROP:fine" }
        node { calculator: "HandTracking"
            input_stream: ["LANDMARKS:hand", "HAND_ROI_FROM_RECROP:fine", "IMAGE_SIZE:size"]
            output_stream: "HAND_TRACKING_ROI:tracked" }
        node { calculator: "HandLandmarkCpu" input_side_packet: "MODEL_COMPLEXITY:complexity"
            input_stream: ["IMAGE:image", "ROI:tracked"] output_stream: "LANDMARKS:hand" }
    """

    def __init__(self, complexity: int) -> None:
        from google.protobuf.text_format import Parse
        from mediapipe.framework.calculator_pb2 import CalculatorGraphConfig
        from mediapipe.framework.formats.landmark_pb2 import NormalizedLandmarkList
        from mediapipe.python.solution_base import SolutionBase

        config = Parse(self._CONFIG, CalculatorGraphConfig())
        self._graph = SolutionBase(graph_config=config, side_inputs={"complexity": complexity})
        self._listed = NormalizedLandmarkList

    def process(self, picture: np.ndarray, palm: Sequence[Any] = ({}, {"x": 1}, {"y": 1})) -> Any:
        """`palm` has the wrist and the knuckles of the little and the index finger."""
        return self._graph.process({"image": picture, "palm": self._listed(landmark=palm)}).hand


_PALMS = [
    [BODY.index(f"body/{side}_{point}") for point in ("wrist", "pinky", "index")]
    for side in ("left", "right")
]
_PALM_OF_HAND = (0, 17, 5)
_GLIMPSED = 0.1  # the visibility of a wrist from which Holistic looks for its hand
# In shoulder widths.
_LOWERED = 1.2  # below the shoulders; about the hips, or the lap
_BEYOND_EDGE = 0.1  # the fingers reach farther than the knuckles


class Estimator:
    """Follows one person through the pictures of a video, unless `stills` says they are unrelated.

    It gives Holistic's points, but runs only the stages that the layout needs. A `sparing` one has
    the light network for hands, and does not look for a hand that hangs down or is out of view.

    With `keeps_body` it repeats the last body for a picture or two, if it can follow the hands. The
    body is then not smoothed, since Holistic's filter takes each estimate for the next frame.
    """

    def __init__(
        self,
        layout: tuple[str, ...],
        stills: bool = False,
        sparing: bool = False,
        keeps_body: bool = False,
    ) -> None:
        self.layout, self._sparing, self._keeps_body = layout, sparing, keeps_body
        solution = solutions().holistic.Holistic if layout == HOLISTIC else solutions().pose.Pose
        smoothing = not (stills or keeps_body)
        self._graph = Graph(solution, static_image_mode=stills, smooth_landmarks=smoothing)
        sides = _PALMS if layout == BODY + HANDS else []
        self._hand_graphs = [Graph(_Hand, complexity=0 if sparing else 1) for _ in sides]
        self._body = np.zeros((len(BODY), 3), np.float32)
        self._hands: list[Any] = [None, None]  # MediaPipe's landmarks in the last picture
        self._has_raised_hands = False  # whether it has found every hand that is raised
        self.body_age = 0  # the pictures since the body was estimated

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """For each point of the layout: x and y in pixels, and its visibility; 0 if not found."""
        # Only the body tells that a resting hand rises, so it is due sooner if both rest.
        is_recent = self._keeps_body and self.body_age < (2 if any(self._hands) else 1)
        if is_recent and self._has_raised_hands and self._follows_hands(picture):
            self.body_age += 1
            return self._joined(picture)
        found, self.body_age = self._graph(picture), 0
        self._body = _points(found.pose_landmarks, len(BODY), picture)
        if self.layout == BODY:
            return self._body
        if self.layout == HOLISTIC:
            self._hands = [found.left_hand_landmarks, found.right_hand_landmarks]
            return self._joined(picture, _points(found.face_landmarks, 468, picture))
        self._has_raised_hands = bool(found.pose_landmarks)
        for side, rows in enumerate(_PALMS):
            seen = self._body[rows[0], 2]
            if seen > _GLIMPSED and not (self._sparing and _rests(self._body, rows, picture)):
                self._find_hand(side, picture, [found.pose_landmarks.landmark[n] for n in rows])
                self._has_raised_hands &= bool(self._hands[side]) or seen <= VISIBLE
            elif self._hands[side]:
                self._find_hand(side, _BLANK)  # which ends its tracking
        return self._joined(picture)

    def _find_hand(self, side: int, picture: np.ndarray, *palm: object) -> bool:
        self._hands[side] = self._hand_graphs[side](picture, *palm)
        return bool(self._hands[side])

    def _follows_hands(self, picture: np.ndarray) -> bool:
        """Look for each hand where it was, and say whether all are still there."""
        return all(
            self._find_hand(side, picture, [hand.landmark[n] for n in _PALM_OF_HAND])
            for side, hand in enumerate(self._hands)
            if hand
        )

    def _joined(self, picture: np.ndarray, *face: np.ndarray) -> np.ndarray:
        hands = (_points(hand, 21, picture) for hand in self._hands)
        return np.concatenate([self._body, *face, *hands])

    def close(self) -> None:
        for graph in (self._graph, *self._hand_graphs):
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
