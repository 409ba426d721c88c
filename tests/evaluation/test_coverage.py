"""Intervals for other metrics than accuracy, and over repeated draws, against a known truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from signdet.analysis.conditions import Replicate, sample_of
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval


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
    """Each person's hits, misses, false alarms and rejections."""
    right = seconds * expit(logits)
    return np.column_stack([right, seconds - right])[:, [0, 2, 3, 1]]


def score(counts, metric):
    """From the textbook's formulas. The four counts are along the last axis."""
    hit, miss, alarm, rejection = np.moveaxis(counts, -1, 0)
    return {
        "accuracy": (hit + rejection) / (hit + miss + alarm + rejection),
        "balanced_accuracy": (hit / (hit + miss) + rejection / (rejection + alarm)) / 2,
        "f1": 2 * hit / (2 * hit + miss + alarm),
        "iou": hit / (hit + miss + alarm),
    }[metric]


@pytest.mark.parametrize(
    ("metric", "people", "tested", "draws"),
    [
        *((metric, n, n, 1) for metric in ("balanced_accuracy", "f1", "iou") for n in (8, 30)),
        ("accuracy", 35, 7, 10),  # everybody is tested about twice
        ("accuracy", 35, 35, 3),  # as with folds
        ("accuracy", 150, 30, 3),  # few are tested twice, and a draw's training set matters
    ],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_that_takes(metric, people, tested, draws):
    random, luck = np.random.default_rng(0), 0.3 if draws > 1 else 0
    seconds, sides = population(200_000, random)
    shared, without = (
        score(cells(seconds, side + random.normal(0, luck, (len(side), 1))).sum(axis=0), metric)
        for side in sides
    )
    truth = np.array([without, shared - without])  # a score, and a gap
    intervals, estimates, sizes = [], [], []

    for _ in range(200):
        seconds, sides = population(people, random)
        runs, scores, time = ({}, {}), ([], []), np.zeros(people)
        for draw in range(draws):
            chosen = random.permutation(people)[:tested]
            time[chosen] += seconds[chosen].sum(axis=1)
            for by_draw, values, side in zip(runs, scores, sides, strict=True):
                counts = cells(seconds, side + random.normal(0, luck))
                by_draw[Replicate(draw, 0, 0)] = {str(who): Counts(*counts[who]) for who in chosen}
                values.append(score(counts[chosen].sum(axis=0), metric))
        first, second = map(sample_of, runs)
        intervals.append([accuracy_interval(second, metric), gap_interval(first, second, metric)])
        estimates.append([np.mean(scores[1]), np.mean(scores[0]) - np.mean(scores[1])])
        sizes.append(np.sum((time / time.sum()) ** 2))

    low, high = np.moveaxis(intervals, -1, 0)
    assert np.mean((low <= truth) & (truth <= high), axis=0).min() >= 0.95
    # Knowing the estimate's SD, one would go 1.96 of them to each side, or Student's t for a few
    # draws. A pseudo-signer with the share s, at the distance d, moves a bound by s * d and adds as
    # much to the SD, so by at most 3 * s * d. Its distances on the two sides add up to about 1.
    quantile = stats.t.ppf(0.975, draws - 1) if draws > 1 else 1.96
    share = np.median(sizes) / (1 + np.median(sizes))
    widest = 2 * quantile * np.std(estimates, axis=0) + 3 * share
    assert (np.median(high - low, axis=0) <= widest).all()


def sample(counts):
    return Sample({0: {str(who): Counts(*row) for who, row in enumerate(counts)}})


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "iou"])
def test_with_many_signers_the_bounds_are_those_of_scipys_bootstrap(metric):
    random = np.random.default_rng(0)
    seconds, sides = population(3000, random)
    shared, without = (cells(seconds, side) for side in sides)

    def score_and_gap(people):
        first, second = (score(side[people].sum(axis=0), metric) for side in (shared, without))
        return second, first - second

    drawn = stats.bootstrap(
        [np.arange(3000)], score_and_gap, n_resamples=2000, method="percentile", random_state=random
    ).confidence_interval

    ours = np.array(
        [
            accuracy_interval(sample(without), metric),
            gap_interval(sample(shared), sample(without), metric),
        ]
    )
    # The pseudo-signer has about 0.06 % of the time, which adds a few per cent to a width.
    for bounds, low, high in zip(ours, *drawn, strict=True):
        assert bounds == pytest.approx([low, high], abs=0.1 * (high - low))


@pytest.mark.parametrize(("signers", "points"), [(6, 13), (30, 3), (120, 1)])
def test_where_all_gain_alike_the_pseudo_signer_alone_sets_the_width(signers, points):
    low, high = gap_interval(sample([(8, 2, 2, 8)] * signers), sample([(7, 3, 3, 7)] * signers))

    # Its weight is Beta(1, signers), and it lies 35 points from the gap of 10.
    weight = stats.beta(1, signers)
    margin = 0.35 * (weight.mean() + 1.96 * weight.std())
    assert (0.1 - low, high - 0.1) == pytest.approx((margin, margin), rel=0.03)
    assert 100 * (high - low) / 2 == pytest.approx(points, abs=0.6)  # as docs/intervals.md says
