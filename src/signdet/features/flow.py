"""Landmark flow (Moryossef et al. 2020): each point's speed, in shoulder widths a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signdet.core.timeline import Stretch
from signdet.core.validation import FrameRate
from signdet.corpora.base import Media
from signdet.features.base import (
    LONGEST_STEP,
    Block,
    Clip,
    Extractor,
    Features,
    MaxJump,
    RunningScale,
    Scale,
    Survey,
    Visibility,
    point_choice,
)
from signdet.poses.base import PoseSource
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import layout_for, require_mediapipe
from signdet.poses.skeleton import SHOULDERS


@dataclass(frozen=True)
class Flow(Extractor):
    """A row holds a speed for each point and then, with `positions`, x and y for each point."""

    points: str | Sequence[str] = "common"
    positions: bool = False
    # Whether to store the poses too. The config passes the augmentation or the frame dropout here,
    # so any value counts by its truth.
    keep_points: object = False
    min_visibility: Visibility = 0.5
    max_jump: MaxJump = 0.3
    estimation_fps: FrameRate | None = None

    needs = "poses (or a video to estimate them from)"

    def __post_init__(self) -> None:
        point_choice(self.points)

    @property
    def name(self) -> str:
        name = "-".join(["flow", *point_choice(self.points)[:2]])
        return f"{name}-positions" if self.positions else name

    def settings(self) -> dict[str, Any]:
        """A setting that is switched off is left out."""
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

    def extract_from(self, source: PoseSource, stretches: Sequence[Stretch]) -> Features:
        survey = Survey.of(source, self.points, self.min_visibility)
        fps, length = survey.poses.fps, survey.poses.length
        blocks = self._blocks(survey)
        return Features(fps, length / fps, length, survey.names, blocks, survey.nobody)

    def values(self, clip: Clip) -> np.ndarray:
        """The features of poses that augmentation has changed."""
        return _flow(clip, clip if self.positions else None)

    def live(self, names: Sequence[str]) -> "LiveFlow":
        return LiveFlow(self, names)

    def _blocks(self, survey: Survey) -> Iterator[Block]:
        fps, first = survey.poses.fps, 0
        whole = Scale.of_recording(survey.shoulders, fps, self.max_jump)
        has_cuts = whole.shots[-1] > 0
        previous = np.full((1, len(survey.names), 2), np.nan, dtype=np.float32)
        for chunk in survey.poses.chunks(survey.names):
            # The first speed of a chunk needs the frame before it.
            frames = np.arange(first - 1, first + len(chunk)).clip(min=0)
            scale = whole.take(frames)
            clip = scale.normalise(np.concatenate([previous, chunk]), survey.names, fps)
            shoulders = scale.normalise(survey.shoulders[frames], SHOULDERS, fps)
            values, kept = _flow(clip, shoulders if self.positions else None), None
            if self.keep_points:
                kept = clip.stored()[1:] if has_cuts else clip.points[1:]
            yield Block(first, values[1:], kept)
            first, previous = first + len(chunk), chunk[-1:]


class LiveFlow:
    """A row for each frame of a stream, in the shoulder width so far."""

    def __init__(self, flow: Flow, names: Sequence[str]) -> None:
        self._positions, self._names = flow.positions, names
        self._scale, self._shot = RunningScale(flow.max_jump), 0
        self._previous = np.full((len(names), 2), np.nan, dtype=np.float32)

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        (width,), (shot,) = self._scale.update(shoulders[None], step)
        is_cut = shot != self._shot or step > LONGEST_STEP
        # Both frames get the newest width, so that a change of the width is no movement.
        scale = Scale(np.array([width, width]), np.array([0, is_cut]))
        clip = scale.normalise(np.stack([self._previous, points]), self._names, 1 / step)
        origin = scale.normalise(np.stack([shoulders, shoulders]), SHOULDERS, 1 / step)
        self._previous, self._shot = points, shot
        return _flow(clip, origin if self._positions else None)[1:], step


def _flow(clip: Clip, shoulders: Clip | None) -> np.ndarray:
    """Each point's speed. With `shoulders`, its x and y from their middle follow, or 0."""
    if shoulders is None:
        return clip.speeds()
    middle = np.mean([shoulders[name] for name in SHOULDERS], axis=0)
    positions = np.nan_to_num(clip.points - middle[:, None]).reshape(len(middle), -1)
    return np.concatenate([clip.speeds(), positions], axis=1)
