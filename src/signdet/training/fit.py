"""Lightning's training loop, set up so that runs repeat, resume and sweep."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException

from signdet.callbacks.best_on_dev import BestOnDev, Progress, Stopping
from signdet.callbacks.loop import EpochBar, ProcessSetup, quieten_lightning
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.models.weights import read_checkpoint
from signdet.runs.run import BEST, LAST, LOGS
from signdet.system.devices import check_device
from signdet.system.files import atomic
from signdet.system.parts import instantiate
from signdet.system.process import restoring_environment
from signdet.training.loggers import log_earlier_epochs, log_epochs
from signdet.training.task import DetectionTask

log = logging.getLogger(__name__)


def refuse_unloadable(content: BytesIO) -> None:
    """Checkpoints are only ever loaded as plain values, so nothing else may get into one."""
    content.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(content):
        raise SigndetError(
            f"A checkpoint would hold {some(sorted(unsafe))}, and so could not be loaded. Let the "
            "state_dict of your callback, scheduler or model return only tensors and plain Python "
            "values."
        )


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own goes through the temporary folder, which may be another disk, and full."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        content = BytesIO()  # torch's file writer would not say that the disk is full
        torch.save(checkpoint, content)
        refuse_unloadable(content)
        with atomic(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


_OURS = {"logger", "callbacks", "plugins", "use_distributed_sampler", "enable_checkpointing"}
_REFUSED = {
    "overfit_batches": "would score the training set as dev",
    "limit_test_batches": "has no effect, since the whole test set is always scored",
    "limit_predict_batches": "has no effect, since the whole test set is always scored",
    "default_root_dir": "has no effect, since output_dir says where runs go",
}


def make_trainer(
    options: Mapping[str, Any],
    loggers: Sequence[Logger] = (),
    callbacks: Sequence[Callback] = (),
    folder: Path | None = None,
) -> Trainer:
    if refused := options.keys() - (signature(Trainer).parameters.keys() - _OURS):
        raise SigndetError(
            f"trainer.{some(sorted(refused))} is no setting of Lightning's Trainer, or one that "
            "signdet makes itself. Correct it or leave it out."
        )
    for name in options.keys() & _REFUSED.keys():
        raise SigndetError(f"trainer.{name} {_REFUSED[name]}. Leave it out.")
    if options.get("num_nodes", 1) != 1:
        raise SigndetError("A run uses one node. Spread the sweep's jobs over nodes instead.")
    options = instantiate(options)
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if options.get("enable_progress_bar") and not has_bar:
        callbacks = [EpochBar(), *callbacks]
    options["enable_progress_bar"] = has_bar
    # Plain DDP starts the command again for each process, and with it the whole sweep.
    if options.get("strategy", "auto") in ("auto", "ddp"):
        several = options.get("devices", 1) != 1
        options["strategy"] = "ddp_spawn" if several else "auto"
    try:
        with _quiet():
            return Trainer(
                **options,
                logger=list(loggers) or False,
                default_root_dir=folder,
                callbacks=list(callbacks),
                enable_checkpointing=any(isinstance(one, Checkpoint) for one in callbacks),
                use_distributed_sampler=False,
                # This environment on SLURM too: requeueing is the launcher's job.
                plugins=[LightningEnvironment(), AtomicCheckpointIO()],
            )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise SigndetError(f"The trainer settings do not work: {error}") from error


def checked_device(options: Mapping[str, Any]) -> tuple[torch.device, str]:
    """With its name. A GPU that torch cannot use shows now, not after hours of preparing."""
    device = make_trainer(options).strategy.root_device
    return device, check_device(device, "trainer.accelerator")


def fit(
    task: DetectionTask,
    data: DataModule,
    folder: Path,
    options: Mapping[str, Any],
    stopping: Stopping,
    loggers: Sequence[Logger],
    callbacks: Sequence[Callback],
) -> Progress:
    """Train, from the folder's last epoch if it has one, and leave the best checkpoint there."""
    keeper, last = BestOnDev(folder, stopping), folder / LAST
    everything = [ProcessSetup(), *callbacks, keeper]
    trainer, steps = make_trainer(options, loggers, everything, folder / LOGS), 0
    if checkpoint := _to_resume_from(folder):
        log.info("Resuming after epoch %d.", keeper.restore(checkpoint).epochs)
        log_earlier_epochs(loggers, keeper.curve)
        steps = checkpoint["global_step"]
    if not keeper.is_done(trainer, keeper.progress.epochs, steps):
        try:
            with _quiet(), _shared_cores(trainer.num_devices), _quick_collections():
                trainer.fit(task, data, ckpt_path=last if checkpoint else None, weights_only=True)
        except SIGTERMException:
            raise SystemExit(143) from None
        except SystemExit as error:  # Lightning's answer to Ctrl-C, which says nothing
            if isinstance(error.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, signal.default_int_handler)
                raise KeyboardInterrupt from None
            raise
    if not (folder / BEST).exists():
        raise SigndetError(
            "Training ended before the dev set was scored once, so there is no best checkpoint. "
            "Let it run for at least one whole epoch, with validation."
        )
    return keeper.restore(read_checkpoint(last))


def replay(folder: Path, stopping: Stopping, loggers: Sequence[Logger]) -> Progress:
    """Log a training that has ended, from its last checkpoint."""
    keeper = BestOnDev(folder, stopping)
    progress = keeper.restore(read_checkpoint(folder / LAST))
    log_epochs(loggers, keeper.curve)
    return progress


def _to_resume_from(folder: Path) -> dict[str, Any] | None:
    """The last checkpoint. It is of no use without the best one so far."""
    if not (folder / LAST).exists():
        return None
    try:
        checkpoint = read_checkpoint(folder / LAST)
        if checkpoint["callbacks"][BestOnDev.__qualname__]["best"] is not None:
            read_checkpoint(folder / BEST)
    except SigndetError:
        log.warning("%s has a damaged checkpoint, so training starts again.", folder)
        for name in (LAST, BEST):
            (folder / name).unlink(missing_ok=True)
        return None
    return checkpoint


@contextmanager
def _quiet() -> Iterator[None]:
    """Also keeps Lightning's bars, which are progress, off standard output."""
    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        quieten_lightning()
        yield


@contextmanager
def _shared_cores(processes: int) -> Iterator[None]:
    """Spawned processes divide this job's threads among them."""
    with restoring_environment():
        os.environ["OMP_NUM_THREADS"] = str(max(1, torch.get_num_threads() // processes))
        yield


@contextmanager
def _quick_collections() -> Iterator[None]:
    """Each full garbage collection would walk all of torch's objects, for a quarter of a second."""
    if gc.get_freeze_count():  # the caller has done so, and unfreezing would undo that
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
