"""What a release stored opens whole. `make.sh` made each archive with that release's own code."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from signdet import load
from signdet.evaluation.scores import read_scores
from tests.support.files import skeleton, write_pose
from tests.support.running import json_of, only_run, result_of, runs_in


@pytest.fixture(params=["format-1"])
def settings(request):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(filter="data")
    return Path("settings.txt").read_text().split()


def stored_run(model):
    (run,) = Path("runs").glob(f"demo-{model}-*")
    return run


def test_runs_give_the_report_that_they_gave(signdet, settings):
    signdet("report", "runs")

    then, now = (json_of(path) for path in ("report.json", "runs/report.json"))
    assert len(now["runs"]) == 4 and now["unused"] == []
    for key in ("runs", "answers", "gaps", "no_gaps"):
        assert now[key] == then[key]
    assert [c["accuracy"] for c in now["conditions"]] == [c["accuracy"] for c in then["conditions"]]
    assert "No timelines" not in signdet.err


@pytest.mark.parametrize("model", ["pose_lstm", "vgg_rnn"])
def test_a_checkpoint_gives_its_scores_on_the_prepared_corpus(signdet, settings, model):
    run, (prepared,) = stored_run(model), Path("data").glob("demo-*/flow-*")

    signdet(
        "evaluate",
        run,
        f"+dataset.root={prepared}",
        "split=file",
        f"split.path={run}/split.csv",
        "data_dir=other",
        "output_dir=again",
    )

    then, now = (read_scores(folder / "scores.h5") for folder in (run, only_run("again")))
    assert now.keys() == then.keys() and not list(Path("other").rglob("*.h5"))
    for name, scores in then.items():
        np.testing.assert_allclose(now[name].probabilities, scores.probabilities, atol=1e-5)
    assert len(load(run)(write_pose("a.pose", skeleton())).probabilities) == 50


def test_a_killed_run_resumes_on_the_features_that_are_there(signdet, settings):
    run, features = stored_run("pose_lstm"), sorted(Path("data").rglob("*.h5"))
    expected, stamps = result_of(run), [path.stat().st_mtime_ns for path in features]
    path = run / "result.json"
    path.write_text(path.read_text().replace('"finished"', '"running"'))

    signdet("train", *settings, "split=overlap_subset", "resume=true")

    assert "Resuming after epoch 2" in signdet.err and len(runs_in("runs")) == 4
    assert (
        result_of(run)["partitions"]["test"]["by_signer"]
        == expected["partitions"]["test"]["by_signer"]
    )
    assert [path.stat().st_mtime_ns for path in sorted(Path("data").rglob("*.h5"))] == stamps
