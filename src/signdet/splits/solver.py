"""Putting whole groups into bins under hard conditions, with scipy's solver HiGHS.

A group is one signer, or several who must stay together. A bin is a partition or a fold. Sizes
and shares are fractions of the whole. SciPy loads slowly, so import this module where it is used.
"""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array, hstack, identity, kron, sparray

# The solver's work is limited in steps. A limit in time would make a split depend on the load.
_MOST_NODES = 2000
_FEW_GROUPS, _FEW_COVERS = 14, 150  # up to either number, the solver answers in a moment
# With more groups, the time to the very cheapest answer grows with their square. One that is a
# thousandth dearer takes a moment.
_MANY_GROUPS, _ROUGHLY = 2000, {"mip_rel_gap": 1e-3, "presolve": False}
_ROUNDS_OF_COVERS = 4
_ROUNDS_OF_SHRINKING = 30
_KEPT_IN_A_ROUND = 0.75  # of the groups, when shrinking
# The excess counts whole steps of this size. Given a continuous one, HiGHS sometimes rejects its
# own answer over a rounding error.
_STEP = 1e-5
_SOLVED, _INFEASIBLE = 0, 2  # among scipy's status codes


class Cover(NamedTuple):
    """The condition that at least one of these groups is in one of these bins."""

    groups: tuple[int, ...]
    bins: tuple[int, ...]


class Undecided(Exception):
    """The solver reached its limit before it had an answer."""


def is_possible(sizes: np.ndarray, low: np.ndarray, high: np.ndarray, allowed: np.ndarray) -> bool:
    """Whether all bins can be in range, if groups go only to the bins `allowed` to them."""
    _, status = _solve(sizes, (), low, high, np.zeros(allowed.shape), allowed)
    if status not in (_SOLVED, _INFEASIBLE):
        raise Undecided
    return status == _SOLVED


def _solve(
    sizes: np.ndarray,
    covers: Collection[Cover],
    low: np.ndarray,
    high: np.ndarray,
    costs: np.ndarray | None,
    allowed: np.ndarray | bool = True,
) -> tuple[np.ndarray | None, int]:
    """A bin for each group, such that no bin is empty and the covers hold; and scipy's status.

    With `costs`, these are the cheapest bins that are all in their range, from `low` to `high`.
    Without, they have the least excess: how far any bin lies outside its range. The unknowns are
    a 0 or 1 for each group and bin, and that excess.
    """
    groups, bins = shape = len(sizes), len(low)
    if costs is None:
        objective, most_excess = np.append(np.zeros(shape), 1), round(1 / _STEP)
    else:
        objective, most_excess = np.append(costs, 0), 0

    def condition(matrix: sparray, excess: float = 0, **limits: object) -> LinearConstraint:
        return LinearConstraint(hstack([matrix, np.full((matrix.shape[0], 1), excess)]), **limits)

    covered = [[g * bins + b for g in c.groups for b in c.bins] for c in sorted(covers)]
    loads = kron([100 * sizes], identity(bins))  # in percent, well above the solver's tolerance
    is_large = groups > _MANY_GROUPS and not covers and costs is not None and costs.any()
    result = milp(
        objective,
        constraints=[
            condition(kron(identity(groups), np.ones((1, bins))), lb=1, ub=1),
            condition(kron(np.ones((1, groups)), identity(bins)), lb=1),
            condition(_membership(covered, groups * bins), lb=1),
            condition(loads, 100 * _STEP, lb=100 * low),
            condition(loads, -100 * _STEP, ub=100 * high),
        ],
        integrality=1,
        bounds=Bounds(0, np.append(np.full(shape, allowed), most_excess)),
        options={"node_limit": _MOST_NODES, "mip_rel_gap": 0} | (_ROUGHLY if is_large else {}),
    )
    found = None if result.x is None else result.x[:-1].reshape(shape).argmax(axis=1)
    return found, int(result.status)


def _membership(sets: Sequence[Sequence[int]], width: int) -> csr_array:
    """A row for each set, with a 1 for each member. The solver of SciPy 1.11 needs int32."""
    members = np.fromiter(chain.from_iterable(sets), np.int32)
    ends = np.cumsum([0, *map(len, sets)], dtype=np.int32)
    return csr_array((np.ones(len(members)), members, ends), (len(sets), width))


