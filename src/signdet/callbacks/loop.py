"""What makes a killed and resumed run end like one that was left alone."""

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


def quieten_lightning() -> None:
    """Its advice is about choices that were made here on purpose."""
    for name in LIGHTNING_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.simplefilter("ignore", PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")


class ProcessSetup(Callback):
    def __init__(self) -> None:
        self._parent = os.getpid()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Deterministic mode would write over each new tensor, and nothing here reads one unset.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # MKL rounds sums differently once the thread count has been set, as VGG features do.
        torch.set_num_threads(torch.get_num_threads())
        if os.getpid() != self._parent:
            reuse_freed_memory()
            end_with_parent(self._parent)
            log_to_stderr()
            quieten_lightning()


class EpochBar(Callback):
    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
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


def seed_generators(seed: int) -> None:
    """A user's model may draw from any of the three."""
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


class Resumable(Callback):
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's handler exits with 0, and before a cluster's launcher can requeue the job.
        # Every file is written atomically, so there is nothing to tidy up first.
        if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        where = [self._seed, trainer.current_epoch, trainer.global_rank]
        seed_generators(int(np.random.SeedSequence(where).generate_state(1)[0]))
