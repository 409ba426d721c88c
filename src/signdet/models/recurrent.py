"""What a model offers to run frame by frame, in a stream or in ONNX."""

from typing import Protocol, runtime_checkable

from torch import Tensor


@runtime_checkable
class Recurrent(Protocol):
    def initial_state(self, batch: int) -> Tensor:
        """One tensor, with the batch as its second axis."""

    def advance(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The logits after each of the frames, and the state after the last.

        A logit is about the frame `Model.delay` earlier. Rows of zeros bring out the last ones.
        """
