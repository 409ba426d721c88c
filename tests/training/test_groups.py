"""Each config group changes training as it should, and none spoils resuming."""

import logging
import math
import multiprocessing
import shutil
import signal
from pathlib import Path

import pytest
import torch
from pytorch_lightning.strategies import SingleDeviceStrategy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from signdet import open_run
from signdet.training.fit import make_trainer
from tests.support.arrays import write_array_corpus
from tests.support.files import write
from tests.support.killing import kill_after, outcome
from tests.support.running import (
    REPOSITORY,
    SMALL_DEMO,
    finish,
    only_run,
    result_of,
    rows_of,
    start,
    wait_for,
)
from tests.support.spies import FirstStep, Rates

SPIES = "tests.support.spies"
FROZEN = ("optimizer.lr=0", "model.dropout=0", "trainer.max_epochs=1")
FOUR_STEPS = ("datamodule.batch_size=8", "datamodule.max_steps=4")  # in each epoch
RATES = f"+callbacks.rates._target_={SPIES}.Rates"
MINE = "+callbacks.mine"
LIGHTNINGS = f"{MINE}._target_=pytorch_lightning.callbacks"
EMA = f"{LIGHTNINGS}.EMAWeightAveraging {MINE}.decay=0.8"
# Two epochs of warm-up from a tenth of the rate, and a cosine of three.
WARM_UP = """
_target_: torch.optim.lr_scheduler.{}
schedulers:
  - {{_target_: torch.optim.lr_scheduler.LinearLR, _partial_: true, start_factor: 0.1,
     total_iters: 2}}
  - {{_target_: torch.optim.lr_scheduler.CosineAnnealingLR, T_max: 3}}
"""


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    data = f"data_dir={tmp_path_factory.mktemp('data')}"
    return "train", *SMALL_DEMO, "datamodule.min_steps=4", "early_stopping.patience=9", data


@pytest.fixture
def train(signdet, brief):
    def run(*overrides):
        folder = f"runs-{len(list(Path().glob('runs-*')))}"
        signdet(*brief, "trainer.max_epochs=2", *overrides, f"output_dir={folder}")
        return only_run(folder)

    return run


def curve(run, name):
    rows = [row for path in sorted(run.glob("logs/*/metrics.csv")) for row in rows_of(path)]
    return [float(row[name]) for row in rows if row.get(name)]


def last_weights(run):
    weights = torch.load(run / "checkpoints/last.ckpt")["state_dict"].values()
    return torch.cat([tensor.flatten() for tensor in weights])


@pytest.mark.parametrize(
    ("choice", "step"),
    [
        (["optimizer=sgd"], lambda w, g: w - 0.01 * g),
        (["optimizer=adam"], lambda w, g: w - 0.01 * g / (g.abs() + 1e-8)),
        (
            ["optimizer=adamw", "optimizer.weight_decay=2"],
            lambda w, g: 0.98 * w - 0.01 * g / (g.abs() + 1e-8),
        ),
    ],
)
def test_the_first_step_follows_the_optimizers_rule(train, choice, step):
    train(*choice, "optimizer.lr=0.01", f"+callbacks.spy._target_={SPIES}.FirstStep")

    before, gradient, after = FirstStep.seen
    torch.testing.assert_close(after, step(before, gradient), atol=1e-6, rtol=0)


def test_the_rate_follows_the_schedule(train):
    cosine = train("scheduler=cosine", "trainer.max_epochs=4")
    flat = train(
        "scheduler=plateau", "+scheduler.threshold=9", "trainer.max_epochs=6"
    )  # no gain counts

    expected = [1e-3 * (1 + math.cos(math.pi * epoch / 4)) / 2 for epoch in range(4)]
    assert curve(cosine, "fit/lr") == pytest.approx(expected)
    assert curve(flat, "fit/lr") == pytest.approx([1e-3] * 3 + [5e-4] * 2 + [2.5e-4])


def test_a_scheduler_that_asks_for_the_number_of_steps_advances_with_each(train):
    write(
        "mine/scheduler/cycle.yaml",
        "_target_: torch.optim.lr_scheduler.OneCycleLR\n_partial_: true\nmax_lr: 0.1",
    )

    run = train("--config-dir", "mine", "scheduler=cycle", "trainer.max_epochs=4")

    rates = curve(run, "fit/lr")
    assert rates[0] == pytest.approx(0.1 / 25) and rates[1] > 0.08 and rates[3] < 0.04


