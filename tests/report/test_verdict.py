"""The opening sentence, from runs with known scores."""

import math
import re
from pathlib import Path

import pytest
from scipy import stats

from signdet.analysis.comparison import compare
from signdet.analysis.verdict import p_text, verdict
from tests.support.runs import make_run

NAMES = "abcdefghijkl"
WITHOUT = (60, 70, 80, 90, 75, 85, 65, 72, 81, 77, 68, 88)


def matched_gap(gains, seeds=(0, 1, 2)):
    for seed in seeds:
        for overlap in (0, 1):
            right = [own + overlap * gain for own, gain in zip(WITHOUT, gains, strict=False)]
            make_run(right, "matched", seed, names=NAMES, overlap=overlap)
    return compare(Path("runs")).studies[0].gaps[0]


def test_a_finding_counts_who_gained_and_explains_an_interval_that_reaches_zero():
    gains = (4, 3, 5, 2, 4, 3, -1, 0, 6, 2, 3, 5)

    gap = matched_gap(gains)

    assert gap.p_value == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)
    assert gap.points_ci[0] < 0
    text = verdict(gap)
    assert text.startswith("signer overlap inflates accuracy: the gap is +3.0 points (p < 0.001;")
    assert "Of 12 people, 10 gained and 1 lost." in text
    assert "The interval still reaches zero" in text
    assert "Seeds are missing" not in text


def test_a_loss_is_not_called_inflation():
    assert verdict(matched_gap((-4, -3, -5, -2, -4, -3))).startswith("signer overlap lowers")


def test_no_finding_says_what_could_have_been_found_and_how_many_people_it_takes():
    gains = (5, -3, 4, -2, 6, -4, 3, -1, 2, 2, -3, 3)
    detectable = stats.sem(gains) * sum(stats.t.ppf([0.975, 0.8], 11))

    gap = matched_gap(gains)

    assert gap.detectable == pytest.approx(detectable)
    text = verdict(gap)
    assert text.startswith("the data cannot tell whether signer overlap changes accuracy")
    assert f"four times in five is {detectable:.1f} points; to find one of 1.0 would" in text
    people = int(re.search(r"about (\d+) people\.$", text)[1])
    assert people == 10 * math.ceil(12 * detectable**2 / 10)  # rounded up to two digits


@pytest.mark.parametrize("seeds", [(0,), (0, 1)])
def test_it_says_when_seeds_are_missing(seeds):
    assert "Seeds are missing" in verdict(matched_gap((4, 3, 5, 2, 4, 3), seeds))


def test_four_people_get_no_test():
    gap = matched_gap((9, 9, 9, 9))

    assert (gap.p_value, gap.detectable) == (None, None)
    assert verdict(gap).endswith("4 signer(s) are too few for a test.")


def test_rounding_never_moves_a_p_value_across_the_level():
    assert [p_text(p) for p in (0.04996, 0.05, 0.0183, 0.29, 0.0004)] == [
        "0.04996",
        "0.050",
        "0.018",
        "0.29",
        "<0.001",
    ]
