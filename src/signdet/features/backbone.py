"""Picture features: each frame of a video, as a pretrained image network describes it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, frames_in, intersect, union
from signdet.core.validation import Count, FrameRate
from signdet.corpora.base import Media
from signdet.features.base import Block, Extractor, Features, ranges_of
from signdet.formats.video import Video
from signdet.system.files import Stamp, content_digest, stamp_of

if TYPE_CHECKING:
    from signdet.features.encoder import Encoder

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_BLANK_LEVELS = 8  # of 255; compression leaves a picture of one colour this uneven


def is_blank(picture: np.ndarray) -> bool:
    """Whether an RGB picture has one colour throughout, so that nobody can be in it."""
    spread = picture.max(axis=0).max(axis=0) - picture.min(axis=0).min(axis=0)
    return bool(spread.max() <= _BLANK_LEVELS)


class FromPictures(Extractor):
    """Decodes a video at `fps`, and encodes `batch_size` square pictures at a time."""

    fps: float
    size: int
    batch_size: int
    needs = "video"
    parallel = False  # a network keeps all cores busy by itself

    @abstractmethod
    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """A row of features for each picture."""

    def source(self, media: Media) -> Video | None:
        return media.video

    def extract_from(self, video: Video, stretches: Sequence[Stretch]) -> Features:
        duration = video.timing().duration
        length = frames_in(0, duration, self.fps)[1]
        if length == 0:
            raise SigndetError(f"{video.path}: is shorter than a frame. Use a longer video.")
        wanted = (
            frames_in(*stretch, self.fps) for stretch in intersect(stretches, [(0, duration)])
        )
        # One row even where nothing is labelled, so that the stored file has a width.
        ranges = union(wanted) or [(0, 1)]
        nobody: list[tuple[int, int]] = []

        def blocks() -> Iterator[Block]:
            pictures = video.frames(self.fps, ranges, self.size)
            for start, stop in ranges:
                for first in range(start, stop, self.batch_size):
                    batch = list(islice(pictures, min(self.batch_size, stop - first)))
                    blank = ranges_of(np.array([is_blank(picture) for picture in batch]), first)
                    nobody[-1:] = union([*nobody[-1:], *blank])
                    yield Block(first, self.encode(np.stack(batch)))

        return Features(self.fps, duration, length, (), blocks(), nobody)


@cache
def _digest(file: Path, stamp: Stamp) -> str:
    """Weights are large, so they are hashed again only if `stamp` has changed."""
    return content_digest(file)


@dataclass(frozen=True)
class Backbone(FromPictures):
    backbone: str = "vgg16.tv_in1k"
    weights: str | None = None  # a folder or file; None takes them from huggingface.co
    fps: FrameRate = 25
    size: Annotated[int, Ge(32)] = 224
    batch_size: Count = 16
    device: str = "auto"
    precision: Literal["float32", "bfloat16", "int8", "auto"] = "float32"  # auto is float32

    @property
    def name(self) -> str:
        return self.backbone

    @property
    def _precision(self) -> str:
        return "float32" if self.precision == "auto" else self.precision

    @cached_property
    def _weights_file(self) -> Path | None:
        if self.weights is None:
            return None
        given = Path(self.weights).expanduser()
        for file in (given, *(given / name for name in _WEIGHT_FILES)):
            if file.is_file():
                return file
        raise SigndetError(
            f"{given}: is no file of weights and holds no {' or '.join(_WEIGHT_FILES)}. "
            f"Fetch them with: hf download timm/{self.backbone} --local-dir {given}"
        )

    @cached_property
    def _weights_digest(self) -> str | None:
        file = self._weights_file
        return _digest(file.resolve(), stamp_of(file.stat())) if file else None

    def settings(self) -> dict[str, Any]:
        settings = {
            "kind": "backbone",
            "backbone": self.backbone,
            "weights_digest": self._weights_digest,
            "fps": float(self.fps),
            "size": self.size,
        }
        if self._precision != "float32":
            settings["precision"] = self._precision
        return settings

    @cached_property
    def encoder(self) -> "Encoder":
        """Loaded on first use: a job that finds its features ready needs no weights."""
        from signdet.features.encoder import Encoder, Network

        network = Network(self.backbone, self._weights_file, self._weights_digest, self.size)
        return Encoder(network, self.device, self._precision)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        return self.encoder(pictures)
