"""The networks' interface: a model is only `__init__` and `forward`."""

from typing import ClassVar, Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn import functional

from signdet.core.errors import SigndetError
from signdet.core.recordings import CLASSES, SIGNING


class Model(nn.Module):
    """`forward(features, mask)` takes batch x frames x values, and True where a frame is real."""

    decides: ClassVar[str]  # what it makes one decision about
    delay = 0  # by how many frames the logits of `advance` lag behind, since it looks ahead

    def expected_shape(self, batch: int, frames: int) -> tuple[int, ...]:
        raise NotImplementedError

    def signing(self, logits: Tensor) -> Tensor:
        """The probability of signing."""
        raise NotImplementedError

    def classes(self, logits: Tensor) -> Tensor | None:
        return None

    def targets(self, labels: Tensor) -> Tensor:
        """In the shape of the logits: 1 for signing, or for a segment's own class, and else 0."""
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
        return logits.float().sigmoid()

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
    def initial_state(self, batch: int) -> Tensor:
        """One tensor, with the batch as its second axis."""

    def advance(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The logits after each of the frames, and the state after the last.

        A logit is about the frame `Model.delay` earlier. Rows of zeros bring out the last ones.
        """
