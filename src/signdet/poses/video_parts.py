"""A long video in parts, which the cores share."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from signdet.core.timeline import frames_in
from signdet.formats.video import Video
from signdet.system.workers import each

Outcome = TypeVar("Outcome")
_LONGEST_PART = 30.0  # seconds; fixed, so that no result depends on the number of cores


@dataclass(frozen=True)
class Frames:
    """All frames of a video, at its own rate."""

    video: Video
    fps: float
    length: int

    @classmethod
    def of(cls, video: Video) -> "Frames":
        timing = video.timing()
        return cls(video, timing.fps, frames_in(0, timing.duration, timing.fps)[1])

    def pictures(self, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        pictures = self.video.frames(self.fps, [(number, number + 1) for number in numbers])
        return zip(numbers, pictures, strict=True)

    def in_parts(self, work: Callable[[range], Outcome], title: str) -> Iterator[Outcome]:
        """The outcome for each range of frames, in the order in which they end."""
        count = math.ceil(self.length / self.fps / _LONGEST_PART)
        edges = (number * self.length // count for number in range(count + 1))
        parts = [range(first, stop) for first, stop in pairwise(edges)]
        return each(work, parts, title, unit="part") if count > 1 else map(work, parts)
