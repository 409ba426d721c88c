"""Poses from video: only the points and the rate that are needed, and each video only once."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.estimate_cache import cached_poses
from signdet.poses.holistic import BODY, SHOULDER_ROWS, Estimator
from signdet.poses.lookout import Look, Lookout, frames_between_looks, is_crowded, refuse_early
from signdet.poses.skeleton import HOLISTIC
from signdet.poses.video_parts import Frames

_LEAD_IN = 1.0  # seconds before a part, in which MediaPipe finds the person and settles
_KEPT = 0.9  # the weight of the past in MediaPipe's running mean of visibility
_CUT = 0.6  # shoulder widths; if a shoulder went further between two estimates, it jumped

# The points of one of several people, from a frame's number and its picture.
Framing = Callable[[Estimator, int, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Detail:
    layout: tuple[str, ...] = HOLISTIC
    fps: float | None = None  # at least so many frames a second are estimated; None takes all

    def step(self, fps: float) -> int:
        return max(1, math.floor(1.01 * fps / self.fps)) if self.fps else 1  # 29.97 counts as 30


@dataclass(frozen=True)
class EstimatedPoses:
    path: Path
    crop: Crop | None = None
    detail: Detail = field(default=Detail(), compare=False)  # follows from the features' settings

    def open(self) -> Poses:
        return estimate(Frames.of(Video(self.path, self.crop)), self.detail)


def estimate(frames: Frames, detail: Detail, framing: Framing | None = None) -> Poses:
    """Without a `framing`, of the whole picture. That is refused if it shows several people."""
    step = detail.step(frames.fps)
    look_step = step * math.ceil(frames_between_looks(frames) / step)
    work = partial(_estimate_part, frames, detail.layout, step, look_step, framing)

    def write(store: h5py.Dataset) -> bool:
        looks: list[Look] = []
        for first, points, own in frames.in_parts(work, "Estimating poses"):
            store[first : first + len(points)] = points
            refuse_early(frames, own, look_step)
            looks += own
        return is_crowded(frames, sorted(looks), look_step)

    return cached_poses(frames, detail.layout, [step, framing], write)


def _estimate_part(
    frames: Frames,
    layout: tuple[str, ...],
    step: int,
    look_step: int,
    framing: Framing | None,
    part: range,
) -> tuple[int, np.ndarray, list[Look]]:
    first = max(0, part.start - math.ceil(_LEAD_IN * frames.fps)) // step * step
    numbers = [min(n, frames.length - 1) for n in range(first, part.stop - 1 + step, step)]
    points = []
    with closing(Estimator(layout)) as estimator, closing(Lookout(estimator)) as lookout:
        for number, picture in frames.pictures(numbers):
            points.append(framing(estimator, number, picture) if framing else estimator(picture))
            if not framing and number in part and number % look_step == 0:
                lookout.look(number, picture, points[-1])
    estimated = with_visibility_of_every_frame(np.array(points), step)
    return part.start, interpolated(estimated, numbers, part), lookout.looks


def with_visibility_of_every_frame(points: np.ndarray, step: int) -> np.ndarray:
    """MediaPipe averages a point's visibility over the last pictures that it was shown.

    Shown only every `step`-th, it would take `step` times as long to notice a raised hand.
    """
    mended, seen = points.copy(), points.any(axis=(1, 2))
    for now in np.flatnonzero(seen[1:] & seen[:-1]) + 1 if step > 1 else ():
        before, after = points[now - 1 : now + 1, : len(BODY), 2]
        measured = (after - _KEPT * before) / (1 - _KEPT)
        lag = mended[now - 1, : len(BODY), 2] - measured
        mended[now, : len(BODY), 2] = np.clip(measured + _KEPT**step * lag, 0, 1)
    return mended


def interpolated(points: np.ndarray, numbers: Sequence[int], wanted: range) -> np.ndarray:
    """From the frames with these `numbers` to all wanted ones, on straight lines."""
    known, frames = np.array(numbers), np.array(wanted)
    before, after = known.searchsorted(frames, side="right") - 1, known.searchsorted(frames)
    share = (frames - known[before]) / np.maximum(known[after] - known[before], 1)
    start, end = points[before], points[after]
    shoulders, later = start[:, SHOULDER_ROWS, :2], end[:, SHOULDER_ROWS, :2]
    width = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)
    share[np.linalg.norm(later - shoulders, axis=-1).max(axis=1) > _CUT * width] = 0
    between = start + share.astype(np.float32)[:, None, None] * (end - start)
    between[~(start.any(axis=-1) & end.any(axis=-1))] = 0
    return between
