"""Poses at a fixed rate, in shoulder widths from the middle of the shoulders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signdet.core.errors import SigndetError
from signdet.features.base import Clip
from signdet.poses.base import Poses
from signdet.poses.skeleton import SHOULDERS, select

_USUAL_FPS = 25
_SHORTEST = 1.0  # seconds; a shorter shot is too little to measure a person by


def shoulder_steps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each frame, how far the shoulder went that went further; NaN if neither is known."""
    return np.fmax(*np.linalg.norm(after - before, axis=-1).T)


def longest_step(max_jump: float, seconds: float) -> float:
    """In shoulder widths; more is a jump. Slow frame rates leave a body more time."""
    return max_jump * max(1, _USUAL_FPS * seconds)


@dataclass(frozen=True)
class Shots:
    starts: np.ndarray  # the first frame of each
    widths: np.ndarray  # the mean distance between the shoulders in each
    nobody: tuple[tuple[int, int], ...]  # ranges of frames

    @classmethod
    def of(cls, poses: Poses, max_jump: float | None) -> "Shots":
        shoulders, empty = _survey(poses)
        widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1)
        known = ~np.isnan(widths)
        if not np.any(widths > 0):
            raise SigndetError(
                f"{poses.origin}: no frame shows a person with both shoulders, so movement has no "
                "scale. Use a recording that shows the upper body."
            )
        mean = widths[known].mean(dtype=np.float64)
        starts = np.zeros(1, dtype=int)
        if max_jump is not None:
            seen = np.flatnonzero(~np.isnan(shoulders).all(axis=(1, 2)))
            steps = shoulder_steps(shoulders[seen[:-1]], shoulders[seen[1:]])
            starts = np.r_[0, seen[1:][steps > mean * longest_step(max_jump, 1 / poses.fps)]]
        totals = np.add.reduceat(np.nan_to_num(widths), starts, dtype=np.float64)
        counts = np.add.reduceat(known, starts, dtype=int)
        measured = (counts >= _SHORTEST * poses.fps) & (totals > 0)
        own = np.where(measured, totals / np.maximum(counts, 1), mean)
        edges = np.flatnonzero(np.diff(np.r_[False, empty, False])).tolist()
        nobody = tuple(zip(edges[::2], edges[1::2], strict=True))
        return cls(starts, own.astype(np.float32), nobody)

    def numbers(self, first: int, stop: int) -> np.ndarray:
        """The shot that each of these frames is in."""
        return np.searchsorted(self.starts, np.arange(first, stop), side="right") - 1


def _survey(poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """For each frame: the two shoulders, and whether no point of the body was found."""
    body = select(SHOULDERS, poses.names, poses.origin)
    body += tuple(name for name in poses.names if name.startswith("body/"))
    shoulders, empty = [], []
    for chunk in poses.chunks(body):
        shoulders.append(chunk[:, :2].copy())
        empty.append(np.isnan(chunk[..., 0]).all(axis=1))
    return np.concatenate(shoulders), np.concatenate(empty)


LONGEST_STEP = 1.0  # seconds; across a longer gap, a change of place is no movement
_MEMORY = 30.0  # seconds over which the shoulder width follows a person who moves


class RunningScale:
    """The mean distance between the shoulders so far. It starts anew with each shot."""

    def __init__(self, max_jump: float | None) -> None:
        self._max_jump, self.shot = max_jump or math.inf, 0
        self._place = np.full((1, 2, 2), np.nan, dtype=np.float32)
        self._sum = self._count = 0.0

    @property
    def width(self) -> float:
        """NaN until this shot has shown both shoulders."""
        return self._sum / self._count if self._sum else math.nan

    def update(self, shoulders: np.ndarray, step: float) -> np.ndarray:
        """The width and the shot after each of the next frames, which are `step` seconds apart."""
        places = last_known(self._place, shoulders)
        self._place = places[-1:]
        steps = shoulder_steps(places[:-1], shoulders).tolist()
        widths = np.hypot(*(shoulders[:, 0] - shoulders[:, 1]).T).tolist()
        longest = longest_step(self._max_jump, min(step, LONGEST_STEP))
        kept, after = math.exp(-step / _MEMORY), []
        for moved, width in zip(steps, widths, strict=True):
            if moved > longest * self.width:
                self.shot += 1
                self._sum = self._count = 0.0
            if width > 0:
                self._sum, self._count = self._sum * kept + width, self._count * kept + 1
            after.append((self.width, self.shot))
        return np.array(after, dtype=np.float32)


def last_known(first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """One row `first`, and then the `rows`. One that is all NaN repeats the row before it."""
    rows = np.concatenate([first, rows])
    known = ~np.isnan(rows).reshape(len(rows), -1).all(axis=1)
    return rows[np.maximum.accumulate(np.where(known, np.arange(len(rows)), 0))]


_LONGEST_GAP = 10.0  # seconds; a longer pause of a stream is shortened to this


class Resampler:
    """Row i is the pose at i / fps after the first frame, and is due once a frame reaches that."""

    def __init__(self, names: Sequence[str], fps: float, max_jump: float | None) -> None:
        self._names, self._fps, self._scale = tuple(names), fps, RunningScale(max_jump)
        self._centre = np.full((1, 2), np.nan, dtype=np.float32)
        # The last frame and the last row, as `Clip.stored` gives them.
        self._frame = self._row = np.full((1, len(names), 3), np.nan, dtype=np.float32)
        self._wait: float | None = None  # seconds from the last frame to the next row

    def advance(self, points: np.ndarray, shoulders: np.ndarray, step: float) -> Clip:
        """The last row so far, and those that are due with these frames, `step` seconds apart."""
        step = min(step, _LONGEST_GAP)
        frames = np.concatenate([self._frame, self._normalised(points, shoulders, step)])
        wait, seconds = step if self._wait is None else self._wait, len(points) * step
        count = math.floor((seconds - wait + 1e-6) * self._fps) + 1
        due = np.minimum((wait + np.arange(count) / self._fps) / step, len(points))
        rows = self._clip(frames).at(due).stored()
        if step > LONGEST_STEP:  # nobody knows what happened in between
            rows[due.round(4) % 1 > 0, :, :2] = np.nan
        rows = np.concatenate([self._row, rows])
        self._frame, self._row = frames[-1:], rows[-1:]
        self._wait = wait + count / self._fps - seconds
        return self._clip(rows)

    def _clip(self, stored: np.ndarray) -> Clip:
        return Clip.of(stored, self._names, self._fps, np.arange(len(stored)))

    def _normalised(self, points: np.ndarray, shoulders: np.ndarray, step: float) -> np.ndarray:
        widths, shots = self._scale.update(shoulders, step).T
        # A hand in front of a shoulder leaves the origin where it was.
        centres = last_known(self._centre, shoulders.mean(axis=1))[1:]
        self._centre = centres[-1:]
        frames = np.empty((*points.shape[:2], 3), dtype=np.float32)
        frames[..., :2] = (points - centres[:, None]) / widths[:, None, None]
        frames[..., 2] = shots[:, None]
        return frames
