"""How runs did on each recording, in sums small enough to keep for all runs of a study.

These *outcomes* are a data frame with a row for each run and recording. Every column adds up.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from signdet.core.recordings import UNLABELLED, Recording, stretches_of
from signdet.evaluation.counts import Counts, ratio
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.evaluation.segments import TOLERANCE, SegmentCounts, SegmentScores

BINS = 10  # of equal width, for the probabilities
REPEAT = ["draw", "seed"]
RUN = [*REPEAT, "fold"]
COUNTS = [field.name for field in fields(Counts)]
_SEGMENTS = [field.name for field in fields(SegmentCounts)]
_INDEX = [*RUN, "recording", "signer"]  # an unknown signer is ""
# The seconds of each bin: all, those that are expected to be signing, and those that are.
_BINNED = [f"{kind} {number}" for kind in ("all", "expected", "true") for number in range(BINS)]


def outcomes_of(rows: Iterable[tuple[tuple[int, ...], Recording, Mapping]]) -> pd.DataFrame:
    """From each run's key, a recording, and the sums about it."""
    by_place = {(*key, one.id, one.signer or ""): sums for key, one, sums in rows}
    return pd.DataFrame(by_place.values(), pd.MultiIndex.from_tuples(by_place, names=_INDEX))


def sums_of(decisions: Decisions, also_trained: bool) -> dict[str, float]:
    """`also_trained` says whether another part of the recording is in training."""
    signing, probabilities, fps = decisions.signing, decisions.probabilities, decisions.scores.fps
    wrong = signing != (probabilities >= THRESHOLD)
    number = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    bins = [np.bincount(number, weights, BINS) for weights in (None, probabilities, signing)]
    near = _near_boundaries(decisions.recording, (decisions.index + 0.5) / fps)
    timed = fps * TOLERANCE >= 1  # longer decisions cannot place a boundary that closely
    return {
        **vars(decisions.counts()),
        **vars(SegmentCounts.of(decisions)),
        **dict(zip(_BINNED, np.ravel(bins) / fps, strict=True)),
        "seconds": len(wrong) / fps,
        "wrong": wrong.sum() / fps,
        "near": near.sum() / fps if timed else np.nan,
        "wrong near": wrong[near].sum() / fps,
        "also trained": float(also_trained),
    }


def _near_boundaries(recording: Recording, times: np.ndarray) -> np.ndarray:
    """A boundary is a start or an end of signing, with labelled time on both sides."""
    edges = np.ravel(stretches_of(recording.spans, "signing"))
    for step in (-1e-3, 1e-3):
        edges = edges[recording.labels_at(edges + step) != UNLABELLED]
    return edges.searchsorted(times - TOLERANCE) < edges.searchsorted(times + TOLERANCE, "right")


def segments_of(outcomes: pd.DataFrame) -> SegmentScores:
    repeats = outcomes[_SEGMENTS].groupby(REPEAT).sum().itertuples(index=False)
    return SegmentScores.mean_of([SegmentCounts(*counts) for counts in repeats])


def errors_of(outcomes: pd.DataFrame) -> dict[str, Any]:
    """Where the wrong time lies, and how well the probabilities are calibrated."""
    timed = outcomes.dropna().sum().to_dict()
    bins = outcomes[_BINNED].groupby(REPEAT).sum().to_numpy().reshape(-1, 3, BINS)
    return {
        "error_near_boundaries": ratio(timed["wrong near"], timed["wrong"]),
        "time_near_boundaries": ratio(timed["near"], timed["seconds"]),
        # Each repeat has its own error, or too high in one would cancel too low in another.
        "calibration_error": fmean(
            abs(ours - true).sum() / time.sum() for time, ours, true in bins
        ),
        "calibration": [
            {"seconds": seconds, "probability": expected / seconds, "signing_share": true / seconds}
            for seconds, expected, true in bins.mean(axis=0).T.tolist()
            if seconds
        ],
    }


def recording_scores(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Each recording's signer, seconds and accuracy, as a mean over seeds and draws."""
    which = ["recording", "signer"]
    means = outcomes[["seconds", "wrong"]].groupby(which + REPEAT).sum().groupby(which).mean()
    return means.assign(accuracy=1 - means["wrong"] / means["seconds"]).reset_index()
