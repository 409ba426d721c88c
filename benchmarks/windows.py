"""Training on windows against training on whole videos. The corpus is synthetic."""

import re

from benchmarks.measure import signdet
from benchmarks.training import CORPUS, LIKE_DGS, sized

LONGEST = 2083  # seconds, of a DGS video
WHOLE_VIDEOS = (
    "datamodule.window=null",
    "datamodule.batch_size=8",
    "datamodule.frame_dropout=0.3",
    "datamodule.min_steps=1",  # an epoch is one pass over the corpus
)


def curve(trained):
    began = trained.when("Overlap")[0]
    epochs = [
        (seconds - began, re.search(r"dev accuracy ([\d.]+)", line)[1])
        for seconds, line in trained.lines
        if line[:5] == "Epoch"
    ]
    return ", ".join(f"{seconds:.0f} s {float(accuracy):.1%}" for seconds, accuracy in epochs)


def run(folder):
    for name, settings in {"windows": (), "whole videos": WHOLE_VIDEOS}.items():
        trained = signdet(folder, "train", *CORPUS, *settings, "trainer.max_epochs=4")
        print(f"Dev accuracy, training on {name}: {curve(trained)}")
    longest = *LIKE_DGS, *sized(7, LONGEST)
    peak = signdet(folder, "train", *longest, *WHOLE_VIDEOS, "trainer.max_epochs=1").megabytes
    print(f"Training on whole videos of {LONGEST} s: peak {peak:,.0f} MB")
