"""What all networks share. A model of one's own needs only `__init__` and `forward`."""

import math
from typing import ClassVar, Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn import functional

from signdet.core.errors import SigndetError
from signdet.core.recordings import CLASSES, SIGNING


class Model(nn.Module):
    """`forward(features, mask)` takes batch x frames x values. The mask is False for padding."""

    decides: ClassVar[str]  # whether it makes a decision about each `frame` or each `segment`
    delay = 0  # the frames that it looks ahead, by which the logits of `advance` lag behind
    calibrated: ClassVar[bool] = False  # whether training ends by fitting `temperature` on dev
    temperature = 1.0  # a frame model's logits are divided by it

    def for_streams(self) -> "Model":
        """The same weights with a shorter `delay`, if it looks further ahead in whole files."""
        return self

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        raise NotImplementedError

    def signing(self, logits: Tensor) -> Tensor:
        """The probability of signing."""
        raise NotImplementedError

    def classes(self, logits: Tensor) -> Tensor | None:
        """The likeliest of the three classes, if the model tells them apart."""
        return None

    def targets(self, labels: Tensor) -> Tensor:
        """What the loss compares the logits with: 1 for signing, or for a segment's class."""
        raise NotImplementedError

    def logits(self, features: Tensor, mask: Tensor) -> Tensor:
        """`forward`, with its shape checked."""
        output, expected = self(features, mask), self.expected_shape(*mask.shape)
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if found != expected:
            raise SigndetError(
                f"{type(self).__name__}.forward returned {found} for features of shape "
                f"{tuple(features.shape)}. A model that decides about each {self.decides} must "
                f"return logits of shape {expected}."
            )
        return output

    def probabilities(self, features: Tensor) -> Tensor:
        """For one sequence of frames x values, without padding."""
        mask = torch.ones(1, len(features), dtype=torch.bool)
        return self.signing(self.logits(features[None], mask))[0]


class FrameModel(Model):
    """`forward` returns batch x frames: the logit of signing in each frame."""

    decides = "frame"

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        return batch, frames

    def signing(self, logits: Tensor) -> Tensor:
        return (logits.float() / self.temperature).sigmoid()

    def targets(self, labels: Tensor) -> Tensor:
        return (labels == SIGNING).float()


class SegmentModel(Model):
    """`forward` returns batch x 3: the logits of signing, speaking and other for each segment."""

    decides = "segment"

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        return batch, len(CLASSES)

    def signing(self, logits: Tensor) -> Tensor:
        return logits.float().softmax(dim=-1)[..., SIGNING]

    def classes(self, logits: Tensor) -> Tensor:
        return logits.argmax(dim=-1)

    def targets(self, labels: Tensor) -> Tensor:
        return functional.one_hot(labels, len(CLASSES)).float()


@runtime_checkable
class Recurrent(Protocol):
    """A model that can go on where it left off, which streams and the ONNX export need."""

    def initial_state(self, batch: int) -> Tensor:
        """One tensor, with the batch as its second axis."""

    def advance(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The logits after each of the frames, and the state after the last.

        Each logit is about the frame `Model.delay` earlier. To get the last ones, feed zeros.
        """


class InputDropout(nn.Dropout):
    """Dropout that draws one 64-bit number for four inputs, so its rate is exact to 1 in 65,536.

    On a CPU, `nn.Dropout` spends longer on its random numbers than an LSTM does on the inputs.
    """

    def forward(self, values: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """With a generator, the mask is drawn from it on the CPU, wherever the values are."""
        if not self.training or self.p == 0 or (generator is None and values.device.type != "cpu"):
            return super().forward(values)
        words = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64)
        words.random_(-(2**63), None, generator=generator)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape).to(values.device)
        # A draw above the cut becomes 1 and any other 0. A mask of booleans would be slower.
        cut = round(self.p * 2**16) - 2**15 - 1
        scale = draws.to(torch.float32).sub_(cut).clamp_(0, 1).div_(1 - self.p)
        return values * scale.to(values.dtype)
