"""What a second of training data costs the pose-TCN and the pose-LSTM. The data is synthetic."""

import time
from contextlib import chdir
from statistics import median

import torch
from pytorch_lightning import Callback

import signdet
from benchmarks.measure import verdict
from benchmarks.training import sized

ROUNDS = 3


class Stopwatch(Callback):
    """CPU time over the last epoch's steps, with reading and augmentation, for a second of data."""

    cost = 0.0

    def on_train_epoch_start(self, trainer, task):
        self.began, self.seconds = time.process_time(), 0.0

    def on_train_batch_end(self, trainer, task, outputs, batch, index):
        self.seconds += batch["seconds"].sum().item()
        Stopwatch.cost = (time.process_time() - self.began) / self.seconds


def cost(model, fps, seed):
    settings = f"model={model}", f"dataset.fps={fps}", f"seed={seed}", "trainer.max_epochs=1"
    signdet.train(*sized(6, 30), *settings, f"+callbacks.watch._target_={__name__}.Stopwatch")
    return 1000 * Stopwatch.cost


def run(folder):
    torch.set_num_threads(1)
    for fps in (50, 25):
        with chdir(folder):
            rounds = [
                [cost(model, fps, seed) for model in ("pose_tcn", "pose_lstm")]
                for seed in range(ROUNDS)
            ]
        tcn, lstm = map(median, zip(*rounds, strict=True))
        measured = f"{tcn:.2f} ms against {lstm:.2f} ms: {tcn / lstm:.1f}x"
        verdict(f"At {fps} fps, at most three times the LSTM's cost", measured, tcn <= 3 * lstm)
