"""Scores by segment: whether stretches of signing are found whole, and start and end on time."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np

from signdet.evaluation.counts import ratio
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD

TOLERANCE = 0.2  # seconds between a labelled boundary and the detected one


@dataclass(frozen=True)
class SegmentCounts:
    labelled: int = 0
    detected: int = 0
    found: int = 0  # pairs of the two
    boundaries: int = 0  # labelled and detected together
    boundaries_found: int = 0  # pairs

    @classmethod
    def of(cls, decisions: Decisions) -> "SegmentCounts":
        index, fps = decisions.index, decisions.scores.fps
        labelled = _segments(index[decisions.signing])
        detected = _segments(index[decisions.probabilities >= THRESHOLD])
        boundaries = found = 0
        if fps * TOLERANCE >= 1:  # longer decisions cannot place a boundary that closely
            # Where the scored time itself starts or ends, nobody started or stopped signing.
            for edges in zip(labelled.T, detected.T, _segments(index).T, strict=True):
                ours, theirs = (np.setdiff1d(own, edges[2]).tolist() for own in edges[:2])
                boundaries += len(ours) + len(theirs)
                found += _pairs_within(ours, theirs, fps * TOLERANCE + 1e-6)
        whole = _pairs_overlapping(labelled, detected)
        return cls(len(labelled), len(detected), whole, boundaries, found)

    def __add__(self, other: "SegmentCounts") -> "SegmentCounts":
        return SegmentCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class SegmentScores:
    labelled: float
    detected: float
    count_ratio: float | None
    segment_f1: float | None
    boundary_f1: float | None

    @classmethod
    def mean_of(cls, repeats: Sequence[SegmentCounts]) -> "SegmentScores":
        """From the mean counts of several seeds or draws."""
        total = sum(repeats, SegmentCounts())
        return cls(
            fmean(own.labelled for own in repeats),
            fmean(own.detected for own in repeats),
            ratio(total.detected, total.labelled),
            ratio(2 * total.found, total.labelled + total.detected),
            ratio(2 * total.boundaries_found, total.boundaries),
        )


def _segments(frames: np.ndarray) -> np.ndarray:
    """First frame and stop frame of each run of consecutive frames."""
    starts = frames[np.diff(frames, prepend=-2) > 1]
    lasts = frames[np.diff(frames, append=np.inf) > 1]
    return np.column_stack([starts, lasts + 1])


def _pairs_within(first: Sequence[int], second: Sequence[int], reach: float) -> int:
    """The most pairs that can be made of two sorted lists, using each entry once."""
    pairs = one = other = 0
    while one < len(first) and other < len(second):
        if abs(first[one] - second[other]) <= reach:
            pairs, one, other = pairs + 1, one + 1, other + 1
        elif first[one] < second[other]:
            one += 1
        else:
            other += 1
    return pairs


def _pairs_overlapping(labelled: np.ndarray, detected: np.ndarray) -> int:
    """Those whose IoU is above a half. Such a partner holds the labelled segment's middle."""
    if not len(detected):
        return 0
    nearest = detected[np.searchsorted(detected[:, 0], labelled.mean(axis=1), side="right") - 1]
    low, high = np.minimum(labelled, nearest), np.maximum(labelled, nearest)
    return int(np.count_nonzero(2 * (low[:, 1] - high[:, 0]) > high[:, 1] - low[:, 0]))
