"""`experiment=overlap`, from its command to its report."""

import os
import re
import shlex
import signal
from pathlib import Path

import psutil
import pytest

from signdet import run_study, train
from signdet.commands.study import plan
from signdet.config.composition import compose
from signdet.core.errors import SigndetError
from tests.support import files
from tests.support.corpora import custom_corpus
from tests.support.running import finish, json_of, result_of, runs_in, start, wait_for

STUDY = ("train", "-m", "experiment=overlap")
SHORT = ("dataset.seconds=6", "trainer.max_epochs=1", "datamodule.min_steps=2")
THREE = (*SHORT, "dataset.regulars=1", "dataset.takes=2", "dataset.visitors=2")


def planned(*overrides):
    return plan(["experiment=overlap", *overrides], None, runs_here=False)


def repeats_of(jobs):
    splits = [job.config.split.arguments for job in jobs]
    return [(j.config.seed, s["fold"], s["overlap"]) for j, s in zip(jobs, splits, strict=True)]


@pytest.mark.parametrize(
    ("people", "more", "folds"), [(9, [], 5), (4, [], 4), (3, [], 3), (9, ["split.folds=7"], 7)]
)
def test_every_fold_is_trained_with_and_without_overlap_for_three_seeds(people, more, folds):
    jobs = planned(*SHORT, "dataset.regulars=0", f"dataset.visitors={people}", *more)

    assert {job.folds for job in jobs} == {folds}
    assert repeats_of(jobs) == [(s, f, o) for s in range(3) for f in range(folds) for o in (0, 1)]


def test_only_the_demo_corpus_trains_for_a_fixed_length():
    choices = ["dataset=demo"], ["trainer.max_epochs=7"], ["dataset=custom"]
    one_job = ("experiment=overlap", "seed=0", "split.fold=0", "split.overlap=0")

    epochs = [compose("train", [*one_job, *more])["trainer"]["max_epochs"] for more in choices]

    assert epochs == [1, 7, 50]


DATASET_WITH_A_RATE = """# @package _global_
defaults: [custom@dataset, _self_]
optimizer: {lr: 0.25}
"""


@pytest.mark.parametrize(
    ("more", "rate", "steps"),
    [
        ([], 0.004, 40),
        (["model=pose_tcn"], 0.011, 110),
        (["optimizer.lr=0.001", "datamodule.min_steps=100"], 0.001, 100),
        (["optimizer=mine"], 0.5, 100),
        (["datamodule=mine"], 0.001, 7),
        (["dataset=mine"], 0.25, 40),
    ],
)
def test_a_studys_shorter_training_gives_way_to_the_users_settings(more, rate, steps):
    files.write("mine/optimizer/mine.yaml", "{_target_: torch.optim.Adam, lr: 0.5}")
    files.write("mine/datamodule/mine.yaml", "{defaults: [frames, _self_], min_steps: 7}")
    files.write("mine/dataset/mine.yaml", DATASET_WITH_A_RATE)
    one_job = ("experiment=overlap", "seed=0", "split.fold=0", "split.overlap=0")

    values = compose("train", [*one_job, "dataset=custom", *more], "mine")

    assert (values["optimizer"]["lr"], values["datamodule"]["min_steps"]) == (rate, steps)


def test_overrides_sweep_as_usual():
    jobs = planned(*THREE, "model=pose_lstm,pose_tcn", "seed=range(5,7)", "split.fold=1")

    assert repeats_of(jobs[::2]) == [(5, 1, 0), (5, 1, 1), (6, 1, 0), (6, 1, 1)]
    assert [job.config.features.name for job in jobs] == ["flow", "kinematics"] * 4
    assert jobs[1].title == "model=pose_tcn seed=5 split.fold=1 split.overlap=0"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset.visitors=1"], "needs 3 test signer.* only 2 of the 2 .* Add signers"),
        (["split.folds=4"], "Set split.folds=3"),
        (["split=original"], "needs split=matched"),
        (["optimizer.lr=-1"], "optimizer"),
        (["seed=0,x"], "seed is 'x'"),
        (["split.train_signers=2"], "cannot be had with split=matched and overlap"),
    ],
)
def test_a_mistake_is_refused_once_and_before_any_job(signdet, overrides, message):
    assert re.search(message, signdet.fails(*STUDY, *THREE, *overrides))
    assert not Path("runs").exists()


