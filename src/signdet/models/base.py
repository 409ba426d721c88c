"""Training and validation for every model, so that a model is only `__init__` and `forward`."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn import functional

from signdet.errors import SigndetError
from signdet.evaluation.scores import THRESHOLD
from signdet.recordings import CLASSES, SIGNING, UNLABELLED

Batch = Mapping[str, Tensor]
MakeOptimizer = Callable[[Iterable[torch.nn.Parameter]], torch.optim.Optimizer]


class Model(LightningModule):
    """`forward(features, mask)` takes batch x frames x values, and True where a frame is real."""

    decides: ClassVar[str]  # what it makes one decision about
    make_optimizer: MakeOptimizer
    class_weights: Tensor | None = None

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        raise NotImplementedError

    def signing(self, logits: Tensor) -> Tensor:
        """The probability of signing."""
        raise NotImplementedError

    def classes(self, logits: Tensor) -> Tensor | None:
        return None

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One for each decision, given only decisions that have a label."""
        raise NotImplementedError

    def logits(self, features: Tensor, mask: Tensor) -> Tensor:
        """`forward`, with its shape checked."""
        output, expected = self(features, mask), self.expected_shape(*mask.shape)
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if found != expected:
            raise SigndetError(
                f"{type(self).__name__}.forward returned {found} for features of shape "
                f"{tuple(features.shape)}. A model that decides about each {self.decides} must "
                f"return logits of shape {expected}."
            )
        return output

    def probabilities(self, features: Tensor) -> Tensor:
        """For one sequence of frames x values, without padding."""
        mask = torch.ones(1, len(features), dtype=torch.bool)
        return self.signing(self.logits(features[None], mask))[0]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(self.parameters())

    def on_train_epoch_start(self) -> None:
        self._train_sums = torch.zeros(2, dtype=torch.float64)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        counted = batch["labels"] != UNLABELLED  # padding is unlabelled too
        labels = batch["labels"][counted]
        losses = self.losses(self.logits(batch["features"], batch["mask"])[counted], labels)
        if self.class_weights is not None:
            losses = losses * self.class_weights.to(losses.device)[labels]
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
        counted = batch["labels"] != UNLABELLED
        logits = self.logits(batch["features"], batch["mask"])[counted]
        labels, seconds = batch["labels"][counted], batch["seconds"][counted].cpu().double()
        right = (self.signing(logits) >= THRESHOLD) == (labels == SIGNING)
        measures = torch.stack([right, self.losses(logits, labels), torch.ones_like(right)])
        self._dev_sums += measures.cpu().double() @ seconds

    def on_validation_epoch_end(self) -> None:
        # Every process sees the whole dev set, so these need no gathering and hold no repeats.
        right, loss, seconds = self._dev_sums.tolist()
        self.log_dict({"fit/dev_accuracy": right / seconds, "fit/dev_loss": loss / seconds})


class FrameModel(Model):
    """`forward` returns batch x frames: the logit of signing in each frame."""

    decides = "frame"

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        return batch, frames

    def signing(self, logits: Tensor) -> Tensor:
        return logits.float().sigmoid()

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        targets = (labels == SIGNING).float()
        return functional.binary_cross_entropy_with_logits(
            logits.float(), targets, reduction="none"
        )


class SegmentModel(Model):
    """`forward` returns batch x 3: the logits of signing, speaking and other for each segment."""

    decides = "segment"

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        return batch, len(CLASSES)

    def signing(self, logits: Tensor) -> Tensor:
        return logits.float().softmax(dim=-1)[..., SIGNING]

    def classes(self, logits: Tensor) -> Tensor:
        return logits.argmax(dim=-1)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits.float(), labels, reduction="none")
