"""Keeping what a detector knows while it learns from a few minutes of one kind.

Taught only that some people gesture, a network finds it easiest never to answer signing. So at each
step it must also answer other input as it did before. Its training data is not at hand, but a run
keeps the statistics of its features, and sequences drawn from those serve nearly as well.
"""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any

import torch
from annotated_types import Ge
from pytorch_lightning import Callback, Trainer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.core.validation import Count
from signdet.datamodules.base import DataModule, Piece
from signdet.models.weights import read_checkpoint, write_checkpoint

FEATURE_STATISTICS = "checkpoints/feature_statistics.pt"  # in a run
_VALUES = 2**22  # the statistics come from about this many feature values
_AXES = 96
# Statistics of one person's few minutes are widened, so that they stand for other people too.
_WIDER, _SHIFT = 1.5, 0.4
Statistics = dict[str, Tensor]


def write_statistics(
    folder: Path, data: DataModule, batches: Iterable[list[Piece]], widen: bool = False
) -> None:
    """Store feature statistics for signing, other and unlabelled time, where each occurs."""
    pairs: dict[str, list[Tensor]] = {"signing": [], "other": [], "unlabelled": []}
    for pieces in batches:
        batch = data.load([piece._replace(augment_seed=None) for piece in pieces])
        features, labels = batch["features"], batch["labels"][:, 1:]
        kinds = labels == SIGNING, labels > SIGNING, (labels == UNLABELLED) & batch["mask"][:, 1:]
        for own, kind in zip(pairs.values(), kinds, strict=True):
            row, frame = kind.nonzero()[:: 1 + features.numel() // _VALUES].T
            own.append(torch.stack([features[row, frame], features[row, frame + 1]]))
        if sum(one.numel() for own in pairs.values() for one in own) > 2 * _VALUES:
            break
    joined = {name: torch.cat(own, dim=1) for name, own in pairs.items()}
    found = {name: _statistics(own, widen) for name, own in joined.items() if own.shape[1]}
    write_checkpoint(folder / FEATURE_STATISTICS, found)


def _statistics(pairs: Tensor, widen: bool) -> Statistics:
    """The mean, the principal axes, and how much of each axis persists to the next frame."""
    earlier, later = pairs
    mean, (frames, width) = later.mean(dim=0), later.shape
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        _, lengths, axes = torch.svd_lowrank(later - mean, min(_AXES, frames, width))
    together = (((earlier - mean) @ axes) * ((later - mean) @ axes)).sum(dim=0)
    return {
        "mean": mean,
        "axes": (axes * lengths / frames**0.5).T * (_WIDER if widen else 1),
        "persistence": (together / lengths**2).nan_to_num().clamp(-0.99, 0.99),
        "shift": torch.tensor(_SHIFT * later.std(correction=0).item() if widen else 0.0),
    }


def draw(statistics: Statistics, count: int, frames: int) -> Tensor:
    """Sequences x frames x values, from a first-order autoregressive process along each axis."""
    mean, persistence = statistics["mean"], statistics["persistence"]
    steps = torch.randn(frames, count, len(persistence))
    steps[1:] *= (1 - persistence**2).sqrt()
    for frame in range(1, frames):
        steps[frame] += persistence * steps[frame - 1]
    offsets = statistics["shift"] * torch.randn(count, 1, len(mean))
    return mean + offsets + steps.transpose(0, 1) @ statistics["axes"]


class Rehearsal(Callback):
    """Penalises the network for answering drawn sequences otherwise than it did at the start."""

    def __init__(self, weight: Annotated[float, Ge(0)], sequences: Count, frames: Count) -> None:
        self._weight, self._sequences, self._frames = weight, sequences, frames

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._before = deepcopy(pl_module.network).eval()
        self._kinds = read_checkpoint(pl_module.folder / FEATURE_STATISTICS).values()

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: Any, optimizer: Any) -> None:
        drawn = torch.cat([draw(kind, self._sequences, self._frames) for kind in self._kinds])
        drawn = drawn.to(pl_module.device, pl_module.dtype)
        mask = torch.ones_like(drawn[..., 0], dtype=torch.bool)
        with torch.no_grad():
            answers = self._before.logits(drawn, mask).sigmoid()
        # The earlier answers had no dropout. cuDNN has gradients of an RNN only in training mode.
        modes = {module: module.training for module in pl_module.network.modules()}
        for module in modes:
            module.training = isinstance(module, torch.nn.RNNBase)
        with torch.enable_grad():
            loss = binary_cross_entropy_with_logits(pl_module.network.logits(drawn, mask), answers)
            (self._weight * loss).backward()
        for module, mode in modes.items():
            module.training = mode
