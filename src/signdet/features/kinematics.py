"""Kinematics: where each point is and how it moves, at a fixed rate and from the past alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from signdet.core.errors import SetupError
from signdet.core.timeline import Stretch, frames_in, union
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
    Survey,
    Visibility,
    fill_forward,
    point_choice,
    steps,
)
from signdet.features.flow import Flow
from signdet.poses.base import Poses, PoseSource
from signdet.poses.estimation import EstimatedPoses
from signdet.poses.holistic import BODY
from signdet.poses.skeleton import HANDS, SHOULDERS

_FINGER_GAIN = 3  # brings a finger's distance from its wrist to the range of an arm's reach
_LONGEST_GAP = 10.0  # seconds; a longer pause of a stream is shortened to this
_PALM = (0, 5, 17)  # of a hand's 21 points: the wrist and the outer knuckles
_SMALLEST_HAND, _USUAL_HAND = 0.02, 0.3  # shoulder widths
_LOWERED = 1.1  # shoulder widths below the shoulders; a little above where estimation skips a hand
# The distances that tell handshapes apart: from the fingertips to the wrist and to the thumb's tip,
# between neighbours, and to the knuckles.
_SPANS = (
    *product((0, 4), (8, 12, 16, 20)),
    *((0, 4), (8, 12), (12, 16), (16, 20), (5, 4), (17, 4), (5, 8), (17, 20), (5, 17)),
)


@dataclass(frozen=True)
class Kinematics(Extractor):
    """A row has the left side and then the right. `values` says what a side has."""

    points: str | Sequence[str]
    fps: FrameRate
    symmetric: bool  # the right side is mirrored, so that both sides' values mean the same
    min_visibility: Visibility
    max_jump: MaxJump
    handshape: bool = False  # whether a hand is described apart from its size

    name = "kinematics"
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
            **({"handshape": True} if self.handshape else {}),
        }

    def source(self, media: Media) -> PoseSource | None:
        source = Flow(self.points, estimation_fps=self.fps).source(media)
        if self.handshape and isinstance(source, EstimatedPoses) and source.detail.layout != BODY:
            # Ten estimates a second are enough for 12.5 rows.
            detail = replace(source.detail, fps=0.8 * self.fps, sparing=True)
            return replace(source, detail=detail)
        return source

    def extract_from(self, source: PoseSource, stretches: Sequence[Stretch]) -> Features:
        survey = Survey.of(
            source, self.points, self.min_visibility, HANDS if self.handshape else ()
        )
        poses = survey.poses
        duration = poses.length / poses.fps
        length = max(1, frames_in(0, duration, self.fps)[1])
        nobody = union(frames_in(a / poses.fps, b / poses.fps, self.fps) for a, b in survey.nobody)
        if survey.nobody == ((0, poses.length),):  # also if it is shorter than half a row
            nobody = [(0, length)]
        blocks = self._blocks(poses, survey.names, length)
        return Features(self.fps, duration, length, survey.names, blocks, tuple(nobody), poses.fps)

    def values(self, clip: Clip) -> np.ndarray:
        """x, y, their velocities, speed and `found`, with the shoulders' middle as the origin."""
        if self.handshape:
            return self._with_handshape(clip)
        sides, fingers, wrists = _layout(clip.names)
        places = clip.points.swapaxes(1, 2).take(sides, axis=2)  # frames x (x, y) x side x point
        places[..., fingers] = _FINGER_GAIN * (places[..., fingers] - places[..., wrists])
        if self.symmetric:
            places[:, 0, 1] *= -1
        x, y = places.swapaxes(0, 1)
        dx, dy = steps(places, clip.shots).swapaxes(0, 1) * np.float32(clip.fps)
        # asinh leaves small values as they are, and keeps a tracker's glitch from drowning them.
        values = np.arcsinh(np.concatenate([x, y, dx, dy, np.sqrt(dx**2 + dy**2)], axis=-1))
        values[np.isnan(values)] = 0
        return np.concatenate([values, ~np.isnan(x)], axis=-1).reshape(len(values), -1)

    def _with_handshape(self, clip: Clip) -> np.ndarray:
        """The arm in shoulder widths, and the fingers from their wrist in the hand's own size."""
        sides, fingers, _ = _layout(clip.names)
        places = (clip.points[..., 0] + 1j * clip.points[..., 1])[:, sides]  # frames x side x point
        if self.symmetric:
            places[:, 1] = -places[:, 1].conj()
        of_hands = []
        if fingers:
            hand, palm, ends = _hand_layout(clip.names)
            # Whether a hand that hangs down has points depends on the estimator.
            is_lowered = places[..., palm].imag.min(axis=-1, keepdims=True) > _LOWERED
            places[is_lowered & hand] = complex(np.nan, np.nan)
            wrist, index, little = np.split(places[..., palm], 3, axis=-1)
            size = np.hypot(abs((index + little) / 2 - wrist), abs(index - little)) + _SMALLEST_HAND
            tips = (places[..., fingers] - wrist) * (1 / size)
            spans = abs(places[..., ends[0]] - places[..., ends[1]]) / size
            facing = ((index - wrist).conj() * (little - wrist)).imag / size**2
            changes = abs(steps(np.concatenate([tips, spans], axis=-1), clip.shots)) * clip.fps
            of_hands = [tips.real, tips.imag, 2 * spans - 1.4, 0.4 * changes, 4 * facing]
            of_hands.append(2 * np.log(size / _USUAL_HAND))
        arms = np.delete(places, fingers, axis=-1)
        velocities = steps(arms, clip.shots) * clip.fps
        apart = abs(arms + arms[:, ::-1].conj() if self.symmetric else arms - arms[:, ::-1])
        of_arms = [2 * arms.real - 1, 2 * arms.imag - 1, 2 * apart]
        of_arms += [velocities.real, velocities.imag, abs(velocities)]
        values = np.arcsinh(np.concatenate([*of_arms, *of_hands], axis=-1, dtype=np.float32))
        values[np.isnan(values)] = 0
        return np.concatenate([values, ~np.isnan(arms)], axis=-1).reshape(len(values), -1)

    def live(self, names: Sequence[str]) -> "LiveKinematics":
        return LiveKinematics(self, names)

    def _blocks(self, poses: Poses, names: Sequence[str], length: int) -> Iterator[Block]:
        live, first = self.live(names), 0
        for chunk in poses.chunks([*names, *SHOULDERS]):
            values, points = live.advance(chunk[:, :-2], chunk[:, -2:], 1 / poses.fps)
            if rows := min(len(values), length - first):
                yield Block(first, values[:rows], points[:rows])
            first += rows
        # The last frame of a slow source lasts for several rows.
        for row in range(first, length):
            yield Block(row, *live.advance(chunk[-1:, :-2], chunk[-1:, -2:], 1 / self.fps))


