"""The pose-LSTM of Moryossef et al. 2020."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from signdet.core.validation import Count, DropoutRate
from signdet.models.base import FrameModel
from signdet.models.dropout import InputDropout, repeating_generators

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
        if features.shape[1] == 1 and not self.training and not torch.jit.is_tracing():
            # For one frame of a stream, setting up the whole-sequence kernel would cost the most.
            weights: Any = self.lstm.all_weights[0]
            after = torch.lstm_cell(features[:, 0], state.unbind(), *weights)
            return self.head(after[0]), torch.stack(after)
        hidden, after = self.lstm(self.dropout(features, generator), (state[:1], state[1:]))
        return self.head(hidden)[..., 0], torch.cat(after)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        state, frames = self.initial_state(len(features)), max(2, _SLICE_FRAMES // len(features))
        if features.shape[1] <= frames:
            return self.advance(features, state)[0]
        # Whole recordings go through in slices, each only while it lasts. The backward pass
        # computes a slice's gates again, since all of them together would take many gigabytes.
        rows, logits = torch.arange(len(features), device=features.device), []
        for part, real in zip(features.split(frames, 1), mask.split(frames, 1), strict=True):
            lasting = real[rows, 0]
            rows, state = rows[lasting], state[:, lasting]
            # The second computation must drop the same inputs. torch sees to that on some devices,
            # but not on Apple's MPS.
            own, state = checkpoint(
                self._advance_rows, part, rows, state, repeating_generators(), use_reentrant=False
            )
            logits.append(own.new_zeros(real.shape).index_copy(0, rows, own))
        return torch.cat(logits, dim=1)

    def _advance_rows(
        self, features: Tensor, rows: Tensor, state: Tensor, generators: Iterator[torch.Generator]
    ) -> tuple[Tensor, Tensor]:
        return self.advance(features[rows], state, next(generators))
