"""Scoring found signers against known ones."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from signdet.evaluation.counts import ratio


@dataclass(frozen=True)
class Agreement:
    right: int  # people whose recordings, and nobody else's, form one class that is not garbage
    people: int
    precision: float | None  # over pairs of recordings
    recall: float | None

    @property
    def accuracy(self) -> float | None:
        return ratio(self.right, self.people)


def agreement(found: Mapping[str, Hashable | None], truth: Mapping[str, str | None]) -> Agreement:
    """Only recordings whose signer the truth knows count, for or against."""
    from sklearn.metrics.cluster import pair_confusion_matrix

    pairs = [(person, found[name]) for name, person in truth.items() if person is not None]
    people = Counter(person for person, _ in pairs)
    classes = Counter(label for _, label in pairs if label is not None)
    cells = Counter(pair for pair in pairs if pair[1] is not None)
    right = sum(people[person] == n == classes[label] for (person, label), n in cells.items())
    # An unknown signer is a class of one, and so is in no pair.
    numbers = {label: number for number, label in enumerate(classes)}
    predicted = [numbers.get(label, -1 - row) for row, (_, label) in enumerate(pairs)]
    (_, wrong), (missed, both) = pair_confusion_matrix([p for p, _ in pairs], predicted).tolist()
    return Agreement(right, len(people), ratio(both, both + wrong), ratio(both, both + missed))
