"""A part for each group of signers: drawn afresh, with every label in train, or by repair."""

import logging

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import column_key
from signdet.splits.any_table import RecordingTable
from signdet.splits.balance import REACHED, balance
from signdet.splits.labels import LabelGroups
from signdet.splits.packing import worst_miss
from signdet.splits.parts import Part, train_bins
from signdet.splits.signer_groups import SignerGroups

log = logging.getLogger(__name__)

_MOST_STRATA = 200


def balanced(
    source: RecordingTable, groups: SignerGroups, parts: list[Part], seed: int
) -> np.ndarray:
    column = column_key(source.reading.stratify or "")
    values = [source.rows[index][column].casefold() for index in groups.rows]
    stratum = {value: index for index, value in enumerate(sorted(set(values)))}
    if len(stratum) > _MOST_STRATA:
        raise SigndetError(
            f"{source.origin}: '{column}' has {len(stratum)} values, past the limit of "
            f"{_MOST_STRATA} for --stratify. To keep each in train, give it as --label-column."
        )
    strata = groups.tally([stratum[value] for value in values], len(stratum), groups.sizes)
    return balance(strata.sum(axis=1), groups.people, strata, [p.share for p in parts], seed)


def with_every_label(
    source: RecordingTable,
    groups: SignerGroups,
    parts: list[Part],
    labels: LabelGroups,
    dealt: np.ndarray,
    folds: int | None,
) -> np.ndarray:
    """The split nearest to `dealt` that has every label in train, in each turn of the folds."""
    trains = [train_bins(parts, turn) for turn in range(folds or 1)]
    if not any(labels.lacking(dealt, train) for train in trains):
        return dealt
    from signdet.splits.cheapest import cheapest_bins  # scipy takes long to load

    shares = [part.share for part in parts]
    slack = max(worst_miss(groups.shares, dealt, shares), REACHED / 2)
    costs = np.ones((len(dealt), len(parts)))
    costs[np.arange(len(dealt)), dealt] = 0
    first = labels.covers(trains[0])
    # Of three folds only one is train, and so a label needs three signers to be in every turn.
    every = first.union(*(labels.covers(own, 3 if folds == 3 else 2) for own in trains))
    for covers in [every] if every == first else [every, first]:
        found = cheapest_bins(costs, groups.shares, shares, [slack] * len(parts), covers, gap=0.25)
        if found is not None:
            break
    else:
        raise labels.impossible(source.origin, groups.names)
    if worst_miss(groups.shares, found, shares) > max(slack, REACHED) + 1e-5:
        log.warning(
            "Every label is in train, at a cost to the ratios. %s.", labels.rarest(groups.names)
        )
    for turn, train in enumerate(trains):
        if lacking := labels.lacking(found, train):
            log.warning(
                "When fold %d is tested, train lacks %d label(s) that too few signers have: %s",
                *(turn, len(lacking), some(lacking, 20)),
            )
    return found


def repaired(
    source: RecordingTable,
    groups: SignerGroups,
    parts: list[Part],
    labels: LabelGroups | None,
    keep_shares: bool,
) -> tuple[np.ndarray, int]:
    """With the number of rows that move."""
    from signdet.splits.cheapest import cheapest_bins  # scipy takes long to load

    before = [PARTITIONS.index(str(source.partitions[index])) for index in groups.rows]
    rows = groups.tally(before, len(PARTITIONS), 1)
    costs = rows.sum(axis=1)[:, None] - rows[:, [PARTITIONS.index(p.partition) for p in parts]]
    # With few signers, holding a share to the point would move people who overlap with nobody.
    leeway = 1 / len(costs) if keep_shares else 0
    slack = [max(0.999 * REACHED, min(leeway, part.share / 2)) for part in parts]
    covers = labels.covers(train_bins(parts)) if labels else set()
    found = cheapest_bins(costs, groups.shares, [p.share for p in parts], slack, covers, gap=0)
    if found is None:
        assert labels  # without them, any groups can fill the partitions
        raise labels.impossible(source.origin, groups.names)
    return found, int(costs[np.arange(len(found)), found].sum())
