"""From probabilities to stretches of signing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from signdet.core.timeline import Stretch
from signdet.evaluation.metrics import Decisions

_CANDIDATES = {
    "onset": (0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    "offset": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    "min_pause": (0.0, 0.1, 0.2, 0.4, 0.8, 1.6),
    "min_signing": (0.0, 0.1, 0.2, 0.4, 0.8),
}
_WORTH_A_CHANGE = 0.002  # of dev accuracy; smaller gains are noise


@dataclass(frozen=True)
class Segmenter:
    """Signing starts at `onset` and lasts while the probability is at least `offset`.

    Then pauses shorter than `min_pause` are closed, and signing shorter than `min_signing` is
    dropped. Both are in seconds.
    """

    onset: float = 0.6
    offset: float = 0.4
    min_pause: float = 0.2
    min_signing: float = 0.2

    def frames(self, probabilities: np.ndarray, fps: float) -> np.ndarray:
        """First frame and stop frame of each segment."""
        above = np.concatenate([[False], probabilities >= self.offset, [False]])
        starts, stops = np.flatnonzero(np.diff(above)).reshape(-1, 2).T
        onsets = np.append(np.flatnonzero(probabilities >= self.onset), len(probabilities))
        starts = onsets[np.searchsorted(onsets, starts)]
        starts, stops = starts[starts < stops], stops[starts < stops]
        if len(starts):
            apart = starts[1:] - stops[:-1] >= self.min_pause * fps - 1e-6
            starts, stops = starts[np.r_[True, apart]], stops[np.r_[apart, True]]
        return np.column_stack([starts, stops])[stops - starts >= self.min_signing * fps - 1e-6]

    def __call__(self, probabilities: np.ndarray, fps: float) -> list[Stretch]:
        return [(a / fps, b / fps) for a, b in self.frames(probabilities, fps).tolist()]


def choose_segmenter(dev: Sequence[Decisions]) -> Segmenter:
    """The settings that get most dev time right, changed one at a time from the defaults."""

    def correct(segmenter: Segmenter) -> float:
        seconds = 0.0
        for one in dev:
            edges = segmenter.frames(one.scores.probabilities, one.scores.fps).ravel()
            predicted = np.searchsorted(edges, one.index, side="right") % 2 == 1
            seconds += np.count_nonzero(predicted == one.signing) / one.scores.fps
        return seconds

    margin = _WORTH_A_CHANGE * sum(len(one.index) / one.scores.fps for one in dev)
    best = Segmenter()
    reached = correct(best)
    for name, values in _CANDIDATES.items():
        tries = [replace(best, **{name: value}) for value in values]
        scored = [(correct(one), one) for one in tries if one.offset <= one.onset]
        seconds, winner = max(scored, key=lambda pair: pair[0])
        if seconds > reached + margin:
            best, reached = winner, seconds
    return best
