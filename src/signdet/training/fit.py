"""Lightning's Trainer, set up so that runs repeat, resume and take part in sweeps."""

import logging
import multiprocessing
import os
import pickle
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessRaisedException

from signdet.callbacks.best_on_dev import Progress, best_weights
from signdet.callbacks.loop import EpochBar, ProcessSetup, StepLimit, quieten_lightning
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.models.weights import read_checkpoint, write_checkpoint
from signdet.runs.run import BEST, LAST, LOGS
from signdet.system.devices import check_device
from signdet.system.parts import instantiate
from signdet.system.process import restoring_environment
from signdet.training.loggers import log_earlier_epochs
from signdet.training.schedule import limit_of
from signdet.training.task import DetectionTask

log = logging.getLogger(__name__)

_SET_BY_US = {"logger", "callbacks", "plugins", "use_distributed_sampler", "enable_checkpointing"}
_REFUSED = {
    "overfit_batches": "would score the training set as dev",
    "limit_val_batches": "would choose the best weights on a part of dev, and report all of it",
    "limit_test_batches": "has no effect, since the whole test set is always scored",
    "limit_predict_batches": "has no effect, since the whole test set is always scored",
    "default_root_dir": "has no effect, since output_dir says where runs go",
}


def fit(
    task: DetectionTask,
    data: DataModule,
    folder: Path,
    options: Mapping[str, Any],
    loggers: Sequence[Logger],
) -> Progress:
    """Train, from the folder's last checkpoint if it has one, and leave the best weights there."""
    trainer = make_trainer(options, loggers, folder / LOGS)
    if checkpoint := _to_resume_from(folder):
        data.first_epoch = Progress.of(checkpoint).epochs
        log.info("Resuming after epoch %d.", data.first_epoch)
        log_earlier_epochs(loggers, checkpoint.get("curve", []))
    with _quiet(), _child_processes(trainer.num_devices), _plain_errors():
        if trainer.num_devices > 1:
            _require_picklable(task, data)
        elif data.num_workers and multiprocessing.get_start_method() != "fork":
            _require_picklable(data)
        trainer.fit(task, data, ckpt_path=folder / LAST if checkpoint else None, weights_only=True)
    # With several devices, the training and its callbacks were in other processes.
    checkpoint = read_checkpoint(folder / LAST) if (folder / LAST).exists() else None
    if checkpoint is None or (weights := best_weights(checkpoint, folder)) is None:
        raise SigndetError(
            "Training ended before the dev set was scored once, so there are no best weights. "
            "Let it run for at least one whole epoch, with validation."
        )
    write_checkpoint(folder / BEST, {"state_dict": weights})
    return Progress.of(checkpoint)


def checked_device(options: Mapping[str, Any]) -> tuple[torch.device, str]:
    """The first device of the `trainer` settings and its name, after trying that it works."""
    device = make_trainer(options).strategy.root_device
    return device, check_device(device, "trainer.accelerator")


def make_trainer(
    options: Mapping[str, Any], loggers: Sequence[Logger] = (), folder: Path | None = None
) -> Trainer:
    """From the config group `trainer`. The task adds the callbacks that concern the model."""
    _check_options(options)
    options = instantiate(options)
    callbacks: list[Callback] = [ProcessSetup()]
    if options.get("enable_progress_bar"):
        callbacks.append(EpochBar())
    if (steps := limit_of(options, "max_steps")) is not None:
        callbacks.append(StepLimit(steps))
        options["max_steps"] = -1
        if options.get("max_epochs") is None:  # Lightning would take that for 1,000 epochs
            options["max_epochs"] = -1
    if options.get("devices") == [0]:  # the same device, and a CPU accepts it too
        options["devices"] = 1

    def with_strategy(strategy: Any) -> Trainer:
        return Trainer(
            **options | {"strategy": strategy, "enable_progress_bar": False},
            logger=list(loggers) or False,
            default_root_dir=folder,
            callbacks=list(callbacks),
            enable_checkpointing=False,
            use_distributed_sampler=False,
            # Not SLURM's environment, even on a cluster: there, Hydra's launcher requeues jobs.
            plugins=[LightningEnvironment(), _AtomicCheckpointIO()],
        )

    strategy = options.get("strategy", "auto")
    try:
        with _quiet():
            # Plain DDP starts the command again for each process, and with it the whole sweep.
            if ddp := re.fullmatch(r"auto|ddp(_find_unused_parameters_\w+)?", str(strategy)):
                several = with_strategy("auto").num_devices > 1
                strategy = f"ddp_spawn{ddp[1] or ''}" if several else "auto"
            return with_strategy(strategy)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise SigndetError(f"The trainer settings do not work: {error}") from error


