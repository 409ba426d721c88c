"""What Lightning trains: a network with its loss and its optimizer. Only the network is stored."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from signdet.core.errors import SigndetError
from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.evaluation.counts import Counts, Ranking
from signdet.evaluation.scores import THRESHOLD
from signdet.models.base import Model
from signdet.system.parts import Part
from signdet.training.losses import CrossEntropy
from signdet.training.schedule import Schedule


class DevMetrics:
    """The loss is the cross-entropy whatever trains the model, so that all runs compare."""

    def __init__(self, with_auroc: bool) -> None:
        self._counts, self._sums = Counts(), dict.fromkeys(["loss"], 0.0)
        self._ranking = Ranking() if with_auroc else None  # it sorts all decisions

    def add(self, model: Model, logits: Tensor, labels: Tensor, seconds: Tensor) -> None:
        weights = seconds.cpu().double().numpy()
        signing, found = (labels == SIGNING).cpu().numpy(), model.signing(logits).cpu().numpy()
        cells = np.bincount(2 * ~signing + ~(found >= THRESHOLD), weights, minlength=4)
        self._counts += Counts(*cells.tolist())
        measures = {"loss": CrossEntropy()(logits.float(), model.targets(labels))}
        if (classes := model.classes(logits)) is not None:
            measures["accuracy_three_class"] = torch.eq(classes, labels)
        for name, values in measures.items():
            self._sums[name] = self._sums.get(name, 0) + values.cpu().double().numpy() @ weights
        if self._ranking:
            self._ranking.add(signing, found, weights)

    def values(self) -> dict[str, float]:
        """NaN for one that is undefined."""
        values = self._counts.rates()
        del values["signing_share"], values["majority_baseline"]
        values |= {name: total / self._counts.seconds for name, total in self._sums.items()}
        if self._ranking:
            values["auroc"] = self._ranking.auroc()
        return {name: math.nan if value is None else float(value) for name, value in values.items()}


Batch = Mapping[str, Tensor]


class DetectionTask(LightningModule):
    def __init__(
        self,
        network: Model,
        loss: Callable[[Tensor, Tensor], Tensor],
        optimizer: Part,
        schedule: Schedule | None,
        class_weights: Tensor | None,
        monitor: str,
    ) -> None:
        super().__init__()
        self.network, self.loss = network, loss
        self._optimizer, self._schedule = optimizer, schedule
        self._class_weights, self._monitor = class_weights, monitor
        self._plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] = {}

    def configure_optimizers(self) -> Any:
        optimizer = self._optimizer.build(params=self.parameters())
        if self._schedule is None:
            return optimizer
        by_step = self._schedule.interval == "step"
        steps = self.trainer.estimated_stepping_batches if by_step else self.trainer.max_epochs
        scheduler = self._schedule.build(optimizer, int(steps or 0))
        if isinstance(scheduler, ReduceLROnPlateau):
            # Lightning would step it after the epoch's checkpoint, so resuming would lose a step.
            self._plateau = scheduler
            scheduler.load_state_dict(self._plateau_state or scheduler.state_dict())
            return optimizer
        return [optimizer], [{"scheduler": scheduler, "interval": self._schedule.interval}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        weights = checkpoint["state_dict"]
        checkpoint["state_dict"] = self.network.state_dict()
        checkpoint["loss"] = {
            name: own for name, own in weights.items() if name.startswith("loss.")
        }
        checkpoint["plateau"] = self._plateau.state_dict() if self._plateau else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        weights = {f"network.{name}": own for name, own in checkpoint["state_dict"].items()}
        checkpoint["state_dict"] = weights | checkpoint.get("loss", {})
        self._plateau_state = checkpoint.get("plateau", {})

    def _labelled(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The logits and labels that count, and where they lie. Padding is unlabelled too."""
        counted = batch["labels"] != UNLABELLED
        logits = self.network.logits(batch["features"], batch["mask"])
        return logits[counted], batch["labels"][counted], counted

    def summed_loss(self, batch: Batch) -> tuple[Tensor, int]:
        """With the number of decisions."""
        logits, labels, _ = self._labelled(batch)
        losses = self.loss(logits.float(), self.network.targets(labels))
        if losses.shape == () and self._class_weights is None:
            return losses * len(labels), len(labels)
        if losses.shape != labels.shape:
            raise SigndetError(
                f"The loss has the shape {tuple(losses.shape)} for {len(labels)} decisions. Return "
                "one for each (reduction=none), or their mean and datamodule.balance_classes=false."
            )
        if self._class_weights is not None:
            losses = losses * self._class_weights.to(losses.device)[labels]
        return losses.sum(), len(labels)

    def on_train_epoch_start(self) -> None:
        self._train_loss, self._decisions = 0.0, 0
        self._rate = self.trainer.optimizers[0].param_groups[0]["lr"]

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss, decisions = self.summed_loss(batch)
        self._train_loss += loss.item()
        self._decisions += decisions
        if not math.isfinite(self._train_loss):
            raise SigndetError(
                f"The loss is {loss.item()} in epoch {self.current_epoch + 1}. Lower optimizer.lr."
            )
        return loss / max(decisions, 1)

    def on_train_epoch_end(self) -> None:
        self.log_dict({"fit/train_loss": self.train_loss, "fit/lr": self._rate})

    @property
    def train_loss(self) -> float:
        """The mean over this epoch so far."""
        return self._train_loss / max(self._decisions, 1)

    def on_validation_epoch_start(self) -> None:
        self._dev = DevMetrics(with_auroc=self._monitor == "auroc")

    def validation_step(self, batch: Batch, index: int) -> None:
        logits, labels, counted = self._labelled(batch)
        self._dev.add(self.network, logits, labels, batch["seconds"][counted])

    def on_validation_epoch_end(self) -> None:
        # Every process sees the whole dev set, so these need no gathering and hold no repeats.
        values = self._dev.values()
        self.log_dict({f"fit/dev_{name}": value for name, value in values.items()})
        if self._plateau and self._schedule and not self.trainer.sanity_checking:
            self._plateau.step(values[self._schedule.monitor])
