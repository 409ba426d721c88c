"""Landmark flow (Moryossef et al. 2020): each point's speed, in shoulder widths a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch
from signdet.core.validation import FrameRate
from signdet.corpora.media import Media
from signdet.features.base import Block, Clip, Features
from signdet.features.shoulders import LONGEST_STEP, RunningScale, Shots
from signdet.poses.base import Poses, PoseSource
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import layout_for, require_mediapipe
from signdet.poses.skeleton import SHOULDERS, check_choice, select

# MediaPipe's body points at or below it are missing.
Visibility = Annotated[float, Interval(ge=0, le=0.99)]
# In shoulder widths a frame; a longer step starts a new shot.
MaxJump = Annotated[float, Interval(ge=0.01, le=100)] | None


def point_choice(points: str | Sequence[str]) -> list[str]:
    """The setting `points` as a checked list."""
    choice = list(points) if isinstance(points, list | tuple) else [str(points)]
    check_choice(choice)
    return choice


def speeds(before: np.ndarray, after: np.ndarray, rate: float) -> np.ndarray:
    """The length of each point's step times `rate`; 0 where it is missing in either frame.

    A point may have the number of its shot after x and y. A step into another shot is 0 too.
    """
    step = after - before
    step *= step
    values = np.fmax(np.sqrt(step[..., 0] + step[..., 1]) * np.float32(rate), 0)
    if step.shape[-1] == 3:
        values[step[..., 2] > 0] = 0
    return values


def relative_positions(points: np.ndarray, shoulders: np.ndarray) -> np.ndarray:
    """x and y of each point from the middle of the shoulders; 0 where that is not known."""
    relative = points - shoulders.mean(axis=-2, keepdims=True)
    relative[np.isnan(relative)] = 0
    return relative.reshape(*points.shape[:-2], -1)


@dataclass(frozen=True)
class Flow:
    """A row holds a speed for each point and then, with `positions`, x and y for each point."""

    points: str | Sequence[str] = "common"
    positions: bool = False
    keep_points: object = False  # anything true; the config passes the setting that needs them
    min_visibility: Visibility = 0.5
    max_jump: MaxJump = 0.3
    estimation_fps: FrameRate | None = None

    parallel = True
    needs = "poses (or a video to estimate them from)"

    def __post_init__(self) -> None:
        point_choice(self.points)

    @property
    def name(self) -> str:
        name = "-".join(["flow", *point_choice(self.points)[:2]])
        return f"{name}-positions" if self.positions else name

    def settings(self) -> dict[str, Any]:
        """Leaves out what is off, so that a run stored without a setting has it off."""
        settings = {
            "kind": "flow",
            "points": point_choice(self.points),
            "positions": self.positions,
            "keep_points": bool(self.keep_points),
        }
        if self.min_visibility > 0:
            settings["min_visibility"] = float(self.min_visibility)
        if self.max_jump is not None:
            settings["max_jump"] = float(self.max_jump)
        if self.estimation_fps is not None:
            settings["estimation_fps"] = float(self.estimation_fps)
        return settings

    def source(self, media: Media) -> PoseSource | None:
        if media.pose is None and media.video is not None:
            require_mediapipe()
            detail = Detail(layout_for(point_choice(self.points)), self.estimation_fps)
            return EstimatedPoses(media.video.path, media.video.crop, detail)
        return media.pose

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        source = self.source(media)
        if source is None:
            raise SigndetError(f"Landmark flow needs {self.needs}.")
        poses = replace(source.open(), min_visibility=self.min_visibility)
        shots = Shots.of(poses, self.max_jump)
        names = select(point_choice(self.points), poses.names, poses.origin, poses.switched_off)
        duration, blocks = poses.length / poses.fps, self._blocks(poses, names, shots)
        return Features(poses.fps, duration, poses.length, names, blocks, shots.nobody)

    def values(self, clip: Clip) -> np.ndarray:
        """The same features for points that augmentation has changed."""
        values = speeds(np.concatenate([clip.points[:1], clip.points[:-1]]), clip.points, clip.fps)
        values[1:][np.diff(clip.shots) != 0] = 0
        if not self.positions:
            return values
        shoulders = np.stack([clip[name] for name in SHOULDERS], axis=1)
        return np.concatenate([values, relative_positions(clip.points, shoulders)], axis=1)

    def live(self, names: Sequence[str]) -> "LiveFlow":
        return LiveFlow(self, len(names))

    def _blocks(self, poses: Poses, names: Sequence[str], shots: Shots) -> Iterator[Block]:
        first, previous = 0, None
        for chunk in poses.chunks([*names, *SHOULDERS]):
            shot = shots.numbers(first, first + len(chunk))[:, None, None]
            chunk /= shots.widths[shot]
            points, shoulders = chunk[:, :-2], chunk[:, -2:]
            kept = points
            if len(shots.starts) > 1:
                kept = np.dstack([points, np.broadcast_to(shot, points[..., :1].shape)])
                kept = kept.astype(np.float32)
            before = np.concatenate([kept[:1] if previous is None else previous, kept[:-1]])
            values = speeds(before, kept, poses.fps)
            if self.positions:
                values = np.concatenate([values, relative_positions(points, shoulders)], axis=1)
            yield Block(first, values, kept if self.keep_points else None)
            first, previous = first + len(kept), kept[-1:]


class LiveFlow:
    """A row for each frame, scaled by the shoulder width so far."""

    def __init__(self, flow: Flow, points: int) -> None:
        self._positions, self._scale = flow.positions, RunningScale(flow.max_jump)
        self._previous = np.full((points, 2), np.nan, dtype=np.float32)

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        shot = self._scale.shot
        self._scale.update(shoulders[None], step)
        width, follows = self._scale.width, shot == self._scale.shot and step <= LONGEST_STEP
        values = speeds(self._previous, points, 1 / (width * step) if follows else 0)
        if self._positions:
            values = np.concatenate([values, relative_positions(points / width, shoulders / width)])
        self._previous = points
        return values[None], step
