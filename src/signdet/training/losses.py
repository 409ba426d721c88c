"""Losses. Each takes logits and targets of one shape, and returns a loss for each decision.

For frames that shape is (decisions,), and for segments (decisions, 3), with signing first.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Interval
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class CrossEntropy:
    """The model learns a logit of signing that is lower by `offset`, for fewer false alarms."""

    offset: Annotated[float, Interval(ge=-10, le=10)] = 0

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        if logits.ndim == 1:
            logits = logits + self.offset
            return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        logits = logits + logits.new_tensor([self.offset, 0, 0])
        return functional.cross_entropy(logits, targets.argmax(dim=1), reduction="none")


@dataclass(frozen=True)
class Focal:
    """Cross-entropy with less weight on decisions that are right and sure (Lin et al. 2017)."""

    gamma: Annotated[float, Interval(ge=0, le=10)]

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = CrossEntropy()(logits, targets)
        # Without the floor, a gamma below 1 has an infinite gradient at certainty.
        return (-torch.expm1(-losses)).clamp(min=1e-12) ** self.gamma * losses


@dataclass(frozen=True)
class Dice:
    """One minus the soft F1 of signing over the batch, shared out among its decisions."""

    smoothing: Annotated[float, Interval(gt=0, le=1e6)]

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        found = logits.sigmoid() if logits.ndim == 1 else logits.softmax(dim=1)
        errors, sizes = found + targets - 2 * found * targets, found + targets
        shares = len(logits) * errors / (sizes.sum(dim=0) + self.smoothing)
        return shares if logits.ndim == 1 else shares.mean(dim=1)  # a mean over the three classes