def test_a_corpus_without_signers_is_refused_before_its_features(signdet):
    root = custom_corpus(names=list("abcdef"))
    rows = "".join(f"{name},,poses/{number}.pose\n" for number, name in enumerate("abcdef"))
    files.write(root / "recordings.csv", f"recording,signer,pose\n{rows}")

    assert "`signdet signers`" in signdet.fails(*STUDY, "dataset=custom", f"dataset.root={root}")
    assert not any(Path().rglob("*.h5"))


def test_a_corpus_of_one_class_is_refused(signdet):
    root = custom_corpus(names=list("abcdef"))
    rows = "".join(f"{name},0,2,other\n" for name in "abcdef")
    files.write(root / "labels.csv", f"recording,start,end,label\n{rows}")

    assert "has no signing" in signdet.fails(*STUDY, "dataset=custom", f"dataset.root={root}")


def test_a_failed_job_is_told_and_is_the_only_one_to_be_repeated(signdet):
    files.write(
        "mine/flaky.py",
        "import os, pytorch_lightning\n"
        "class Flaky(pytorch_lightning.Callback):\n"
        "    def on_fit_start(self, trainer, task):\n"
        "        if not os.path.exists('failed'):\n"
        "            os.mkdir('failed')\n"
        "            raise RuntimeError('no luck')\n",
    )
    overrides = (*THREE, "seed=0", "+callbacks.flaky._target_=flaky.Flaky", "output_dir=a study")

    message = signdet.fails(*STUDY, *overrides, "--config-dir", "mine")

    assert "Job 1 of 6 (seed=0 split.fold=0 split.overlap=0) failed" in message
    assert "1 of 6 jobs failed" in message and "no luck" in message
    assert re.search(r"Job 2 of 6 .* is done\. About \d+ s left\.", message)
    assert [run["status"] for run in json_of("a study/report.json")["unused"]] == ["failed"]
    ended = {run: result_of(run)["ended"] for run in runs_in("a study")}

    page = run_study(*overrides, config_dir="mine")

    assert page == Path("a study/report.html").absolute()
    assert [ended[run] for run in ended if result_of(run)["ended"] != ended[run]] == [None]
    (gap,) = json_of("a study/report.json")["gaps"]
    assert gap["with"] == "matched, overlap 1, 3 folds"
    # A job's recorded command makes that very run.
    signdet(*shlex.split(result_of(max(ended))["command"])[1:])
    assert "finished already" in signdet.err and runs_in("a study") == list(ended)


def test_a_study_on_two_cores_is_interrupted_in_one_line_and_goes_on(signdet):
    overrides = (*THREE, "seed=0", "datamodule.min_steps=60")
    process = start(
        *(*STUDY, *overrides, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: "Job 1 of 6" in process.stdout.readline(), process)
    assert len(psutil.Process(process.pid).children()) >= 2

    os.killpg(process.pid, signal.SIGINT)  # as a terminal does

    output = finish(process, 130)
    assert "Traceback" not in output and output.splitlines()[-1].startswith("Interrupted")
    assert "Report: " in signdet(*STUDY, *overrides) and "was finished already" in signdet.err
    assert [result_of(run)["status"] for run in runs_in("runs")] == ["finished"] * 6


def test_a_study_with_one_of_hydras_launchers_has_its_folds_and_its_report(signdet):
    signdet("prepare", "experiment=overlap", *THREE[:1], *THREE[3:])

    signdet(*STUDY, *THREE, "seed=0", "hydra/launcher=basic")

    assert json_of("runs/report.json")["gaps"][0]["with"] == "matched, overlap 1, 3 folds"


def test_one_job_cannot_be_the_study():
    with pytest.raises(SigndetError, match="run_study"):
        train("experiment=overlap")


@pytest.mark.parametrize(("model", "runs"), [("pose_tcn", 2), ("pose_lstm", 1)])
def test_edited_kinds_are_trained_again_only_by_a_model_that_reads_them(model, runs):
    root, found = custom_corpus(), set()
    for kinds in ("aaaaab", "ababab", "ababab"):
        rows = (f"{name},s{n},poses/{n}.pose,{kinds[n]}\n" for n, name in enumerate("abcdef"))
        files.write(root / "recordings.csv", "recording,signer,pose,kind\n" + "".join(rows))
        overrides = ("dataset=custom", f"dataset.root={root}", f"model={model}", "resume=true")
        found.add(train(*overrides, *SHORT[1:]).folder)

    assert len(found) == runs
