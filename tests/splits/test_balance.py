from itertools import product

import numpy as np
import pytest

from signdet.splits.balance import balance

SHARES = [(0.6, 0.2, 0.2), (0.8, 0.1, 0.1), (0.7, 0.3), (0.25,) * 4]


def dealt(sizes, shares, seed):
    return balance(sizes[:, None], np.ones(len(sizes)), shares, seed)


def misses(sizes, assignments, shares):
    loads = np.stack([(assignments == b) @ sizes for b in range(len(shares))], axis=-1)
    filled = (loads > 0).all(axis=-1)
    return np.where(filled, np.abs(loads / sizes.sum() - shares).max(axis=-1), np.inf)


@pytest.mark.parametrize("seed", range(10))
def test_no_assignment_of_whole_signers_comes_nearer_to_the_ratios(seed):
    random = np.random.default_rng(seed)
    for shares in SHARES * 3:
        count = random.integers(4, 9)
        sizes = np.ceil(
            random.choice([1, 5, 100]) * random.lognormal(0, random.uniform(0, 2), count)
        )
        every = np.array(list(product(range(len(shares)), repeat=count)))

        miss = misses(sizes, dealt(sizes, shares, seed), shares)

        assert miss <= max(misses(sizes, every, shares).min(), 0.01) + 1e-5


@pytest.mark.parametrize("small", [10, 1000])
def test_a_signer_with_half_the_time_leaves_the_ratios_within_reach(small):
    sizes = np.array([small, *[1] * small], float)

    splits = [dealt(sizes, SHARES[0], seed) for seed in range(10)]

    assert max(misses(sizes, bins, SHARES[0]) for bins in splits) <= 0.01
    assert len(set(map(tuple, splits))) > 5


@pytest.mark.parametrize(
    ("sizes", "shares", "by_seed"),
    [
        ([50, 31, 17, 13, 11, 7, 5, 3, 2], SHARES[0], "002121110 002121110 002121110 001212220"),
        ([10, *[1] * 10], SHARES[0], "00021212121 00120211212 01120021212 00122110212"),
        ([40, 38, 33, 29, 23, 19, 17, 13, 11, 7], SHARES[3], "3102032121 1203321003 1203013232"),
    ],
)
def test_a_seed_gives_the_split_that_stored_runs_have(sizes, shares, by_seed):
    """These are the bins of release 0.3.0, whose search used no solver. Each case needs ours."""
    for seed, expected in enumerate(by_seed.split()):
        assert "".join(map(str, dealt(np.array(sizes, float), shares, seed))) == expected
