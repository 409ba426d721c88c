"""What every extractor provides, and the poses in shoulder widths that pose features start from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch
from signdet.corpora.base import Media
from signdet.formats.arrays import ArrayFile
from signdet.formats.video import Video
from signdet.poses.base import Poses, PoseSource, shoulder_steps, shoulder_widths
from signdet.poses.skeleton import SHOULDERS, check_choice, select
from signdet.system.parts import Part

# MediaPipe's body points at or below it are missing.
Visibility = Annotated[float, Interval(ge=0, le=0.99)]
# A shoulder's longest step between two frames, in shoulder widths. A longer one is a cut.
MaxJump = Annotated[float, Interval(ge=0.01, le=100)] | None

LONGEST_STEP = 1.0  # seconds; across a longer gap, a change of place is no movement
_HAND_ROOTS = ("left_hand/0", "right_hand/0")
_USUAL_FPS = 25
_SHORTEST_SHOT = 1.0  # seconds; a shorter shot is measured by the whole recording's width
_MEMORY = 30.0  # seconds over which the running width follows a person who moves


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


def ranges_of(marked: np.ndarray, first: int = 0) -> list[tuple[int, int]]:
    """The runs of true values as (start, stop), where the first value has the number `first`."""
    edges = (first + np.flatnonzero(np.diff(np.r_[False, marked, False]))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def steps(places: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """The change from the frame before. It is 0 in the first frame of each shot."""
    changes = places - np.concatenate([places[:1], places[:-1]])
    changes[1:][shots[1:] != shots[:-1]] = 0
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
        start, end = self.points.take(before, axis=0), self.points.take(after, axis=0)
        points = start + share * (end - start)
        return Clip(points, self.names, self.fps, self.shots[nearest], self.frames[nearest])

    def __getitem__(self, name: str) -> np.ndarray:
        """One point, as frames x (x, y)."""
        if name not in self.names:
            raise SigndetError(f"The features lack the point {name}. Add it to features.points.")
        return self.points[:, self.names.index(name)]


def point_choice(points: str | Sequence[str]) -> list[str]:
    """The setting `points` as a checked list."""
    choice = list(points) if isinstance(points, list | tuple) else [str(points)]
    check_choice(choice)
    return choice


@dataclass(frozen=True)
class Survey:
    """What a first pass over a recording's poses finds, before any feature is computed."""

    poses: Poses
    names: tuple[str, ...]  # of the chosen points
    shoulders: np.ndarray  # frames x 2 x (x, y)
    nobody: tuple[tuple[int, int], ...]  # ranges of frames with neither a body nor a hand

    @classmethod
    def of(
        cls,
        source: PoseSource,
        points: str | Sequence[str],
        min_visibility: float,
        optional: Collection[str] = (),
    ) -> "Survey":
        """A point that is `optional` counts as missing if the skeleton lacks it."""
        poses = replace(source.open(), min_visibility=min_visibility)
        looked_at = select(SHOULDERS, poses.names, poses.origin)
        looked_at += tuple(n for n in poses.names if n.startswith("body/") or n in _HAND_ROOTS)
        pairs, marks = [], []
        for chunk in poses.chunks(looked_at):
            pairs.append(chunk[:, :2].copy())
            marks.append(np.isnan(chunk[..., 0]).all(axis=1))
        shoulders, empty = np.concatenate(pairs), np.concatenate(marks)
        if not empty.all() and not np.any(shoulder_widths(shoulders) > 0):
            raise SigndetError(
                f"{poses.origin}: no frame shows a person with both shoulders, so movement has no "
                "scale. Use a recording that shows the upper body."
            )
        layout, switched_off = (*poses.names, *optional), poses.switched_off.difference(optional)
        names = select(point_choice(points), layout, poses.origin, switched_off)
        return cls(poses, names, shoulders, tuple(ranges_of(empty)))


class Scale(NamedTuple):
    """The unit of distance in each frame. It is measured anew after each cut.

    `of_recording` takes the mean width of each whole shot. `RunningScale` uses only the past, as a
    stream must.
    """

    widths: np.ndarray  # for each frame, the shoulder width in pixels; NaN if it is unknown
    shots: np.ndarray  # for each frame, a number that goes up at each cut

    @classmethod
    def of_recording(cls, shoulders: np.ndarray, fps: float, max_jump: float | None) -> "Scale":
        widths, cuts = shoulder_widths(shoulders), np.zeros(len(shoulders), dtype=bool)
        known = ~np.isnan(widths)
        mean = widths[known].mean(dtype=np.float64) if known.any() else math.nan
        seen = np.flatnonzero(~np.isnan(shoulders).all(axis=(1, 2)))
        moved = shoulder_steps(shoulders[seen[:-1]], shoulders[seen[1:]])
        cuts[seen[1:]] = moved > mean * _longest_move(max_jump, 1 / fps)
        shots = cuts.cumsum()
        totals, counts = np.bincount(shots, np.nan_to_num(widths)), np.bincount(shots, known)
        measured = (counts >= _SHORTEST_SHOT * fps) & (totals > 0)
        means = np.where(measured, totals / np.maximum(counts, 1), mean)
        return cls(means.astype(np.float32)[shots], shots)

    def take(self, frames: np.ndarray) -> "Scale":
        return Scale(self.widths[frames], self.shots[frames])

    def normalise(self, points: np.ndarray, names: Sequence[str], fps: float) -> Clip:
        """From frames x points x (x, y) in pixels."""
        scaled = points / self.widths[:, None, None]
        return Clip(scaled, tuple(names), fps, self.shots, np.arange(len(points)))


class RunningScale:
    """The mean shoulder width so far. It starts anew with each shot."""

    def __init__(self, max_jump: float | None) -> None:
        self._max_jump, self._shot = max_jump, 0
        self._last_seen = np.full((1, 2, 2), np.nan, dtype=np.float32)
        self._sum = self._count = 0.0

    @property
    def _width(self) -> float:
        """NaN until this shot has shown both shoulders."""
        return self._sum / self._count if self._sum else math.nan

    def update(self, shoulders: np.ndarray, step: float) -> Scale:
        """The scale of the next frames, which are `step` seconds apart."""
        seen = fill_forward(self._last_seen, shoulders)
        self._last_seen = seen[-1:]
        moves = shoulder_steps(seen[:-1], shoulders).tolist()
        widths = np.hypot(*(shoulders[:, 0] - shoulders[:, 1]).T).tolist()
        longest = _longest_move(self._max_jump, min(step, LONGEST_STEP))
        decay, scales = math.exp(-step / _MEMORY), []
        for moved, width in zip(moves, widths, strict=True):
            if moved > longest * self._width:
                self._shot += 1
                self._sum = self._count = 0.0
            if width > 0:
                self._sum, self._count = self._sum * decay + width, self._count * decay + 1
            scales.append((self._width, self._shot))
        return Scale(*np.array(scales, dtype=np.float32).T)


def fill_forward(first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The row `first` and then `rows`, with each row of NaN replaced by the one before it."""
    rows = np.concatenate([first, rows])
    known = ~np.isnan(rows).reshape(len(rows), -1).all(axis=1)
    return rows[np.maximum.accumulate(np.where(known, np.arange(len(rows)), 0))]


def _longest_move(max_jump: float | None, seconds: float) -> float:
    """In shoulder widths. At a low frame rate, a person moves further between two frames."""
    return math.inf if max_jump is None else max_jump * max(1, _USUAL_FPS * seconds)
