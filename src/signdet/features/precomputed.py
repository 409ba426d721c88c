"""Features that other software has computed, such as I3D or DINOv2."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.core.timeline import Stretch
from signdet.corpora.media import Media
from signdet.features.base import Block, Features
from signdet.formats.arrays import ArrayFile

_WINDOW = 1.0  # seconds that a network with a sliding window may lose at a video's end


@dataclass(frozen=True)
class Precomputed:
    """Row i covers the time from i / fps."""

    name = "precomputed"
    parallel = True
    needs = "features (x.npy, x.npz:key or x.h5:key)"

    def settings(self) -> dict[str, Any]:
        return {"kind": "precomputed"}

    def source(self, media: Media) -> ArrayFile | None:
        return media.features

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        array = media.features
        if array is None:
            raise SigndetError(f"This needs {self.needs}.")
        length, fps = array.length, array.fps
        check_length(array, length, fps)
        if media.video and media.video.path.exists():
            seconds = media.video.timing().duration
            if abs(length / fps - seconds) > _WINDOW + 1 / fps:
                raise SigndetError(
                    f"{array}: its {length} rows at {fps:g} fps last {length / fps:.1f} s, but "
                    f"{media.video.path} lasts {seconds:.1f} s. Correct the rate."
                )
        blocks = (Block(first, values) for first, values in array.blocks())
        return Features(fps, length / fps, length, (), blocks)
