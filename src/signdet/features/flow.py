"""Landmark flow (Moryossef et al. 2020): each point's speed, in shoulder widths a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signdet.errors import SigndetError
from signdet.features.base import Block, Features
from signdet.formats.holistic import EstimatedPoses, require_mediapipe
from signdet.formats.media import Media
from signdet.formats.poses import Poses, PoseSource
from signdet.formats.skeleton import SHOULDERS, check_choice, select
from signdet.timeline import Stretch


def speeds(before: np.ndarray, after: np.ndarray, rate: float) -> np.ndarray:
    """The length of each point's step times `rate`; 0 where it is missing in either frame."""
    step = after - before
    step *= step
    return np.fmax(np.sqrt(step[..., 0] + step[..., 1]) * np.float32(rate), 0)


def relative_positions(points: np.ndarray, shoulders: np.ndarray) -> np.ndarray:
    """x and y of each point from the middle of the shoulders; 0 where that is not known."""
    relative = points - shoulders.mean(axis=-2, keepdims=True)
    relative[np.isnan(relative)] = 0
    return relative.reshape(*points.shape[:-2], -1)


def shoulder_width(poses: Poses) -> float:
    """The mean over the frames in which both shoulders were found."""
    total, count = 0.0, 0
    for pair in poses.chunks(select(SHOULDERS, poses.names, poses.origin)):
        widths = np.linalg.norm(pair[:, 0] - pair[:, 1], axis=1)
        total += float(np.nansum(widths, dtype=np.float64))
        count += int(np.count_nonzero(~np.isnan(widths)))
    if not total > 0:
        raise SigndetError(
            f"{poses.origin}: no frame shows a person with both shoulders, so movement has no "
            "scale. Use a recording that shows the upper body."
        )
    return total / count


@dataclass(frozen=True)
class Flow:
    """A row holds a speed for each point and then, with `positions`, x and y for each point."""

    points: str | Sequence[str] = "common"
    positions: bool = False
    keep_points: bool = False

    parallel = True
    needs = "poses (or a video to estimate them from)"

    def __post_init__(self) -> None:
        check_choice(self._choice)

    @property
    def _choice(self) -> list[str]:
        return list(self.points) if isinstance(self.points, list | tuple) else [str(self.points)]

    @property
    def name(self) -> str:
        return "-".join(["flow", *self._choice[:2], *["positions"] * self.positions])

    def settings(self) -> dict[str, Any]:
        return {
            "kind": "flow",
            "points": self._choice,
            "positions": self.positions,
            "keep_points": bool(self.keep_points),
        }

    def source(self, media: Media) -> PoseSource | None:
        if media.pose is None and media.video is not None:
            require_mediapipe()
            return EstimatedPoses(media.video.path, media.video.crop)
        return media.pose

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        source = self.source(media)
        if source is None:
            raise SigndetError(f"Landmark flow needs {self.needs}.")
        poses = source.open()
        width = shoulder_width(poses)
        names = select(self._choice, poses.names, poses.origin, poses.switched_off)
        blocks = self._blocks(poses, names, width)
        return Features(poses.fps, poses.length / poses.fps, poses.length, names, blocks)

    def _blocks(self, poses: Poses, names: Sequence[str], width: float) -> Iterator[Block]:
        first, previous = 0, np.full((1, len(names), 2), np.nan, dtype=np.float32)
        for chunk in poses.chunks([*names, *SHOULDERS]):
            chunk /= np.float32(width)
            points, shoulders = chunk[:, :-2], chunk[:, -2:]
            values = speeds(np.concatenate([previous, points[:-1]]), points, poses.fps)
            if self.positions:
                values = np.concatenate([values, relative_positions(points, shoulders)], axis=1)
            yield Block(first, values, points if self.keep_points else None)
            first, previous = first + len(points), points[-1:]
