"""OpenPose's BODY_25 from any skeleton, for a detector that was trained on it.

The head and the arms have their usual names. The other points are named `body_25/...`, which asks
for OpenPose's own point where there is one, and else for a stand-in.

OpenPose leaves out legs that it cannot see, while MediaPipe guesses them, and their jitter misleads
the detector. So MediaPipe's legs are missing. So is a leg with a confidence of exactly 1, which
OpenPose does not give, but programs do that convert MediaPipe's points to its layout.
"""

from collections.abc import Collection, Sequence

import numpy as np

_MIDDLES = {
    "neck": ("body/left_shoulder", "body/right_shoulder"),
    "midhip": ("body/left_hip", "body/right_hip"),
}
_LEGS = ("knee", "ankle", "heel", "bigtoe", "smalltoe")


def body_25_name(name: str) -> str:
    point = name.removeprefix("body/")
    return f"body_25/{point}" if point in _MIDDLES or point.endswith(_LEGS) else name


def made_of(name: str, layout: Collection[str]) -> tuple[str, ...]:
    """The points of `layout` whose middle is the named point; none if it is always missing."""
    part, _, point = name.partition("/")
    if part != "body_25":
        return (name,)
    if "body/midhip" in layout:  # OpenPose's own
        return (f"body/{point}",)
    return _MIDDLES.get(point, ())


class Rows:
    """Where named points are in a layout, and how the stand-ins among them are made."""

    def __init__(self, names: Sequence[str], layout: Sequence[str]) -> None:
        sources = [[layout.index(point) for point in made_of(name, layout)] for name in names]
        self._middles = [number for number, own in enumerate(sources) if len(own) == 2]
        self._missing = [number for number, own in enumerate(sources) if not own]
        self._legs = [number for number, name in enumerate(names) if _is_leg(name)]
        # A row for each name, and then the second row of each middle.
        self.needed = [own[0] if own else 0 for own in sources]
        self.needed += [sources[number][1] for number in self._middles]

    def take(self, frame: np.ndarray) -> np.ndarray:
        return self.combine(frame.take(self.needed, axis=0))

    def combine(self, points: np.ndarray) -> np.ndarray:
        """From the `needed` rows of (x, y) or (x, y, confidence) to a row for each name."""
        if not (self._middles or self._legs):
            return points
        count = len(self.needed) - len(self._middles)
        named, second = np.split(points.astype(np.float32), [count], axis=-2)
        first = named[..., self._middles, :]
        middles = (first + second) / 2
        middles[..., 2:] = np.minimum(first, second)[..., 2:]
        middles[~first[..., :2].any(axis=-1) | ~second[..., :2].any(axis=-1), :2] = np.nan
        named[..., self._middles, :], named[..., self._missing, :2] = middles, np.nan
        legs = named[..., self._legs, :]
        legs[(legs[..., 2:] == 1).any(axis=-1), :2] = np.nan
        named[..., self._legs, :] = legs
        return named


def _is_leg(name: str) -> bool:
    return name.startswith("body_25/") and name.endswith(_LEGS)
