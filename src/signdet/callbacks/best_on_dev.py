"""Early stopping and checkpoints, both by the dev set."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from signdet.core.validation import Count
from signdet.evaluation.counts import Monitor, sign_of
from signdet.runs.run import BEST, LAST

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stopping:
    monitor: Monitor
    patience: Count


@dataclass
class Progress:
    best: float | None = None
    best_epoch: int = 0
    epochs: int = 0
    steps: int = 0
    waited: int = 0
    stopped: bool = False  # by this callback or by one of the user's


class BestOnDev(Checkpoint):
    """Keeps the best weights and, after every epoch, all that it takes to go on from there.

    One callback does both, so that a checkpoint never holds half of an epoch's decision.
    """

    def __init__(self, folder: Path, stopping: Stopping) -> None:
        self._folder, self._stopping = folder, stopping
        self.progress = Progress()
        self.curve: list[dict[str, float]] = []  # what was logged after each epoch, and its step

    def is_done(self, trainer: Trainer, epochs: int, steps: int) -> bool:
        least = epochs >= (trainer.min_epochs or 0) and steps >= (trainer.min_steps or 0)
        return least and (self.progress.stopped or self.progress.waited >= self._stopping.patience)

    def state_dict(self) -> dict[str, Any]:
        return asdict(self.progress)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.progress = Progress(**state_dict)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["curve"] = self.curve

    def restore(self, checkpoint: Mapping[str, Any]) -> Progress:
        self.load_state_dict(checkpoint["callbacks"][self.state_key])
        self.curve = checkpoint.get("curve", [])  # release 0.1.0 stored none
        return self.progress

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        monitor, progress, epoch = self._stopping.monitor, self.progress, trainer.current_epoch + 1
        logged = trainer.callback_metrics
        dev = {name: float(logged[f"fit/dev_{name}"]) for name in ("accuracy", "loss", monitor)}
        value = trainer.strategy.broadcast(sign_of(monitor) * dev[monitor])
        value = -math.inf if math.isnan(value) else value  # such as precision with nothing found
        progress.waited += 1
        if progress.best is None or value > progress.best:
            progress.best, progress.best_epoch, progress.waited = value, epoch, 0
            trainer.save_checkpoint(self._folder / BEST, weights_only=True)
        trainer.should_stop |= self.is_done(trainer, epoch, trainer.global_step)
        if trainer.is_global_zero:
            best = "" if progress.waited else " (best so far)"
            numbers = ", ".join(f"{name} {number:.4f}" for name, number in dev.items())
            log.info(
                "Epoch %d: train loss %.4f; dev %s%s", epoch, pl_module.train_loss, numbers, best
            )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.epochs, self.progress.stopped = trainer.current_epoch + 1, trainer.should_stop
        self.progress.steps = trainer.global_step
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.curve.append(
            {**logged, "epoch": trainer.current_epoch, "step": trainer.global_step - 1}
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self._folder / LAST, weights_only=False)
