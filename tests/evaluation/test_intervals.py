import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import LEAST_COVERAGE, WORLDS, Outcome, Scored, simulate
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval

BEFORE, AFTER = [0.6, 0.7, 0.8, 0.9, 0.75, 0.5], [0.63, 0.72, 0.85, 0.91, 0.79, 0.52]


def sample(*seeds, names=None, seconds=None):
    """Each seed lists its signers' accuracies."""
    names = names or [str(i) for i in range(len(seeds[0]))]
    seconds = np.ones(len(names)) if seconds is None else seconds
    return Sample(
        {
            seed: {
                n: Counts(a * s, (1 - a) * s) for n, a, s in zip(names, own, seconds, strict=True)
            }
            for seed, own in enumerate(seeds)
        }
    )


def drawn_bounds(values, seconds, low, high):
    """A Bayesian bootstrap that really draws, with a pseudo-signer at `low` and at `high`."""
    draws = np.random.default_rng(0).exponential(size=(40_000, len(values) + 1))
    weights = draws * np.append(seconds, seconds @ seconds / seconds.sum())
    return [
        np.quantile(weights @ np.append(values, pseudo) / weights.sum(axis=1), level)
        for pseudo, level in ((low, 0.025), (high, 0.975))
    ]


@pytest.mark.parametrize("signers", [5, 30])
@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_the_truth_where_resampling_frames_does_not(world, signers):
    outcomes = simulate(WORLDS[world], signers, 400, np.random.default_rng(0))

    for ours, _, by_frames in outcomes.values():
        assert ours.coverage >= LEAST_COVERAGE
        assert by_frames.coverage < 0.5


@pytest.mark.parametrize("world", WORLDS.values())
def test_the_simulated_truth_is_that_of_a_large_population(world):
    _, without, with_overlap = world.people(400_000, np.random.default_rng(0))

    assert world.truth() == pytest.approx(
        (without.mean(), (with_overlap - without).mean()), abs=1e-3
    )


def test_a_gap_with_half_the_signers_shared_covers_the_truth():
    random, world, found = np.random.default_rng(0), WORLDS["fails on some"], []
    for _ in range(400):
        frames, without, with_overlap = world.people(24, random)
        first = Scored(frames[:16], with_overlap[:16], random)
        second = Scored(frames[8:], without[8:], random, first=8)
        found.append(gap_interval(first.sample, second.sample))

    assert Outcome.of(found, world.truth()[1]).coverage >= LEAST_COVERAGE


def test_bounds_are_close_to_a_bayesian_bootstrap_that_draws():
    random = np.random.default_rng(0)
    seconds, before = random.lognormal(0, 0.8, 30), random.uniform(0.6, 0.9, 30)
    gains = random.uniform(0, 0.1, 30)
    accuracy, gap = np.average(before, weights=seconds), np.average(gains, weights=seconds)
    without, with_overlap = (sample(own, seconds=seconds) for own in (before, before + gains))

    assert accuracy_interval(without) == pytest.approx(
        drawn_bounds(before, seconds, accuracy - 0.35, 1), abs=0.008
    )
    assert gap_interval(with_overlap, without) == pytest.approx(
        drawn_bounds(gains, seconds, gap - 0.35, gap + 0.35), abs=0.012
    )


@pytest.mark.parametrize("right", range(7))
def test_signers_who_are_all_right_or_all_wrong_give_clopper_and_pearson(right):
    found = accuracy_interval(sample([1.0] * right + [0.0] * (6 - right)))

    assert found == pytest.approx(stats.binomtest(right, 6).proportion_ci())


def test_the_largest_gap_is_no_certainty():
    low, high = gap_interval(sample([1.0] * 6), sample([0.0] * 6))

    assert 0 < low < 0.7 and high == 1


def test_the_more_signers_are_shared_the_narrower_a_gap():
    accuracies = np.linspace(0.2, 0.9, 12)
    names = ("abcdefghijkl", "abcdefGHIJKL", "ABCDEFGHIJKL")

    same, partly, other = (
        np.ptp(
            gap_interval(sample(accuracies + 0.05, names=own), sample(accuracies, names=names[0]))
        )
        for own in names
    )

    assert same < partly < other