def _check_options(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - (signature(Trainer).parameters.keys() - _SET_BY_US):
        raise SigndetError(
            f"trainer.{some(sorted(unknown))} is no setting of Lightning's Trainer, or one that "
            "signdet makes itself. Correct it or leave it out."
        )
    for name in options.keys() & _REFUSED.keys():
        # To Lightning, 1.0 is all of dev and 1 is one batch.
        if name != "limit_val_batches" or repr(options[name]) != "1.0":
            raise SigndetError(f"trainer.{name} {_REFUSED[name]}. Leave it out.")
    if options.get("num_nodes", 1) != 1:
        raise SigndetError("A run uses one node. Spread the sweep's jobs over nodes instead.")
    steps = limit_of(options, "max_steps")
    if steps is not None and (type(steps) is not int or steps < 1):
        raise SigndetError(f"trainer.max_steps is {steps!r}. Give at least 1, or -1 for no limit.")


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writes through the temporary folder, which may be on another, full disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        write_checkpoint(Path(path), checkpoint)


def _to_resume_from(folder: Path) -> dict[str, Any] | None:
    """The last checkpoint, unless it is missing or damaged."""
    if not (folder / LAST).exists():
        return None
    try:
        checkpoint = read_checkpoint(folder / LAST)
        best_weights(checkpoint, folder)
    except SigndetError:
        log.warning("%s has a damaged checkpoint, so training starts again.", folder)
        (folder / LAST).unlink()
        return None
    return checkpoint


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Undo what Lightning and torch make of signals and of our errors."""
    try:
        yield
    except SIGTERMException:
        raise SystemExit(143) from None
    except SystemExit as error:  # Lightning's answer to Ctrl-C, without a message
        if isinstance(error.__context__, KeyboardInterrupt):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            raise KeyboardInterrupt from None
        raise
    except MisconfigurationException as error:
        raise SigndetError(f"The trainer or a callback does not work: {error}") from error
    except (SigndetError, ProcessRaisedException) as error:
        # An error of another process arrives as text, with our message after a traceback.
        *traceback, message = re.split(r"signdet\.core\.errors\.\w+: ", str(error))
        if traceback:
            raise SigndetError(message.strip()) from error
        raise


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide Lightning's tips, and keep its progress bars off standard output."""
    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        quieten_lightning()
        yield


@contextmanager
def _child_processes(devices: int) -> Iterator[None]:
    """Settle how the processes for several devices and the loader's workers start."""
    method = multiprocessing.get_start_method(allow_none=True)
    # In a job of the joblib launcher it is joblib's own, which torch cannot use. None is the
    # platform's default.
    usable = method if method in multiprocessing.get_all_start_methods() else None
    with restoring_environment():
        os.environ["OMP_NUM_THREADS"] = str(max(1, torch.get_num_threads() // devices))
        multiprocessing.set_start_method(usable, force=True)
        try:
            yield
        finally:
            multiprocessing.set_start_method(method, force=True)


def _require_picklable(*parts: object) -> None:
    """Lightning's own error about this would name neither the cause nor the remedy."""
    try:
        pickle.dumps(parts)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise SigndetError(
            f"A part of this run cannot be sent to another process ({error}). Keep lambdas and "
            "open files out of its attributes, or use trainer.devices=1 datamodule.num_workers=0."
        ) from error