def cheapest_bins(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: Sequence[float],
    slack: Sequence[float],
    covers: Collection[Cover],
) -> np.ndarray | None:
    """A bin for each group, or None if the solver finds no way to meet the `covers`.

    `costs` has a whole number for each group and bin. Their sum is the least possible, unless
    there are too many groups or covers. Each bin stays within its `slack` of its share, or else as
    near as it can.
    """
    # Which of several equally cheap answers a solver gives depends on its version. Fixed random
    # extras, which add up to less than 1, leave only one cheapest answer.
    costs = costs + np.random.RandomState(0).random_sample(costs.shape) / len(costs)
    solve = partial(_cheapest, costs, sizes, np.asarray(shares), np.asarray(slack))
    if len(costs) <= _FEW_GROUPS or len(covers) <= _FEW_COVERS:
        return solve(covers)

    # Most covers hold by themselves, so give the solver only those that it has broken.
    forced = {cover for cover in covers if len(cover.groups) == 1}
    stated: set[Cover] = set()
    for _ in range(_ROUNDS_OF_COVERS):
        if (found := solve(forced | stated)) is None:
            return None
        bin_of = found.tolist()
        broken = {c for c in covers if all(bin_of[group] not in c.bins for group in c.groups)}
        if not broken:
            return found
        stated |= broken
        if len(stated) > _FEW_COVERS:
            break

    # Too many are broken. Take two steps: choose groups that meet them all, then place the rest.
    target, *other_targets = {cover.bins for cover in covers}
    if other_targets:
        return None
    elsewhere = max(shares[b] + slack[b] for b in range(len(shares)) if b not in target)
    too_large = [(group,) for group in np.flatnonzero(sizes > elsewhere).tolist()]
    sets = sorted(cover.groups for cover in covers) + too_large
    chosen = _one_of_each(sets, sizes, np.isin(bin_of, target), sum(shares[b] for b in target))
    return solve([Cover((group,), target) for group in np.flatnonzero(chosen).tolist()])


def _cheapest(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    slack: np.ndarray,
    covers: Collection[Cover],
) -> np.ndarray | None:
    solve = partial(_solve, sizes, covers)
    low, high = shares - slack, shares + slack
    if (found := solve(low, high, costs)[0]) is not None:
        return found
    if (nearest := solve(low, high, None)[0]) is None:
        return None
    excess = (np.abs(np.bincount(nearest, sizes) - shares) - slack).max()
    excess = _STEP * np.ceil(excess / _STEP + 0.01)  # the same for all answers that are as near
    low, high = low - excess, high + excess
    if (found := solve(low, high, costs)[0]) is None:
        return nearest

    # If one bin has to exceed its share, scale the other shares down to make room.
    reached = np.bincount(found, sizes)
    fullest = np.argmax(np.round(reached - shares, 9))
    scaled = shares * (1 - reached[fullest]) / (1 - shares[fullest])
    scaled[fullest] = reached[fullest]
    low, high = np.maximum(low, scaled - slack), np.minimum(high, scaled + slack)
    in_proportion = solve(low, high, costs)[0]
    return found if in_proportion is None else in_proportion


def _one_of_each(
    sets: Sequence[Sequence[int]], sizes: np.ndarray, start: np.ndarray, most: float
) -> np.ndarray:
    """Which groups to take so that each set has one. They stay near the groups of `start`.

    Their sizes add up to `most` or less, or else to the least that was found. Thousands of sets
    are too many for the solver. So each round keeps most of the groups, which leaves few sets
    without one, and the solver chooses the smallest groups for those.
    """
    members = _membership(sets, len(sizes))
    random = np.random.RandomState(0)
    taken, best = start, np.ones(len(sizes), bool)
    for number in range(1, _ROUNDS_OF_SHRINKING + 1):
        kept = taken & (random.random_sample(len(sizes)) < _KEPT_IN_A_ROUND)
        penalty = np.where(start, 1, 1 + 4 / number**2)  # it fades, so that size wins in the end
        result = milp(
            100 * sizes * penalty,
            constraints=LinearConstraint(members[members @ kept == 0], lb=1),
            integrality=1,
            bounds=Bounds(kept, 1),
            options={"node_limit": 1, "mip_rel_gap": 0.05},
        )
        if result.x is not None and sizes @ result.x < sizes @ best:
            taken = best = result.x > 0.5
        if sizes @ best <= most:
            break
    return best
