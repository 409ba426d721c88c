"""Dealing whole groups into bins, so that each bin gets its share of time, people and classes.

A group is one signer, or several who must stay together. A bin is a partition or a fold. The seed
deals the groups, and moves and swaps then even out the bins. Where those get stuck, the solver
finds the nearest split that whole groups allow.

Stored runs resume only if a seed keeps its split. Take care not to change the order of the random
draws, or the way in which ties are broken.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import inf

import numpy as np

# All three are fractions of the total time.
REACHED = 0.01  # a bin has reached its share when it is within a point
_CLOSE_ENOUGH = 2e-4  # going nearer would leave all seeds with the same few splits
_NEGLIGIBLE = 1e-6
_MOST_STEPS, _TRIES_IN_A_STEP, _PATIENCE = 3000, 512, 12


def balance(
    class_seconds: np.ndarray, people: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """A bin for each group. No bin stays empty, given at least as many groups as bins.

    `class_seconds` has a row for each group and a column for each class, and `people` has each
    group's number of signers. The caller sorts the groups, so that the input's order has no effect.
    """
    totals = class_seconds.sum(axis=0)
    present, totals = class_seconds[:, totals > 0], totals[totals > 0]
    # Time matters most. A class weighs by the root of its share, so a rare one still counts.
    weights = 0.5 * np.sqrt(totals / totals.sum()) if len(totals) > 1 else np.zeros(len(totals))
    measures = np.column_stack([class_seconds.sum(axis=1), people, present]).astype(float)
    measures *= np.array([1.0, 0.2, *weights]) / np.maximum(measures.sum(axis=0), 1e-12)

    # NumPy keeps this generator's stream fixed, so a seed means one split in every version.
    random = np.random.RandomState(seed)
    sizes = measures[:, 0]
    bins = _improve(measures, _deal(sizes, shares, random), shares, random, slack=inf)
    if worst_miss(sizes, bins, shares) <= REACHED + 1e-9:
        return bins
    # Single moves and swaps can get stuck, as when one signer has half of the time.
    packed = _nearest_packing(sizes, bins, shares)
    if packed is bins:
        return bins
    slack = max(worst_miss(sizes, packed, shares), _CLOSE_ENOUGH) + 1e-9
    return _improve(measures, packed, shares, random, slack)


def worst_miss(sizes: np.ndarray, bins: np.ndarray, shares: Sequence[float]) -> float:
    """The largest distance of any bin from its share. `sizes` add up to 1."""
    return float(np.abs(np.bincount(bins, sizes, len(shares)) - shares).max())


def _deal(sizes: np.ndarray, shares: Sequence[float], random: np.random.RandomState) -> np.ndarray:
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
        if idle == _PATIENCE or np.abs(excess).max() < _CLOSE_ENOUGH:
            break
        # Each try moves one group to another group's bin. Every other try swaps the two.
        one, other = random.randint(len(bins), size=(2, _TRIES_IN_A_STEP))
        swap = np.arange(_TRIES_IN_A_STEP) % 2 == 1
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
    # Without the linear term, a small error in time would be accepted to even out the people.
    return (excess**2).sum(axis=1) + 0.01 * np.abs(excess[:, 0])


def _nearest_packing(sizes: np.ndarray, bins: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Find the least miss that whole groups allow, by bisection. It may be `bins` itself."""
    impossible = 0.0  # the largest miss that has proved to be out of reach
    while True:
        miss = worst_miss(sizes, bins, shares)
        if miss <= max(_CLOSE_ENOUGH, impossible + 2 * _NEGLIGIBLE):
            return bins
        aim = (impossible + miss) / 2 if impossible else _CLOSE_ENOUGH
        if (nearer := _packing_within(aim, sizes, bins, shares)) is None:
            impossible = aim
            if (nearer := _packing_within(miss - _NEGLIGIBLE, sizes, bins, shares)) is None:
                return bins
        bins = nearer


def _packing_within(
    slack: float, sizes: np.ndarray, start: np.ndarray, shares: Sequence[float]
) -> np.ndarray | None:
    """Bins that all lie within `slack` of their shares, if there are any.

    Which of many packings a solver returns depends on its version. So a rule picks one: from the
    largest group down, each takes the first bin that it prefers and that still allows a packing.
    The solver only says whether one is possible.
    """
    from signdet.splits.solver import Undecided, is_possible

    order = np.argsort(-sizes, kind="stable")
    low, high = np.subtract(shares, slack), np.add(shares, slack)
    allowed = np.ones((len(sizes), len(shares)), bool)

    def keeping(count: int) -> np.ndarray:
        """The allowed bins, once the `count` largest groups are held where they are."""
        narrowed = allowed.copy()
        narrowed[order[:count]] = np.identity(len(shares), bool)[bins[order[:count]]]
        return narrowed

    def is_dead_end(count: int) -> bool:
        return not is_possible(sizes, low, high, keeping(count))

    settled = 0
    while True:
        bins = _preferred_bins(slack, sizes, start, shares, allowed)
        if worst_miss(sizes, bins, shares) <= slack and len(set(bins)) == len(shares):
            return bins
        try:
            if is_dead_end(settled):
                return None
            # Find the first group whose bin rules out a packing, and forbid it that bin.
            settled = bisect_left(range(len(sizes)), True, settled + 1, key=is_dead_end) - 1
        except Undecided:
            return None
        allowed = keeping(settled)
        allowed[order[settled], bins[order[settled]]] = False


def _preferred_bins(
    slack: float, sizes: np.ndarray, start: np.ndarray, shares: Sequence[float], allowed: np.ndarray
) -> np.ndarray:
    """From the largest down, a group stays in its bin if it fits, or else takes the emptiest."""
    unit = 1e12  # in whole numbers, equal rooms compare as equal
    rooms, bins = [round(share * unit) for share in shares], start.copy()
    for group in np.argsort(-sizes, kind="stable").tolist():
        size = round(sizes[group] * unit)
        *_, bins[group] = max(
            (allowed[group, b], size <= room + slack * unit, b == start[group], room, b)
            for b, room in enumerate(rooms)
        )
        rooms[bins[group]] -= size
    return bins
