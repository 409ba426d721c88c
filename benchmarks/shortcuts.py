"""Three shortcuts against the plain call, to show which earn their code. The data is synthetic."""

import time
from contextlib import chdir, nullcontext
from itertools import count
from statistics import median
from unittest.mock import patch

import torch

import signdet
from benchmarks.measure import ratio
from benchmarks.training import LIKE_DGS, sized
from signdet.formats.hdf5 import open_hdf5
from signdet.models.dropout import InputDropout
from signdet.models.pose_lstm import PoseLSTM
from signdet.preparation.store import FeatureStore
from tests.support.files import skeleton

CORPUS = *LIKE_DGS, *sized(10, 120)
TRAINING = (
    *CORPUS,
    *("split=original", "datamodule.batch_size=64", "datamodule.min_steps=30"),
    "trainer.max_epochs=2",
)
FRAMES = 3000


def rows_by_h5py():
    """It opens the file for each read: a corpus can have more than a process may keep open."""

    def read(store, recording, first, stop, name="features", out=None):
        with open_hdf5(store.paths[recording]) as file:
            rows = file[name][first:stop]
        if out is not None:
            out[:] = rows
        return rows

    return patch.object(FeatureStore, "read", read)


def dropout_by_torch():
    def forward(dropout, values, generator=None):
        return torch.nn.Dropout.forward(dropout, values)

    return patch.object(InputDropout, "forward", forward)


def step_by_lstm_cell():
    """signdet does without this shortcut, since a camera's frames are 20 to 40 ms apart."""

    def advance(model, features, state):
        after = torch.lstm_cell(features[:, 0], state.unbind(), *model.lstm.all_weights[0])
        return model.head(after[0]), torch.stack(after)

    return patch.object(PoseLSTM, "advance", advance)


def cpu_seconds(work, *variants):
    """For the code as it is, and then for each variant: the median of three interleaved rounds."""
    seconds = {variant: [] for variant in (nullcontext, *variants)}
    for _ in range(3):
        for variant, own in seconds.items():
            with variant():
                began = time.process_time()
                work()
                own.append(time.process_time() - began)
    return [median(own) for own in seconds.values()]


def run(folder):
    seeds, frames = count(), skeleton(FRAMES / 25, 25, [(0, 100)])
    torch.set_num_threads(1)

    def train():
        return signdet.train(*TRAINING, f"seed={next(seeds)}")  # a finished run would be skipped

    def stream():
        step = detector.stream()
        for number, frame in enumerate(frames):
            step(frame, number / 25)

    with chdir(folder):
        detector = signdet.load(signdet.train(*sized(10, 20), "trainer.max_epochs=1").folder)
        signdet.prepare(*CORPUS)
        ours, h5py, dropout = cpu_seconds(train, rows_by_h5py, dropout_by_torch)
        lstm, cell = (1000 * total / FRAMES for total in cpu_seconds(stream, step_by_lstm_cell))
    ratio("A training run, hdf5_rows against h5py", ours, h5py, "s", True)
    ratio("A training run, InputDropout against nn.Dropout", ours, dropout, "s", True)
    ratio("A stream's step, lstm_cell against nn.LSTM", cell, lstm, "ms", True)
