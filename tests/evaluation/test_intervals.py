import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import coverage
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval

BEFORE, AFTER = [0.6, 0.7, 0.8, 0.9, 0.75, 0.5], [0.63, 0.72, 0.85, 0.91, 0.79, 0.52]


def sample(*seeds, names="abcdef"):
    return Sample(
        {
            s: {n: Counts(a, 1 - a) for n, a in zip(names, own, strict=False)}
            for s, own in enumerate(seeds)
        }
    )


@pytest.mark.parametrize(("signers", "least"), [(30, 0.92), (8, 0.88)])
def test_intervals_cover_the_truth_where_resampling_frames_does_not(signers, least):
    for ours, by_frames in coverage(signers, 1500).values():
        assert least <= ours < 0.99
        assert by_frames < 0.5


def test_with_equal_signers_a_paired_gap_is_the_paired_t_interval():
    expected = stats.ttest_rel(AFTER, BEFORE).confidence_interval()

    assert gap_interval(sample(AFTER), sample(BEFORE)) == pytest.approx(expected)


def test_other_signers_are_not_paired():
    low, high = gap_interval(sample(AFTER, names="uvwxyz"), sample(BEFORE))

    assert low < -0.1 and high > 0.1


def test_training_seeds_that_disagree_widen_an_interval():
    steady, swinging = sample(AFTER, AFTER), sample(np.add(AFTER, 0.08), np.add(AFTER, -0.08))

    assert np.ptp(accuracy_interval(swinging)) > 1.3 * np.ptp(accuracy_interval(steady))
    assert (
        gap_interval(steady, sample(BEFORE, BEFORE))[0]
        > 0
        > gap_interval(swinging, sample(BEFORE, BEFORE))[0]
    )


def test_four_signers_and_the_unknown_are_too_few():
    few = sample(BEFORE[:5], names=[*"abcd", None])

    assert accuracy_interval(few) is None
    assert gap_interval(sample(AFTER), few) is None


def test_no_error_among_few_signers_is_no_certainty():
    assert accuracy_interval(sample([1.0] * 6)) == pytest.approx(
        stats.binomtest(6, 6).proportion_ci()
    )
