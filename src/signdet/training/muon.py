"""Muon (Jordan et al. 2024) for a whole network. torch's own takes only matrices."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from torch import Tensor, optim

from signdet.system.parts import Part

_DECAY_SECONDS = 1000  # of training data, for a weight decay of 1


class Muon(optim.Optimizer):
    """Muon for the matrices, and AdamW for all other weights, at one learning rate."""

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        weights = list(params)
        matrices = [own for own in weights if _is_matrix(own)]
        others = [own for own in weights if not _is_matrix(own)]
        self._parts = (
            optim.Muon([{"params": matrices}], lr, weight_decay, adjust_lr_fn="match_rms_adamw"),
            optim.AdamW([{"params": others}], lr, weight_decay=0, foreach=True),
        )
        # A scheduler that cycles the momentum looks for it among the defaults.
        super().__init__([part.param_groups[0] for part in self._parts], {"momentum": 0.95})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for part, group in zip(self._parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state  # a checkpoint replaces ours
            part.step()
        return loss


def with_weight_decay(optimizer: Part, seconds: float, is_fine_tuning: bool) -> Part:
    """Fill in a `weight_decay` of null. Less training data needs more, or it is learnt by heart.

    In fine-tuning it would only erase what the weights know.
    """
    if optimizer.arguments.get("weight_decay", 0) is not None:
        return optimizer
    decay = 0.0 if is_fine_tuning else min(max(_DECAY_SECONDS / seconds, 0.1), 2.0)
    return replace(optimizer, arguments={**optimizer.arguments, "weight_decay": decay})


def _is_matrix(weights: Tensor) -> bool:
    """A head with one output has only a vector, which there is no point in orthogonalising."""
    return weights.ndim == 2 and min(weights.shape) > 1
