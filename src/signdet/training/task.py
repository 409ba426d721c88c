"""The LightningModule: a network with its loss, its optimizer and its validation."""

import math
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from signdet.core.errors import SigndetError
from signdet.core.recordings import UNLABELLED
from signdet.datamodules.base import Batch
from signdet.models.base import Model
from signdet.system.parts import Part
from signdet.training.schedule import Schedule
from signdet.training.scoring import Validation

_NETWORK = "network."  # how the names of the network's weights begin in the task's state_dict


class DetectionTask(LightningModule):
    def __init__(
        self,
        network: Model,
        loss: Callable[[Tensor, Tensor], Tensor],
        class_weights: Tensor | None,
        optimizer: Part,
        schedule: Schedule | None,
        validation: Validation,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.validation = network, loss, validation
        self.make_callbacks: Callable[[], list[Callback]] = list
        self._class_weights, self._optimizer, self._schedule = class_weights, optimizer, schedule
        self._plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] = {}

    def configure_callbacks(self) -> list[Callback]:
        # Lightning calls this in each process that trains. Callbacks that are made earlier must be
        # pickled to get there, and some cannot be, such as EMAWeightAveraging.
        return self.make_callbacks()

    def configure_optimizers(self) -> Any:
        optimizer = self._optimizer.build(params=self.parameters())
        if self._schedule is None:
            return optimizer
        scheduler = self._schedule.build(optimizer, self.trainer.estimated_stepping_batches)
        if isinstance(scheduler, ReduceLROnPlateau):
            # The task steps it itself. Lightning would do so after the epoch's checkpoint is
            # written, so a resumed run would lose a step.
            self._plateau = scheduler
            scheduler.load_state_dict(self._plateau_state or scheduler.state_dict())
            return optimizer
        return [optimizer], [{"scheduler": scheduler, "interval": self._schedule.interval}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Leave the network alone under `state_dict`, so that it loads without Lightning."""
        weights = checkpoint["state_dict"].items()  # a callback may have put an average there
        checkpoint["state_dict"] = {
            name.removeprefix(_NETWORK): own for name, own in weights if name.startswith(_NETWORK)
        }
        checkpoint["loss"] = {name: own for name, own in weights if not name.startswith(_NETWORK)}
        checkpoint["plateau"] = self._plateau.state_dict() if self._plateau else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        weights = {_NETWORK + name: own for name, own in checkpoint["state_dict"].items()}
        checkpoint["state_dict"] = weights | checkpoint.get("loss", {})
        self._plateau_state = checkpoint.get("plateau", {})

    def summed_loss(self, batch: Batch) -> tuple[Tensor, int]:
        """The sum of the loss over the labelled decisions, and their number."""
        counted = batch["labels"] != UNLABELLED  # padding is unlabelled too
        logits = self.network.logits(batch["features"], batch["mask"])[counted]
        labels = batch["labels"][counted]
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

    @property
    def train_loss(self) -> float:
        """The mean over this epoch so far."""
        return self._train_loss / max(self._decisions, 1)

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

    def on_validation_epoch_start(self) -> None:
        # The callbacks' hooks have run by now, so an average of the weights is swapped in.
        self.validation.start(self.network.state_dict(), self.device, self.dtype)

    def validation_step(self, batch: Batch, index: int) -> None:
        self.validation.add(batch)

    def on_validation_epoch_end(self) -> None:
        # Each process scores all of dev, but only the first one's weights are kept. Batch norm's
        # statistics differ among the processes, so all go by that one's numbers.
        metrics = self.trainer.strategy.broadcast(self.validation.metrics())
        self.log_dict({f"fit/dev_{name}": value for name, value in metrics.items()})
        if self._plateau and self._schedule and not self.trainer.sanity_checking:
            self._plateau.step(metrics[self._schedule.monitor])
