"""One person's points over time, whatever file they came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from signdet.core.limits import check_length
from signdet.formats.crop import Box
from signdet.poses.skeleton import ARMS, SHOULDERS, Rows, select
from signdet.system.files import fingerprint

CHUNK = 2048  # frames held in memory at a time
VISIBLE = 0.5  # MediaPipe only guesses the body points whose visibility is not above this
_FEWEST_PLACES = 8  # of the shoulders, for `movement` to tell a recording from others


@dataclass(frozen=True)
class Poses:
    """Poses that are read as they are needed.

    `read(first, stop, columns)` gives frames x points x (x, y) or (x, y, confidence).
    """

    origin: str
    names: tuple[str, ...]
    fps: float
    length: int
    read: Callable[[int, int, Sequence[int]], np.ndarray]
    switched_off: frozenset[str] = frozenset()  # points that OpenPose was told to skip
    from_mediapipe: bool = False  # then the confidence of a body point is its visibility
    min_visibility: float = 0
    within: Box | None = None  # the part of a video's picture in which they were estimated

    def __post_init__(self) -> None:
        check_length(self.origin, self.length, self.fps)

    def chunks(self, names: Sequence[str]) -> Iterator[np.ndarray]:
        """Frames x points x (x, y), with NaN where a point is missing."""
        rows = Rows(names, self.names)
        thresholds = confidence_thresholds(names, self.min_visibility if self.from_mediapipe else 0)
        for first in range(0, self.length, CHUNK):
            points = rows.combine(self.read(first, min(first + CHUNK, self.length), rows.needed))
            yield (
                points
                if points.shape[-1] == 2
                else mark_missing(points, points[..., 2] > thresholds)
            )

    def points(self, names: Sequence[str]) -> np.ndarray:
        """The same for all frames at once, which suits a few points."""
        return np.concatenate(list(self.chunks(names)))

    def widths(self) -> np.ndarray:
        """The width of the shoulders in each frame; NaN unless it shows both."""
        return shoulder_widths(self.points(select(SHOULDERS, self.names, self.origin)))

    def shows_anybody(self) -> bool:
        return bool(np.any(self.widths() > 0))

    def movement(self) -> str | None:
        """A hash of how shoulders and hands move, which is the same in any format and size.

        It takes their mean places in each quarter of the time, since means outlast rounding. It is
        None if the shoulders stand still, as only generated ones do.
        """
        hands = [name for name in ("left_hand/0", "right_hand/0") if name in self.names]
        names = select((*SHOULDERS, *(hands or ARMS)), self.names, self.origin)
        points = np.nan_to_num(self.points(names)).astype(np.float64)
        if len(np.unique(points[:, :2], axis=0)) < _FEWEST_PLACES:
            return None
        means = np.array([quarter.mean(axis=0) for quarter in np.array_split(points, 4)])
        places = np.rint(10_000 * means / np.abs(points).mean(axis=(0, 1))).astype(int)
        return fingerprint([self.length, places.tolist()], 32)


class PoseSource(Protocol):
    """A frozen dataclass, whose fields and the content of `path` decide the poses."""

    @property
    def path(self) -> Path | None: ...

    def open(self) -> Poses:
        """The only person. If there are several, it refuses as `poses.people` describes."""
        ...


def confidence_thresholds(names: Sequence[str], min_visibility: float) -> np.ndarray:
    """What each point's confidence must exceed. MediaPipe guesses the body points out of sight."""
    return np.array([min_visibility if name.startswith("body") else 0 for name in names])


def mark_missing(points: np.ndarray, confidence: np.ndarray | np.bool_) -> np.ndarray:
    """x and y, with NaN for a point that has no confidence, lies at 0, 0 or is not finite."""
    x, y = points[..., 0], points[..., 1]
    found = (confidence > 0) & np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    marked = points[..., :2].astype(np.float32)
    marked[~found] = np.nan
    return marked


def shoulder_widths(shoulders: np.ndarray) -> np.ndarray:
    """The distance between the two shoulders in each frame."""
    return np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)


def shoulder_steps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each frame, the longer of the two shoulders' steps; NaN if neither is known.

    A step that is long for the shoulders' width is a cut in the video, and no movement.
    """
    return np.fmax(*np.linalg.norm(after - before, axis=-1).T)
