"""Preparing, training and using a run, on synthetic corpora. `wide` has the method."""

from functools import cache

import signdet
from benchmarks.training import sized
from benchmarks.wide import command, compare

SHORT = "trainer.max_epochs=1", "datamodule.min_steps=1"


def corpus(recordings):
    """They last 10 s each."""
    return sized(recordings // 4, 10, takes=4)


def prepare(folder, recordings):
    return command("prepare", *corpus(recordings))


def run(folder):
    @cache
    def prepared(recordings, model="pose_lstm"):
        settings = *corpus(recordings), f"data_dir={folder}/{recordings}"
        signdet.prepare(*settings, *(["features=kinematics"] if model == "pose_tcn" else []))
        return settings

    @cache
    def trained(recordings):
        output = f"output_dir={folder}/runs-{recordings}"
        return signdet.train(*prepared(recordings), *SHORT, output).folder

    def train(model, *more):
        return lambda _, n: command("train", *prepared(n, model), f"model={model}", *SHORT, *more)

    cases = (
        ("`prepare`, recordings", prepare, 200),
        ("`train`: an epoch of the pose-LSTM, recordings", train("pose_lstm"), 200),
        ("the pose-TCN, with `split=matched`", train("pose_tcn", "split=matched"), 200),
        ("`evaluate`", lambda _, n: command("evaluate", trained(n), *prepared(n)), 200),
        ("`probe`", lambda _, n: command("probe", trained(n)), 200),
        ("`export` of its scores", lambda _, n: command("export", trained(n), out="o.csv"), 200),
        ("`export` to ONNX", lambda _, n: command("export", trained(n), out="o.onnx"), 200),
    )
    compare(folder, cases)
