"""The cheapest bins for whole groups under hard conditions, as an integer program."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array, csr_array, hstack, identity, kron

from signdet.tables.labels import Cover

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


_MOST_NODES = 2000  # a limit in time would make the result depend on the machine
_FEW_GROUPS, _FEW_COVERS, _ROUNDS = 14, 150, 4  # what the solver takes in a moment


def cheapest_bins(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: Sequence[float],
    slack: Sequence[float],
    covers: Collection[Cover],
    gap: float,
) -> np.ndarray | None:
    """A bin for each group, none empty; None if it finds none that meet the `covers`.

    `costs` has a row for each group and a column for each bin, and `sizes` add up to 1. Each bin
    stays within its `slack` of its share, or else as near as can be. The cost is within the
    fraction `gap` of the least, unless very many covers stand in its way.
    """
    solve = partial(_solve, costs, sizes, shares, slack, gap)
    if len(costs) <= _FEW_GROUPS or len(covers) <= _FEW_COVERS:
        return solve(covers)
    # Most covers hold by themselves, so the solver gets only those that were broken.
    forced = {cover for cover in covers if len(cover[0]) == 1}
    stated: set[Cover] = set()
    for _ in range(_ROUNDS):
        if (found := solve(forced | stated)) is None:
            return None
        bin_of = found.tolist()
        broken = {(own, bins) for own, bins in covers if all(bin_of[g] not in bins for g in own)}
        if not broken:
            return found
        stated |= broken
        if len(stated) > _FEW_COVERS:
            break
    # Otherwise a quick search picks groups that meet all covers, and the solver places the rest.
    target, *others = {bins for _, bins in covers}
    if others:
        return None
    elsewhere = max(shares[b] + slack[b] for b in range(len(shares)) if b not in target)
    too_large = [(group,) for group in np.flatnonzero(sizes > elsewhere).tolist()]
    sets = sorted(own for own, _ in covers) + too_large
    taken = hitting_set(sets, sizes, np.isin(bin_of, target), sum(shares[b] for b in target))
    return solve([((group,), target) for group in np.flatnonzero(taken).tolist()])


def _solve(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: Sequence[float],
    slack: Sequence[float],
    gap: float,
    covers: Collection[Cover],
) -> np.ndarray | None:
    groups, bins = costs.shape
    # The unknowns: a 0 or 1 for each group and bin, and then by how much the slack is exceeded.
    # Sizes are in percent, to lie well above the solver's tolerance.
    loads = kron([100 * sizes], identity(bins))
    room = 100 * np.asarray(slack)
    cells = [
        (row, group * bins + b)
        for row, (members, allowed) in enumerate(sorted(covers))
        for group in members
        for b in allowed
    ]
    places = tuple(np.array(cells, int).reshape(-1, 2).T)
    covering = coo_array((np.ones(len(cells)), places), (len(covers), costs.size))

    def solve(wanted: np.ndarray, excess: float | None) -> np.ndarray | None:
        """The cheapest with so much excess; for None, that with the least."""
        conditions = [
            LinearConstraint(hstack([matrix, np.full((matrix.shape[0], 1), sign)]), low, high)
            for matrix, sign, low, high in (
                (kron(identity(groups), np.ones((1, bins))), 0, 1, 1),
                (kron(np.ones((1, groups)), identity(bins)), 0, 1, np.inf),
                (covering, 0, 1, np.inf),
                (loads, 1, wanted - room, np.inf),
                (loads, -1, -np.inf, wanted + room),
            )
        ]
        ones = np.ones(costs.size)
        found: np.ndarray | None = milp(
            np.append(np.zeros(costs.size), 1) if excess is None else np.append(costs, 0),
            constraints=conditions,
            integrality=np.append(ones, 0),
            bounds=Bounds(0, np.append(ones, 100 if excess is None else excess)),
            options={"node_limit": _MOST_NODES, "mip_rel_gap": 0.001 if excess is None else gap},
        ).x
        return found

    wanted = 100 * np.asarray(shares)
    if (best := solve(wanted, 0)) is None:
        if (nearest := solve(wanted, None)) is None:
            return None
        # What one bin must have too much, the others give up in proportion, if they can.
        reached = loads @ nearest[:-1]
        full = np.argmax(reached - wanted)
        scaled = wanted * (100 - reached[full]) / (100 - wanted[full])
        scaled[full] = reached[full]
        tries = (solve(scaled, 0), solve(wanted, nearest[-1] + 1e-4), nearest)
        best = next(found for found in tries if found is not None)
    chosen: np.ndarray = best[:-1].reshape(groups, bins).argmax(axis=1)
    return chosen
