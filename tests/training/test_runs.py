import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from signdet.evaluation.scores import read_scores
from signdet.splits.independent import SignerIndependent
from tests.support.corpora import custom_corpus
from tests.support.files import skeleton, write, write_pose
from tests.support.running import (
    BRIEF,
    REPOSITORY,
    SMALL_DEMO,
    TINY,
    json_of,
    only_run,
    result_of,
    rows_of,
    runs_in,
    wandb_runs,
)


def test_a_run_holds_its_config_split_scores_and_result(demo_run):
    result, split = result_of(demo_run), rows_of(demo_run / "split.csv")

    assert [
        result[key]
        for key in ("format", "status", "dataset", "split", "model", "seed", "synthetic")
    ] == [*(2, "finished", "demo", "overlap_subset", "pose_lstm", 0, True)]
    assert list(result["partitions"]) == ["dev", "test", "test_seen", "test_unseen"]
    assert list(split[0]) == ["recording", "signer", "start", "end", "split"]
    assert set(read_scores(demo_run / "scores.h5")) == {
        r["recording"] for r in split if r["split"] != "train"
    }
    config = (demo_run / "config.yaml").read_text()
    assert yaml.safe_load(config)["split"]["ratios"] == [60, 20, 20] and "${" not in config
    assert not list(demo_run.rglob("wandb"))
    assert not list(demo_run.rglob("*=*")) and "=" not in demo_run.name  # Hydra's grammar
    for checkpoint in demo_run.glob("checkpoints/*.ckpt"):
        assert "state_dict" in torch.load(checkpoint, weights_only=True)


def test_the_sample_is_learnt_for_signers_that_training_never_saw(signdet, data):
    sample = "dataset=custom", f"dataset.root={data}/sample", "trainer.max_epochs=4"
    signdet("train", "-m", *sample, "split.folds=5", "split.fold=0,1,2,3,4")
    signdet("report", "runs")

    _, test = json_of("runs/report.json")["conditions"]
    assert test["signers"] == 35 and test["accuracy"] > 0.88 and test["majority_baseline"] < 0.55
    for run in runs_in("runs"):
        assert len({(row["signer"], row["split"]) for row in rows_of(run / "split.csv")}) == 35


def test_seeds_repeat_never_overwrite_and_leave_the_split_alone(signdet):
    signdet("train", "-m", *TINY, "seed=0,1")
    signdet("train", *TINY, "seed=0")

    results = sorted(map(result_of, runs_in("runs")), key=lambda result: result["seed"])
    assert results[0]["partitions"] == results[1]["partitions"] != results[2]["partitions"]
    assert len({result["fingerprint"] for result in results}) == 1
    assert "synthetic" in signdet.out and "train and test share 0" in signdet.err


def test_the_best_epoch_is_scored_and_training_stops_by_dev(signdet):
    signdet(
        "train",
        *SMALL_DEMO,
        "datamodule.min_steps=10",
        "early_stopping.patience=2",
        "optimizer.lr=0.03",
    )

    run = only_run()
    logged = [row["fit/dev_accuracy"] for row in rows_of(next(run.rglob("metrics.csv")))]
    by_epoch, result = [float(value) for value in logged if value], result_of(run)
    assert len(by_epoch) == result["epochs"] == np.argmax(by_epoch) + 1 + 2
    assert result["partitions"]["dev"]["accuracy"] == pytest.approx(max(by_epoch), abs=1e-6)
    assert max(by_epoch) > by_epoch[-1] + 1e-4
    assert (
        torch.load(run / "checkpoints/last.ckpt", weights_only=True)["epoch"] == len(by_epoch) - 1
    )


def test_test_data_steers_nothing(signdet):
    custom_corpus()
    write("split.csv", "recording,split\na,train\nb,train\nc,val\nd,test\ne,test\n")
    command = (
        "train",
        "dataset=custom",
        "dataset.root=corpus",
        "split=file",
        "split.path=split.csv",
        *BRIEF,
    )
    signdet(*command, "output_dir=before")
    labels = Path("corpus/labels.csv")
    labels.write_text(
        labels.read_text().replace("d,0.4,1.2", "d,1.2,2").replace("e,0.4,1.2", "e,0,2")
    )

    for index in (3, 4):
        write_pose(f"corpus/poses/{index}.pose", skeleton(2, 50, [(0, 2)], size=40 + index), fps=50)

    signdet(*command, "output_dir=after")

    runs = only_run("before"), only_run("after")
    weights = [
        torch.load(run / "checkpoints/best.ckpt", weights_only=True)["state_dict"] for run in runs
    ]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert json_of(runs[0] / "detector.json") == json_of(runs[1] / "detector.json")
    assert result_of(runs[0])["fingerprint"] != result_of(runs[1])["fingerprint"]


