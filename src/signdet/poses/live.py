"""Poses from the pictures of a live stream, which is refused for the same people as a file."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from signdet.core.errors import SigndetError
from signdet.formats.video import fit
from signdet.poses.base import VISIBLE, mark_missing
from signdet.poses.framing import SAMPLES_A_SECOND, Detection, box_of, slices
from signdet.poses.holistic import BODY, SHOULDER_ROWS, Estimator, PersonDetector, layout_for
from signdet.poses.skeleton import HOLISTIC
from signdet.poses.tracking import (
    MOVING,
    MOVING_REFUSAL,
    SAME_SIZE,
    SAME_SIZE_REFUSAL,
    STAYING,
    WRISTS_AND_FINGERS,
    Persistence,
    hands_moved,
)

_ARM_ROWS = [*SHOULDER_ROWS, *(BODY.index(name) for name in WRISTS_AND_FINGERS if name in BODY)]
_FEWEST_SAMPLES = 8  # a younger stream is judged as if it had these, so false alarms do not end it


class _Alarm:
    """Refuses the stream once something has been seen for long enough."""

    def __init__(self, limit: Persistence, refusal: str) -> None:
        self._limit, self._refusal = limit, refusal
        samples = round(limit.seconds * SAMPLES_A_SECOND)
        self._seen = deque([False] * _FEWEST_SAMPLES, maxlen=samples)
        self._samples = 0

    def add(self, seen: bool) -> None:
        self._seen.append(seen)
        self._samples += 1
        length = max(self._samples, _FEWEST_SAMPLES)
        if seen and self._limit.is_reached(np.flatnonzero(self._seen), length, SAMPLES_A_SECOND):
            raise SigndetError(f"The stream {self._refusal}. Crop the pictures to one of them.")


class LivePoses:
    """Gives Holistic's points, in the pixels of the first picture. Only `names` are estimated."""

    def __init__(self, first: np.ndarray, names: Sequence[str]) -> None:
        self._size = first.shape[1], first.shape[0]
        self._estimator, self._detector = Estimator(layout_for(names)), PersonDetector()
        self._rows = np.isin(HOLISTIC, self._estimator.layout)
        self._same_size = _Alarm(STAYING, SAME_SIZE_REFUSAL)
        self._moving = _Alarm(MOVING, MOVING_REFUSAL)
        self._arms: list[np.ndarray] = []  # of the smaller people in the last sample
        self._sampled_at = -math.inf

    def __call__(self, picture: np.ndarray, time: float) -> np.ndarray:
        picture = fit(picture, self._size)
        points = self._estimator(picture)
        if time - self._sampled_at >= 1 / SAMPLES_A_SECOND and points.any():
            self._sampled_at = time
            self._check_others(picture, nose=points[0])
        holistic = np.zeros((len(HOLISTIC), 3), dtype=np.float32)
        holistic[self._rows] = points
        return holistic

    def _check_others(self, picture: np.ndarray, nose: np.ndarray) -> None:
        heads = sorted(self._detector(picture), key=lambda head: math.dist(head[:2], nose[:2]))
        self._same_size.add(any(head.size > SAME_SIZE * heads[0].size for head in heads[1:]))
        others = sorted(Detection.of(head, picture) for head in heads[1:])
        before, self._arms = self._arms, [self._arms_of(one, others, picture) for one in others]
        pairs = zip(before, self._arms, strict=True) if len(before) == len(others) else ()
        self._moving.add(
            any(hands_moved(old[None], new[None], math.dist(*new[:2]))[0] for old, new in pairs)
        )

    def _arms_of(
        self, person: Detection, people: Sequence[Detection], picture: np.ndarray
    ) -> np.ndarray:
        box = box_of(person, (other for other in people if other is not person), self._size)
        points = self._detector.bodies(picture[slices(box)])[_ARM_ROWS]
        return mark_missing(points, points[:, 2] > VISIBLE)
