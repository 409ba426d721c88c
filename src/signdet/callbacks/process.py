"""Sets up each process that trains: the job's own, or those that DDP spawns."""

import logging
import os
import warnings

import torch
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning import Callback, LightningModule, Trainer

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
