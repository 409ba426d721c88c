"""How a run did on each recording, in sums small enough to keep for all runs of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from signdet.core.recordings import UNLABELLED, Recording, stretches_of
from signdet.evaluation.counts import Counts, ratio
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.evaluation.segments import TOLERANCE, SegmentCounts

BINS = 10  # of equal width, for the probabilities


@dataclass(frozen=True)
class Outcome:
    recording: Recording
    counts: Counts
    segments: SegmentCounts
    near_boundaries: Counts | None  # None if one decision lasts longer than the tolerance
    bins: np.ndarray  # three rows of seconds: all, those expected to be signing, those that are

    @classmethod
    def of(cls, decisions: Decisions) -> "Outcome":
        signing, probabilities = decisions.signing, decisions.probabilities
        fps = decisions.scores.fps
        near = _near_boundaries(decisions.recording, (decisions.index + 0.5) / fps)
        near_counts = Counts.of(signing[near], probabilities[near] >= THRESHOLD, 1 / fps)
        number = np.minimum(probabilities * BINS, BINS - 1).astype(int)
        bins = [np.bincount(number, weights, BINS) for weights in (None, probabilities, signing)]
        return cls(
            decisions.recording,
            decisions.counts(),
            SegmentCounts.of(decisions),
            near_counts if fps * TOLERANCE >= 1 else None,
            np.array(bins) / fps,
        )

    def __mul__(self, weight: float) -> "Outcome":
        segments = SegmentCounts(*(count * weight for count in vars(self.segments).values()))
        near = self.near_boundaries and self.near_boundaries * weight
        return Outcome(self.recording, self.counts * weight, segments, near, self.bins * weight)


def _near_boundaries(recording: Recording, times: np.ndarray) -> np.ndarray:
    """A boundary is a start or an end of signing, with labelled time on both sides."""
    edges = np.ravel(stretches_of(recording.spans, "signing"))
    for step in (-1e-3, 1e-3):
        edges = edges[recording.labels_at(edges + step) != UNLABELLED]
    return edges.searchsorted(times - TOLERANCE) < edges.searchsorted(times + TOLERANCE, "right")


@dataclass(frozen=True)
class Errors:
    """Where the wrong time lies, and how well the probabilities are calibrated."""

    error_near_boundaries: float | None  # as a share of the wrong time
    time_near_boundaries: float | None  # what that share would be if errors fell anywhere
    calibration_error: float
    calibration: list[dict[str, float]]  # for each bin that holds any time

    @classmethod
    def mean_of(cls, repeats: Sequence[Sequence[Outcome]]) -> "Errors":
        """From the recordings of each seed or draw."""
        outcomes = [one for own in repeats for one in own]
        timed = [(one.counts, one.near_boundaries) for one in outcomes if one.near_boundaries]
        whole, near = (sum((pair[side] for pair in timed), Counts()) for side in (0, 1))
        bins = np.array([sum(one.bins for one in own) for own in repeats])
        # Each repeat has its own error, or too high in one would cancel too low in another.
        errors = (abs(expected - true).sum() / seconds.sum() for seconds, expected, true in bins)
        curve = [
            {"seconds": seconds, "probability": expected / seconds, "signing_share": true / seconds}
            for seconds, expected, true in bins.mean(axis=0).T.tolist()
            if seconds
        ]
        shares = ratio(near.wrong, whole.wrong), ratio(near.seconds, whole.seconds)
        return cls(*shares, fmean(errors), curve)
