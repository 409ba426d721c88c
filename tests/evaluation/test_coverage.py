"""Intervals for other metrics than accuracy, and over repeated draws, against a known truth."""

import numpy as np
import pytest
from scipy.special import expit

from signdet.analysis.conditions import Replicate, sample_of
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import accuracy_interval, gap_interval


def population(size, random):
    """Seconds of each class, and the logit of being right on it without overlap and with it.

    Without overlap the detector misses most of the signing of one person in ten.
    """
    signing = random.uniform(0.3, 0.7, (size, 1))
    seconds = random.lognormal(0, 0.8, (size, 1)) * np.hstack([signing, 1 - signing])
    without = random.normal(1.9, 0.7, (size, 1)) + random.normal(0, 0.3, (size, 2))
    shared = without + random.normal(0.4, 0.3, (size, 1))
    without[random.random(size) < 0.1, 0] = -2
    return seconds, (shared, without)


def cells(seconds, logits):
    right = seconds * expit(logits)
    return np.column_stack([right, seconds - right])[:, [0, 2, 3, 1]]


@pytest.mark.parametrize(
    ("metric", "people", "tested", "draws"),
    [
        *((metric, n, n, 1) for metric in ("balanced_accuracy", "f1", "iou") for n in (8, 30)),
        ("accuracy", 35, 7, 10),  # everybody is tested about twice
        ("accuracy", 35, 35, 3),  # as with folds
        ("accuracy", 150, 30, 3),  # few are tested twice, and a draw's training set matters
    ],
)
def test_intervals_cover_the_truth(metric, people, tested, draws):
    random, luck = np.random.default_rng(0), 0.3 if draws > 1 else 0
    seconds, sides = population(200_000, random)
    shared, without = (
        Counts(*cells(seconds, side + random.normal(0, luck, (len(side), 1))).sum(axis=0)).rates()[
            metric
        ]
        for side in sides
    )
    covered = []

    for _ in range(200):
        seconds, sides = population(people, random)
        runs = {}, {}
        for draw in range(draws):
            chosen = random.permutation(people)[:tested]
            for own, side in zip(runs, sides, strict=True):
                counts = cells(seconds, side + random.normal(0, luck)).tolist()
                own[Replicate(draw, 0, 0)] = {str(who): Counts(*counts[who]) for who in chosen}
        first, second = map(sample_of, runs)
        low, high = accuracy_interval(second, metric)
        least, most = gap_interval(first, second, metric)
        covered.append([low <= without <= high, least <= shared - without <= most])

    assert np.mean(covered, axis=0).min() >= 0.95
