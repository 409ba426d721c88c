"""A person's size, measured from the past alone."""

import math

import numpy as np

from signdet.features.shots import is_jump

LONGEST_STEP = 1.0  # seconds; across a longer gap, a change of place is no movement
_MEMORY = 30.0  # seconds over which the shoulder width follows a person who moves


class RunningScale:
    """The mean distance between the shoulders so far. It starts anew with each shot."""

    def __init__(self, max_jump: float | None) -> None:
        self._max_jump, self.shot = max_jump, 0
        self._place = np.full((2, 2), np.nan, dtype=np.float32)
        self._sum = self._count = 0.0

    @property
    def width(self) -> float:
        """NaN until this shot has shown both shoulders."""
        return self._sum / self._count if self._sum else math.nan

    def update(self, shoulders: np.ndarray, step: float) -> None:
        """With the next frame, which comes `step` seconds after the last."""
        seconds = min(step, LONGEST_STEP)
        if self._max_jump and is_jump(self._place, shoulders, self.width, seconds, self._max_jump):
            self.shot += 1
            self._sum = self._count = 0.0
        if not np.isnan(shoulders).all():
            self._place = shoulders
        width = math.dist(*shoulders.tolist())
        if width > 0:
            kept = math.exp(-step / _MEMORY)
            self._sum, self._count = self._sum * kept + width, self._count * kept + 1
