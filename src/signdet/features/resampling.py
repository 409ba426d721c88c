"""Poses at a fixed rate, in shoulder widths from the middle of the shoulders."""

import math
from collections.abc import Sequence

import numpy as np

from signdet.features.base import Clip
from signdet.features.running_scale import LONGEST_STEP, RunningScale, last_known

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
