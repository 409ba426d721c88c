"""Drawing training windows by kind and by person, so that long recordings do not prevail."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Recording
from signdet.datamodules.base import Piece

# Most clips are joined to others of their kind. A model that mostly saw unlike clips side by side
# would learn to ignore its context, and one that never did would blur every change.
_MIXED = 0.1


class KindSampler:
    """A person's share of a kind is the root of their time in it, times the kind's weight."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        recordings: Mapping[str, Recording],
        weights: Mapping[str, float],
    ) -> None:
        if unknown := weights.keys() - {one.columns.get("kind") for one in recordings.values()}:
            raise SigndetError(
                f"datamodule.kind_weights names {some(sorted(unknown))}, which no recording has in "
                "its column kind. Correct it or leave it out."
            )
        own = [recordings[piece.recording] for piece in pieces]
        people = [(one.columns.get("kind", ""), one.signer or one.id) for one in own]
        of_person: Counter[tuple[str, str]] = Counter()
        for person, piece in zip(people, pieces, strict=True):
            of_person[person] += piece.frames
        self._pieces, self._frames = pieces, np.array([piece.frames for piece in pieces])
        self._kinds = np.unique([kind for kind, _ in people], return_inverse=True)[1]
        self._shares = self._frames * [weights.get(p[0], 1) / of_person[p] ** 0.5 for p in people]

    def whole(self, random: np.random.Generator) -> list[Piece]:
        """As many pieces as there are."""
        chosen = self._choose(len(self._pieces), self._frames, random)
        return [self._pieces[index] for index in chosen]

    def windows(self, count: int, window: int, random: np.random.Generator) -> list[Piece]:
        """Pieces of at most a window that fill `count` windows, in the order to join them in."""
        lengths, chosen = np.minimum(self._frames, window), np.empty(0, dtype=int)
        while lengths[chosen].sum() < count * window:
            chosen = np.append(chosen, self._choose(count, lengths, random))
        chosen = chosen[: lengths[chosen].cumsum().searchsorted(count * window) + 1]
        places = self._kinds[chosen]
        mixed = random.random(len(chosen)) < _MIXED
        places[mixed] = random.permutation(places[mixed])
        chosen = chosen[places.argsort(kind="stable")]
        # A window that reaches beyond an end is moved in, so that the ends are not rare.
        starts = random.uniform(0, self._frames[chosen]) - lengths[chosen] / 2
        starts = starts.clip(0, (self._frames - lengths)[chosen]).round().astype(int)
        drawn = []
        for index, start in zip(chosen, starts.tolist(), strict=True):
            name, first, *_ = self._pieces[index]
            drawn.append(Piece(name, first + start, first + start + int(lengths[index])))
        return drawn

    def _choose(self, count: int, lengths: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Indices of pieces. Of each, `lengths` frames are taken when it is drawn."""
        chances = self._shares / lengths
        return random.choice(len(chances), count, p=chances / chances.sum())
