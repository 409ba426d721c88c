"""The test of no difference, against scipy's t-tests, arithmetic and simulated studies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import WORLDS
from benchmarks.power import designs_with_effect, designs_without_effect, matched, simulate
from signdet.evaluation.counts import Counts
from signdet.evaluation.difference import difference_of, gains_of
from signdet.evaluation.intervals import Sample


def sample(accuracies, seconds=60.0, first=0, seeds=None):
    """`accuracies` by seed and signer. The signers are numbered from `first`."""
    rows = np.atleast_2d(accuracies)
    seconds = np.broadcast_to(seconds, rows.shape[1])
    return Sample(
        {
            seed: {
                f"p{first + who}": Counts(hit=right * time, miss=(1 - right) * time)
                for who, (right, time) in enumerate(zip(row, seconds, strict=True))
            }
            for seed, row in zip(seeds or range(len(rows)), rows, strict=True)
        }
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_same_people_and_one_seed_give_the_paired_t_test_whatever_their_time(seed):
    random = np.random.default_rng(seed)
    first, second = random.uniform(0.6, 1, (2, random.integers(5, 40)))
    seconds = random.lognormal(4, 2, len(first))

    found = difference_of(sample(first, seconds), sample(second, seconds))

    assert found.value == pytest.approx(first.mean() - second.mean())
    assert found.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)


@pytest.mark.parametrize("spreads", [(0.01, 0.1), (0.1, 0.01)])
def test_two_groups_get_the_smaller_of_welchs_and_students_t(spreads):
    random = np.random.default_rng(0)
    first, second = random.normal(0.7, spreads[0], 20), random.normal(0.65, spreads[1], 7)
    t = min(abs(stats.ttest_ind(first, second, equal_var=e).statistic) for e in (True, False))

    found = difference_of(sample(first), sample(second, first=20))

    assert found.p_value == pytest.approx(2 * stats.t.sf(t, 7 - 1))


def test_seeds_that_move_everybody_together_give_a_t_test_over_seeds():
    without = np.tile(np.linspace(0.5, 0.8, 50), (3, 1))
    gains = np.array([0.010, 0.006, 0.112])

    found = difference_of(sample(without + gains[:, None]), sample(without))

    # All 50 people gain, but nearly all of it comes from one seed.
    assert found.p_value == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)
    assert found.p_value > 0.3


def test_sides_with_different_seeds_are_not_paired_by_seed():
    scores = np.linspace(0.5, 0.8, 9) + np.array([[0.0], [0.05], [0.1]])

    paired = difference_of(sample(scores + 0.02), sample(scores))
    apart = difference_of(sample(scores + 0.02), sample(scores, seeds=[3, 4, 5]))

    assert paired.p_value < 1e-6
    assert apart.p_value == pytest.approx(2 * stats.t.sf(0.02 / (0.05 * np.sqrt(2 / 3)), 2))


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "iou"])
def test_neither_order_nor_side_nor_unknown_signers_change_the_p_value(metric):
    random = np.random.default_rng(1)
    first, second = (
        Sample({s: {f"p{k}": Counts(*random.uniform(0, 9, 4)) for k in who} for s in range(3)})
        for who in (range(9), range(4, 15))
    )
    shuffled = Sample(
        {
            seed: {None: Counts(miss=1000), **dict(reversed(own.items()))}
            for seed, own in reversed(first.seeds.items())
        }
    )

    found, turned = difference_of(first, second, metric), difference_of(second, shuffled, metric)

    assert (turned.value, turned.p_value) == pytest.approx((-found.value, found.p_value))
    assert difference_of(first, shuffled, metric).p_value == 1


def test_four_people_or_an_undefined_metric_get_no_test():
    assert difference_of(sample([0.9] * 4), sample([0.1] * 9)) is None
    assert difference_of(sample([0.9] * 9), sample([0.1] * 9), "balanced_accuracy") is None


def test_a_gain_is_a_persons_own_score_over_seeds_and_needs_both_sides():
    first, second = sample([[0.9, 0.5, 0.7], [0.7, 0.5, 0.7]]), sample([0.6, 0.7], first=1)

    assert gains_of(first, second) == pytest.approx({"p1": -0.1, "p2": 0})
    assert gains_of(first, second, "balanced_accuracy") == gains_of(first, second)


@pytest.mark.parametrize("world", WORLDS)
def test_false_findings_are_rare_when_seeds_move_everybody(world):
    designs = designs_without_effect(WORLDS[world], noise=0.05).values()

    found = [simulate(design, 100, seed)[0] for seed, design in enumerate(designs)]

    assert np.mean(found) <= 0.06


def test_the_papers_effect_and_a_matched_one_are_found():
    for design, least in designs_with_effect(noise=0).values():
        if least:
            assert simulate(design, 2000, 0)[0] >= least


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_detectable_gap_is_found_about_four_times_in_five(noise):
    detectable = simulate(matched(WORLDS["usual"], 30, 2, noise=noise), 200, 0)[2]

    found = simulate(matched(WORLDS["usual"], 30, detectable, noise=noise), 400, 1)[0]

    assert 0.7 < found < 0.9


def test_the_people_and_seeds_that_are_needed_make_a_smaller_gap_detectable():
    found = difference_of(*matched(WORLDS["usual"], 30, noise=0.1).draw(np.random.default_rng(3)))
    wanted = found.detectable / 3

    people, seeds = found.needed(wanted)

    by_seeds = [error.with_count(seeds) for error in found.by_seeds]
    larger = replace(found, by_people=found.by_people.with_count(people), by_seeds=by_seeds)
    assert seeds > 3
    assert larger.detectable == pytest.approx(wanted, rel=0.03)
