"""The signers of a table, joined into the groups that no split may pull apart."""

from collections.abc import Sequence
from math import inf

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.footage import first_of_group, same_footage
from signdet.splits.any_table import RecordingTable


class SignerGroups:
    """Signers who share footage or a value of `together` are one group.

    Of the `candidates`, `rows` are those with a known signer; `of_row` and `sizes` follow them.
    """

    def __init__(self, source: RecordingTable, candidates: Sequence[int], parts: int) -> None:
        everyone = [source.signer_of[name] for name in source.recordings]
        owners = {index: owner for index in candidates if (owner := everyone[index]) is not None}
        people = sorted(set(owners.values()))
        first = first_of_group(people, _together(source, owners) + _sharing_footage(source, owners))
        self.members: dict[str, list[str]] = {}
        for person in people:
            self.members.setdefault(first[person], []).append(person)
        if len(self.members) < parts:
            cause = " and ".join(source.together) or "shared footage"
            tied = f", which {cause} ties into {len(self.members)} group(s)"
            raise SigndetError(
                f"{source.origin}: has {len(people)} known signer(s)"
                f"{tied if len(self.members) < len(people) else ''}: too few for {parts} "
                "partitions or folds without overlap. Add signers, or ask for fewer parts."
            )
        number = {who: index for index, own in enumerate(self.members.values()) for who in own}
        self.rows = list(owners)
        self.of_row = np.array([number[owner] for owner in owners.values()], int)
        self.people = np.array([len(own) for own in self.members.values()])

        times = [source.stretches[index] for index in self.rows] if source.timed else []
        # Whole milliseconds add up to the same in any order of rows.
        lengths = [1000 * (own[1] - own[0]) for own in times if own] or [1000] * len(self.rows)
        self.sizes = np.round(lengths)
        if not self.sizes.sum() > 0:
            raise SigndetError(
                f"{source.origin}: all its times are 0. Give the seconds, or drop the column."
            )

    @property
    def names(self) -> list[str]:
        return [" with ".join(own) for own in self.members.values()]

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(np.bincount(self.of_row, self.sizes) / self.sizes.sum())

    def tally(self, values: Sequence[int], count: int, weights: np.ndarray | int) -> np.ndarray:
        """For each group and each of `count` values, the weight of its rows with that value."""
        sums = np.zeros((len(self.members), count))
        np.add.at(sums, (self.of_row, np.asarray(values)), weights)
        return sums


def _together(source: RecordingTable, owners: dict[int, str]) -> list[tuple[str, str]]:
    first_with: dict[tuple[str, str], str] = {}
    return [
        (owner, first_with.setdefault(value, owner))
        for index, owner in (owners.items() if source.together else ())
        for value in source.groups(source.rows[index])
    ]


def _sharing_footage(source: RecordingTable, owners: dict[int, str]) -> list[tuple[str, str]]:
    """Pairs of signers whose rows cover the same time of the same footage."""
    if not source.footage:
        return []
    first, ties = same_footage(source.footage), []
    furthest: dict[str, tuple[float, str]] = {}
    for (start, end), footage, owner in sorted(
        (source.stretches[index] or (0.0, inf), first.get(name, name), owner)
        for index, owner in owners.items()
        for name in [source.recordings[index]]
    ):
        reach, earlier = furthest.get(footage, (0.0, owner))
        if start < reach:
            ties.append((owner, earlier))
        furthest[footage] = max((reach, earlier), (end, owner))
    return ties
