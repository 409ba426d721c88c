"""A small choice of groups that includes one from each of many sets, by local search."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

_MOST_STEPS = 10_000


def hitting_set(
    sets: Sequence[Sequence[int]], sizes: np.ndarray, start: np.ndarray, most: float
) -> np.ndarray:
    """Which groups to take: near `start`, and of size `most` or less, or else the least found.

    A set that stays missed gains weight, which leads the search out of its dead ends.
    """
    ends = np.cumsum([0, *map(len, sets)])
    members = csr_array((np.ones(ends[-1]), np.concatenate(sets), ends), (len(sets), len(sizes)))
    sets_of, sizes = members.T.tocsr(), np.maximum(sizes, 1e-12)
    random = np.random.RandomState(0)
    taken, best = start.copy(), np.ones(len(sizes), bool)
    weights, last = np.ones(len(sets)), 0
    for step in range(_MOST_STEPS + 2 * len(sizes)):
        hits = members @ taken
        missed = np.flatnonzero(hits == 0)
        if not missed.size and sizes[taken].sum() < sizes[best].sum():
            best = taken.copy()
            if sizes[best].sum() <= most:
                break
        if not missed.size or sizes[taken].sum() >= sizes[best].sum():
            loss = np.where(taken, sets_of @ (weights * (hits == 1)) / sizes, np.inf)
            loss[last] = np.inf if step else loss[last]  # or it would undo the last step
            last = int(np.argmin(loss))
            taken[last] = False
        else:
            weights[missed] += 1
            gain = sets_of @ (weights * (hits == 0)) / sizes
            last = max(sets[random.choice(missed)], key=lambda group: (group != last, gain[group]))
            taken[last] = True
    return best
