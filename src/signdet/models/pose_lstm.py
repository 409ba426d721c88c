"""The pose-LSTM of Moryossef et al. 2020."""

from collections.abc import Iterator
from itertools import chain, count

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from signdet.core.validation import Count, DropoutRate
from signdet.models.base import FrameModel, InputDropout

_SLICE_FRAMES = 2**15  # over all recordings of a batch; cuDNN takes no more than 65,535 steps


class PoseLSTM(FrameModel):
    """It reads forwards only, so the padding after a recording changes nothing before it."""

    def __init__(self, input_size: int, hidden_size: Count, dropout: DropoutRate) -> None:
        super().__init__()
        self.dropout = InputDropout(dropout)
        self.lstm = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.head = nn.Linear(hidden_size, 1)

    def initial_state(self, batch: int) -> Tensor:
        """The hidden state and the cell state, stacked."""
        return self.head.weight.new_zeros(2, batch, self.lstm.hidden_size)

    def advance(
        self, features: Tensor, state: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        hidden, after = self.lstm(self.dropout(features, generator), (state[:1], state[1:]))
        return self.head(hidden)[..., 0], torch.cat(after)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        state, frames = self.initial_state(len(features)), max(2, _SLICE_FRAMES // len(features))
        if features.shape[1] <= frames:
            return self.advance(features, state)[0]
        # Long recordings go through in slices, and leave the batch when they end. The backward pass
        # computes each slice again, since keeping all their gates would take many gigabytes.
        rows, logits = torch.arange(len(features), device=features.device), []
        for part, real in zip(features.split(frames, 1), mask.split(frames, 1), strict=True):
            ongoing = real[rows, 0]
            rows, state = rows[ongoing], state[:, ongoing]
            # The second computation must drop the same inputs. torch sees to that on some devices,
            # but not on Apple's MPS.
            own, state = checkpoint(
                self._advance_rows, part, rows, state, _repeating_generators(), use_reentrant=False
            )
            logits.append(own.new_zeros(real.shape).index_copy(0, rows, own))
        return torch.cat(logits, dim=1)

    def _advance_rows(
        self, features: Tensor, rows: Tensor, state: Tensor, generators: Iterator[torch.Generator]
    ) -> tuple[Tensor, Tensor]:
        return self.advance(features[rows], state, next(generators))


def _repeating_generators() -> Iterator[torch.Generator]:
    """torch's own generator, then copies of it as it is now, so that all draw the same numbers."""
    now = torch.get_rng_state()
    return chain([torch.default_generator], (torch.Generator().set_state(now) for _ in count()))