def cosine_over(count):
    return [1e-3 * (1 + math.cos(math.pi * n / count)) / 2 for n in range(count)]


@pytest.mark.parametrize(
    ("choice", "steps"),
    [
        ("trainer.max_epochs=-1 trainer.max_steps=10", 10),
        ("trainer.max_epochs=null trainer.max_steps=10", 10),
        ("+scheduler.interval=step", 8),
        ("+scheduler.interval=step trainer.max_steps=6", 6),
    ],
)
def test_a_cosine_by_steps_lasts_as_long_as_the_training(train, choice, steps):
    train("scheduler=cosine", *FOUR_STEPS, RATES, *choice.split())

    assert list(Rates.seen.values()) == pytest.approx(cosine_over(steps))


def test_a_cosine_by_epochs_ends_at_max_steps_if_those_come_first(train):
    run = train("scheduler=cosine", *FOUR_STEPS, "trainer.max_epochs=50", "trainer.max_steps=12")

    assert curve(run, "fit/lr") == pytest.approx(cosine_over(3))


def test_one_cycle_lasts_max_steps_and_the_last_weights_are_validated(train):
    limits = "trainer.max_epochs=-1", "trainer.max_steps=18", "trainer.min_steps=18"

    run = train("scheduler=one_cycle", *FOUR_STEPS, RATES, *limits)

    assert (len(Rates.seen), Rates.seen[17]) == (18, pytest.approx(1e-3 / 25 / 1e4))
    assert len(curve(run, "fit/dev_loss")) == 5  # four whole epochs and half of one


@pytest.mark.parametrize(
    ("kind", "factors"),
    [
        ("SequentialLR\nmilestones: [2]", [0.1, 0.55, 1, 0.75, 0.25]),
        ("ChainedScheduler", [0.1, 0.55 * 0.75, 0.25]),  # the product of the two
    ],
)
def test_a_warm_up_joins_a_cosine_also_across_a_resume(signdet, brief, kind, factors):
    write("mine/scheduler/warm.yaml", WARM_UP.format(kind))
    command = (*brief, "--config-dir", "mine", "scheduler=warm", "resume=true", RATES)
    command += (*FOUR_STEPS, f"trainer.max_epochs={len(factors)}")
    for epochs in (1, 2):
        kill_after(epochs, pytest.MonkeyPatch())
        signdet.fails(*command)

    signdet(*command)

    assert "Resuming after epoch 2" in signdet.err
    assert list(Rates.seen.values())[::4] == pytest.approx([1e-3 * own for own in factors])


def test_the_loss_is_the_chosen_one_and_dev_loss_stays_cross_entropy(train):
    plain = train(*FROZEN)
    same, focal = (train(*FROZEN, "loss=focal", f"loss.gamma={gamma}") for gamma in (0, 2))

    (loss,) = curve(plain, "fit/train_loss")
    assert curve(same, "fit/train_loss") == pytest.approx([loss])
    # An untrained model answers about one half.
    assert curve(focal, "fit/train_loss") == pytest.approx([loss / 4], rel=0.1)
    assert curve(focal, "fit/dev_loss") == curve(plain, "fit/dev_loss")


def test_a_users_loss_sees_signing_as_one_and_class_weights_even_it_out(signdet):
    write_array_corpus("corpus", signing=(8, 10))  # of 10 seconds
    own = ("dataset=custom", "dataset.root=corpus", "features=precomputed", *FROZEN)
    own += (f"loss._target_={SPIES}.TargetAsLoss", "datamodule.min_steps=1")

    signdet("train", *own, "output_dir=plain")
    signdet("train", *own, "output_dir=even", "datamodule.balance_classes=true")

    assert curve(only_run("plain"), "fit/train_loss") == pytest.approx([0.2])
    assert curve(only_run("even"), "fit/train_loss") == pytest.approx([0.5])


