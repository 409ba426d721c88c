"""Dealing whole groups into bins so that every bin gets its share of everything that counts."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from math import inf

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


REACHED = 0.01  # a bin has reached its share when it is within a point
_MOST_STEPS, _PATIENCE, _TRIES = 3000, 12, 512


def balance(
    sizes: np.ndarray, people: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """A bin for each group. No bin stays empty, given at least as many groups as bins.

    For each group, `sizes` has its time, `people` its number of signers and `strata` its time in
    each class. Time matters most. The caller sorts the groups, so that row order has no say.
    """
    totals = strata.sum(axis=0)
    strata, totals = strata[:, totals > 0], totals[totals > 0]
    # A stratum weighs by its size, but a small one is not allowed to vanish.
    weights = 0.5 * np.sqrt(totals / totals.sum()) if len(totals) > 1 else np.zeros(len(totals))
    measures = np.column_stack([sizes, people, strata]).astype(float)
    scale = np.array([1.0, 0.2, *weights])
    measures *= scale / np.maximum(measures.sum(axis=0), 1e-12)

    # NumPy keeps this generator's stream fixed, so a seed means one split in every version.
    random = np.random.RandomState(seed)
    time = measures[:, 0]
    bins = _improve(measures, _deal(time, np.asarray(shares), random), shares, random, inf)
    if worst_miss(time, bins, shares) <= REACHED + 1e-9:
        return bins
    # Single moves and swaps can get stuck, as when one signer has half of the time.
    packed = nearest_packing(time, bins, shares)
    if packed is bins:
        return bins
    slack = max(worst_miss(time, packed, shares), CLOSE_ENOUGH) + 1e-9
    return _improve(measures, packed, shares, random, slack)


def _improve(
    measures: np.ndarray,
    bins: np.ndarray,
    shares: Sequence[float],
    random: np.random.RandomState,
    slack: float,
) -> np.ndarray:
    """Move and swap groups while that helps. No bin's time may miss by more than `slack`."""
    wanted = np.outer(shares, measures.sum(axis=0))
    excess = np.stack([measures[bins == b].sum(axis=0) for b in range(len(shares))]) - wanted
    counts = np.bincount(bins, minlength=len(shares))
    idle = 0
    for _ in range(_MOST_STEPS):
        if idle == _PATIENCE or np.abs(excess).max() < CLOSE_ENOUGH:
            break
        # Each try moves one group to another's bin; in half of them, the other moves back.
        one, other = random.randint(len(bins), size=(2, _TRIES))
        swap = np.arange(_TRIES) % 2 == 1
        source, target = bins[one], bins[other]
        moved = measures[one] - swap[:, None] * measures[other]
        before = _cost(excess)
        gain = before[source] + before[target]
        left, entered = excess[source] - moved, excess[target] + moved
        gain -= _cost(left) + _cost(entered)
        gain[np.maximum(np.abs(left[:, 0]), np.abs(entered[:, 0])) > slack] = 0
        gain[(source == target) | (~swap & (counts[source] == 1))] = 0
        best = int(np.argmax(np.round(gain, 12)))
        if gain[best] < 1e-12:
            idle += 1
            continue
        idle = 0
        excess[source[best]] -= moved[best]
        excess[target[best]] += moved[best]
        bins[one[best]] = target[best]
        if swap[best]:
            bins[other[best]] = source[best]
        else:
            counts[source[best]] -= 1
            counts[target[best]] += 1
    return bins


def _cost(excess: np.ndarray) -> np.ndarray:
    # The linear term keeps a last small error in time from being traded for a rounder head count.
    return (excess**2).sum(axis=1) + 0.01 * np.abs(excess[:, 0])


def _deal(sizes: np.ndarray, shares: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """A random start: shuffle, then cut where the running total reaches each share."""
    order = random.permutation(len(sizes))
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    cuts = np.searchsorted(middles, np.cumsum(shares)[:-1])
    for index in range(len(cuts)):  # at least one group on either side of every cut
        least = cuts[index - 1] + 1 if index else 1
        cuts[index] = np.clip(cuts[index], least, len(sizes) - len(cuts) + index)
    bins = np.empty(len(sizes), dtype=int)
    bins[order] = np.searchsorted(cuts, np.arange(len(sizes)), side="right")
    return bins
