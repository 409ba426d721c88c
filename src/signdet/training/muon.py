"""Muon (Jordan et al. 2024) for a whole network. torch's own takes only matrices."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, optim


class Muon(optim.Optimizer):
    """Muon for the matrices, and AdamW for all other weights, at one learning rate."""

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        weights = list(params)
        matrices = [own for own in weights if own.ndim == 2]
        others = [own for own in weights if own.ndim != 2]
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
