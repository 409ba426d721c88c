"""Dropout whose mask is cheap to draw."""

from collections.abc import Iterator
from itertools import chain, count

import torch
from torch import Tensor, nn


class InputDropout(nn.Dropout):
    """On a CPU, drawing a random number for every input costs more than the LSTM behind it.

    Here one 64-bit draw serves four inputs, which resolves the rate to one part in 65,536.
    """

    def forward(self, values: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """With a generator, the mask is drawn from it on the CPU, wherever the values are."""
        if not self.training or self.p == 0 or (generator is None and values.device.type != "cpu"):
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64)
        words.random_(-(2**63), None, generator=generator)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape).to(values.device)
        # A draw above the cut becomes 1 and any other 0, with no slow mask of booleans.
        cut = round(self.p * 2**16) - 2**15 - 1
        scale = draws.to(torch.float32).sub_(cut).clamp_(0, 1).div_(1 - self.p)
        return values * scale.to(values.dtype)


def repeating_generators() -> Iterator[torch.Generator]:
    """torch's own generator, then copies of it as it is now, so that all draw the same numbers."""
    now = torch.get_rng_state()
    return chain([torch.default_generator], (torch.Generator().set_state(now) for _ in count()))
