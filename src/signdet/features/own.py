"""Base classes for a user's own extractor, which only has to add the method `values`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch
from signdet.corpora.base import Media
from signdet.features.backbone import FromPictures
from signdet.features.base import Block, Clip, Extractor, Features
from signdet.features.flow import Flow
from signdet.poses.base import PoseSource


def checked_values(extractor: object, values: Any, frames: int) -> np.ndarray:
    array = np.asarray(values, dtype=np.float32)
    if array.ndim != 2 or len(array) != frames or not array.size:
        raise SigndetError(
            f"{type(extractor).__name__}.values returned the shape {array.shape} for {frames} "
            "frames. It must return frames x values."
        )
    return array


class PoseExtractor(Extractor):
    """`values` gets a whole recording, or a training window if there is augmentation."""

    points: str | Sequence[str] = "common"  # as `features.points`
    needs = Flow.needs

    def values(self, clip: Clip) -> np.ndarray:
        """Frames x values, without NaN."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return Flow(self.points, keep_points=True).settings()

    def source(self, media: Media) -> PoseSource | None:
        return Flow(self.points).source(media)

    def extract_from(self, source: PoseSource, stretches: Sequence[Stretch]) -> Features:
        flow = Flow(self.points, keep_points=True).extract_from(source, stretches)
        points = np.concatenate([block.points for block in flow.blocks if block.points is not None])
        clip = Clip.of(points.copy(), flow.points, flow.fps, np.arange(flow.length))
        values = checked_values(self, self.values(clip), flow.length)
        if flow.nobody == ((0, flow.length),):  # a mean over no point at all is NaN
            values = np.zeros_like(values)
        return replace(flow, blocks=iter([Block(0, values, points)]))


class VideoExtractor(FromPictures):
    """`values` gets `batch_size` pictures at a time, at `fps`, stretched to a square of `size`."""

    fps: float = 25
    size: int = 224
    batch_size: int = 16

    def values(self, pictures: np.ndarray) -> np.ndarray:
        """From pictures x size x size x RGB, as uint8, to pictures x values."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {"fps": float(self.fps), "size": self.size}

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        return checked_values(self, self.values(pictures), len(pictures))
