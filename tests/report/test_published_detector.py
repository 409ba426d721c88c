"""The published detector is a finished run that has no scores."""

import pytest

import signdet as api
from tests.support.running import BRIEF, SMALL_DEMO, json_of


@pytest.fixture
def detector(signdet, data):
    signdet("download", "detector", "runs/detector", "--file", data / "published-detector/model.h5")


def test_alone_it_gives_a_report_that_says_what_to_do(signdet, detector):
    for folder in ("runs", "runs/detector"):
        assert "`signdet evaluate` gives it some" in signdet("report", folder)
        (unused,) = json_of(f"{folder}/report.json")["unused"]
        assert (unused["folder"], unused["status"]) == ("detector", "unscored")

    assert api.load_results("runs").empty and api.plot_results("runs") == {}
    assert "No run here has a test score" in signdet.fails("report", "runs", "--baseline", "seed=0")
    with pytest.raises(api.SigndetError, match="has no scores"):
        api.plot_recording("runs/detector")


def test_runs_that_come_from_it_are_compared_beside_it(signdet, detector):
    corpus = "dataset=demo", *SMALL_DEMO, "dataset.skeleton=openpose", "output_dir=runs"
    signdet("evaluate", "runs/detector", *corpus)
    signdet("train", "init_from=runs/detector", "split=original", *corpus, *BRIEF)

    signdet("report", "runs", "--figures", "svg")

    report = json_of("runs/report.json")
    tuned, evaluated = (one for one in report["conditions"] if one["partition"] == "test")
    assert "fine-tuned from" in tuned["study"] and "trained on dgs" in evaluated["study"]
    assert [one["folder"] for one in report["unused"]] == ["detector"]
