"""The labels of a recognition task, such as glosses, and which signers train needs for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.formats.signer_ids import plain_number

Cover = tuple[tuple[int, ...], tuple[int, ...]]  # one of these groups must be in one of these bins


def label_key(cell: str) -> str:
    """The same for BOOK and book, and for 7 and 7.0."""
    return plain_number(cell.casefold()) or cell.casefold()


def labels_outside(labels: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those of `labels` that are not among `known`, each in one spelling."""
    keys = {"", *map(label_key, set(known))}
    spelling = {label_key(label): label for label in sorted(set(labels), reverse=True)}
    return sorted(label for key, label in spelling.items() if key not in keys)


class LabelGroups:
    """For each label, the groups of signers who have it."""

    def __init__(self, labels: Iterable[str], groups: Iterable[int]) -> None:
        pairs = sorted({pair for pair in zip(labels, groups, strict=True) if pair[0]})
        spelling: dict[str, str] = {}
        members = defaultdict(set)
        for label, group in pairs:
            members[spelling.setdefault(label_key(label), label)].add(group)
        self.members = {label: tuple(sorted(own)) for label, own in members.items()}

    def covers(self, train: Collection[int], fewest_groups: int = 1) -> set[Cover]:
        return {(own, tuple(train)) for own in self.members.values() if len(own) >= fewest_groups}

    def lacking(self, bins: np.ndarray, train: Collection[int]) -> list[str]:
        trained = set(np.flatnonzero(np.isin(bins, list(train))).tolist())
        return [label for label, own in self.members.items() if trained.isdisjoint(own)]

    def rarest(self, names: Sequence[str]) -> str:
        """The labels that tie signers to train, in words. `names` has each group's signers."""
        fewest = min(map(len, self.members.values()))
        rare = {label: own for label, own in self.members.items() if len(own) == fewest}
        listed = (f"{label!r} ({some((names[g] for g in own), 3)})" for label, own in rare.items())
        return f"{len(rare)} label(s) have only {fewest} signer(s): {some(listed, 10)}"

    def impossible(self, origin: str, names: Sequence[str]) -> SigndetError:
        return SigndetError(
            f"{origin}: train cannot have every label, because no signer would be left for some "
            f"other partition. {self.rarest(names)}. Add signers for these labels, delete their "
            "rows, or leave out --label-column."
        )
