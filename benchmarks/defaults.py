"""The pose-LSTM on two synthetic hours with default settings, against a loop in plain torch."""

import time
from statistics import fmean, median

import torch
from pytorch_lightning import Callback

from benchmarks.measure import call, ratio, signdet
from benchmarks.training import sized
from signdet.runs.run import Run

SECONDS, FPS, POINTS = 150, 25, 48
CORPUS = sized(24, SECONDS)


class Stopwatch(Callback):
    """Prints the frames a second of each epoch's training steps, with reading."""

    def on_train_epoch_start(self, trainer, task):
        self.began, self.frames = time.perf_counter(), 0

    def on_train_batch_end(self, trainer, task, outputs, batch, index):
        self.frames += int(batch["mask"].sum())
        self.speed = self.frames / (time.perf_counter() - self.began)

    def on_train_epoch_end(self, trainer, task):
        print("Speed", self.speed)


def plain_torch():
    """From memory, on batches of 8 whole videos."""
    lstm, head = torch.nn.LSTM(POINTS, 64, batch_first=True), torch.nn.Linear(64, 1)
    optimizer, speeds = torch.optim.Adam([*lstm.parameters(), *head.parameters()]), []
    features, labels = torch.rand(8, SECONDS * FPS, POINTS), torch.rand(8, SECONDS * FPS).round()
    for _ in range(12):
        began = time.perf_counter()
        optimizer.zero_grad()
        logits = head(lstm(torch.nn.functional.dropout(features))[0])[..., 0]
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
        optimizer.step()
        speeds.append(labels.numel() / (time.perf_counter() - began))
    return median(speeds)


def trained(folder, name, *settings):
    """Frames a second; and for a whole run, its mean seconds and dev accuracy."""
    watch = f"+callbacks.watch._target_={__name__}.Stopwatch"
    sweep = "-m", "seed=0,1,2", "split.seed=0,1", "test=false", f"output_dir={name}"
    measured = signdet(folder, "train", *CORPUS, *sweep, watch, *settings)
    speeds = [float(line[6:]) for _, line in measured.lines if line.startswith("Speed ")]
    results = [Run.open(run).result for run in folder.glob(f"{name}/demo-*")]
    return median(speeds), measured.seconds / len(results), fmean(r.objective for r in results)


def run(folder):
    signdet(folder, "prepare", *CORPUS)
    plain = call(plain_torch).answer
    for title, settings in {"Defaults": (), "Batches of 8": ("datamodule.batch_size=8",)}.items():
        speed, seconds, accuracy = trained(folder, title[0], *settings)
        ratio(f"{title}, against plain torch", speed / 1e3, plain / 1e3, "k frames/s")
        print(f"  a whole run takes {seconds:.1f} s, and has {accuracy:.1%} on dev")
    both, one = (
        signdet(folder, "train", "-m", *CORPUS, f"split={splits}", f"output_dir={len(splits)}")
        for splits in ("original,overlap_subset", "original")
    )
    ratio("split=original,overlap_subset against one of them", both.seconds, one.seconds, "s")
