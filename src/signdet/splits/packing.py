"""An exact search for the bins that come nearest to their shares.

It is plain arithmetic, where a solver would break ties differently from one version to the next:
a training split must stay the same for its seed.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

CLOSE_ENOUGH = 2e-4  # of a total; stopping here leaves the seed its say
_FINEST = 1e-6
_MOST_NODES = 50_000  # of one search; tables with a dozen groups need far fewer


def worst_miss(sizes: np.ndarray, bins: np.ndarray, shares: Sequence[float]) -> float:
    """`sizes` add up to 1."""
    return float(np.abs(np.bincount(bins, sizes, len(shares)) - shares).max())


def nearest_packing(sizes: np.ndarray, bins: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """`bins` itself, unless it misses a share and whole groups can come nearer."""
    impossible = 0.0  # a miss that no packing gets under
    while (miss := worst_miss(sizes, bins, shares)) > CLOSE_ENOUGH:
        if (nearer := _within(miss - _FINEST, sizes, bins, shares)) is None:
            break
        # Small gains could go on for long, so every other search aims far.
        aim = (impossible + miss) / 2 if impossible else CLOSE_ENOUGH
        if (far := _within(aim, sizes, bins, shares)) is None:
            impossible = aim
        bins = nearer if far is None else far
        if miss - impossible < 2 * _FINEST:
            break
    return bins


def _within(
    slack: float, sizes: np.ndarray, start: np.ndarray, shares: Sequence[float]
) -> np.ndarray | None:
    """Depth first, from the largest group down. Each tries its bin of `start` first."""
    order = np.argsort(-sizes, kind="stable")
    # Whole numbers, so that equal loads are found equal.
    weights = [round(size * 1e12) for size in sizes[order].tolist()]
    totals, preferred = [0, *accumulate(weights)], start[order].tolist()
    count, margin = len(weights), round(slack * 1e12)
    seen: set[tuple[object, ...]] = set()

    def can_finish(placed: int, rooms: Sequence[int], used: Sequence[bool]) -> bool:
        """Whether enough is left for all bins, in size and in number of groups."""
        fewest = most = owed = 0
        for room, has_group in zip(rooms, used, strict=True):
            lacking = max(room - margin, 0)
            least = bisect_left(totals, totals[placed] + lacking, placed) - placed
            least = least if has_group else max(least, 1)
            utmost = count - bisect_left(totals, totals[-1] - room - margin, placed)
            if least > utmost:
                return False
            fewest, most, owed = fewest + least, most + utmost, owed + lacking
        return fewest <= count - placed <= most and owed <= totals[-1] - totals[placed]

    path = [0] * count
    stack = [(0, 0, tuple(round(share * 1e12) for share in shares), (False,) * len(shares))]
    while stack and len(seen) < _MOST_NODES + count:
        placed, last, rooms, used = stack.pop()
        state = (placed, *sorted(zip(rooms, used, strict=True)))
        if state in seen or not can_finish(placed, rooms, used):
            continue
        seen.add(state)
        if placed:
            path[placed - 1] = last
        if placed == count:
            return np.array(path)[np.argsort(order)]
        for b in sorted(range(len(rooms)), key=lambda b: (b == preferred[placed], rooms[b])):
            filled = (*rooms[:b], rooms[b] - weights[placed], *rooms[b + 1 :])
            stack.append((placed + 1, b, filled, (*used[:b], True, *used[b + 1 :])))
    return None
