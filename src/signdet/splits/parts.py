"""The partitions or folds that a split of a table fills, with their shares."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError
from signdet.formats.columns import PARTITIONS
from signdet.splits.any_table import RecordingTable
from signdet.splits.base import partition_of_fold
from signdet.splits.signer_groups import SignerGroups


class Part(NamedTuple):
    title: str
    partition: str
    share: float


def asked_parts(ratios: Sequence[float], folds: int | None) -> list[Part]:
    if folds is not None:
        names = ["test", "train"]
        if folds > 2:
            names = list(map(partition_of_fold, range(folds)))
        return [Part(f"fold {index}", name, 1 / folds) for index, name in enumerate(names)]
    three = [ratios[0], 0, ratios[1]] if len(ratios) == 2 else list(ratios)
    if len(three) != 3 or not all(0 <= r < inf for r in three) or sum(r > 0 for r in three) < 2:
        raise SigndetError(
            f"The ratios are {list(ratios)}. Give them for train, dev and test, such as 60 20 20."
        )
    return [
        Part(name, name, r / sum(three)) for name, r in zip(PARTITIONS, three, strict=True) if r > 0
    ]


def existing_parts(source: RecordingTable, groups: SignerGroups) -> list[Part]:
    names = [name for name in PARTITIONS if name in source.partitions]
    if len(names) < 2:
        raise SigndetError(
            f"{source.origin}: has fewer than two partitions, so there is no split to repair. "
            "Leave out --repair to make one."
        )
    numbers = [names.index(str(source.partitions[index])) for index in groups.rows]
    shares = np.bincount(numbers, groups.sizes, len(names)) / groups.sizes.sum()
    return [Part(name, name, share) for name, share in zip(names, shares.tolist(), strict=True)]


def train_bins(parts: Sequence[Part], turn: int = 0) -> list[int]:
    """The bins of train, when fold `turn` is the test set."""
    return [b for b in range(len(parts)) if parts[(b - turn) % len(parts)].partition == "train"]
