"""A pose-LSTM epoch against Keras. The corpus is synthetic."""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, keras, ratio, signdet

SECONDS, FPS = 560, 50  # the mean DGS video
LIKE_DGS = f"dataset.fps={FPS}", "dataset.skeleton=openpose", "features.points=all"


def sized(signers, seconds, takes=2):
    sizes = {"regulars": signers, "takes": takes, "visitors": 0, "seconds": seconds}
    return [f"dataset.{name}={value}" for name, value in sizes.items()]


CORPUS = *LIKE_DGS, *sized(10, SECONDS, takes=7), "split=original"


def speed(folder, ratios):
    """Training frames a second, from the end of one epoch to the end of the next."""
    settings = "trainer.max_epochs=4", "datamodule.batch_size=64", "datamodule.min_steps=1"
    trained = signdet(folder, "train", *CORPUS, *settings, f"split.ratios={ratios}")
    result = json.loads(Path(trained.output.split("Run: ")[1].strip(), "result.json").read_text())
    frames = result["statistics"]["partitions"]["train"]["hours"] * 3600 * FPS
    return frames / np.median(np.diff(trained.when("Epoch")))


def run(folder):
    with open(DATA / "dgs/videos.csv", newline="") as file:
        real = [round(float(row["seconds"]) * FPS) for row in csv.DictReader(file)]
    lengths = {
        "DGS's lengths": np.random.default_rng(0).choice(real, 8).tolist(),
        "equal lengths": [SECONDS * FPS] * 8,
    }
    # Keras makes no pass over dev. The nearest that we can come to that is a dev of one recording.
    ours = {"Training": [68, 1, 1], "With a pass over dev": [60, 20, 20]}
    speeds = {name: speed(folder, ratios) for name, ratios in ours.items()}
    speeds |= {name: keras("training", json.dumps(frames)) for name, frames in lengths.items()}
    speeds["our windows"] = keras("training", json.dumps([250] * 64 * 40), 64)
    for work, name in product(ours, [*lengths, "our windows"]):
        ratio(
            f"{work}, against Keras on {name}", speeds[work] / 1e3, speeds[name] / 1e3, "k frames/s"
        )
