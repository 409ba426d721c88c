"""Segments of signing: making them from probabilities, and scoring them against the labels."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from statistics import fmean

import numpy as np

from signdet.core.timeline import Stretch, frames_in, time_with_somebody
from signdet.evaluation.counts import ratio
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD

TOLERANCE = 0.2  # seconds between a labelled boundary and the detected one
_CANDIDATES = {
    "onset": (0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    "offset": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    "min_pause": (0.0, 0.1, 0.2, 0.4, 0.8, 1.6),
    "min_signing": (0.0, 0.1, 0.2, 0.4, 0.8),
}
# Calibrated probabilities need no other thresholds, and a short span that they find is a sign.
_IF_CALIBRATED = {"onset": (0.5, 0.6), "offset": (0.4, 0.5), "min_signing": (0.0, 0.1, 0.2, 0.4)}
_WORTH_A_CHANGE = 0.002  # of dev accuracy; smaller gains are noise


@dataclass(frozen=True)
class Segmenter:
    """Signing starts at `onset` and lasts while the probability is at least `offset`.

    Then pauses shorter than `min_pause` are closed, and signing shorter than `min_signing` is
    dropped. Both are in seconds. No segment covers the stretches in which `nobody` is seen.
    """

    onset: float = 0.6
    offset: float = 0.4
    min_pause: float = 0.2
    min_signing: float = 0.2

    def __call__(
        self, probabilities: np.ndarray, fps: float, nobody: Sequence[Stretch] = ()
    ) -> list[Stretch]:
        return [(a / fps, b / fps) for a, b in self.frames(probabilities, fps, nobody).tolist()]

    def frames(
        self, probabilities: np.ndarray, fps: float, nobody: Sequence[Stretch] = ()
    ) -> np.ndarray:
        """First frame and stop frame of each segment."""
        found = [np.empty((0, 2), dtype=int)]
        for stretch in time_with_somebody(nobody, len(probabilities) / fps):
            first, stop = frames_in(*stretch, fps)
            found.append(first + self._frames_of_stretch(probabilities[first:stop], fps))
        return np.concatenate(found)

    def _frames_of_stretch(self, probabilities: np.ndarray, fps: float) -> np.ndarray:
        above = np.concatenate([[False], probabilities >= self.offset, [False]])
        starts, stops = np.flatnonzero(np.diff(above)).reshape(-1, 2).T
        onsets = np.append(np.flatnonzero(probabilities >= self.onset), len(probabilities))
        starts = onsets[np.searchsorted(onsets, starts)]
        starts, stops = starts[starts < stops], stops[starts < stops]
        if len(starts):
            apart = starts[1:] - stops[:-1] >= self.min_pause * fps - 1e-6
            starts, stops = starts[np.r_[True, apart]], stops[np.r_[apart, True]]
        return np.column_stack([starts, stops])[stops - starts >= self.min_signing * fps - 1e-6]


def choose_segmenter(dev: Sequence[Decisions], calibrated: bool = False) -> Segmenter:
    """The settings that get most dev time right, changed one at a time from the defaults."""

    def correct(segmenter: Segmenter) -> float:
        seconds = 0.0
        for one in dev:
            scores = one.scores
            edges = segmenter.frames(scores.probabilities, scores.fps, one.recording.nobody).ravel()
            predicted = np.searchsorted(edges, one.index, side="right") % 2 == 1
            seconds += np.count_nonzero(predicted == one.signing) / scores.fps
        return seconds

    margin = _WORTH_A_CHANGE * sum(len(one.index) / one.scores.fps for one in dev)
    best = Segmenter()
    reached = correct(best)
    for name, values in (_CANDIDATES | (_IF_CALIBRATED if calibrated else {})).items():
        tries = [replace(best, **{name: value}) for value in values]
        scored = [(correct(one), one) for one in tries if one.offset <= one.onset]
        seconds, winner = max(scored, key=lambda pair: pair[0])
        if seconds > reached + margin:
            best, reached = winner, seconds
    return best


@dataclass(frozen=True)
class SegmentCounts:
    """How many segments and boundaries there are, and how many match. They add up."""

    labelled: int = 0
    detected: int = 0
    found: int = 0  # pairs of a labelled and a detected segment
    boundaries: int = 0  # labelled and detected together
    boundaries_found: int = 0  # pairs of a labelled and a detected boundary

    @classmethod
    def of(cls, decisions: Decisions) -> "SegmentCounts":
        index, fps = decisions.index, decisions.scores.fps
        labelled = _segments(index[decisions.signing])
        detected = _segments(index[decisions.probabilities >= THRESHOLD])
        boundaries = found = 0
        if fps * TOLERANCE >= 1:  # longer decisions cannot place a boundary that closely
            # First the starts, then the ends. An edge of the scored time itself is no boundary.
            for *edges, outer in zip(labelled.T, detected.T, _segments(index).T, strict=True):
                true, predicted = (np.setdiff1d(frames, outer).tolist() for frames in edges)
                boundaries += len(true) + len(predicted)
                found += _pairs_within(true, predicted, fps * TOLERANCE + 1e-6)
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
            fmean(counts.labelled for counts in repeats),
            fmean(counts.detected for counts in repeats),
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
    """The number of pairs with an IoU above a half.

    In such a pair the detected segment covers the middle of the labelled one, so only that
    detected segment needs to be tried.
    """
    if not len(detected):
        return 0
    nearest = detected[np.searchsorted(detected[:, 0], labelled.mean(axis=1), side="right") - 1]
    low, high = np.minimum(labelled, nearest), np.maximum(labelled, nearest)
    return int(np.count_nonzero(2 * (low[:, 1] - high[:, 0]) > high[:, 1] - low[:, 0]))