def test_a_split_that_claims_independence_and_lacks_it_is_stopped(signdet, monkeypatch):
    honest = SignerIndependent.split

    def leaking(self, recordings):
        return honest(self, [replace(recording, signer=recording.id) for recording in recordings])

    monkeypatch.setattr(SignerIndependent, "split", leaking)

    assert "claims that train and dev share no signer, but both have" in signdet.fails(
        "train", *TINY
    )
    assert result_of(only_run())["status"] == "failed"
    assert not list(Path("runs").rglob("*.ckpt"))


def test_a_failed_job_is_recorded_the_others_go_on_and_the_exit_code_says_so(signdet):
    signdet.fails("train", "-m", *TINY, "split=matched", "split.overlap=0,7,1")

    statuses = {
        result_of(run)["split_settings"]["overlap"]: result_of(run)["status"]
        for run in runs_in("runs")
    }
    assert statuses == {0: "finished", 7: "failed", 1: "finished"}
    assert "failed  split.overlap is 7" in signdet("report", "runs")


def test_a_job_that_lacks_a_setting_is_recorded_as_failed_too(signdet):
    signdet.fails("train", "-m", *TINY, "split=file,original")

    assert [result_of(run)["status"] for run in runs_in("runs")] == ["failed", "finished"]


def test_a_config_that_hydra_would_ignore_is_refused(signdet):
    write("mine/model/pose_lstm.yaml", "hidden_size: 1")

    assert "Rename yours" in signdet.fails("train", "--config-dir", "mine")


def test_weights_that_turn_nan_do_not_finish(signdet):
    assert "Lower optimizer.lr" in signdet.fails("train", *TINY, "optimizer.lr=1e37")
    assert result_of(only_run())["status"] == "failed"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("split=independent", "signer_independent"),
        ("datset.root=x", "datset"),
        ("trainer.max_epoch=1", "trainer.max_epoch is no setting"),
        ("trainer.accelerator=quantum", "trainer settings do not work"),
        ("split=file", "split.path is not set"),
        ("seed=abc", "seed is 'abc'"),
        ("seed=0,1", "multirun"),
        ("hydra/launcher=joblib", "train -m"),
        ("features.points=hand", "features.points is"),
        ("datamodule=segments", "Add datamodule=frames"),
        ("model.dropout=1", "model.dropout is 1. It should be less than or equal to 0.99"),
        ("dataset.skeleton=coco", "It should be 'common' or 'openpose'"),
        ("datamodule.window=true", "datamodule.window is True"),
        ("resume=maybe", "resume is 'maybe'"),
        ("+dataset.colour=1", "colour"),
        *((f"+{key}=1", key.split(".")[0]) for key in ("scheduler.gamma", "callbacks.a", "loss.b")),
        ("+ckpt_path=a", "Nothing reads the setting ckpt_path"),
        ("+lr=0.1", "Nothing reads the setting lr"),
        ("+dataset.protocol.folds=3", "Nothing reads the setting dataset.protocol.folds"),
        ("+dataset.root=corpus", "Add dataset=custom"),
        ("+optimizer.name=sgd", "Choose with optimizer=NAME"),
        ("+model.protocol=1", "'protocol'"),
        ("+model.input_size=1", "gets 'input_size' from signdet"),
        ("+datamodule.seed=1", "gets 'seed' from signdet"),
        ("+trainer.overfit_batches=1", "would score the training set as dev"),
        ("+trainer.limit_test_batches=1", "has no effect"),
        ("+early_stopping.delta=1", "delta"),
        ("optimizer.lr=-1", "learning rate"),
        ("optimizer.lr=nan", "learning rate"),
        ("split.ratios=[inf,1,1]", "split.ratios is [inf, 1, 1]"),
        ("split.ratios=[1,1]", "have at least 3 items"),
        ("split=all", "train partition has no labelled frame"),
    ],
)
def test_a_wrong_setting_gets_a_message(signdet, override, message):
    assert message in signdet.fails("train", *SMALL_DEMO, override)


