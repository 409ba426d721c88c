"""What every extractor provides, and the poses in shoulder widths that pose features start from."""

from abc import ABC, abstractmethod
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
    """Consecutive rows of features, from frame `first` on."""

    first: int
    values: np.ndarray
    points: np.ndarray | None = None  # the normalised poses, which augmentation needs


@dataclass(frozen=True)
class Features:
    """One recording's features. They are computed while `blocks` is consumed."""

    fps: float
    duration: float
    length: int
    points: tuple[str, ...]  # the skeleton points behind the columns, if any
    blocks: Iterator[Block]
    # Ranges of frames with nobody in the picture. Complete only once `blocks` is consumed.
    nobody: Sequence[tuple[int, int]] = ()
    source_fps: float | None = None  # the poses' own rate, if the rows are resampled


def ranges_of(marked: np.ndarray, first: int = 0) -> list[tuple[int, int]]:
    """The runs of true values as (start, stop), where the first value has the number `first`."""
    edges = (first + np.flatnonzero(np.diff(np.r_[False, marked, False]))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def steps(places: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """The change from the frame before. It is 0 in the first frame of each shot."""
    changes = np.diff(places, axis=0, prepend=places[:1])
    changes[1:][np.diff(shots) != 0] = 0
    return changes


@dataclass(frozen=True)
class Clip:
    """One person's points over a stretch of time, in shoulder widths."""

    points: np.ndarray  # frames x points x (x, y); NaN where a point is missing
    names: tuple[str, ...]  # such as body/left_wrist
    fps: float
    shots: np.ndarray  # a number for each frame, which changes at a cut or a change of person
    frames: np.ndarray  # for each frame, the frame of the recording that its label comes from

    @classmethod
    def of(cls, stored: np.ndarray, names: Sequence[str], fps: float, frames: np.ndarray) -> "Clip":
        """From `Block.points`: x and y, and the shot as a third value if there are several."""
        shots = stored[:, 0, 2] if stored.shape[-1] == 3 else np.zeros(len(stored), np.float32)
        return cls(stored[..., :2], tuple(names), fps, shots, frames)

    def stored(self) -> np.ndarray:
        """As `Block.points`: x, y and the shot."""
        shots = np.broadcast_to(self.shots[:, None, None], self.points[..., :1].shape)
        return np.concatenate([self.points, shots], axis=-1, dtype=np.float32)

    def speeds(self) -> np.ndarray:
        """Frames x points, in shoulder widths a second. A missing point has the speed 0."""
        squares = steps(self.points, self.shots) ** 2
        return np.fmax(np.sqrt(squares[..., 0] + squares[..., 1]) * np.float32(self.fps), 0)

    def take(self, frames: np.ndarray) -> "Clip":
        """Some of its frames, with their labels."""
        return Clip(
            self.points[frames], self.names, self.fps, self.shots[frames], self.frames[frames]
        )

    def at(self, frames: np.ndarray) -> "Clip":
        """Interpolated linearly at fractional frames. A point missing on either side is missing."""
        frames = frames.round(4)  # so that a whole number does not depend on the next frame
        before, after = np.floor(frames).astype(int), np.ceil(frames).astype(int)
        nearest = np.round(frames).astype(int)
        cuts = self.shots[before] != self.shots[after]  # do not interpolate across a cut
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
    """What `live(names)` returns, for the extractors that can follow a stream of poses."""

    def rows(
        self, points: np.ndarray, shoulders: np.ndarray, step: float
    ) -> tuple[np.ndarray, float]:
        """Take the next frame, `step` seconds after the last.

        Returns the rows that it completes, and how many seconds a row lasts.
        """


class Extractor(ABC):
    needs: str  # the part of a recording that it reads, in words for a message
    parallel = True  # False if one recording already keeps all cores busy

    @property
    def name(self) -> str:
        """The start of the name of the folder that its features are stored in."""
        return type(self).__name__

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Everything that decides the values, with the `kind` of extractor."""

    @abstractmethod
    def source(self, media: Media) -> PoseSource | Video | ArrayFile | None:
        """The part of a recording that it reads; None if the recording lacks it."""

    @abstractmethod
    def extract_from(self, source: Any, stretches: Sequence[Stretch]) -> Features:
        """The features of what `source` returned, for at least these stretches of time."""

    def extract(self, media: Media, stretches: Sequence[Stretch]) -> Features:
        if (source := self.source(media)) is None:
            raise SigndetError(f"These features need {self.needs}.")
        return self.extract_from(source, stretches)


def describe_features(part: Part, extractor: Extractor) -> dict[str, Any]:
    """All that decides the values. For a user's class, that includes its arguments and code."""
    if part.is_ours:
        return extractor.settings()
    own = {"kind": part.target, "arguments": dict(part.arguments), "code": part.code}
    return {**extractor.settings(), **own}


def features_part(features: Mapping[str, Any]) -> Part:
    """The extractor that `describe_features` described."""
    if "arguments" in features:
        return Part(features["kind"], features["arguments"], features["code"])
    return Part(features["kind"], {key: value for key, value in features.items() if key != "kind"})
