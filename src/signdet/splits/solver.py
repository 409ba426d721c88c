"""Putting whole groups into bins under hard conditions, with scipy's solver HiGHS.

A group is one signer, or several who must stay together. A bin is a partition or a fold. Sizes
and shares are fractions of the whole. Importing this module takes half a second.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp
from scipy.sparse import coo_array, csr_array, hstack, identity, kron

# The solver's work is limited in steps. A limit in time would make a split depend on the load.
_MOST_NODES = 2000
_FEW_GROUPS, _FEW_COVERS = 14, 150  # up to either number, the solver answers in a moment
_ROUNDS_OF_COVERS = 4
_ROUNDS_OF_SHRINKING, _KEPT_IN_A_ROUND = 30, 0.75
_SOLVED, _INFEASIBLE = 0, 2  # among scipy's status codes


class Cover(NamedTuple):
    """The condition that at least one of these groups is in one of these bins."""

    groups: tuple[int, ...]
    bins: tuple[int, ...]


class Undecided(Exception):
    """The solver reached its limit before it had an answer."""


class Program:
    """The integer program: every group is in one bin, no bin is empty, and the covers hold.

    Its unknowns are a 0 or 1 for each group and bin. One more, the excess, is how far a bin may
    lie beyond its slack. The solver gets sizes in percent, well above its tolerance.
    """

    def __init__(self, sizes: np.ndarray, bins: int, covers: Collection[Cover] = ()) -> None:
        groups = len(sizes)
        self._shape = groups, bins
        cells = [
            (row, group * bins + b)
            for row, cover in enumerate(sorted(covers))
            for group in cover.groups
            for b in cover.bins
        ]
        places = tuple(np.array(cells, int).reshape(-1, 2).T)
        covering = coo_array((np.ones(len(cells)), places), (len(covers), groups * bins))
        self._rules = [
            LinearConstraint(_with_excess(kron(identity(groups), np.ones((1, bins))), 0), 1, 1),
            LinearConstraint(_with_excess(kron(np.ones((1, groups)), identity(bins)), 0), 1),
            LinearConstraint(_with_excess(covering, 0), 1),
        ]
        loads = kron([100 * sizes], identity(bins))
        self._plus_excess, self._minus_excess = _with_excess(loads, 1), _with_excess(loads, -1)

    def is_possible(self, shares: np.ndarray, slack: float, allowed: np.ndarray) -> bool:
        """Whether each bin can be within `slack` of its share, with only the `allowed` pairs."""
        nothing = np.zeros(allowed.size + 1)
        result = self._solve(nothing, shares, slack, np.append(allowed, 0), gap=0)
        if result.status not in (_SOLVED, _INFEASIBLE):
            raise Undecided
        return bool(result.status == _SOLVED)

    def nearest(self, shares: np.ndarray, slack: np.ndarray) -> np.ndarray | None:
        """The bins with the least excess."""
        pairs = np.ones(self._shape)
        objective, highest = np.append(0 * pairs, 1), np.append(pairs, 100)
        return self._bins(self._solve(objective, shares, slack, highest, gap=0.001))

    def cheapest(
        self, costs: np.ndarray, shares: np.ndarray, slack: np.ndarray, gap: float
    ) -> np.ndarray | None:
        """The bins of least cost, or within the fraction `gap` of it, that have no excess."""
        highest = np.append(np.ones(self._shape), 0)
        return self._bins(self._solve(np.append(costs, 0), shares, slack, highest, gap))

    def _solve(
        self,
        objective: np.ndarray,
        shares: np.ndarray,
        slack: np.ndarray | float,
        highest: np.ndarray,
        gap: float,
    ) -> OptimizeResult:
        near_shares = [
            LinearConstraint(self._plus_excess, lb=100 * shares - 100 * slack),
            LinearConstraint(self._minus_excess, ub=100 * shares + 100 * slack),
        ]
        return milp(
            objective,
            constraints=self._rules + near_shares,
            integrality=np.append(np.ones(self._shape), 0),
            bounds=Bounds(0, highest),
            options={"node_limit": _MOST_NODES, "mip_rel_gap": gap},
        )

    def _bins(self, result: OptimizeResult) -> np.ndarray | None:
        return None if result.x is None else result.x[:-1].reshape(self._shape).argmax(axis=1)


def _with_excess(matrix: coo_array, factor: int) -> coo_array:
    return hstack([matrix, np.full((matrix.shape[0], 1), factor)])


def cheapest_bins(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: Sequence[float],
    slack: Sequence[float],
    covers: Collection[Cover],
    gap: float,
) -> np.ndarray | None:
    """A bin for each group, or None if the solver finds no way to meet the `covers`.

    `costs` has a row for each group and a column for each bin. Each bin stays within its `slack`
    of its share, or else as near as it can. The cost is within the fraction `gap` of the least,
    unless there are too many covers for that.
    """
    solve = partial(_cheapest, costs, sizes, np.asarray(shares), np.asarray(slack), gap)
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
    gap: float,
    covers: Collection[Cover],
) -> np.ndarray | None:
    program = Program(sizes, len(shares), covers)
    if (found := program.cheapest(costs, shares, slack, gap)) is not None:
        return found
    if (nearest := program.nearest(shares, slack)) is None:
        return None
    # If one bin has to exceed its share, scale the other shares down to make room.
    reached = np.bincount(nearest, sizes)
    fullest = np.argmax(reached - shares)
    scaled = shares * (1 - reached[fullest]) / (1 - shares[fullest])
    scaled[fullest] = reached[fullest]
    if (found := program.cheapest(costs, scaled, slack, gap)) is not None:
        return found
    excess = (np.abs(reached - shares) - slack).max()
    found = program.cheapest(costs, shares, slack + excess + 1e-6, gap)
    return nearest if found is None else found


def _one_of_each(
    sets: Sequence[Sequence[int]], sizes: np.ndarray, start: np.ndarray, most: float
) -> np.ndarray:
    """Which groups to take so that each set has one. They stay near the groups of `start`.

    Their sizes add up to `most` or less, or else to the least that was found. Thousands of sets
    are too many for the solver. So each round keeps most of the groups, which leaves few sets
    without one, and the solver chooses the smallest groups for those.
    """
    ends = np.cumsum([0, *map(len, sets)])
    members = csr_array((np.ones(ends[-1]), np.concatenate(sets), ends), (len(sets), len(sizes)))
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
