"""What Lightning trains: a network with its loss and its optimizer. Only the network is stored."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from signdet.core.errors import SigndetError
from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.evaluation.scores import THRESHOLD
from signdet.models.base import Model
from signdet.system.parts import Part

Batch = Mapping[str, Tensor]


class DetectionTask(LightningModule):
    def __init__(self, network: Model, optimizer: Part, class_weights: Tensor | None) -> None:
        super().__init__()
        self.network, self._optimizer, self._class_weights = network, optimizer, class_weights

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer: torch.optim.Optimizer = self._optimizer.build(params=self.parameters())
        return optimizer

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = self.network.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        weights = checkpoint["state_dict"]
        checkpoint["state_dict"] = {f"network.{name}": own for name, own in weights.items()}

    def _labelled(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The logits and labels that count, and where they lie. Padding is unlabelled too."""
        counted = batch["labels"] != UNLABELLED
        logits = self.network.logits(batch["features"], batch["mask"])
        return logits[counted], batch["labels"][counted], counted

    def on_train_epoch_start(self) -> None:
        self._train_sums = torch.zeros(2, dtype=torch.float64)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        logits, labels, _ = self._labelled(batch)
        losses = self.network.losses(logits, labels)
        if self._class_weights is not None:
            losses = losses * self._class_weights.to(losses.device)[labels]
        loss = losses.sum()
        self._train_sums += torch.tensor([loss.item(), len(labels)])
        if not self._train_sums.isfinite().all():
            raise SigndetError(
                f"The loss is {loss.item()} in epoch {self.current_epoch + 1}. Lower optimizer.lr."
            )
        return loss / max(len(labels), 1)

    def on_train_epoch_end(self) -> None:
        loss, decisions = self._train_sums
        self.log("fit/train_loss", float(loss / decisions))

    def on_validation_epoch_start(self) -> None:
        self._dev_sums = torch.zeros(3, dtype=torch.float64)

    def validation_step(self, batch: Batch, index: int) -> None:
        logits, labels, counted = self._labelled(batch)
        right = (self.network.signing(logits) >= THRESHOLD) == (labels == SIGNING)
        measures = torch.stack([right, self.network.losses(logits, labels), torch.ones_like(right)])
        self._dev_sums += measures.cpu().double() @ batch["seconds"][counted].cpu().double()

    def on_validation_epoch_end(self) -> None:
        # Every process sees the whole dev set, so these need no gathering and hold no repeats.
        right, loss, seconds = self._dev_sums.tolist()
        self.log_dict({"fit/dev_accuracy": right / seconds, "fit/dev_loss": loss / seconds})
