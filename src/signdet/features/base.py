"""What every kind of feature provides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch
from signdet.corpora.media import Media
from signdet.formats.arrays import ArrayFile
from signdet.formats.video import Video
from signdet.poses.base import PoseSource
from signdet.system.parts import Part


@dataclass(frozen=True)
class Block:
    """Consecutive rows, from frame `first` on."""

    first: int
    values: np.ndarray
    points: np.ndarray | None = None  # normalised positions, kept for augmentation


@dataclass(frozen=True)
class Features:
    """One recording's features. They are computed while `blocks` is consumed."""

    fps: float
    duration: float
    length: int
    points: tuple[str, ...]  # the skeleton points behind the columns, if any
    blocks: Iterator[Block]
    nobody: tuple[tuple[int, int], ...] = ()  # ranges of frames in which no person was found


@dataclass(frozen=True)
class Clip:
    """One person's points over a stretch of time, in shoulder widths."""

    points: np.ndarray  # frames x points x (x, y); NaN where a point is missing
    names: tuple[str, ...]  # such as body/left_wrist
    fps: float
    shots: np.ndarray  # a number for each frame, which changes at a cut or a change of person
    frames: np.ndarray  # for each frame, the one of the recording whose label it has

    @classmethod
    def of(cls, stored: np.ndarray, names: Sequence[str], fps: float, frames: np.ndarray) -> "Clip":
        """From `Block.points`, which may have the shot after x and y."""
        shots = stored[:, 0, 2] if stored.shape[-1] == 3 else np.zeros(len(stored), np.float32)
        return cls(stored[..., :2], tuple(names), fps, shots, frames)

    def stored(self) -> np.ndarray:
        """For `Block.points`."""
        shots = np.broadcast_to(self.shots[:, None, None], self.points[..., :1].shape)
        return np.concatenate([self.points, shots], axis=-1, dtype=np.float32)

    def take(self, frames: np.ndarray) -> "Clip":
        """Some of its frames, with their labels."""
        return Clip(
            self.points[frames], self.names, self.fps, self.shots[frames], self.frames[frames]
        )

    def at(self, frames: np.ndarray) -> "Clip":
        """At fractions of frames, on a straight line. A point missing at either end is missing."""
        frames = frames.round(4)  # so that a frame which is hit does not need its neighbour
        before, after = np.floor(frames).astype(int), np.ceil(frames).astype(int)
        nearest = np.round(frames).astype(int)
        cuts = self.shots[before] != self.shots[after]  # nobody moves from one shot into the next
        before[cuts] = after[cuts] = nearest[cuts]
        share = (frames % 1).astype(np.float32)[:, None, None]
        start = self.points[before]
        return replace(self.take(nearest), points=start + share * (self.points[after] - start))

    def __getitem__(self, name: str) -> np.ndarray:
        """One point, as frames x (x, y)."""
        if name not in self.names:
            raise SigndetError(f"The features lack the point {name}. Add it to features.points.")
        return self.points[:, self.names.index(name)]


class LiveFeatures(Protocol):
    """What an extractor's `live(names)` returns, if it can follow a stream of those points."""

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        """The rows that are due with a frame `step` seconds on, and the seconds of each."""


class Extractor(Protocol):
    @property
    def name(self) -> str:
        """Names the folder of its files."""

    @property
    def parallel(self) -> bool:
        """False if one recording already keeps all cores busy."""

    def settings(self) -> dict[str, Any]:
        """Everything that decides the values, with the `kind` of extractor."""

    def source(self, media: Media) -> PoseSource | Video | ArrayFile | None:
        """The part of a recording that it reads; None if the recording lacks it."""

    @property
    def needs(self) -> str:
        """That part in words."""

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        """Features for at least these stretches of time."""


def describe_features(part: Part, extractor: Extractor) -> dict[str, Any]:
    """What decides the values. A user's class may inherit `settings`, which then say too little."""
    if part.is_ours:
        return extractor.settings()
    own = {"kind": part.target, "arguments": dict(part.arguments), "code": part.code}
    return {**extractor.settings(), **own}


def features_part(features: Mapping[str, Any]) -> Part:
    """Back from `describe_features`."""
    if "arguments" in features:
        return Part(features["kind"], features["arguments"], features["code"])
    return Part(features["kind"], {key: value for key, value in features.items() if key != "kind"})
