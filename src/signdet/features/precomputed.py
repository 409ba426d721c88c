"""Features that other software has computed, such as I3D or DINOv2.

An array says neither its rate nor which of its axes is time, so it is checked against its video
and its labels.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.core.recordings import ROUNDING, Span
from signdet.core.timeline import Stretch, frames_in
from signdet.corpora.base import Entry
from signdet.corpora.media import Media
from signdet.features.base import Block, Features
from signdet.formats.arrays import ArrayFile
from signdet.system.cache import FileCache

log = logging.getLogger(__name__)

_SLACK = 1.0  # seconds, and one row, by which an array's length may differ from its video's
_ENOUGH_SECONDS = 60  # in a smaller corpus, all labels may lie early by chance
_TRANSPOSED = "Save it as frames x values, with array.T."


@dataclass(frozen=True)
class Precomputed:
    """Row i of an array stands for the time from offset + i / fps."""

    # For rows of a sliding window: (window - step) / 2, in seconds.
    offset: Annotated[float, Interval(ge=0, le=10)] = 0

    name = "precomputed"
    parallel = True
    needs = "features (x.npy, x.npz:key or x.h5:key)"

    def settings(self) -> dict[str, Any]:
        return {"kind": "precomputed"} | ({"offset": float(self.offset)} if self.offset else {})

    def source(self, media: Media) -> ArrayFile | None:
        return media.features

    def duration(self, rows: int, fps: float) -> float:
        """The first and the last window each reach `offset` beyond their row."""
        return rows / fps + 2 * self.offset

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        array = media.features
        if array is None:
            raise SigndetError(f"This needs {self.needs}.")
        rows, fps = array.shape()[0], array.fps
        check_length(array, rows, fps)
        duration = self.duration(rows, fps)
        length = frames_in(0, duration, fps)[1]
        if self.offset:
            blocks = _shifted(array, (np.arange(length) - self.offset * fps).clip(0, rows - 1))
        else:
            blocks = (Block(first, values) for first, values in array.blocks())
        return Features(fps, duration, length, (), blocks)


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


@dataclass(frozen=True)
class ArrayTiming:
    """How long a recording lasts by its array, by its video and by its labels."""

    entry: Entry
    array: ArrayFile
    rows: int
    width: int
    seconds: float
    transposed_seconds: float  # if the second axis is time
    video_seconds: float | None

    @classmethod
    def of(
        cls, entry: Entry, array: ArrayFile, extractor: Precomputed, cache: FileCache
    ) -> "ArrayTiming":
        rows, width = cache.about(array.path, ["shape", array.key], array.shape)
        check_length(array, rows, array.fps)
        video, video_seconds = entry.media.video, None
        if video and video.path.exists():
            video_seconds = cache.about(video.path, "duration", lambda: video.timing().duration)
        seconds = extractor.duration(rows, array.fps), extractor.duration(width, array.fps)
        return cls(entry, array, rows, width, *seconds, video_seconds)

    @property
    def labels_end(self) -> float:
        return max((span.end for span in self.entry.spans if math.isfinite(span.end)), default=0)

    @property
    def labels_fit_transposed(self) -> bool:
        return self.labels_end <= self.transposed_seconds + ROUNDING

    def __str__(self) -> str:
        return (
            f"{self.array}: its {self.rows} rows of {self.width} values last {self.seconds:.1f} s "
            f"at {self.array.fps:g} fps"
        )

    def checked_entry(self) -> Entry:
        """Labels that go on to the video's end are cut where the array ends."""
        video, slack = self.video_seconds, _SLACK + 1 / self.array.fps
        if video is None:
            if self.labels_end > self.seconds + ROUNDING and self.labels_fit_transposed:
                raise SigndetError(
                    f"{self}, but a label ends at {self.labels_end:g} s. Check the rate, and that "
                    f"times are in seconds. Or is the array transposed? {_TRANSPOSED}"
                )
            return self.entry
        if abs(self.seconds - video) > slack:
            remedy = (
                f"Correct the rate: about {self.rows / video:.3g} would fit. For rows of a long "
                "sliding window, set features.offset."
            )
            if abs(self.transposed_seconds - video) <= slack:
                remedy = f"The array is transposed. {_TRANSPOSED}"
            raise SigndetError(f"{self}, but its video lasts {video:.1f} s. {remedy}")
        if self.labels_end > video + ROUNDING:
            return self.entry  # it is refused with the times that the user gave
        labels, end = self.entry.labels, self.seconds
        spans = (Span(min(one.start, end), min(one.end, end), one.label) for one in labels.spans)
        return replace(self.entry, labels=replace(labels, spans=tuple(spans)))


def check_arrays_together(timings: Sequence[ArrayTiming]) -> None:
    """Look for the mistakes that no single array shows."""
    missing = [(one.video_seconds - one.seconds, one) for one in timings if one.video_seconds]
    if not missing:
        _check_against_labels(timings)
    elif all(seconds > max(ROUNDING, 0.99 / one.array.fps) for seconds, one in missing):
        least = min(seconds for seconds, _ in missing)
        log.warning(
            "Every array is at least %.2f s shorter than its video. If its rows come from a "
            "sliding window, they lie about %.2f s early: add that to features.offset.",
            least,
            least / 2,
        )


def _check_against_labels(timings: Sequence[ArrayTiming]) -> None:
    first = timings[0]
    may_be_transposed = all(one.rows == first.rows and one.labels_fit_transposed for one in timings)
    if may_be_transposed and any(one.width != first.width for one in timings):
        raise SigndetError(
            f"{first}. All arrays have as many rows but differ in width, so they are transposed. "
            "Save them as frames x values, with array.T."
        )
    if all(map(_second_half_is_unannotated, timings)) and (
        sum(one.seconds for one in timings) >= _ENOUGH_SECONDS
    ):
        cause = "The arrays may be transposed, or" if may_be_transposed else "Perhaps"
        raise SigndetError(
            f"{first}, but its labels end at {first.labels_end:g} s, and no array has a label in "
            f"its second half. {cause} the rate is too low. Give frames x values at their own "
            "rate. If both are right, name the videos in the column 'video', or label the end of "
            "a recording as other. If only a part is annotated, add dataset.partial=true."
        )
    if may_be_transposed and first.rows > first.width:
        log.warning(
            "%s, but no label ends after %.1f s, which is its length if it is transposed. Check "
            "that the arrays are frames x values.",
            first,
            first.transposed_seconds,
        )


def _second_half_is_unannotated(timing: ArrayTiming) -> bool:
    labels = timing.entry.labels
    is_explained = labels.rest == "unlabelled" or any(math.isinf(s.end) for s in labels.spans)
    return not is_explained and timing.labels_end <= timing.seconds / 2 + ROUNDING
