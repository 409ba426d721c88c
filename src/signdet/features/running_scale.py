"""A person's size, measured from the past alone."""

import math

import numpy as np

from signdet.features.shots import longest_step, shoulder_steps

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
