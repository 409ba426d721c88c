"""What 0.3.0 stored opens whole, predicts the same and trains on. `make.sh` made the archive."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from signdet import load
from signdet.evaluation.scores import read_scores
from tests.stored.test_stored import unpack
from tests.support.running import json_of, only_run, result_of, runs_in

TRAINED = ["tcn", "tcn_on_flow", "tuned", "on_arrays", "on_pictures"]


@pytest.fixture(autouse=True)
def stored(in_a_folder_of_its_own):
    unpack("release-0.3.0")


def assert_same_scores(then, now, tolerance):
    then, now = (read_scores(run / "scores.h5") for run in (then, now))
    assert now.keys() == then.keys()
    for name, scores in then.items():
        np.testing.assert_allclose(now[name].probabilities, scores.probabilities, atol=tolerance)


@pytest.mark.parametrize("name", ["published", "tcn", "tcn_on_flow", "tuned"])
def test_a_detector_predicts_the_same_wherever_somebody_is_in_the_picture(name):
    prediction = load(only_run(f"more/{name}"))("more/away.pose")

    then = np.array(json_of(f"more/{name}.json")["probabilities"])
    times = (np.arange(len(then)) + 0.5) / prediction.fps
    away = (times > 1) & (times < 2)
    np.testing.assert_allclose(prediction.probabilities[~away], then[~away], atol=1e-5)
    assert then[away].all() and not prediction.probabilities[away].any()


@pytest.mark.parametrize(
    ("name", "source", "fps", "tolerance"),
    [("on_arrays", "arrays/0.npy", 10, 1e-5), ("on_pictures", "videos/0.mp4", None, 0.01)],
)  # processors round bfloat16 differently
def test_a_detector_without_poses_predicts_the_same(name, source, fps, tolerance):
    prediction = load(only_run(f"more/{name}"))(f"more/{source}", fps)

    then = json_of(f"more/{name}.json")["probabilities"]
    np.testing.assert_allclose(prediction.probabilities, then, atol=tolerance)


def test_runs_of_every_kind_give_the_numbers_that_they_gave(signdet):
    signdet("report", "runs")
    signdet("report", "more")

    then, now = (json_of(path) for path in ("report.json", "runs/report.json"))
    assert len(now["runs"]) == 4 and now["unused"] == []
    for table, keys in (("conditions", ("accuracy", "accuracy_ci")), ("gaps", ("points",))):
        numbers = [[[row[key] for key in keys] for row in one[table]] for one in (then, now)]
        assert numbers[0] and numbers[0] == numbers[1]
    results = [result_of(only_run(f"more/{name}")) for name in TRAINED]
    stored = [scores["accuracy"] for one in results for scores in one["partitions"].values()]
    reported = [one["accuracy"] for one in json_of("more/report.json")["conditions"]]
    assert sorted(reported) == pytest.approx(sorted(stored))


def test_a_run_resumes_with_epochs_still_to_train(signdet):
    signdet("train", *Path("longer.txt").read_text().split(), "output_dir=killed", "resume=true")

    assert "Resuming after epoch 1" in signdet.err and "Epoch 4" in signdet.err
    assert_same_scores(only_run("whole"), only_run("killed"), 2e-3)


@pytest.mark.parametrize("name", ["tcn", "tuned", "on_arrays", "on_pictures"])
def test_the_same_command_finds_its_finished_run(signdet, monkeypatch, name):
    monkeypatch.chdir("more")
    # Users did not type bfloat16: 0.3.0 chose it on processors that have it.
    settings = [s for s in Path(f"{name}.txt").read_text().split() if "precision" not in s]

    signdet("train", *settings, "resume=true")

    assert "finished already" in signdet.err and len(runs_in(name)) == 1


@pytest.mark.parametrize(
    ("name", "features"), [("on_arrays", "precomputed"), ("on_pictures", "resnet")]
)
def test_a_prepared_corpus_trains_without_its_raw_files(signdet, monkeypatch, name, features):
    monkeypatch.chdir("more")
    (prepared,) = Path("data").glob(f"custom-*/{features}*")
    shutil.rmtree("arrays")
    shutil.rmtree("videos")
    settings = Path(f"{name}.txt").read_text().split()

    signdet("train", *settings, f"dataset.root={prepared}", "output_dir=new")

    assert_same_scores(only_run(name), only_run("new"), 2e-3)
