"""Real signals, real launchers and a real limit on the size of files."""

import os
import resource
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from signdet import load
from signdet.core.errors import SigndetError
from signdet.evaluation.scores import read_scores
from signdet.runs import writing
from tests.support.killing import kill_after, outcome
from tests.support.running import (
    SMALL_DEMO,
    TINY,
    finish,
    only_run,
    result_of,
    rows_of,
    runs_in,
    start,
    succeed,
    wait_for,
    wandb_runs,
)

LONGER = (
    *SMALL_DEMO,
    "trainer.max_epochs=6",
    "early_stopping.patience=9",
    "datamodule.min_steps=30",
)


def exists(pattern):
    return lambda: any(Path().glob(pattern))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    succeed(
        "train", "-m", *LONGER, "seed=0,1", f"data_dir={folder}/data", f"output_dir={folder}/runs"
    )
    return [outcome(run) for run in runs_in(folder)]


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_sweep_resumes_to_the_numbers_of_an_undisturbed_one(signdet, undisturbed, sent):
    command = ("train", "-m", *LONGER, "seed=0,1", "resume=true")
    process = start(*command)
    wait_for(exists("runs/*seed1*/checkpoints/last.ckpt"), process)

    process.send_signal(sent)

    finish(process, -sent)
    done, killed = runs_in("runs")
    stamp = (done / "result.json").stat().st_mtime_ns
    assert [result_of(run)["status"] for run in (done, killed)] == ["finished", "running"]
    assert "unfinished" in signdet("report", "runs")
    signdet(*command)
    assert "Resuming after epoch" in signdet.err and "Epoch 1:" not in signdet.err
    assert [outcome(run) for run in runs_in("runs")] == undisturbed
    assert (done / "result.json").stat().st_mtime_ns == stamp


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_killed_preparing_leaves_nothing_finished_and_no_worker(signdet, sent):
    corpus = ("dataset.regulars=0", "dataset.visitors=40", "dataset.seconds=600")
    process = start("prepare", *corpus, "workers=2")
    wait_for(
        lambda: exists("data/*/*/features/*.h5")() and exists("data/*/*/features/.*.partial")(),
        process,
    )

    process.send_signal(sent)

    finish(process, -sent)  # ends only once the workers have closed their output too
    assert not exists("data/**/recordings.jsonl")()
    assert "40 synthetic recordings" in signdet("prepare", *corpus)
    assert not exists("data/**/.*.h5.*.partial")()


def test_a_run_that_had_stopped_early_trains_no_further_when_resumed(signdet):
    command = (
        "train",
        *SMALL_DEMO,
        "datamodule.min_steps=10",
        "early_stopping.patience=1",
        "resume=true",
    )
    signdet(*command)
    expected, path = outcome(only_run()), only_run() / "result.json"
    path.write_text(path.read_text().replace('"finished"', '"running"'))

    signdet(*command)

    assert outcome(only_run()) == expected and "Epoch" not in signdet.err


def test_a_run_that_is_out_of_patience_resumes_up_to_its_least_epochs(signdet):
    command = ("train", *SMALL_DEMO, "datamodule.min_steps=4", "optimizer.lr=0", "resume=true")
    command += ("early_stopping.patience=1", "trainer.min_epochs=5")
    signdet(*command, "output_dir=whole")
    kill_after(3, pytest.MonkeyPatch())
    signdet.fails(*command)

    signdet(*command)

    assert outcome(only_run()) == outcome(only_run("whole")) and outcome(only_run())[1] == 5


def zero_the_middle(path):
    content = bytearray(path.read_bytes())
    content[8192 : 8192 + 32768] = bytes(32768)
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 5000), zero_the_middle])
def test_a_job_with_a_damaged_checkpoint_starts_again(signdet, undisturbed, damage):
    kill_after(2, pytest.MonkeyPatch())
    signdet.fails("train", *LONGER)
    damage(only_run() / "checkpoints/last.ckpt")

    signdet("train", *LONGER, "resume=true")

    assert "starts again" in signdet.err and outcome(only_run()) == undisturbed[0]


def test_a_checkpoint_with_zeroed_weights_does_not_load(demo_run):
    zero_the_middle(Path(shutil.copytree(demo_run, "run"), "checkpoints/best.ckpt"))

    with pytest.raises(SigndetError, match="damaged"):
        load("run")


def test_a_job_that_finishes_just_before_another_gets_its_lock_is_not_trained_again(
    signdet, monkeypatch
):
    kill_after(1, pytest.MonkeyPatch())
    signdet.fails("train", *TINY)
    real = writing.locked

    def after_the_other_job(*arguments, **options):
        monkeypatch.setattr(writing, "locked", real)
        assert "Resuming" in finish(start("train", *TINY, "resume=true"))
        return real(*arguments, **options)

    monkeypatch.setattr(writing, "locked", after_the_other_job)

    signdet("train", *TINY, "resume=true")

    assert "finished already" in signdet.err and "Epoch" not in signdet.err


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_ctrl_c_ends_a_sweep_with_one_line(launcher):
    def as_in_a_terminal():
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    sweep = ("train", "-m", *LONGER, "seed=0,1,2", f"hydra/launcher={launcher}")
    process = start(*sweep, preexec_fn=as_in_a_terminal)
    wait_for(exists("runs/*/checkpoints/last.ckpt"), process)

    os.killpg(process.pid, signal.SIGINT)

    output = finish(process, 130)
    assert "Traceback" not in output and output.count("Interrupted") == 1
    assert len(runs_in("runs")) < 3


