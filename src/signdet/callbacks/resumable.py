"""What makes a killed and resumed run end like one that was left alone."""

import signal

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer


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
        torch.manual_seed(int(np.random.SeedSequence(where).generate_state(1)[0]))
