"""Choosing a signer-independent split of anybody's table: afresh, or by repairing its own.

The signers form groups, and each group goes to a bin, which is a partition or a fold.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.footage import first_of_group, same_footage
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import column_key
from signdet.splits.balance import REACHED, balance, worst_miss
from signdet.splits.base import partition_of_fold
from signdet.tables.recording_table import RecordingTable, value_key, values_outside

log = logging.getLogger(__name__)

_MOST_STRATA = 200
Labels = dict[str, tuple[int, ...]]  # for each label, the groups that have it


class SignerGroups:
    """Signers who share footage or a value of `together` form one group.

    `rows` has the numbers of the `candidates` whose signer is known. `of_row` has the group of
    each such row, and `sizes` its length.
    """

    def __init__(self, source: RecordingTable, candidates: Sequence[int], bins: int) -> None:
        everyone = [source.signer_of[name] for name in source.recordings]
        signers = {index: signer for index in candidates if (signer := everyone[index]) is not None}
        people = sorted(set(signers.values()))
        ties = _sharing_a_value(source, signers) + _sharing_footage(source, signers)
        members = defaultdict(list)
        for person, first in first_of_group(people, ties).items():
            members[first].append(person)
        if len(members) < bins:
            cause = " and ".join(source.together) or "shared footage"
            tied = f", which {cause} ties into {len(members)} group(s)"
            raise SigndetError(
                f"{source.origin}: has {len(people)} known signer(s)"
                f"{tied if len(members) < len(people) else ''}: too few for {bins} "
                "partitions or folds without overlap. Add signers, or ask for fewer parts."
            )
        group_of = {who: group for group, own in enumerate(members.values()) for who in own}
        self.names = [" with ".join(own) for own in members.values()]
        self.people = np.array([len(own) for own in members.values()])
        self.rows = list(signers)
        self.of_row = np.array([group_of[signer] for signer in signers.values()], int)

        times = [source.stretches[index] for index in self.rows] if source.timed else []
        # Whole milliseconds add up to the same in any order of rows.
        lengths = [1000 * (own[1] - own[0]) for own in times if own] or [1000] * len(self.rows)
        self.sizes = np.round(lengths)
        if not self.sizes.sum() > 0:
            raise SigndetError(
                f"{source.origin}: all its times are 0. Give the seconds, or drop the column."
            )
        self.shares = np.bincount(self.of_row, self.sizes) / self.sizes.sum()

    def tally(self, values: Sequence[int], count: int, weights: np.ndarray | int) -> np.ndarray:
        """For each group and each of `count` values, the weight of its rows with that value."""
        sums = np.zeros((len(self.names), count))
        np.add.at(sums, (self.of_row, np.asarray(values)), weights)
        return sums


def _sharing_a_value(source: RecordingTable, signers: dict[int, str]) -> list[tuple[str, str]]:
    """Pairs of signers whose rows have the same value in a column of `together`."""
    first_with: dict[tuple[str, str], str] = {}
    return [
        (signer, first_with.setdefault(value, signer))
        for index, signer in (signers.items() if source.together else ())
        for value in source.together_values(source.rows[index])
    ]


def _sharing_footage(source: RecordingTable, signers: dict[int, str]) -> list[tuple[str, str]]:
    """Pairs of signers whose rows cover the same time of the same footage."""
    if not source.footage:
        return []
    first, ties = same_footage(source.footage), []
    latest_end: dict[str, tuple[float, str]] = {}  # so far in each footage, with its signer
    for (start, end), footage, signer in sorted(
        (source.stretches[index] or (0.0, inf), first.get(name, name), signer)
        for index, signer in signers.items()
        for name in [source.recordings[index]]
    ):
        earlier_end, earlier_signer = latest_end.get(footage, (0.0, signer))
        if start < earlier_end:
            ties.append((signer, earlier_signer))
        latest_end[footage] = max((earlier_end, earlier_signer), (end, signer))
    return ties


class Bin(NamedTuple):
    title: str
    partition: str
    share: float


def asked_bins(ratios: Sequence[float], folds: int | None) -> list[Bin]:
    if folds is not None:
        names = ["test", "train"] if folds == 2 else map(partition_of_fold, range(folds))
        return [Bin(f"fold {index}", name, 1 / folds) for index, name in enumerate(names)]
    three = [ratios[0], 0, ratios[1]] if len(ratios) == 2 else list(ratios)
    if len(three) != 3 or not all(0 <= r < inf for r in three) or sum(r > 0 for r in three) < 2:
        raise SigndetError(
            f"The ratios are {list(ratios)}. Give them for train, dev and test, such as 60 20 20."
        )
    pairs = zip(PARTITIONS, three, strict=True)
    return [Bin(name, name, ratio / sum(three)) for name, ratio in pairs if ratio > 0]


def existing_bins(source: RecordingTable, groups: SignerGroups) -> list[Bin]:
    names = [name for name in PARTITIONS if name in source.partitions]
    if len(names) < 2:
        raise SigndetError(
            f"{source.origin}: has fewer than two partitions, so there is no split to repair. "
            "Leave out --repair to make one."
        )
    numbers = [names.index(str(source.partitions[index])) for index in groups.rows]
    shares = np.bincount(numbers, groups.sizes, len(names)) / groups.sizes.sum()
    return [Bin(name, name, share) for name, share in zip(names, shares.tolist(), strict=True)]


def _train_bins(bins: Sequence[Bin], test_fold: int = 0) -> tuple[int, ...]:
    return tuple(b for b in range(len(bins)) if bins[b - test_fold].partition == "train")


def fresh_split(
    source: RecordingTable, groups: SignerGroups, bins: list[Bin], seed: int, folds: int | None
) -> np.ndarray:
    """A bin for each group, drawn with the seed."""
    labels = _labels(source, groups, bins)
    column = column_key(source.reading.stratify or "")
    values = [value_key(source.rows[index][column]) for index in groups.rows]
    stratum = {value: index for index, value in enumerate(sorted(set(values)))}
    if len(stratum) > _MOST_STRATA:
        raise SigndetError(
            f"{source.origin}: '{column}' has {len(stratum)} values, past the limit of "
            f"{_MOST_STRATA} for --stratify. To keep each in train, give it as --label-column."
        )
    strata = groups.tally([stratum[value] for value in values], len(stratum), groups.sizes)
    dealt = balance(strata, groups.people, [own.share for own in bins], seed)

    trains = [_train_bins(bins, test_fold) for test_fold in range(folds or 1)]
    if not any(_lacking(labels, dealt, train) for train in trains):
        return dealt
    found = _with_every_label(source, groups, bins, labels, dealt, trains)
    for test_fold, train in enumerate(trains):
        if lacking := _lacking(labels, found, train):
            log.warning(
                "When fold %d is tested, train lacks %d label(s) that too few signers have: %s",
                *(test_fold, len(lacking), some(lacking, 20)),
            )
    return found


def _with_every_label(
    source: RecordingTable,
    groups: SignerGroups,
    bins: list[Bin],
    labels: Labels,
    dealt: np.ndarray,
    trains: list[tuple[int, ...]],
) -> np.ndarray:
    """The split nearest to `dealt` with every label in the first of `trains`, or better in all."""
    from signdet.splits.solver import Cover, cheapest_bins

    shares = [own.share for own in bins]
    slack = max(worst_miss(groups.shares, dealt, shares), REACHED / 2)
    costs = 1 - np.identity(len(bins))[dealt]  # moving a group costs 1
    first = {Cover(own, trains[0]) for own in labels.values()}
    # To be in train whichever fold is tested, a label needs two groups, or three with three folds.
    fewest = 3 if len(trains) == 3 else 2
    common = [own for own in labels.values() if len(own) >= fewest]
    every = first | {Cover(own, train) for own in common for train in trains}
    for covers in [every] if every == first else [every, first]:
        found = cheapest_bins(costs, groups.shares, shares, [slack] * len(bins), covers)
        if found is not None:
            if worst_miss(groups.shares, found, shares) > max(slack, REACHED) + 1e-5:
                rarest = _rarest(labels, groups)
                log.warning("Every label is in train, at a cost to the ratios. %s.", rarest)
            return found
    raise _cannot_keep(source, labels, groups)


def repaired_split(
    source: RecordingTable, groups: SignerGroups, bins: list[Bin], keep_shares: bool
) -> tuple[np.ndarray, int]:
    """A bin for each group such that few rows change partition, and the number that do."""
    from signdet.splits.solver import Cover, cheapest_bins

    labels = _labels(source, groups, bins)
    before = [PARTITIONS.index(str(source.partitions[index])) for index in groups.rows]
    rows = groups.tally(before, len(PARTITIONS), 1)
    staying = rows[:, [PARTITIONS.index(own.partition) for own in bins]]
    costs = rows.sum(axis=1, keepdims=True) - staying
    # With few signers, holding a share to the point would move people who overlap with nobody.
    leeway = 1 / len(costs) if keep_shares else 0
    slack = [max(0.999 * REACHED, min(leeway, own.share / 2)) for own in bins]
    covers = {Cover(own, _train_bins(bins)) for own in labels.values()}
    found = cheapest_bins(costs, groups.shares, [own.share for own in bins], slack, covers)
    if found is None:  # only labels can stand in the way, since there are enough groups
        raise _cannot_keep(source, labels, groups)
    return found, int(costs[np.arange(len(found)), found].sum())


def _labels(source: RecordingTable, groups: SignerGroups, bins: list[Bin]) -> Labels:
    """The labels that train must have, each in one spelling."""
    if not source.names.label:
        return {}
    if not _train_bins(bins):
        raise SigndetError("--label-column keeps the labels in train, but this split has no train.")
    cells = [row[source.names.label] for row in source.rows]
    usable = [cells[index] for index in groups.rows]
    if lost := values_outside(cells, usable):
        log.warning(
            "Train lacks %d label(s), because their rows have no known signer or no partition: %s",
            *(len(lost), some(lost, 20)),
        )
    spelling: dict[str, str] = {}
    members = defaultdict(set)
    for label, group in sorted(set(zip(usable, groups.of_row.tolist(), strict=True))):
        if label:
            members[spelling.setdefault(value_key(label), label)].add(group)
    return {label: tuple(sorted(own)) for label, own in members.items()}


def _lacking(labels: Labels, bin_of: np.ndarray, train: Sequence[int]) -> list[str]:
    trained = set(np.flatnonzero(np.isin(bin_of, train)).tolist())
    return [label for label, own in labels.items() if trained.isdisjoint(own)]


def _rarest(labels: Labels, groups: SignerGroups) -> str:
    """Names the labels with the fewest signers, since those tie their signers to train."""
    fewest = min(map(len, labels.values()))
    rare = [
        f"{label!r} ({some((groups.names[group] for group in own), 3)})"
        for label, own in labels.items()
        if len(own) == fewest
    ]
    return f"{len(rare)} label(s) have only {fewest} signer(s): {some(rare, 10)}"


def _cannot_keep(source: RecordingTable, labels: Labels, groups: SignerGroups) -> SigndetError:
    return SigndetError(
        f"{source.origin}: train cannot have every label, because no signer would be left for "
        f"some other partition. {_rarest(labels, groups)}. Add signers for these labels, delete "
        "their rows, or leave out --label-column."
    )
