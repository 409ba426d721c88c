"""The cheapest bins for whole groups under hard conditions, as an integer program."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array, hstack, identity, kron

from signdet.splits.labels import Cover

_MOST_NODES = 2000  # a limit in time would make the result depend on the machine


def cheapest_bins(
    costs: np.ndarray,
    sizes: np.ndarray,
    shares: Sequence[float],
    slack: Sequence[float],
    covers: Collection[Cover],
    gap: float,
) -> np.ndarray | None:
    """A bin for each group, none empty; None if the `covers` allow no such thing.

    `costs` has a row for each group and a column for each bin, and `sizes` add up to 1. Each bin
    stays within its `slack` of its share, or else as near as can be. The cost is within the
    fraction `gap` of the least.
    """
    groups, bins = costs.shape
    # The unknowns: a 0 or 1 for each group and bin, and then by how much the slack is exceeded.
    # Sizes are in percent, to lie well above the solver's tolerance.
    loads, wanted = kron([100 * sizes], identity(bins)), 100 * np.asarray(shares)
    room = 100 * np.asarray(slack)
    cells = [
        (row, group * bins + b)
        for row, (members, allowed) in enumerate(sorted(covers))
        for group in members
        for b in allowed
    ]
    places = tuple(np.array(cells, int).reshape(-1, 2).T)
    covering = coo_array((np.ones(len(cells)), places), (len(covers), costs.size))
    conditions = [
        LinearConstraint(hstack([matrix, np.full((matrix.shape[0], 1), excess)]), low, high)
        for matrix, excess, low, high in (
            (kron(identity(groups), np.ones((1, bins))), 0, 1, 1),
            (kron(np.ones((1, groups)), identity(bins)), 0, 1, np.inf),
            (covering, 0, 1, np.inf),
            (loads, 1, wanted - room, np.inf),
            (loads, -1, -np.inf, wanted + room),
        )
    ]

    def solve(objective: np.ndarray, most_excess: float, gap: float) -> np.ndarray | None:
        found: np.ndarray | None = milp(
            objective,
            constraints=conditions,
            integrality=np.append(np.ones(costs.size), 0),
            bounds=Bounds(0, np.append(np.ones(costs.size), most_excess)),
            options={"node_limit": _MOST_NODES, "mip_rel_gap": gap},
        ).x
        return found

    best = solve(np.append(costs, 0), 0, gap)
    if best is None:
        nearest = solve(np.append(np.zeros(costs.size), 1), 100, 0.001)
        if nearest is None:
            return None
        best = solve(np.append(costs, 0), nearest[-1] + 1e-4, gap)
        best = nearest if best is None else best
    chosen: np.ndarray = best[:-1].reshape(groups, bins).argmax(axis=1)
    return chosen
