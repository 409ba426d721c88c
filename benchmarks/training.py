"""A pose-LSTM epoch against Keras, and dev accuracy against wall time. The corpus is synthetic."""

import csv
import json

import numpy as np

from benchmarks.measure import DATA, keras, ratio, signdet

SECONDS, FPS = 560, 50  # the mean DGS video
CORPUS = (
    *("dataset.regulars=10", "dataset.takes=7", "dataset.visitors=0", f"dataset.seconds={SECONDS}"),
    *(f"dataset.fps={FPS}", "dataset.skeleton=openpose", "features.points=all", "split=original"),
)
PAPERS = (
    "datamodule.window=null",
    "datamodule.batch_size=8",
    "datamodule.frame_dropout=0.3",
    "datamodule.min_steps=1",
)


def curve(trained):
    began = trained.when("Overlap")[0]
    epochs = [
        (seconds - began, line.split()[4][:-1])
        for seconds, line in trained.lines
        if line[:5] == "Epoch"
    ]
    return ", ".join(f"{seconds:.0f} s {float(accuracy):.1%}" for seconds, accuracy in epochs)


def run(folder):
    ours = signdet(
        folder,
        "train",
        *CORPUS,
        "trainer.max_epochs=6",
        "datamodule.batch_size=64",
        "datamodule.min_steps=1",
    )
    speed = 42 * SECONDS * FPS / np.median(np.diff(ours.when("Epoch")))  # with the pass over dev
    with open(DATA / "dgs/videos.csv", newline="") as file:
        real = [round(float(row["seconds"]) * FPS) for row in csv.DictReader(file)]
    lengths = {
        "DGS's lengths": np.random.default_rng(0).choice(real, 32).tolist(),
        "equal lengths": [SECONDS * FPS] * 16,
    }
    for name, frames in lengths.items():
        ratio(
            f"Epoch, against Keras on {name}",
            speed / 1e3,
            keras("training", json.dumps(frames)) / 1e3,
            "k frames/s",
        )
    print(
        "Dev accuracy, our default:",
        curve(signdet(folder, "train", *CORPUS, "trainer.max_epochs=6")),
    )
    print(
        "Dev accuracy, the paper's recipe:",
        curve(signdet(folder, "train", *CORPUS, *PAPERS, "trainer.max_epochs=6")),
    )
