"""Normalising poses: distances are measured in shoulder widths, anew after each cut."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.features.base import Clip, ranges_of
from signdet.poses.base import Poses, PoseSource, shoulder_steps, shoulder_widths
from signdet.poses.skeleton import SHOULDERS, check_choice, select

# MediaPipe's body points at or below it are missing.
Visibility = Annotated[float, Interval(ge=0, le=0.99)]
# A shoulder's longest step between two frames, in shoulder widths. A longer one is a cut.
MaxJump = Annotated[float, Interval(ge=0.01, le=100)] | None

LONGEST_STEP = 1.0  # seconds; across a longer gap, a change of place is no movement
_HAND_ROOTS = ("left_hand/0", "right_hand/0")
_USUAL_FPS = 25
_SHORTEST_SHOT = 1.0  # seconds; a shorter shot is measured by the whole recording's width
_MEMORY = 30.0  # seconds over which the running width follows a person who moves


def point_choice(points: str | Sequence[str]) -> list[str]:
    """The setting `points` as a checked list."""
    choice = list(points) if isinstance(points, list | tuple) else [str(points)]
    check_choice(choice)
    return choice


@dataclass(frozen=True)
class Survey:
    """What a first pass over a recording's poses finds, before any feature is computed."""

    poses: Poses
    names: tuple[str, ...]  # of the chosen points
    shoulders: np.ndarray  # frames x 2 x (x, y)
    nobody: tuple[tuple[int, int], ...]  # ranges of frames with neither a body nor a hand

    @classmethod
    def of(cls, source: PoseSource, points: str | Sequence[str], min_visibility: float) -> "Survey":
        poses = replace(source.open(), min_visibility=min_visibility)
        looked_at = select(SHOULDERS, poses.names, poses.origin)
        looked_at += tuple(n for n in poses.names if n.startswith("body/") or n in _HAND_ROOTS)
        pairs, marks = [], []
        for chunk in poses.chunks(looked_at):
            pairs.append(chunk[:, :2].copy())
            marks.append(np.isnan(chunk[..., 0]).all(axis=1))
        shoulders, empty = np.concatenate(pairs), np.concatenate(marks)
        if not empty.all() and not np.any(shoulder_widths(shoulders) > 0):
            raise SigndetError(
                f"{poses.origin}: no frame shows a person with both shoulders, so movement has no "
                "scale. Use a recording that shows the upper body."
            )
        names = select(point_choice(points), poses.names, poses.origin, poses.switched_off)
        return cls(poses, names, shoulders, tuple(ranges_of(empty)))


class Scale(NamedTuple):
    """The unit of distance in each frame. It is measured anew after each cut.

    `of_recording` takes the mean width of each whole shot. `RunningScale` uses only the past, as a
    stream must.
    """

    widths: np.ndarray  # for each frame, the shoulder width in pixels; NaN if it is unknown
    shots: np.ndarray  # for each frame, a number that goes up at each cut

    @classmethod
    def of_recording(cls, shoulders: np.ndarray, fps: float, max_jump: float | None) -> "Scale":
        widths, cuts = shoulder_widths(shoulders), np.zeros(len(shoulders), dtype=bool)
        known = ~np.isnan(widths)
        mean = widths[known].mean(dtype=np.float64) if known.any() else math.nan
        seen = np.flatnonzero(~np.isnan(shoulders).all(axis=(1, 2)))
        moved = shoulder_steps(shoulders[seen[:-1]], shoulders[seen[1:]])
        cuts[seen[1:]] = moved > mean * _longest_move(max_jump, 1 / fps)
        shots = cuts.cumsum()
        totals, counts = np.bincount(shots, np.nan_to_num(widths)), np.bincount(shots, known)
        measured = (counts >= _SHORTEST_SHOT * fps) & (totals > 0)
        means = np.where(measured, totals / np.maximum(counts, 1), mean)
        return cls(means.astype(np.float32)[shots], shots)

    def take(self, frames: np.ndarray) -> "Scale":
        return Scale(self.widths[frames], self.shots[frames])

    def normalise(self, points: np.ndarray, names: Sequence[str], fps: float) -> Clip:
        """From frames x points x (x, y) in pixels."""
        scaled = points / self.widths[:, None, None]
        return Clip(scaled, tuple(names), fps, self.shots, np.arange(len(points)))


class RunningScale:
    """The mean shoulder width so far. It starts anew with each shot."""

    def __init__(self, max_jump: float | None) -> None:
        self._max_jump, self._shot = max_jump, 0
        self._last_seen = np.full((1, 2, 2), np.nan, dtype=np.float32)
        self._sum = self._count = 0.0

    @property
    def _width(self) -> float:
        """NaN until this shot has shown both shoulders."""
        return self._sum / self._count if self._sum else math.nan

    def update(self, shoulders: np.ndarray, step: float) -> Scale:
        """The scale of the next frames, which are `step` seconds apart."""
        seen = fill_forward(self._last_seen, shoulders)
        self._last_seen = seen[-1:]
        moves = shoulder_steps(seen[:-1], shoulders).tolist()
        widths = np.hypot(*(shoulders[:, 0] - shoulders[:, 1]).T).tolist()
        longest = _longest_move(self._max_jump, min(step, LONGEST_STEP))
        decay, scales = math.exp(-step / _MEMORY), []
        for moved, width in zip(moves, widths, strict=True):
            if moved > longest * self._width:
                self._shot += 1
                self._sum = self._count = 0.0
            if width > 0:
                self._sum, self._count = self._sum * decay + width, self._count * decay + 1
            scales.append((self._width, self._shot))
        return Scale(*np.array(scales, dtype=np.float32).T)


def fill_forward(first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The row `first` and then `rows`, with each row of NaN replaced by the one before it."""
    rows = np.concatenate([first, rows])
    known = ~np.isnan(rows).reshape(len(rows), -1).all(axis=1)
    return rows[np.maximum.accumulate(np.where(known, np.arange(len(rows)), 0))]


def _longest_move(max_jump: float | None, seconds: float) -> float:
    """In shoulder widths. At a low frame rate, a person moves further between two frames."""
    return math.inf if max_jump is None else max_jump * max(1, _USUAL_FPS * seconds)
