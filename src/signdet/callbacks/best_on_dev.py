"""Choosing the best weights and stopping early, both by the dev set."""

import logging
import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from signdet.core.validation import Count
from signdet.evaluation.counts import Monitor, sign_of
from signdet.models.weights import read_checkpoint
from signdet.runs.run import BEST, LAST

log = logging.getLogger(__name__)

Weights = Mapping[str, Any]


@dataclass(frozen=True)
class Stopping:
    """The config group `early_stopping`."""

    monitor: Monitor
    patience: Count


@dataclass
class Progress:
    """How far a training has come."""

    best: float | None = None  # the monitored metric, negated if lower is better
    best_epoch: int = 0
    epochs: int = 0
    steps: int = 0
    waited: int = 0  # validations since the best one
    stopped: bool = False  # whether any callback has asked to stop

    @classmethod
    def of(cls, checkpoint: Mapping[str, Any]) -> "Progress":
        return cls(**checkpoint["callbacks"][BestOnDev.__qualname__])


def best_weights(checkpoint: Mapping[str, Any], folder: Path) -> Weights | None:
    """The weights that the run's last checkpoint calls its best. None before any validation."""
    if Progress.of(checkpoint).best is None:
        return None
    # Up to release 0.3.0, they were only in a file of their own.
    weights: Weights = checkpoint.get("best") or read_checkpoint(folder / BEST)["state_dict"]
    return weights


class BestOnDev(Checkpoint):
    """Remembers the best weights, ends training, and writes the last checkpoint after each epoch.

    That checkpoint holds the best weights together with their score. With two files, a job that is
    killed between writing them would resume with the score of one model and the weights of another.

    It also sees to `trainer.max_steps`. A Trainer that knows this limit takes every checkpoint for
    the middle of an epoch, and so resumes wrongly. It would not validate its last weights either.
    """

    def __init__(self, folder: Path, stopping: Stopping, max_steps: int | None) -> None:
        self._folder, self._stopping, self._max_steps = folder, stopping, max_steps or math.inf
        self.progress = Progress()
        self._best: Weights | None = None
        self._curve: list[dict[str, float]] = []  # what was logged after each epoch

    def state_dict(self) -> dict[str, Any]:
        return asdict(self.progress)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["best"], checkpoint["curve"] = self._best, self._curve

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.progress, self._best = Progress.of(checkpoint), best_weights(checkpoint, self._folder)
        self._curve = checkpoint.get("curve", [])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's checkpoint does not say that training was about to stop.
        ended = self.progress.stopped or trainer.global_step >= self._max_steps
        if ended or self._out_of_patience(trainer, self.progress.epochs):
            trainer.should_stop = True

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step >= self._max_steps:
            trainer.should_stop = True  # Lightning then validates once more

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        monitor, progress, epoch = self._stopping.monitor, self.progress, trainer.current_epoch + 1
        logged = trainer.callback_metrics
        dev = {name: float(logged[f"fit/dev_{name}"]) for name in ("accuracy", "loss", monitor)}
        # A metric can be undefined, as precision is when the model finds no signing.
        value = -math.inf if math.isnan(dev[monitor]) else sign_of(monitor) * dev[monitor]
        progress.waited += 1
        if progress.best is None or value > progress.best:
            progress.best, progress.best_epoch, progress.waited = value, epoch, 0
            self._best = deepcopy(pl_module.validation.network.state_dict())
        if self._out_of_patience(trainer, epoch):
            trainer.should_stop = True
        if trainer.is_global_zero:
            best = "" if progress.waited else " (best so far)"
            numbers = ", ".join(f"{name} {number:.4f}" for name, number in dev.items())
            log.info(
                "Epoch %d: train loss %.4f; dev %s%s", epoch, pl_module.train_loss, numbers, best
            )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.epochs, self.progress.steps = trainer.current_epoch + 1, trainer.global_step
        self.progress.stopped = trainer.should_stop
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self._curve.append(
            {**logged, "epoch": trainer.current_epoch, "step": trainer.global_step - 1}
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self._folder / LAST, weights_only=False)

    def _out_of_patience(self, trainer: Trainer, epochs: int) -> bool:
        """Never before `min_epochs` and `min_steps`, since the model may yet improve."""
        return (
            epochs >= (trainer.min_epochs or 0)
            and trainer.global_step >= (trainer.min_steps or 0)
            and self.progress.waited >= self._stopping.patience
        )
