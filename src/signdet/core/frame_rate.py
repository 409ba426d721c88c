"""Keeping a frame model at the frame rate that it was trained at.

Speeds are the same at any frame rate, but a recurrent model counts time in steps. Input at half
the training rate therefore has each row shown twice.
"""

from collections.abc import Sequence

import numpy as np

_MOST_REPEATS = 8


def slowest_usual_rate(rates: Sequence[float], frames: Sequence[int]) -> float:
    """The rate that nine tenths of the training frames reach."""
    order = np.argsort(rates)
    reached = np.cumsum(np.array(frames)[order])
    return float(rates[order[np.searchsorted(reached, reached[-1] / 10)]])


def repeats(training_fps: float | None, seconds_a_frame: float) -> int:
    return (
        1
        if training_fps is None
        else max(1, round(min(training_fps * seconds_a_frame, _MOST_REPEATS)))
    )
