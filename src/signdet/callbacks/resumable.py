"""What makes a killed and resumed run end like one that was left alone."""

import random
import signal

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer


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