def test_a_preset_that_sweeps_needs_m_or_a_value_for_what_it_sweeps(signdet):
    preset = ("train", "experiment=paper_dgs", "dataset.root=gone")

    assert "sweep over split" in signdet.fails(*preset)
    assert "Correct dataset.root" in signdet.fails(*preset, "split=original")


def test_hydras_short_options_are_told_apart(signdet):
    write("mine/optimizer/slow.yaml", "_target_: torch.optim.SGD\nlr: 0.125")

    assert "lr: 0.125" in signdet("train", "-c", "job", "-cd", "mine", "optimizer=slow")


def test_a_key_of_the_users_own_is_read_if_another_refers_to_it(signdet):
    signdet("train", *TINY, "+lr=0.02", "optimizer.lr=${lr}")

    assert result_of(only_run())["settings"]["optimizer.lr"] == 0.02
    assert "no effect" in signdet.fails("train", "split.folds=3", "split.ratios=[8,1,1]")


def test_a_trial_of_one_batch_is_no_result(signdet):
    assert "no result" in signdet("train", *TINY, "trainer.fast_dev_run=true")

    signdet("report", "runs")

    report = json_of("runs/report.json")
    assert report["conditions"] == [] and report["unused"][0]["status"] == "debug"


def test_each_job_of_a_sweep_is_one_wandb_run_with_nested_config_and_the_same_metrics(signdet):
    splits = ["original", "overlap_subset", "signer_independent"]

    signdet("train", "-m", *TINY, "logger=wandb", f"split={','.join(splits)}")
    signdet("report", "runs", "--wandb")

    logged = {run["job_type"]: run for run in wandb_runs("runs")}
    assert sorted(logged) == sorted([*splits, "report"]) and len(wandb_runs("runs")) == 4
    for result in map(result_of, runs_in("runs")):
        run, test = logged[result["split"]], result["partitions"]["test"]
        assert run["config"]["split"]["name"] == result["split"]
        assert (run["config"]["trainer"]["max_epochs"], run["config"]["features"]["points"]) == (
            2,
            "common",
        )
        assert run["metrics"]["test/accuracy"] == test["accuracy"]
        assert [run["metrics"][f"test/accuracy_ci_{end}"] for end in ("low", "high")] == test[
            "accuracy_ci"
        ]
        for name in ("fit/dev_accuracy", "tables/signers", "figures/venn-1"):
            assert any(key.startswith(name) for key in run["metrics"])
        assert (run["tags"], run["exit"]) == (["synthetic"], 0)
    assert len({logged[split]["group"] for split in splits}) == 1
    assert logged["report"]["metrics"]["answer"] == json_of("runs/report.json")["answers"][0]


def test_train_py_is_signdet_train():
    command = [
        sys.executable,
        REPOSITORY / "train.py",
        *SMALL_DEMO,
        "split=original",
        "trainer.max_epochs=1",
    ]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert result_of(only_run())["epochs"] == 1
    assert "Epoch 1" in done.stderr and "Epoch" not in done.stdout


def test_overlap_raises_accuracy_on_the_demo_corpus(signdet):
    signdet("train", "-m", "split=matched", "split.overlap=0,1", "trainer.max_epochs=3")
    signdet("report", "runs")

    (gap,) = json_of("runs/report.json")["gaps"]
    assert (gap["with"], gap["without"]) == ("matched, overlap 1", "matched, overlap 0")
    assert gap["points_ci"][0] > 0


def test_the_recorded_command_reproduces_the_run(signdet):
    signdet("train", "-m", *TINY, "split=original", "seed=3,4", "output_dir=a b")
    result = result_of(runs_in("a b")[1])

    signdet(*shlex.split(result["command"])[1:])

    assert result["command"].endswith("seed=4 'output_dir=a b'")
    assert result_of(runs_in("a b")[2])["partitions"] == result["partitions"]
