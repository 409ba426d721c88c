"""Kinematics: where each point is and how it moves, at a fixed rate and from the past alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from signdet.core.errors import SetupError, SigndetError
from signdet.core.timeline import Stretch, frames_in, union
from signdet.core.validation import FrameRate
from signdet.corpora.media import Media
from signdet.features.base import Block, Clip, Features
from signdet.features.flow import Flow, MaxJump, Visibility, point_choice
from signdet.features.shoulders import Resampler, Shots
from signdet.poses.base import Poses, PoseSource
from signdet.poses.skeleton import SHOULDERS, select

_FINGER_GAIN = 3  # brings a finger's distance from its wrist to the range of an arm's reach


@dataclass(frozen=True)
class Kinematics:
    """A row has the left side and then the right: x, y, their velocities, speed and `found`."""

    points: str | Sequence[str]
    fps: FrameRate
    symmetric: bool  # the right side is mirrored, so that both sides' values mean the same
    min_visibility: Visibility
    max_jump: MaxJump

    name = "kinematics"
    parallel = True
    needs = Flow.needs

    def __post_init__(self) -> None:
        point_choice(self.points)

    def settings(self) -> dict[str, Any]:
        return {
            "kind": "kinematics",
            "points": point_choice(self.points),
            "fps": float(self.fps),
            "symmetric": self.symmetric,
            "min_visibility": float(self.min_visibility),
            "max_jump": self.max_jump and float(self.max_jump),
        }

    def source(self, media: Media) -> PoseSource | None:
        return Flow(self.points, estimation_fps=self.fps).source(media)

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        source = self.source(media)
        if source is None:
            raise SigndetError(f"Kinematics need {self.needs}.")
        poses = replace(source.open(), min_visibility=self.min_visibility)
        names = select(point_choice(self.points), poses.names, poses.origin, poses.switched_off)
        duration = poses.length / poses.fps
        length = max(1, frames_in(0, duration, self.fps)[1])
        nobody = (
            frames_in(first / poses.fps, stop / poses.fps, self.fps)
            for first, stop in Shots.of(poses, None).nobody
        )
        blocks = self._blocks(poses, names, length)
        return Features(self.fps, duration, length, names, blocks, tuple(union(nobody)))

    def values(self, clip: Clip) -> np.ndarray:
        """From points that are measured from the middle of the shoulders."""
        sides, fingers, wrists = _layout(clip.names)
        places = clip.points.transpose(2, 0, 1).take(sides, axis=2)  # (x, y) x frames x side x n
        places[..., fingers] = _FINGER_GAIN * (places[..., fingers] - places[..., wrists])
        if self.symmetric:
            places[0, :, 1] *= -1
        velocities = np.diff(places, axis=1, prepend=places[:, :1]) * np.float32(clip.fps)
        velocities[:, 1:][:, np.diff(clip.shots) != 0] = 0
        speeds = np.sqrt(velocities[0] ** 2 + velocities[1] ** 2)
        # asinh keeps small movements as they are, and a tracker's glitch from drowning them.
        values = np.arcsinh(np.concatenate([*places, *velocities, speeds], axis=-1))
        values[np.isnan(values)] = 0
        return np.concatenate([values, ~np.isnan(places[0])], axis=-1).reshape(len(values), -1)

    def live(self, names: Sequence[str]) -> "LiveKinematics":
        return LiveKinematics(self, names)

    def _blocks(self, poses: Poses, names: Sequence[str], length: int) -> Iterator[Block]:
        live, first = self.live(names), 0
        for chunk in poses.chunks([*names, *SHOULDERS]):
            clip, values = live.advance(chunk[:, :-2], chunk[:, -2:], 1 / poses.fps)
            if rows := min(len(values), length - first):
                yield Block(first, values[:rows], clip.stored()[:rows])
            first += rows
        # The last frame of a slow source lasts for several rows.
        for row in range(first, length):
            clip, values = live.advance(chunk[-1:, :-2], chunk[-1:, -2:], 1 / self.fps)
            yield Block(row, values, clip.stored())


class LiveKinematics:
    """Files go through it as streams do, so both give the same rows."""

    def __init__(self, features: Kinematics, names: Sequence[str]) -> None:
        self._values, self._fps = features.values, features.fps
        self._resampler = Resampler(names, features.fps, features.max_jump)

    def advance(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[Clip, np.ndarray]:
        clip = self._resampler.advance(points, shoulders, step)
        return clip.take(np.arange(1, len(clip.points))), self._values(clip)[1:]

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        return self.advance(points[None], shoulders[None], step)[1], 1 / self._fps


@cache
def _layout(names: tuple[str, ...]) -> tuple[np.ndarray, list[int], list[int]]:
    """The numbers of each side's points; and within a side, those of the fingers and their wrist.

    A point in the middle, such as the nose, belongs to both sides.
    """
    left = [name for name in names if "right" not in name]
    right = [name.replace("left", "right") for name in left]
    fingers = [n for n, name in enumerate(left) if "_hand/" in name and name != "left_hand/0"]
    if (
        {*left, *right} != set(names)
        or any(name.startswith("face") for name in names)
        or (fingers and "left_hand/0" not in left)
    ):
        raise SetupError(
            "Kinematics take points of the body and the hands, the same on both sides, and fingers "
            "only with their wrist, which is point 0 of the hand. Change features.points."
        )
    sides = np.array([[names.index(name) for name in side] for side in (left, right)])
    return sides, fingers, [left.index("left_hand/0") for _ in fingers]
