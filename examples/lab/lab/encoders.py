from torch import Tensor, nn


class GruEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.width, self.gru = width, nn.GRU(width, width, layers, batch_first=True)

    def forward(self, frames: Tensor) -> Tensor:
        return self.gru(frames)[0]