@pytest.mark.parametrize(("monitor", "best"), [("f1", max), ("auroc", max), ("loss", min)])
def test_the_best_checkpoint_follows_any_dev_metric(train, monitor, best):
    run = train(f"early_stopping.monitor={monitor}", "optimizer.lr=0.1", "trainer.max_epochs=4")

    values, result = curve(run, f"fit/dev_{monitor}"), result_of(run)
    assert result["best_epoch"] == values.index(best(values)) + 1
    assert result["objective"] == pytest.approx(best(values))
    if monitor != "loss":
        assert result["partitions"]["dev"][monitor] == pytest.approx(best(values), abs=1e-5)


BY_AUROC = ("early_stopping.monitor=auroc", "optimizer.lr=0.03")  # any other weights change it


def assert_the_chosen_model_is_scored(run):
    result = result_of(run)
    assert result["objective"] == pytest.approx(result["partitions"]["dev"]["auroc"], abs=1e-6)


@pytest.mark.parametrize(
    "choice",
    [
        f"{LIGHTNINGS}.WeightAveraging",
        f"{EMA} trainer.val_check_interval=0.5",
        f"{MINE}._target_={SPIES}.Hooking",
        f"{LIGHTNINGS}.ModelCheckpoint {MINE}.monitor=fit/dev_loss {MINE}.mode=max",
    ],
)
def test_the_model_that_dev_chose_is_the_one_that_is_scored(train, choice):
    run = train(*BY_AUROC, *choice.split())

    assert_the_chosen_model_is_scored(run)
    assert result_of(run)["objective"] == pytest.approx(max(curve(run, "fit/dev_auroc")))


def test_under_weight_averaging_the_run_keeps_the_average(train):
    def best(run):
        return torch.load(run / "checkpoints/best.ckpt")["state_dict"]

    steps = [best(train(f"trainer.max_steps={count}")) for count in (1, 2)]

    averaged = best(train("trainer.max_steps=2", *EMA.split()))

    expected = {name: 0.8 * steps[0][name] + 0.2 * steps[1][name] for name in averaged}
    torch.testing.assert_close(averaged, expected, atol=1e-6, rtol=0)


def test_the_best_weights_of_an_epoch_that_was_lost_are_not_scored(signdet, brief):
    command = (*brief, *BY_AUROC, "early_stopping.monitor=loss", "trainer.max_epochs=2")
    command += ("optimizer.lr=0.003", f"{MINE}._target_={SPIES}.Unrepeatable", "resume=true")
    signdet.fails(*command)
    assert signdet.err.count("best so far") == 2

    signdet(*command)
    signdet(*command[:-2], "trainer.max_epochs=1", "output_dir=first")

    assert result_of(only_run())["best_epoch"] == 1
    assert result_of(only_run())["partitions"] == result_of(only_run("first"))["partitions"]


def test_a_callback_that_changes_the_layers_is_refused_at_the_first_validation(signdet, brief):
    assert "have changed" in signdet.fails(*brief, f"{MINE}._target_={SPIES}.Pruning")
    assert "Epoch" not in signdet.err


def test_a_callback_may_watch_a_metric_that_is_computed_on_demand(train):
    run = train(f"{LIGHTNINGS}.EarlyStopping", f"{MINE}.monitor=fit/dev_auroc")

    assert len(curve(run, "fit/dev_auroc")) == 2


def test_augmentation_changes_what_is_trained_on_and_nothing_that_is_scored(train):
    plain, augmented = train(*FROZEN), train(*FROZEN, "augment=pose")
    off = [f"augment.{name}=0" for name in ("mirror", "rotate", "scale", "tempo", "drop_hand")]
    unchanged = train(*FROZEN, "augment=pose", *off)

    (loss,) = curve(plain, "fit/train_loss")
    assert curve(unchanged, "fit/train_loss") == pytest.approx([loss], abs=1e-4)
    assert curve(augmented, "fit/train_loss") != pytest.approx([loss], abs=1e-4)
    assert result_of(augmented)["partitions"] == result_of(plain)["partitions"]