class LiveKinematics:
    """Resamples poses as they come. Files go through it too, so they give a stream's rows.

    Row i is the pose i / fps seconds after the first frame. It is complete once a frame at or
    after that time has come.
    """

    def __init__(self, features: Kinematics, names: Sequence[str]) -> None:
        self._values, self._fps, self._names = features.values, features.fps, names
        self._scale = RunningScale(features.max_jump)
        self._middle = np.full((1, 2), np.nan, dtype=np.float32)
        # The last frame and the last row, as `Clip.stored` gives them.
        self._frame = self._row = np.full((1, len(names), 3), np.nan, dtype=np.float32)
        self._wait: float | None = None  # seconds from the last frame to the next row

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        return self.advance(points[None], shoulders[None], step)[0], 1 / self._fps

    def advance(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take frames that are `step` seconds apart. Returns the new rows' values and poses."""
        step = min(step, _LONGEST_GAP)
        frames = np.concatenate([self._frame, self._normalised(points, shoulders, step)])
        wait, seconds = step if self._wait is None else self._wait, len(points) * step
        count = math.floor((seconds - wait + 1e-6) * self._fps) + 1
        places = np.minimum((wait + np.arange(count) / self._fps) / step, len(points))
        rows = self._clip(frames).at(places).stored()
        if step > LONGEST_STEP:  # too long a gap to interpolate
            rows[places.round(4) % 1 > 0, :, :2] = np.nan
        rows = np.concatenate([self._row, rows])  # the first velocity needs the row before it
        self._frame, self._row = frames[-1:], rows[-1:]
        self._wait = wait + count / self._fps - seconds
        return self._values(self._clip(rows))[1:], rows[1:]

    def _normalised(self, points: np.ndarray, shoulders: np.ndarray, step: float) -> np.ndarray:
        # While a hand hides a shoulder, the origin stays where it was.
        middles = fill_forward(self._middle, shoulders.mean(axis=1))[1:]
        self._middle = middles[-1:]
        scale = self._scale.update(shoulders, step)
        return scale.normalise(points - middles[:, None], self._names, 1 / step).stored()

    def _clip(self, stored: np.ndarray) -> Clip:
        return Clip.of(stored, self._names, self._fps, np.arange(len(stored)))


@cache
def _layout(names: tuple[str, ...]) -> tuple[np.ndarray, list[int], list[int]]:
    """The indices of each side's points, and within a side, those of the fingers and their wrist.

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


@cache
def _hand_layout(names: tuple[str, ...]) -> tuple[np.ndarray, list[int], np.ndarray]:
    """Within a side: which points are the hand's, the palm's indices, and the ends of the spans."""
    left = [name for name in names if "right" not in name]
    hand = {n: left.index(f"left_hand/{n}") for n in range(21) if f"left_hand/{n}" in left}
    if not hand.keys() >= set(_PALM):
        raise SetupError(
            "A hand's size is measured between its points 0, 5 and 17. Add them to "
            "features.points, or give features.handshape=false."
        )
    ends = [(hand[one], hand[other]) for one, other in _SPANS if one in hand and other in hand]
    return (
        np.isin(range(len(left)), list(hand.values())),
        [hand[n] for n in _PALM],
        np.array(ends).T,
    )