def test_swapping_the_sides_mirrors_a_gap():
    first, second = sample(AFTER, names="abcxyz"), sample(BEFORE[:5], names="abcde")

    assert gap_interval(first, second) == pytest.approx(-np.flip(gap_interval(second, first)))


def test_training_seeds_add_students_margin():
    swings = [-0.02, 0.0, 0.02]
    steady, swinging = sample(AFTER, AFTER, AFTER), sample(*np.add.outer(swings, AFTER))
    margin, accuracy = stats.ttest_1samp(swings, 0).confidence_interval().high, np.mean(AFTER)

    alone, widened = (
        np.abs(np.subtract(accuracy_interval(s), accuracy)) for s in (steady, swinging)
    )

    assert accuracy_interval(steady) == pytest.approx(accuracy_interval(sample(AFTER)))
    assert widened == pytest.approx(np.hypot(alone, margin))


def test_seeds_widen_a_gap_unless_both_sides_swing_together():
    first, second = (sample(*np.add.outer([-0.05, 0, 0.05], own)) for own in (AFTER, BEFORE))
    steady = gap_interval(sample(AFTER), sample(BEFORE))
    reordered = Sample(dict(reversed(second.seeds.items())))
    other_seeds = Sample({seed + 3: own for seed, own in second.seeds.items()})

    assert gap_interval(first, reordered) == pytest.approx(steady)
    for rival in (other_seeds, sample(BEFORE), sample(BEFORE, BEFORE, BEFORE)):
        assert np.ptp(gap_interval(first, rival)) > 1.1 * np.ptp(steady)


def test_order_and_names_change_no_digit():
    random = np.random.default_rng(0)
    seconds, accuracies = random.lognormal(0, 1, 50), random.random((2, 3, 50))
    order = random.permutation(50)
    plain = [sample(*own, seconds=seconds) for own in accuracies]
    names = [f"person {i}" for i in range(50)]
    moved = [sample(*own[::-1, order], names=names, seconds=seconds[order]) for own in accuracies]

    assert accuracy_interval(moved[0]) == accuracy_interval(plain[0])
    assert gap_interval(*moved) == gap_interval(*plain)


def test_an_interval_holds_its_estimate_and_stays_in_range_for_extreme_counts():
    random = np.random.default_rng(0)
    for _ in range(500):
        levels = random.choice([0, 1e-15, 1e-9, 0.5, 1 - 1e-9, 1 - 1e-15, 1], (2, 2))
        first, second = (
            sample(random.choice(own, 5), seconds=random.lognormal(0, 6, 5)) for own in levels
        )
        (one,), (other,) = first.values("accuracy"), second.values("accuracy")

        low, high = accuracy_interval(first)
        assert 0 <= low <= one <= high <= 1 and low < high
        low, high = gap_interval(first, second)
        assert -1 <= low <= one - other <= high <= 1 and low < high


def test_with_ten_thousand_signers_the_interval_is_about_students():
    accuracies = np.random.default_rng(0).uniform(0.6, 1, 10_000)

    assert accuracy_interval(sample(accuracies)) == pytest.approx(
        stats.ttest_1samp(accuracies, 0).confidence_interval(), abs=1e-4
    )


def test_unknown_signers_weigh_as_one_person_and_signers_without_time_as_none():
    seconds = [1, 1, 1, 1, 1, 20]
    named = accuracy_interval(sample(BEFORE, seconds=seconds))

    assert accuracy_interval(sample(BEFORE, names=[*"abcde", None], seconds=seconds)) == named
    assert accuracy_interval(sample([*BEFORE, 0], seconds=[*seconds, 0])) == named


def test_four_signers_and_the_unknown_are_too_few():
    few = sample(BEFORE[:5], names=[*"abcd", None])

    assert accuracy_interval(few) is None
    assert gap_interval(sample(AFTER), few) is None
