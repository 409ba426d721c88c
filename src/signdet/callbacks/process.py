"""Sets up each process that trains: the job's own, or those that DDP spawns."""

import ctypes
import logging
import os
import platform
import warnings

import torch
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning import Callback, LightningModule, Trainer

from signdet.logs import log_to_stderr
from signdet.parallel import end_with_parent

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def quieten_lightning() -> None:
    """Its advice is about choices that were made here on purpose."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.simplefilter("ignore", PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")


class ProcessSetup(Callback):
    def __init__(self) -> None:
        self._parent = os.getpid()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        _reuse_freed_memory()
        # Saying it fixes how MKL divides sums, whether or not this process computed VGG features.
        torch.set_num_threads(torch.get_num_threads())
        if os.getpid() != self._parent:
            end_with_parent(self._parent)
            log_to_stderr()
            quieten_lightning()


def _reuse_freed_memory() -> None:
    # glibc hands large blocks back to the system at once, so every batch would fault its pages in
    # anew. On a CPU that costs as much as the LSTM itself.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    # Deterministic mode would also write over each new tensor, and nothing here reads one unset.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
