"""A detector of your own: dilated convolutions that look 0.6 s back and ahead at 25 fps.

signdet train --config-dir examples/own_model model=conv
"""

from torch import Tensor, nn

from signdet.models import FrameModel


class ConvDetector(FrameModel):
    def __init__(self, input_size: int, channels: int = 32, dropout: float = 0.2) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.first = nn.Conv1d(input_size, channels, kernel_size=1)
        self.layers = nn.ModuleList(
            nn.Conv1d(channels, channels, kernel_size=3, padding=reach, dilation=reach)
            for reach in (1, 2, 4, 8)
        )
        self.head = nn.Conv1d(channels, 1, kernel_size=1)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """Takes batch x frames x values and batch x frames; returns a logit for each frame."""
        hidden = self.first(self.dropout(features.asinh()).transpose(1, 2))
        for layer in self.layers:
            # Zeroing the padding keeps a recording's scores the same in any batch.
            hidden = hidden + layer(hidden * mask[:, None]).relu()
        return self.head(hidden)[:, 0]
