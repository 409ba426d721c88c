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

import numpy as np
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessRaisedException
from tqdm import tqdm

from signdet.callbacks.best_on_dev import Progress, best_weights
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.models.weights import read_checkpoint, seed_generators, write_checkpoint
from signdet.runs.run import BEST, LAST, LOGS
from signdet.system.devices import check_device
from signdet.system.logs import log_to_stderr
from signdet.system.memory import reuse_freed_memory
from signdet.system.parts import instantiate
from signdet.system.process import LIGHTNING_LOGGERS, restoring_environment
from signdet.system.workers import end_with_parent
from signdet.training.loggers import log_earlier_epochs
from signdet.training.task import DetectionTask, limit_of

log = logging.getLogger(__name__)

_SET_BY_US = {"logger", "callbacks", "plugins", "use_distributed_sampler", "enable_checkpointing"}
_REFUSED = {
    "overfit_batches": "would score the training set as dev",
    "limit_val_batches": "would choose the best weights on a part of dev, and report all of it",
    "limit_test_batches": "has no effect, since the whole test set is always scored",
    "limit_predict_batches": "has no effect, since the whole test set is always scored",
    "default_root_dir": "has no effect, since output_dir says where runs go",
}


def fit(task: DetectionTask, data: DataModule, folder: Path, loggers: Sequence[Logger]) -> Progress:
    """Train, from the folder's last checkpoint if it has one, and leave the best weights there."""
    task.folder = folder
    trainer = make_trainer(task.config.trainer, loggers, folder / LOGS)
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
    bars = [_EpochBar()] if options.get("enable_progress_bar") else []
    if limit_of(options, "max_steps") is not None:
        options["max_steps"] = -1  # BestOnDev sees to this limit
        if options.get("max_epochs") is None:  # Lightning would take that for 1,000 epochs
            options["max_epochs"] = -1
    if options.get("devices") == [0]:  # the same device, and a CPU accepts it too
        options["devices"] = 1

    def with_strategy(strategy: Any) -> Trainer:
        return Trainer(
            **options | {"strategy": strategy, "enable_progress_bar": False},
            logger=list(loggers) or False,
            default_root_dir=folder,
            callbacks=[_ProcessSetup(), *bars],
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
    if steps and (options.get("min_epochs") or (options.get("min_steps") or 0) > steps):
        raise SigndetError(
            "trainer.min_epochs or min_steps could keep training going beyond trainer.max_steps. "
            f"As a minimum, give only trainer.min_steps, of at most {steps}."
        )


class _ProcessSetup(Callback):
    """Sets up each process that trains: the job's own, or the one spawned for each device."""

    def __init__(self) -> None:
        self._parent = os.getpid()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # In deterministic mode torch fills each new tensor with NaN, which only costs time here.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # MKL rounds sums differently once the thread count has been set, and computing picture
        # features sets it. So set it always, or the numbers would depend on what ran before.
        torch.set_num_threads(torch.get_num_threads())
        if not torch.cuda.is_available():  # or Adam would search for the driver in every step
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        if os.getpid() != self._parent:
            reuse_freed_memory()
            end_with_parent(self._parent)
            log_to_stderr()
            _quieten_lightning()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Remove Lightning's handler. It exits with 0, before a cluster's launcher can requeue the
        # job. Every file is written atomically, so there is nothing to tidy up.
        if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        # An epoch draws the same random numbers whether or not the run was resumed before it.
        entropy = [pl_module.config.seed, trainer.current_epoch, trainer.global_rank]
        seed_generators(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class _EpochBar(Callback):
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
        _quieten_lightning()
        yield


def _quieten_lightning() -> None:
    """Hide Lightning's tips, which advise against choices that signdet makes on purpose."""
    for name in LIGHTNING_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.simplefilter("ignore", PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")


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