def test_lightnings_callbacks_work_from_their_ordinary_yaml(train):
    write(
        "mine/callbacks/lab.yaml",
        """
rates: {_target_: lightning.pytorch.callbacks.LearningRateMonitor, logging_interval: epoch}
stop: {_target_: lightning.pytorch.callbacks.EarlyStopping, monitor: fit/dev_loss, min_delta: 9,
       patience: 2}
keep:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  dirpath: ${paths.output_dir}/checkpoints
  filename: "epoch_{epoch:03d}"
  auto_insert_metric_name: false
  save_top_k: -1
""",
    )

    run = train("--config-dir", "mine", "callbacks=lab", "trainer.max_epochs=8")

    assert result_of(run)["epochs"] == 3 and curve(run, "lr-Adam") == [1e-3] * 3
    assert len(list(run.glob("logs/checkpoints/epoch_00?.ckpt"))) == 3


def test_every_logger_gets_the_final_metrics(train):
    write(
        "mine/logger/table.yaml",
        "table:\n  _target_: lightning.pytorch.loggers.csv_logs.CSVLogger\n"
        "  save_dir: ${paths.output_dir}\n  name: table/\n  prefix: ''",
    )

    board, table = train("logger=tensorboard"), train("--config-dir", "mine", "logger=table")

    accuracy = result_of(board)["partitions"]["test"]["accuracy"]
    events = EventAccumulator(str(board / "logs")).Reload()
    assert [event.value for event in events.Scalars("test/accuracy")] == pytest.approx([accuracy])
    assert len(events.Scalars("fit/dev_accuracy")) == 2
    (path,) = table.glob("logs/table/*/metrics.csv")
    assert float(rows_of(path)[-1]["test/accuracy"]) == pytest.approx(accuracy)


@pytest.mark.parametrize("mode", ["fast", "overfit", "profile"])
def test_a_debug_run_is_never_a_result(signdet, brief, mode, caplog):
    caplog.set_level(logging.INFO)
    signdet(*brief, f"debug={mode}", "optimizer.lr=0.02", "model.dropout=0")

    run, shown = only_run(), signdet.out + signdet.err
    assert not open_run(run).finished and not (run / "scores.h5").exists()
    reported = signdet("report", "runs")
    assert "a debug run, which is no result" in reported and "ccuracy" not in reported
    if mode == "overfit":
        losses = curve(run, "fit/train_loss")
        assert losses[-1] < losses[0] / 2 and f"{losses[-1]:.4f}" in shown
    if mode == "profile":
        assert "training_step" in shown + caplog.text


@pytest.mark.parametrize(
    "choice",
    [
        "optimizer=sgd",
        "optimizer=adamw scheduler=cosine",
        "scheduler=plateau scheduler.patience=0 scheduler.factor=0.3 +scheduler.threshold=0.5",
        "loss=dice datamodule.balance_classes=true",
        "loss=focal early_stopping.monitor=f1 logger=tensorboard",
        "augment=pose",
        f"+callbacks.mine._target_={SPIES}.Shrinking",
        f"{EMA} trainer.val_check_interval=0.5",
        "datamodule.num_workers=1",
        "datamodule.num_workers=2 scheduler=one_cycle trainer.reload_dataloaders_every_n_epochs=1",
        "scheduler=cosine trainer.max_epochs=-1 trainer.max_steps=18",
        f"{MINE}._target_={SPIES}.StoppingOnce trainer.min_epochs=4 trainer.max_epochs=6",
    ],
)
def test_a_job_that_is_killed_midway_resumes_to_the_undisturbed_numbers(
    signdet, brief, train, choice
):
    settings = ("trainer.max_epochs=4", *choice.split(), "resume=true")
    whole = train(*settings)
    kill_after(2, pytest.MonkeyPatch())
    signdet.fails(*brief, *settings)

    signdet(*brief, *settings)

    assert "Resuming after epoch 2" in signdet.err
    assert torch.equal(last_weights(only_run()), last_weights(whole))
    assert outcome(only_run()) == outcome(whole)


def test_so_does_one_with_all_groups_that_a_signal_kills(signdet, brief, train):
    settings = ("optimizer=adamw", "scheduler=plateau", "scheduler.patience=0", "augment=pose")
    settings += ("+scheduler.threshold=0.5", "loss=focal", "trainer.max_epochs=8", "resume=true")
    process = start(*brief, *settings)
    wait_for(lambda: any(Path().glob("runs/*/checkpoints/last.ckpt")), process)
    process.kill()
    finish(process, -signal.SIGKILL)

    signdet(*brief, *settings)

    assert "Resuming after epoch" in signdet.err
    assert torch.equal(last_weights(only_run()), last_weights(train(*settings)))


