"""Two shortcuts against the plain call, in the CPU time of a whole training run."""

import time
from contextlib import chdir, nullcontext
from itertools import count
from statistics import median
from unittest.mock import patch

import torch

import signdet
from benchmarks.measure import DATA, ratio
from benchmarks.training import LIKE_DGS, sized
from signdet.models.base import InputDropout
from signdet.preparation import store

SHORT_CLIPS = "dataset=custom", f"dataset.root={DATA}/sample"
LONG_RECORDINGS = *LIKE_DGS, *sized(10, 120)  # synthetic
LARGE_BATCHES = (
    *("split=original", "datamodule.batch_size=64", "datamodule.min_steps=30"),
    "trainer.max_epochs=2",
)
seeds = count()  # a finished run would be skipped


def no_rows_in_memory():
    return patch.object(store, "_MOST_KEPT_BYTES", 0)


def dropout_by_torch():
    def forward(dropout, values, generator=None):
        return torch.nn.Dropout.forward(dropout, values)

    return patch.object(InputDropout, "forward", forward)


def cpu_seconds(variant, corpus, *settings):
    """For the code as it is and for the variant: the median of three interleaved rounds."""
    signdet.prepare(*corpus)
    seconds = {nullcontext: [], variant: []}
    for _ in range(3):
        for context, own in seconds.items():
            with context():
                began = time.process_time()
                signdet.train(*corpus, *settings, f"seed={next(seeds)}")
                own.append(time.process_time() - began)
    return [median(own) for own in seconds.values()]


def run(folder):
    torch.set_num_threads(1)
    with chdir(folder):
        kept = cpu_seconds(no_rows_in_memory, SHORT_CLIPS, "split.seed=1", "trainer.max_epochs=4")
        dropout = cpu_seconds(dropout_by_torch, LONG_RECORDINGS, *LARGE_BATCHES)
    ratio("Short clips in memory against a read of the file each time", *kept, "s", True)
    ratio("InputDropout against nn.Dropout", *dropout, "s", True)
