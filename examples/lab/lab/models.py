from torch import Tensor, nn

from signdet.models import FrameModel


class EncoderDetector(FrameModel):
    """`encoder` and `activation` arrive built, from the nested `_target_`s of the YAML file."""

    def __init__(self, input_size: int, encoder: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        first, head = nn.Linear(input_size, encoder.width), nn.Linear(encoder.width, 1)
        self.layers = nn.Sequential(first, activation, encoder, head)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.layers(features)[..., 0]  # it never looks ahead, so it needs no mask
