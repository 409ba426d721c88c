"""What a release stored opens whole. `make.sh` made each archive with that release's own code."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from signdet import load
from signdet.evaluation.scores import read_scores
from tests.support.files import skeleton, write_pose
from tests.support.running import json_of, only_run, result_of, rows_of, runs_in


@pytest.fixture(params=["format-1", "release-0.2.0"])
def settings(request):
    unpack(request.param)
    return Path("settings.txt").read_text().split()


def stored_run(model):
    (run,) = Path("runs").glob(f"demo-{model}-*")
    return run


def test_runs_give_the_report_that_they_gave(signdet, settings):
    signdet("report", "runs")

    then, now = (json_of(path) for path in ("report.json", "runs/report.json"))
    assert len(now["runs"]) == 4 and now["unused"] == []
    for key in ("runs", "no_gaps"):
        assert now[key] == then[key]
    for old, new in zip(then["gaps"], now["gaps"], strict=True):  # a gap has gained a p-value
        assert old == {key: new[key] for key in old}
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


def unpack(release):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(filter="data")


def test_a_run_of_0_2_0_resumes_with_epochs_still_to_train(signdet):
    unpack("release-0.2.0")
    assert result_of(only_run("killed"))["status"] == "running"

    signdet("train", *Path("longer.txt").read_text().split(), "output_dir=killed", "resume=true")

    assert "Resuming after epoch 1" in signdet.err and "Epoch 4" in signdet.err
    then, now = (read_scores(only_run(folder) / "scores.h5") for folder in ("whole", "killed"))
    for name, scores in then.items():  # another processor may round otherwise
        np.testing.assert_allclose(now[name].probabilities, scores.probabilities, atol=2e-3)
    signdet("train", *Path("longer.txt").read_text().split(), "output_dir=killed", "resume=true")
    assert "finished already" in signdet.err


def test_a_run_of_0_2_0_keeps_its_features_where_new_runs_have_others(signdet):
    unpack("release-0.2.0")
    settings = Path("own/settings.txt").read_text().split()

    probabilities = load(only_run("own/runs"))("own/corpus/0.pose").probabilities
    signdet("train", *settings, "dataset.root=own/corpus", "output_dir=new")

    np.testing.assert_allclose(probabilities, json_of("own/0.json")["probabilities"], atol=1e-6)
    assert (
        np.abs(load(only_run("new"))("own/corpus/0.pose").probabilities - probabilities).max()
        > 0.01
    )


def test_a_prepared_corpus_of_0_2_0_trains_alone_with_the_command_of_that_time(signdet):
    unpack("release-0.2.0")
    (prepared,) = Path("own/data").glob("custom-*/flow-*")

    signdet(
        "train",
        *Path("own/settings.txt").read_text().split(),
        f"dataset.root={prepared}",
        "output_dir=new",
    )

    then, now = (read_scores(only_run(folder) / "scores.h5") for folder in ("own/runs", "new"))
    for name, scores in then.items():
        np.testing.assert_allclose(now[name].probabilities, scores.probabilities, atol=1e-4)


@pytest.mark.parametrize(("column", "value"), [("fps", 10), ("fps", 5), ("crop", "0 0 1 1")])
def test_a_run_of_0_2_0_knows_its_training_files_in_another_table(signdet, column, value):
    unpack("release-0.2.0")
    header, *rows = Path("own/corpus/recordings.csv").read_text().splitlines()
    lines = [f"{header},{column}", *(f"{row},{value}" for row in rows)]
    Path("own/corpus/recordings.csv").write_text("\n".join(lines))
    run = only_run("own/runs")

    signdet("evaluate", run, "dataset=custom", "dataset.root=own/corpus", "output_dir=again")

    assert read_scores(only_run("again") / "scores.h5").keys() == {
        row["recording"] for row in rows_of(run / "split.csv") if row["split"] == "test"
    }
