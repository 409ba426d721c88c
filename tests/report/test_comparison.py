import numpy as np
import pytest

from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, gap_interval
from tests.support.files import write
from tests.support.running import json_of
from tests.support.runs import SIX, make_run

BETTER = (66, 74, 85, 95, 81, 89)  # 5 more on average
WORSE = (36, 44, 55, 65, 51, 59)  # 30 less than BETTER, which six signers are enough to show


def paired_interval(first, second):
    """In points, for the same signers with these percentages right."""
    first, second = (
        Sample({0: {str(who): Counts(right, 100 - right) for who, right in enumerate(side)}})
        for side in (first, second)
    )
    return [100 * bound for bound in gap_interval(first, second)]


@pytest.fixture
def report(signdet):
    def made(*options):
        signdet("report", "runs", "--figures", "svg", *options)
        return json_of("runs/report.json")

    return made


def test_the_effect_of_overlap_is_between_the_ends_and_paired(report):
    for overlap, right in ((0, WORSE), (0.5, SIX), (1, BETTER)):
        make_run(right, "matched", overlap=overlap)

    found = report()

    (gap,) = found["gaps"]
    assert (gap["with"], gap["without"]) == ("matched, overlap 1", "matched, overlap 0")
    assert (gap["points"], gap["relative"]) == pytest.approx((30, 30 / np.mean(BETTER)))
    low, high = paired_interval(BETTER, WORSE)
    assert gap["points_ci"] == pytest.approx([low, high])
    assert (
        "signer overlap inflates accuracy: the gap is +30.0 points "
        f"(p < 0.001; 95 % interval +{low:.1f} to +{high:.1f})" in found["answers"][0]
    )


def test_a_difference_between_protocols_is_not_called_the_effect(report):
    make_run(BETTER)
    make_run(WORSE, "signer_independent")

    assert "a difference between two protocols, not the effect of overlap" in report()["answers"][0]


@pytest.mark.parametrize(
    ("names", "why"), [("ghijkl", "the gap is +5.0 points (p = "), ("ghij", "too few")]
)
def test_the_answer_says_when_the_data_cannot_tell(report, names, why):
    make_run(BETTER)
    make_run(SIX[: len(names)], "signer_independent", names=names)

    (answer,) = report()["answers"]

    assert "cannot tell" in answer and why in answer


@pytest.mark.parametrize(
    "difference",
    [
        {"model": "other"},
        {"settings": {"optimizer.lr": 1}},
        {"until": 40},
        {"seed": 1},
        {"split_settings": {"seed": 1}},
    ],
)
def test_no_gap_is_taken_between_runs_that_differ_in_more_than_the_split(report, difference):
    make_run(BETTER)
    make_run(SIX, "signer_independent", **difference)

    assert report()["gaps"] == []


def test_no_gap_is_given_where_a_class_is_lacking(report):
    make_run(BETTER, until=0)
    make_run(SIX, "signer_independent", until=0)

    found = report()

    assert found["gaps"] == [] and "class mix" in found["no_gaps"][0]["reason"]


def test_folds_add_up_seeds_average_and_a_repeat_counts_once(report):
    for seed, (first, second) in enumerate(
        [((60, 60, 60, 60), (90, 90)), ((80, 80, 80, 80), (80, 80))]
    ):
        make_run(first, seed=seed, names="abcd", folds=3, fold=0)
        make_run(second, seed=seed, names="ef", folds=3, fold=1)
    make_run((80, 80), seed=1, names="ef", folds=3, fold=1)

    found = report()

    (pooled,) = found["conditions"]
    assert (pooled["condition"], pooled["signers"], len(pooled["runs"])) == (
        "original, 2 of 3 folds",
        6,
        4,
    )
    assert pooled["accuracy"] == pytest.approx((0.7 + 0.8) / 2)
    assert [one["status"] for one in found["unused"]] == ["repeated"]


def test_a_damaged_run_is_listed_and_a_newer_one_refused(report, signdet):
    make_run()
    path = write("runs/broken/result.json", '{"format": 1')

    assert [(one["folder"], one["status"]) for one in report()["unused"]] == [
        ("broken", "unreadable")
    ]
    path.write_text('{"format": 3}')
    assert "broken/result.json: is in format 3" in signdet.fails("report", "runs")
    assert "holds no run" in signdet.fails("report", "elsewhere")


def test_a_model_is_paired_with_the_baseline(report, tmp_path):
    make_run(WORSE, model="old")
    make_run(BETTER, model="new")

    (contest,) = report("--baseline", "model=old")["baseline"]

    low, high = paired_interval(BETTER, WORSE)
    assert contest["points_ci"] == pytest.approx([low, high])
    table = (tmp_path / "runs/report-files/baseline.tex").read_text()
    assert f"+30.0 & +{low:.1f} & +{high:.1f}" in table


def test_a_frame_model_meets_a_segment_model_on_the_time_that_both_scored(report):
    make_run([70] * 6, model="frames", fps=25)
    make_run([60] * 6, model="segments", fps=0.1, undecided=20)

    (contest,) = report("--baseline", "model=frames")["baseline"]

    assert contest["accuracies"] == pytest.approx([60 / 80, 70 / 80])
    assert contest["hours"] == pytest.approx(6 * 80 / 3600)


@pytest.mark.parametrize(
    ("difference", "why"),
    [({"names": "abcdeg"}, "splits differ"), ({"until": 49}, "labels differ")],
)
def test_models_on_other_splits_or_labels_are_refused(signdet, difference, why):
    make_run(model="old")
    make_run(model="new", **difference)

    assert why in signdet.fails("report", "runs", "--baseline", "model=old")
    assert "matches no finished run" in signdet.fails("report", "runs", "--baseline", "model=gone")
