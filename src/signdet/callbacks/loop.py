"""The callbacks that make Lightning's loop repeatable and resumable, and its progress bar."""

import logging
import os
import random
import signal
import warnings
from typing import Any

import numpy as np
import torch
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from signdet.system.logs import log_to_stderr
from signdet.system.process import LIGHTNING_LOGGERS, reuse_freed_memory
from signdet.system.workers import end_with_parent


def seed_generators(seed: int) -> None:
    """Seed torch, NumPy and Python, since a user's model may draw from any of them."""
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


def quieten_lightning() -> None:
    """Hide Lightning's tips, which advise against choices that signdet makes on purpose."""
    for name in LIGHTNING_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.simplefilter("ignore", PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")


class ProcessSetup(Callback):
    """Sets up each process that trains: the job's own, or the one spawned for each device."""

    def __init__(self) -> None:
        self._parent = os.getpid()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # In deterministic mode torch fills each new tensor with NaN, which only costs time here.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # MKL rounds sums differently once the thread count has been set, and computing picture
        # features sets it. So set it always, or the numbers would depend on what ran before.
        torch.set_num_threads(torch.get_num_threads())
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        if os.getpid() != self._parent:
            reuse_freed_memory()
            end_with_parent(self._parent)
            log_to_stderr()
            quieten_lightning()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Remove Lightning's handler. It exits with 0, before a cluster's launcher can requeue the
        # job. Every file is written atomically, so there is nothing to tidy up.
        if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            signal.signal(signal.SIGTERM, self._on_sigterm)


class SeedEachEpoch(Callback):
    """An epoch draws the same random numbers whether or not the run was resumed before it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        entropy = [self._seed, trainer.current_epoch, trainer.global_rank]
        seed_generators(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class StepLimit(Callback):
    """`trainer.max_steps`, which Lightning is told only once training has started.

    A Trainer that has this limit from the start takes every checkpoint for the middle of an epoch,
    and so resumes wrongly. It would also stop without validating its last weights.
    """

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.fit_loop.epoch_loop.max_steps = self._steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step >= self._steps:
            # Lightning validates when it is asked to stop, unless min_epochs forbids stopping.
            trainer.should_stop, trainer.fit_loop.min_epochs = True, 0


class EpochBar(Callback):
    """A bar for each epoch, at a terminal, unless the user's callbacks include another."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and trainer.progress_bar_callback is None:
            title, total = f"Epoch {trainer.current_epoch + 1}", trainer.num_training_batches
            self._bar = tqdm(desc=title, total=total, unit="batch", leave=False, disable=None)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {pl_module.train_loss:.4f}", refresh=False)
            self._bar.update()

    def _close(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    on_validation_end = on_train_epoch_end = on_exception = _close  # type: ignore[assignment]
