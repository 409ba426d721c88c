"""Augmentation of training poses: `augment(clip, random)` returns a changed clip."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.validation import Share
from signdet.features.base import Clip
from signdet.poses.skeleton import SHOULDERS

Spread = Annotated[float, Interval(ge=0, le=0.9)]
# OpenPose's face points: the ranges whose order a mirror reverses, and the eyes' pairs.
_FACE_ARCS = ((0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67), (68, 69))
_FACE_EYES = {36: 45, 37: 44, 38: 43, 39: 42, 40: 47, 41: 46}
_EDGE = (0.5, 1.4)  # the picture's lower edge, in shoulder widths below the shoulders
_ALWAYS_SHOWN = 0.4  # the highest share of the points, so that the label still holds
_MOST_FLICKER = 0.4  # the largest share of the frames in which a flickering hand is lost


@dataclass(frozen=True)
class PoseAugmentation:
    mirror: Share  # the chance of a mirror image
    rotate: Annotated[float, Interval(ge=0, le=180)]  # degrees either way
    scale: Spread  # width and height each change by up to this share
    tempo: Spread  # the speed changes by up to this share
    drop_hand: Share  # the chance that one hand is missing throughout
    shift: Spread = 0  # the standard deviation of the whole person's place, in shoulder widths
    cut_off: Share = 0  # the chance that the picture's edge hides the lower points
    flicker: Share = 0  # the chance that the hands are lost again and again
    drop_arm: Share = 0  # the chance that the lower arm of the two is missing, with its hand
    drop_hands: Share = 0  # the chance that both hands are missing throughout

    def __call__(self, clip: Clip, random: np.random.Generator) -> Clip:
        clip = at_tempo(clip, 1 + random.uniform(-self.tempo, self.tempo))
        angle = np.radians(random.uniform(-self.rotate, self.rotate))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        matrix = np.diag(1 + random.uniform(-self.scale, self.scale, 2)) @ turn
        points = clip.points
        # Also for a clip that is not mirrored, so that unfit points are refused at the first one.
        order = _mirrored_order(clip.names) if self.mirror else None
        if random.random() < self.mirror:
            points, matrix = points[:, order], np.diag([-1, 1]) @ matrix
        points = (points.reshape(-1, 2) @ matrix.astype(np.float32)).reshape(points.shape)
        if random.random() < self.drop_hand:
            points[:, random.choice(_sides(clip.names, "_hand/"))] = np.nan
        if self.shift:
            points += random.normal(0, self.shift, 2).astype(np.float32)
        self._lose_points(points, clip.names, random)
        return replace(clip, points=points)

    def _lose_points(
        self, points: np.ndarray, names: tuple[str, ...], random: np.random.Generator
    ) -> None:
        """As an estimator loses them in ordinary video. A chance of 0 draws no number."""
        hands = _sides(names, "_hand/")
        if self.cut_off and random.random() < self.cut_off:
            points[_below_edge(points[..., 1], names, random.uniform(*_EDGE))] = np.nan
        if self.flicker and random.random() < self.flicker:
            length, share = random.integers(1, 5), random.uniform(0, _MOST_FLICKER)
            lost = random.random((len(points) // length + 1, 2)) < share
            points[lost.repeat(length, axis=0)[: len(points)] @ hands] = np.nan
        if self.drop_arm and random.random() < self.drop_arm:
            heights = np.nan_to_num(points[..., 1], nan=np.fmax.reduce(points[..., 1], axis=None))
            points[:, max(_sides(names, "_"), key=lambda arm: heights[:, arm].sum())] = np.nan
        if self.drop_hands and random.random() < self.drop_hands:
            points[:, hands.any(axis=0)] = np.nan


def _below_edge(heights: np.ndarray, names: tuple[str, ...], edge: float) -> np.ndarray:
    """The points that the picture's edge hides. A hand goes whole, once its middle is below it."""
    if SHOULDERS[0] in names:  # kinematics lack them, but are measured from them already
        heights = heights - heights[:, [names.index(SHOULDERS[0])]]
    heights = heights.copy()
    for hand in filter(np.any, _sides(names, "_hand/")):
        heights[:, hand] = heights[:, hand].mean(axis=1, keepdims=True)
    found = heights[~np.isnan(heights)]
    return heights > max(edge, np.quantile(found, _ALWAYS_SHOWN) if found.size else edge)


@cache
def _sides(names: tuple[str, ...], ending: str) -> np.ndarray:
    """For left and right, whether each point's name has that word followed by `ending`."""
    return np.array([[side + ending in name for name in names] for side in ("left", "right")])


def at_tempo(clip: Clip, tempo: float) -> Clip:
    """The same movement, `tempo` times as fast, at the same frame rate."""
    return clip.at(np.arange(0, len(clip.points) - 1 + 1e-9, tempo))


@cache
def _mirrored_order(names: tuple[str, ...]) -> list[int]:
    """For each point, the one that takes its place in a mirror."""
    for name in names:
        if _counterpart(name) not in names or name.startswith("face_mesh/"):
            raise SigndetError(
                f"The point {name} has no counterpart among features.points to swap with in a "
                "mirror. Set augment.mirror=0, or choose both sides."
            )
    return [names.index(_counterpart(name)) for name in names]


def _counterpart(name: str) -> str:
    if not name.startswith("face/"):
        return re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", name)
    number, eyes = int(name[5:]), _FACE_EYES | {b: a for a, b in _FACE_EYES.items()}
    arcs = (first + last - number for first, last in _FACE_ARCS if first <= number <= last)
    return f"face/{next(arcs, eyes.get(number, number))}"
