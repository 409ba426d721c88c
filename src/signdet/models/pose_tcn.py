"""A temporal convolutional network: residual, dilated convolutions over a few seconds."""

import math
from copy import copy
from dataclasses import replace
from typing import Annotated

import numpy as np
import torch
from annotated_types import Interval, MinLen
from torch import Tensor, nn
from torch.nn import functional

from signdet.core.errors import SigndetError
from signdet.core.validation import Count, DropoutRate, FrameRate
from signdet.models.base import FrameModel, InputDropout
from signdet.system.parts import Part

_SLICE_FRAMES = 2**15  # over all recordings of a batch
_SHORTEST_REACH = 0.32  # seconds
_NO_POINTS = -10.0  # the logit where all the rows in view are zeros
_IDLE_WEIGHT = 3.0  # of an empty frame in the context's mean, so that a glimpse counts for little


class _BothSides(nn.Module):
    """Reads both halves of a row with the same weights. Swapping the halves changes nothing."""

    def __init__(self, input_size: int, channels: int) -> None:
        super().__init__()
        self.side = nn.Linear(input_size // 2, channels)
        self.both = nn.Linear(2 * channels, channels)

    def forward(self, values: Tensor) -> Tensor:
        left, right = (self.side(half).relu() for half in values.chunk(2, dim=-1))
        joined: Tensor = self.both(torch.cat([left + right, torch.maximum(left, right)], dim=-1))
        return joined


class _Layer(nn.Module):
    """A convolution of three frames, `dilation` apart, added to the frame `delay` frames back."""

    def __init__(self, channels: int, dilation: int, delay: int) -> None:
        super().__init__()
        self.dilation, self.delay = dilation, delay
        self.convolution = nn.Linear(3 * channels, channels)  # on a CPU, quicker than Conv1d

    def forward(self, values: Tensor) -> Tensor:
        """Frames x batch x channels. The first `2 * dilation` frames only serve as the past."""
        apart = self.dilation
        taps = torch.cat([values[: -2 * apart], values[apart:-apart], values[2 * apart :]], dim=-1)
        return values[2 * apart - self.delay : -self.delay or None] + self.convolution(taps).relu()


class _Context(nn.Module):
    """Joins each frame with a weighted mean of the frames around it.

    One movement may be a sign or a gesture, and a few seconds tell which. The weights are learnt,
    so that time with the hands at rest need not dilute the mean.
    """

    def __init__(self, channels: int, reach: int) -> None:
        super().__init__()
        self.reach, summaries = reach, max(1, channels // 3)
        self.summary = nn.Linear(channels, 1 + summaries)  # a weight, and what it weighs
        self.join = nn.Linear(channels + summaries, channels)

    def forward(self, values: Tensor, ahead: int) -> Tensor:
        """Frames x batch x channels. The first `reach + ahead` frames only serve as the past."""
        span, summary = self.reach + ahead, self.summary(values)
        weights = summary[..., :1].sigmoid() * values[..., :1].ne(0)  # zeros: nothing was in view
        running = torch.cat([weights, weights * summary[..., 1:].tanh()], dim=-1).cumsum(dim=0)
        sums = running[span:] - running[:-span]
        means = sums[..., 1:] / (sums[..., :1] + _IDLE_WEIGHT)
        joined: Tensor = self.join(torch.cat([values[self.reach : -ahead or None], means], dim=-1))
        return joined.relu()


class PoseTCN(FrameModel):
    """Rows of zeros stand for the time after a recording, so padding changes nothing."""

    calibrated = True

    def __init__(
        self,
        input_size: int,
        channels: Count,
        dilations: Annotated[list[Count], MinLen(1)],
        dropout: DropoutRate,
        look_ahead: Annotated[float, Interval(ge=0, le=1)],
        fps: FrameRate,
        symmetric: bool,
        context: Annotated[float, Interval(ge=0, le=30)] = 0,
    ) -> None:
        super().__init__()
        self._spans = [2 * dilation for dilation in dilations]
        self._view = sum(self._spans)  # the earlier frames that a logit depends on
        self.delay = min(_frames(look_ahead, fps), self._view)  # stored runs may ask for more
        # Each layer takes its share of the delay.
        reached = np.cumsum([0, *dilations]) * self.delay // sum(dilations)
        self.dropout = InputDropout(dropout)
        self.embedding = (_BothSides if symmetric else nn.Linear)(input_size, channels)
        self.layers = nn.ModuleList(
            _Layer(channels, *own) for own in zip(dilations, np.diff(reached).tolist(), strict=True)
        )
        # The frames that the context looks ahead, on top of the layers' delay.
        self._ahead = _frames(context, fps)
        self.context = _Context(channels, self._ahead) if self._ahead else None
        self.delay += self._ahead
        self.head = nn.Linear(channels, 1)

    def for_streams(self) -> "PoseTCN":
        live = copy(self)
        live.delay, live._ahead = self.delay - self._ahead, 0
        return live

    @property
    def _state_frames(self) -> list[int]:
        return [*self._spans, self._view, self.context.reach + self._ahead if self.context else 0]

    def initial_state(self, batch: int) -> Tensor:
        """The last frames of each layer's input, whether they had any value, and the context's."""
        return self.head.weight.new_zeros(sum(self._state_frames), batch, self.head.in_features)

    def advance(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        *before, filled, around = state.split(self._state_frames)
        values, after = self.embedding(self.dropout(features).transpose(0, 1)), []
        for layer, past, span in zip(self.layers, before, self._spans, strict=True):
            values = torch.cat([past, values])
            after.append(values[-span:])
            values = layer(values)
        # A corpus may never show a person without arms in view, so training cannot settle that.
        filled = torch.cat([filled[..., 0], features.abs().amax(dim=-1).sign().T])
        after.append(filled[-self._view :, :, None].expand(-1, -1, self.head.in_features))
        in_view = functional.max_pool1d(filled.T[:, None], self._view + 1, stride=1)[:, 0]
        if self.context:
            values = torch.cat([around, values * in_view.T[..., None]])
            after.append(values[-self._state_frames[-1] :])
            # The frames that are decided now are older, and are zeros if nothing was in view.
            in_view = values[self.context.reach : -self._ahead or None, :, 0].T
            values = self.context(values, self._ahead)
        logits = self.head(values)[..., 0].T
        return logits.masked_fill(in_view == 0, _NO_POINTS), torch.cat(after)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        # Half of the training steps take a stream's view, so that the same weights serve both.
        is_live = self.training and self.context and torch.rand(()) < 0.5
        model = self.for_streams() if is_live else self
        state, logits = model.initial_state(len(features)), []
        features = functional.pad(features, (0, 0, 0, model.delay))
        for part in features.split(max(1, _SLICE_FRAMES // len(features)), dim=1):
            own, state = model.advance(part, state)
            logits.append(own)
        return torch.cat(logits, dim=1)[:, model.delay :]


def at_frame_rate(model: Part, fps: float | None) -> Part:
    """A pose-TCN's settings for training, with `fps` and `dilations` filled in if they are null.

    Any other model is returned as it is.
    """
    kind = model.load()
    if not (isinstance(kind, type) and issubclass(kind, PoseTCN)):
        return model
    if model.arguments.get("fps", 0) is None:
        model = replace(model, arguments={**model.arguments, "fps": fps})
    if model.arguments.get("dilations", 0) is None:
        model = replace(model, arguments={**model.arguments, "dilations": [1]})
        model.check("input_size")
        dilations = _default_dilations(model.arguments["look_ahead"], model.arguments["fps"])
        model = replace(model, arguments={**model.arguments, "dilations": dilations})
    model.check("input_size")
    own = model.arguments
    if own.keys() >= {"look_ahead", "fps", "dilations"}:  # a subclass may take other settings
        frames, view = _frames(own["look_ahead"], own["fps"]), 2 * sum(own["dilations"])
        if frames > view:
            raise SigndetError(
                f"model.look_ahead={own['look_ahead']} is {frames} frames at {own['fps']:g} fps, "
                f"but the network reaches only {view}, twice the sum of model.dilations. Lower it, "
                "or give larger dilations."
            )
    return model


def _default_dilations(look_ahead: float, fps: float) -> list[int]:
    """They reach at least as far back as ahead, and at least `_SHORTEST_REACH` each way."""
    step = max(1, math.ceil(_frames(max(look_ahead, _SHORTEST_REACH), fps) / 4))
    return [step, 2 * step, step]


def _frames(seconds: float, fps: float) -> int:
    return int(seconds * fps + 1e-6)
