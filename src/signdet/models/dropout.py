"""Dropout whose mask is cheap to draw."""

import torch
from torch import Tensor, nn

from signdet.errors import require_between


class InputDropout(nn.Dropout):
    """On a CPU, drawing a random number for every input costs more than the LSTM behind it.

    Here one 64-bit draw serves four inputs, which resolves the rate to one part in 65,536.
    """

    def __init__(self, p: float) -> None:
        require_between("model.dropout", p, 0, 0.99)
        super().__init__(p)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.p == 0 or values.device.type != "cpu":
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape)
        # A draw above the cut becomes 1 and any other 0, with no slow mask of booleans.
        cut = round(self.p * 2**16) - 2**15 - 1
        scale = draws.to(torch.float32).sub_(cut).clamp_(0, 1).div_(1 - self.p)
        return values * scale.to(values.dtype)
