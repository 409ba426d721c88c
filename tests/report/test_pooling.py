import json
from pathlib import Path

import pytest

from signdet.runs.run import Run
from tests.support.running import json_of
from tests.support.runs import make_run


def test_only_seeds_with_every_fold_are_pooled_and_the_rest_are_listed(signdet):
    for fold, names in enumerate(("ab", "cd", "ef")):
        make_run((60 + 10 * fold,) * 2, seed=1, names=names, folds=3, fold=fold)
    lone = make_run((100, 100), seed=0, names="ab", folds=3, fold=0)

    signdet("report", "runs")

    report = json_of("runs/report.json")
    (pooled,), (unused,) = report["conditions"], report["unused"]
    assert (pooled["condition"], pooled["accuracy"]) == ("original, 3 folds", pytest.approx(0.7))
    assert (unused["folder"], unused["status"]) == (lone.name, "incomplete")


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        (
            [{"optimizer._target_": f"torch.optim.{name}"} for name in ("Adam", "SGD")],
            ["here, m, optimizer=torch.optim.Adam", "here, m, optimizer=torch.optim.SGD"],
        ),
        ([{}, {"trainer.max_time": None}], ["here, m", "here, m, trainer.max_time=None"]),
    ],
)
def test_different_studies_have_different_names(signdet, settings, names):
    for own in settings:
        make_run(settings=own)

    signdet("report", "runs")

    assert [row["study"] for row in json_of("runs/report.json")["conditions"]] == names


def test_time_that_was_not_scored_is_named_at_the_tables_and_not_in_the_opening(signdet):
    for overlap in (0, 1):
        make_run(split="matched", overlap=overlap, undecided=20)

    signdet("report", "runs")

    assert "not scored" not in json_of("runs/report.json")["answers"][0]
    for table in ("paper", "gaps"):
        assert "of the time is not scored" in Path(f"runs/report-files/{table}.tex").read_text()


def test_a_matched_run_from_before_its_folds_pairs_with_a_new_one(signdet):
    path = make_run(split="matched", overlap=0) / "result.json"
    path.write_text(json.dumps({**json_of(path), "format": 1}))
    later = Run.open(path.parent).result.settings
    make_run(split="matched", overlap=1, folds=None, fold=0, settings=later)

    signdet("report", "runs")

    assert [gap["kind"] for gap in json_of("runs/report.json")["gaps"]] == ["effect"]


def test_the_unscored_time_is_that_of_all_folds(signdet):
    for fold, names in enumerate(("ab", "cd")):
        make_run((60, 70), names=names, folds=3, fold=fold, undecided=10 + 20 * fold)

    assert "test: 20.0 % of the time is not scored" in signdet("report", "runs", "--figures", "svg")