@pytest.fixture
def spawning():
    """As on macOS and Windows, and in the processes of several devices."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


def test_spawned_workers_give_the_same_numbers_with_a_users_own_classes(train, spawning):
    shutil.copytree(REPOSITORY / "examples/lab", "mine", ignore=shutil.ignore_patterns("*.pyc"))
    Path("mine/lab").rename("mine/spawned_lab")  # other tests import their own copy of `lab`
    write("mine/features/wrists.yaml", "_target_: spawned_lab.features.Wrists\nfastest: 10")
    own = ("--config-dir", "mine", "features=wrists", "augment=pose", "workers=1", *EMA.split())

    alone, helped = train(*own), train(*own, "datamodule.num_workers=1")

    assert torch.equal(last_weights(helped), last_weights(alone))
    assert outcome(helped) == outcome(alone)


def test_a_part_that_cannot_reach_a_spawned_worker_is_refused(signdet, brief, spawning):
    own = "augment=pose", f"augment._target_={SPIES}.local_augmentation", "datamodule.num_workers=1"

    assert "cannot be sent to another process" in signdet.fails(*brief, *own)


def test_a_refusal_in_a_worker_is_one_message(signdet, brief):
    own = "augment=pose", f"augment._target_={SPIES}.RefusingInWorkers", "datamodule.num_workers=1"

    assert signdet.fails(*brief, *own).strip() == "error: Not in a worker."


@pytest.mark.parametrize(
    ("options", "processes"),
    [
        ({"devices": "auto"}, 1),
        ({"devices": [0]}, 1),
        ({"devices": "1", "strategy": "ddp"}, 1),
        ({"devices": 2}, 2),
        ({"devices": 2, "strategy": "ddp_find_unused_parameters_true"}, 2),
    ],
    ids=str,
)
def test_one_device_is_one_process_and_several_are_spawned(options, processes):
    trainer = make_trainer({"accelerator": "cpu", **options})

    assert trainer.num_devices == processes
    assert isinstance(trainer.strategy, SingleDeviceStrategy) == (processes == 1)
    assert processes == 1 or "MultiProcessing" in type(trainer.strategy.launcher).__name__


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("scheduler=cosine +scheduler.period=3", "period"),
        ("scheduler=cosine trainer.max_epochs=-1", "trainer.max_epochs or trainer.max_steps"),
        ("scheduler=one_cycle trainer.max_epochs=-1", "trainer.max_epochs or trainer.max_steps"),
        ("trainer.max_steps=18 trainer.min_epochs=9", "only trainer.min_steps"),
        ("trainer.max_steps=18 trainer.min_steps=19", "at most 18"),
        ("trainer.limit_val_batches=1", "a part of dev"),
        (f"{LIGHTNINGS}.StochasticWeightAveraging {MINE}.swa_lrs=0.1", "EMAWeightAveraging"),
        (f"{LIGHTNINGS}.ModelPruning {MINE}.pruning_fn=l1_unstructured", "layers"),
        (f"{LIGHTNINGS}.LearningRateFinder", "search=optuna"),
        (f"{LIGHTNINGS}.EarlyStopping {MINE}.monitor=val_loss", "never logged"),
        (
            "model=pose_tcn model.look_ahead=1 model.dilations=[1,2]",
            "12 frames at 12.5 fps, but the network reaches only 6",
        ),
        ("model=vgg_rnn datamodule=frames", "Add datamodule=segments"),
        ("model=pose_tcn features=vgg", "Add augment=none"),
        ("model=pose_tcn datamodule.frame_dropout=0.3", "needs features=flow"),
        ("optimizer.lr=-1", "learning rate"),
        ("loss=focal loss.gamma=-1", "loss.gamma"),
        ("augment=pose augment.mirror=2", "augment.mirror"),
        ("early_stopping.monitor=val/acc", "early_stopping.monitor"),
        ("+callbacks.mine._target_=nowhere.Class", "cannot be imported"),
        ("+callbacks.mine.patience=3", "no _target_"),
    ],
)
def test_a_wrong_setting_fails_before_anything_is_prepared(signdet, choice, message):
    assert message in signdet.fails("train", *choice.split())
    assert not Path("data").exists()
