"""Features that other software has computed, such as I3D or DINOv2.

An array says neither its rate nor which of its axes is time, so it is checked against its video
and its labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.core.recordings import ROUNDING
from signdet.core.timeline import Stretch, frames_in
from signdet.corpora.base import Entry, Media
from signdet.features.base import Block, Extractor, Features
from signdet.formats.arrays import ArrayFile
from signdet.formats.labels import Labels
from signdet.system.cache import FileCache

_SLACK = 1.0  # seconds, and one row, by which an array's length may differ from its video's
_ENOUGH_SECONDS = 60  # in a smaller corpus, all labels may lie early by chance


class ArrayTiming(NamedTuple):
    """How long a recording lasts by its array, by its video and by its labels."""

    array: ArrayFile
    rows: int
    width: int
    seconds: float
    transposed_seconds: float  # if the second axis is time
    video_seconds: float | None
    labels: Labels

    def __str__(self) -> str:
        rate = f"{self.array.fps:g} fps"
        return f"{self.array}: its {self.rows} rows last {self.seconds:.1f} s at {rate}"

    def checked_labels(self) -> Labels:
        """Refuse an array that does not last as long as its video, or else as its labels."""
        video, end, slack = self.video_seconds, self.labels.end, _SLACK + 1 / self.array.fps
        if video is None:
            if end > self.seconds + ROUNDING:
                raise SigndetError(
                    f"{self}, but a label ends at {end:g} s. Check the rate, that times are in "
                    "seconds, and that the array is frames x values and not transposed."
                )
            return self.labels
        if abs(self.seconds - video) > slack:
            remedy = (
                f"Correct the rate: about {self.rows / video:.3g} would fit. For rows of a long "
                "sliding window, set features.offset."
            )
            if abs(self.transposed_seconds - video) <= slack:
                remedy = "The array is transposed. Save it as frames x values, with array.T."
            raise SigndetError(f"{self}, but its video lasts {video:.1f} s. {remedy}")
        # Labels may go on to the video's end. Longer ones stay as they are, and are refused later.
        return self.labels.cut_at(self.seconds) if end <= video + ROUNDING else self.labels


@dataclass(frozen=True)
class Precomputed(Extractor):
    """Row i of an array stands for the time from offset + i / fps."""

    # For rows of a sliding window: (window - step) / 2, in seconds. None is 0, unless the videos
    # point to a window.
    offset: Annotated[float, Interval(ge=0, le=10)] | None = 0

    name = "precomputed"
    needs = "features (x.npy, x.npz:key or x.h5:key)"

    def settings(self) -> dict[str, Any]:
        return {"kind": "precomputed"} | ({"offset": float(self.offset)} if self.offset else {})

    def source(self, media: Media) -> ArrayFile | None:
        return media.features

    def duration(self, rows: int, fps: float) -> float:
        """The first and the last window each reach `offset` beyond their row."""
        return rows / fps + 2 * (self.offset or 0)

    def extract_from(self, array: ArrayFile, stretches: Sequence[Stretch]) -> Features:
        rows, fps = array.shape()[0], array.fps
        check_length(array, rows, fps)
        duration = self.duration(rows, fps)
        length = frames_in(0, duration, fps)[1]
        if self.offset:
            blocks = _shifted(array, (np.arange(length) - self.offset * fps).clip(0, rows - 1))
        else:
            blocks = (Block(first, values) for first, values in array.blocks())
        return Features(fps, duration, length, (), blocks)

    def timing(self, array: ArrayFile, entry: Entry, cache: FileCache) -> ArrayTiming:
        rows, width = cache.about(array.path, ["shape", array.key], array.shape)
        check_length(array, rows, array.fps)
        video, video_seconds = entry.media.video, None
        if video and video.path.exists():
            video_seconds = cache.about(video.path, "duration", lambda: video.timing().duration)
        seconds, transposed = self.duration(rows, array.fps), self.duration(width, array.fps)
        return ArrayTiming(array, rows, width, seconds, transposed, video_seconds, entry.labels)

    def check_together(self, timings: Sequence[ArrayTiming]) -> None:
        """Refuse the mistakes that no single array shows."""
        missing = [(one.video_seconds - one.seconds, one) for one in timings if one.video_seconds]
        if not missing:
            _refuse_unreached_ends(timings)
            return
        # Cutting a video into rows may lose almost a row. A sliding window loses more.
        short = [lost for lost, one in missing if lost > max(ROUNDING, 0.99 / one.array.fps)]
        if self.offset is None and len(short) > len(missing) / 2:
            raise SigndetError(
                f"Most arrays are shorter than their videos, by about {median(short):.2f} s. If "
                "the rows come from a sliding window, set features.offset to (window - step) / 2 "
                f"in seconds, which is about {median(short) / 2:.2f}. If not, add "
                "features.offset=0."
            )


def _refuse_unreached_ends(timings: Sequence[ArrayTiming]) -> None:
    """Without videos, only a label near the end of some array shows that it lasts so long."""
    if any(one.labels.is_open_ended for one in timings):
        return
    first = timings[0]
    # Networks give a multiple of 8 values. Where only the width is one, it is the width.
    fit_transposed = (first.rows % 8 == 0 or first.width % 8 != 0) and all(
        one.rows == first.rows and one.labels.end - ROUNDING <= one.transposed_seconds < one.seconds
        for one in timings
    )
    end_early = all(
        one.labels.end - ROUNDING <= one.seconds / 2 and one.labels.rest != "unlabelled"
        for one in timings
    )
    if fit_transposed:
        doubt = "The arrays may be transposed: all labels would fit them the other way round."
    elif end_early and sum(one.seconds for one in timings) >= _ENOUGH_SECONDS:
        doubt = (
            "Perhaps the rate is too low: no array has a label in its second half. If only a part "
            "is annotated, add dataset.partial=true."
        )
    else:
        return
    raise SigndetError(
        f"{first}, but its labels end at {first.labels.end:g} s. {doubt} Give frames x values at "
        "their own rate. If both are right, name the videos in the column 'video', or label the "
        "end of a recording as other or unlabelled."
    )


def _shifted(array: ArrayFile, places: np.ndarray) -> Iterator[Block]:
    """The array at these rising row numbers. Between two rows it is interpolated linearly."""
    places, done, previous = places.round(6), 0, None
    for first, values in array.blocks():
        rows = np.concatenate([values[:1] if previous is None else previous, values])
        stop = int(places.searchsorted(first + len(values) - 1, side="right"))
        own = places[done:stop] - (first - 1)
        before, after = rows[np.floor(own).astype(int)], rows[np.ceil(own).astype(int)]
        share = (own % 1).astype(np.float32)[:, None]
        if stop > done:
            yield Block(done, ((1 - share) * before + share * after).astype(values.dtype))
        done, previous = stop, values[-1:]
