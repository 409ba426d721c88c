"""Sets of time as lists of (start, end), their frames, and the rates that a model can follow."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from signdet.core.errors import SigndetError

Stretch = tuple[float, float]
Number = TypeVar("Number", int, float)


def union(stretches: Iterable[tuple[Number, Number]]) -> list[tuple[Number, Number]]:
    """Sort the stretches, join those that touch or overlap, and drop empty ones."""
    merged: list[tuple[Number, Number]] = []
    for start, end in sorted(stretches):
        if end <= start:
            continue
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def intersect(
    first: Iterable[tuple[Number, Number]], second: Iterable[tuple[Number, Number]]
) -> list[tuple[Number, Number]]:
    left, right = union(first), union(second)
    shared = []
    i = j = 0
    while i < len(left) and j < len(right):
        start, end = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if start < end:
            shared.append((start, end))
        if left[i][1] < right[j][1]:
            i += 1
        else:
            j += 1
    return shared


def subtract(kept: Iterable[Stretch], removed: Iterable[Stretch]) -> list[Stretch]:
    edges = [-math.inf, *(edge for stretch in union(removed) for edge in stretch), math.inf]
    return intersect(kept, zip(edges[::2], edges[1::2], strict=True))


def close_gaps(stretches: Iterable[Stretch], longest: float) -> list[Stretch]:
    """Stretches that are at most `longest` apart become one."""
    own = union(stretches)
    gaps = ((end, start) for (_, end), (start, _) in pairwise(own))
    return union([*own, *(gap for gap in gaps if gap[1] - gap[0] <= longest + 1e-9)])


def total(stretches: Iterable[Stretch]) -> float:
    return math.fsum(end - start for start, end in union(stretches))


def frames_in(start: float, end: float, fps: float) -> tuple[int, int]:
    """The range of frames whose middle lies in [start, end). Frame i lasts from i / fps."""
    return math.ceil(start * fps - 0.5 - 1e-6), math.ceil(end * fps - 0.5 - 1e-6)


_MOST_REPEATS = 8


def slowest_usual_rate(rates: Sequence[float], frames: Sequence[int]) -> float:
    """The rate that nine tenths of the training frames reach."""
    order = np.argsort(rates)
    reached = np.cumsum(np.array(frames)[order])
    return float(rates[order[np.searchsorted(reached, reached[-1] / 10)]])


def repeats(training_fps: float | None, seconds_a_frame: float) -> int:
    """How often a frame model is shown each row of input that is slower than its training data.

    Speeds are the same at any frame rate, but a recurrent model counts time in steps. So input at
    half the training rate has each row shown twice.
    """
    return (
        1
        if training_fps is None
        else max(1, round(min(training_fps * seconds_a_frame, _MOST_REPEATS)))
    )


LONGEST_DROPOUT = 0.2  # seconds for which a pose estimator may lose a person who is still there
# Of unbroken signing, the published detector finds 97 % at 50 fps, 95 % at 5 and 25 % at 1.
_LOWEST_FPS = 5.0


def time_with_somebody(nobody: Iterable[Stretch], seconds: float) -> list[Stretch]:
    """The stretches of a recording in which segments may lie. They bridge brief dropouts."""
    return close_gaps(subtract([(0.0, seconds)], nobody), LONGEST_DROPOUT)


def require_frame_rate(origin: object, fps: float, training_fps: float | None) -> None:
    """Refuse input that is too slow for a frame model. Segment models have no `training_fps`.

    A model that was trained on slow input takes half of that rate.
    """
    if training_fps is None:
        return
    lowest = min(_LOWEST_FPS, training_fps / 2)
    if round(fps, 1) < round(lowest, 1):  # a video's 4.995 counts as 5
        raise SigndetError(
            f"{origin}: runs at {fps:.3g} fps, and this detector needs at least {lowest:.3g}. "
            "Give it more frames a second, or correct the rate if it is wrong."
        )
