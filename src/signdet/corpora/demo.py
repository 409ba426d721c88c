"""A synthetic corpus of moving skeletons, in which the leak is known because we put it there.

Hands move more while signing than in pauses, but the two overlap. On top of that each signer has
habits: how far each arm and finger moves when they sign, and when they fidget. A model that has
seen a signer can learn those habits. `signer_effect` scales them; at 0 everybody is alike.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS, MAX_SECONDS
from signdet.core.recordings import Span
from signdet.core.validation import Count, Natural
from signdet.corpora.base import Catalogue, Corpus, Entry, Media, Provenance
from signdet.formats.labels import Labels
from signdet.poses.base import Poses
from signdet.poses.skeleton import ARMS, COMMON, OPENPOSE, SHOULDERS
from signdet.system.cache import FileCache

_SKELETONS = {"common": COMMON, "openpose": OPENPOSE}
_BOUT_SECONDS = (1.0, 3.0)
_REACH = np.array([0.03, 0.08])  # in shoulder widths: pausing, signing
_BOUT_SPREAD, _HABIT_SPREAD, _LEVEL_SPREAD = 0.4, 0.5, 0.4  # of the logarithm of the reach
_JITTER = 0.001
_LIMBS = 12  # two arms and ten fingers


def _limb(name: str) -> int:
    """The arm or finger that a point moves with; `_LIMBS` for one that stays still."""
    part, _, point = name.partition("/")
    side = 6 if "right" in name else 0
    if part.endswith("_hand"):
        return side + (int(point) + 3) // 4
    return side if name in ARMS and name not in SHOULDERS else _LIMBS


@dataclass(frozen=True)
class DemoPoses:
    seed: int
    signer: int
    take: int
    signer_effect: float
    seconds: float
    fps: float
    skeleton: str

    path = None

    def _random(self, *purpose: int) -> np.random.RandomState:
        return np.random.RandomState([self.seed, self.signer, *purpose])

    def _bouts(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame at which each bout ends, and whether it is signing."""
        random = self._random(1, self.take)
        lengths = random.uniform(*_BOUT_SECONDS, int(self.seconds / _BOUT_SECONDS[0]) + 1)
        ends = np.minimum(np.cumsum(lengths), self.seconds)
        signing = (np.arange(len(ends)) + random.randint(2)) % 2
        return np.round(ends * self.fps).astype(int), signing

    def spans(self) -> tuple[Span, ...]:
        ends, signing = self._bouts()
        bouts = zip([0, *ends[:-1].tolist()], ends.tolist(), signing, strict=True)
        return tuple(
            Span(start / self.fps, end / self.fps, "signing" if signs else "other")
            for start, end, signs in bouts
            if start < end
        )

    def open(self) -> Poses:
        names, (ends, signing) = _SKELETONS[self.skeleton], self._bouts()
        own, random = self._random(0), self._random(2, self.take)
        habits = own.normal(0, _HABIT_SPREAD, (2, _LIMBS)) + own.normal(0, _LEVEL_SPREAD, (2, 1))
        vigour = random.normal(0, _BOUT_SPREAD, (len(ends), 1))
        reach = _REACH[signing, None] * np.exp(vigour + self.signer_effect * habits[signing])
        bout = np.searchsorted(ends, np.arange(ends[-1]), side="right")
        # Each limb turns in a circle. Its radius eases from one bout's reach to the next.
        radius = (reach[bout] + reach[np.r_[bout[0], bout[:-1]]]) / 2
        turns = np.cumsum(random.uniform(1.5, 2.5, (len(ends), _LIMBS))[bout], axis=0) / self.fps
        circle = radius[..., None] * np.stack([f(2 * np.pi * turns) for f in (np.cos, np.sin)], -1)
        motion = np.concatenate([circle, np.zeros((len(bout), 1, 2))], axis=1).astype(np.float32)
        limbs = np.array([_limb(name) for name in names])
        rest = np.array([_rest(name) for name in names], dtype=np.float32)
        zoom = random.uniform(100, 300)

        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            jitter = np.random.default_rng([self.seed, self.signer, self.take, first]).random(
                (stop - first, len(names), 2), dtype=np.float32
            )
            points = rest + motion[first:stop, limbs] + _JITTER * jitter
            return points.take(columns, axis=1) * np.float32(zoom)

        return Poses(f"demo signer {self.signer}", names, self.fps, len(bout), read)


def _rest(name: str) -> tuple[float, float]:
    """Where a point rests, in shoulder widths from the picture's corner."""
    side = 0.5 if "left" in name else -0.5 if "right" in name else 0.0
    heights = {"shoulder": 1.0, "elbow": 1.7, "wrist": 2.0, "hand": 2.1}
    return 2 + side, next((y for joint, y in heights.items() if joint in name), 0.5)


@dataclass(frozen=True, kw_only=True)
class DemoCorpus(Corpus):
    """`regulars` are signers with `takes` recordings each, and `visitors` have one."""

    regulars: Natural
    takes: Count
    visitors: Natural
    seconds: Annotated[float, Interval(ge=1, le=MAX_SECONDS)] = 20
    fps: Annotated[float, Interval(ge=1, le=MAX_FPS)] = 25
    skeleton: Literal["common", "openpose"]
    signer_effect: Annotated[float, Interval(ge=0, le=10)] = 1
    seed: Natural

    def has_sources(self) -> bool:
        return True

    def identity(self) -> dict[str, Any]:
        return {k: v for k, v in asdict(self).items() if k not in Corpus.__dataclass_fields__}

    def scan(self, cache: FileCache) -> Catalogue:
        if self.root is not None:
            raise SigndetError(
                f"dataset.root is {self.root}, but the demo corpus is generated and reads no "
                "files. Add dataset=custom, dgs or siw."
            )
        catalogue = Catalogue(Provenance("generated", synthetic=True))
        for signer in range(self.regulars + self.visitors):
            for take in range(self.takes if signer < self.regulars else 1):
                poses = DemoPoses(
                    self.seed,
                    signer,
                    take,
                    self.signer_effect,
                    self.seconds,
                    self.fps,
                    self.skeleton,
                )
                person = f"synthetic-{signer:03}"
                name = f"{person}-{take}"
                labels = Labels(poses.spans(), name)
                catalogue.entries.append(Entry(name, person, labels, Media(poses), name))
        return catalogue