def test_resume_never_takes_a_run_of_other_data_for_done(signdet):
    names = [f"synthetic-{index:03}-0" for index in range(12)]
    for count in (12, 11):
        Path("who.csv").write_text(
            "recording,signer\n" + "".join(f"{n},{n}\n" for n in names[:count])
        )
        signdet("train", *TINY, "dataset.signers=who.csv", "resume=true")

    assert sorted(len(rows_of(run / "split.csv")) for run in runs_in("runs")) == [11, 12]


@pytest.mark.parametrize(("size", "victim"), [(20_000, ".h5"), (200_000, "last.ckpt")])
def test_a_full_disk_gives_a_message_and_leaves_nothing_that_looks_finished(
    signdet, undisturbed, size, victim
):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    output = finish(start("train", *LONGER, preexec_fn=limit), 1)

    assert f"{victim}: File too large" in output and "Traceback" not in output
    assert result_of(only_run())["status"] == "failed"
    assert not exists("**/*.partial")()
    signdet("train", *LONGER, "resume=true")
    assert outcome(only_run()) == undisturbed[0]


def test_checkpoints_do_not_go_through_the_temporary_folder(signdet, undisturbed, monkeypatch):
    signdet("prepare", *(one for one in LONGER if one.startswith("dataset")))

    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "no such folder")
        signdet("train", *LONGER)

    assert outcome(only_run()) == undisturbed[0]


def test_joblib_runs_a_sweep_in_parallel_with_a_core_each(undisturbed, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    workers = "datamodule.num_workers=1"  # joblib's way to start processes must not reach them
    jobs = f"hydra.launcher.n_jobs={max(2, len(os.sched_getaffinity(0)))}"

    finish(start("train", "-m", *LONGER, "seed=0,1", "hydra/launcher=joblib", jobs, workers))

    assert [result_of(run)["threads"] for run in runs_in("runs")] == [1, 1]
    assert [outcome(run) for run in runs_in("runs")] == undisturbed


def submitted_job(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return next(one for one in family if "submitit.core._submit" in one.cmdline())


def test_a_requeued_job_resumes_by_itself_in_the_same_wandb_run(undisturbed):
    launcher = ("hydra/launcher=submitit_local", "logger=wandb")
    process = start("train", "-m", *LONGER, *launcher)
    wait_for(exists("runs/*/checkpoints/last.ckpt"), process)

    submitted_job(process).send_signal(signal.SIGUSR2)

    finish(process)
    assert outcome(only_run()) == undisturbed[0]
    assert [run["id"] for run in wandb_runs("runs")] == [result_of(only_run())["id"]] * 2
    # Syncing the second attempt replaces the first, so it must hold every epoch.
    succeed("train", *LONGER, "logger=wandb", "output_dir=whole")
    keys = ("trainer/global_step", "fit/dev_accuracy", "fit/dev_loss", "fit/train_loss")
    resumed, whole = (
        {row["epoch"]: [row.get(key) for key in keys] for row in wandb_runs(folder)[-1]["history"]}
        for folder in ("runs", "whole")
    )
    assert resumed == whole and list(whole) == list(range(6))


@pytest.mark.parametrize("helpers", ["logger=wandb", "datamodule.num_workers=1"])
def test_a_job_whose_helpers_die_of_pre_emption_reports_no_failure(signdet, undisturbed, helpers):
    process = start("train", "-m", *LONGER, "hydra/launcher=submitit_local", helpers)
    wait_for(exists("runs/*/checkpoints/last.ckpt"), process)
    job = submitted_job(process)
    wait_for(job.children, process)

    job.terminate()  # and all its helpers, as SLURM does
    while process.poll() is None:  # a worker that was ending anyway harms no job, but the next does
        with suppress(psutil.NoSuchProcess):
            for helper in job.children(recursive=True):
                helper.terminate()
        time.sleep(0.02)

    finish(process, 1)  # without a scheduler, nothing starts it again
    assert not exists("runs/.sweeps/**/*_result.pkl")()
    signdet("train", *LONGER, "resume=true")
    assert outcome(only_run()) == undisturbed[0]


def test_two_processes_train_once_and_score_as_one_does(signdet):
    ddp = ("trainer.accelerator=cpu", "trainer.devices=2", "trainer.strategy=ddp")
    ddp += ("+callbacks.mean._target_=pytorch_lightning.callbacks.EMAWeightAveraging",)
    ddp += ("+callbacks.mean.decay=0.8",)

    output = finish(start("train", "-m", *TINY, *ddp, "seed=0,1"))

    assert output.count("Epoch 1:") == len(runs_in("runs")) == 2
    run = runs_in("runs")[0]
    signdet("evaluate", run, "output_dir=again")
    ours, again = (read_scores(folder / "scores.h5") for folder in (run, only_run("again")))
    for name, scores in ours.items():
        np.testing.assert_array_equal(scores.probabilities, again[name].probabilities)
    logged = [row["fit/dev_accuracy"] for row in rows_of(next(run.rglob("metrics.csv")))]
    dev = result_of(only_run("again"))["partitions"]["dev"]
    assert max(float(value) for value in logged if value) == pytest.approx(
        dev["accuracy"], abs=1e-6
    )
