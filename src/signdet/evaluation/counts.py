"""Confusion counts, which add up, and the rates that follow from their sums."""

from dataclasses import dataclass

import numpy as np


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


@dataclass(frozen=True)
class Counts:
    """In seconds, so that recordings at different frame rates weigh by their time."""

    hit: float = 0.0
    miss: float = 0.0
    false_alarm: float = 0.0
    rejection: float = 0.0

    @classmethod
    def of(cls, signing: np.ndarray, predicted: np.ndarray, seconds_each: float) -> "Counts":
        hits, misses = signing & predicted, signing & ~predicted
        cells = hits, misses, ~signing & predicted, ~signing & ~predicted
        return cls(*(float(np.count_nonzero(cell) * seconds_each) for cell in cells))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.hit + other.hit,
            self.miss + other.miss,
            self.false_alarm + other.false_alarm,
            self.rejection + other.rejection,
        )

    @property
    def signing(self) -> float:
        return self.hit + self.miss

    @property
    def not_signing(self) -> float:
        return self.false_alarm + self.rejection

    @property
    def seconds(self) -> float:
        return self.signing + self.not_signing

    @property
    def correct(self) -> float:
        return self.hit + self.rejection

    def rates(self) -> dict[str, float | None]:
        """None where a rate is undefined."""
        recall, specificity = ratio(self.hit, self.signing), ratio(self.rejection, self.not_signing)
        balanced = None if recall is None or specificity is None else (recall + specificity) / 2
        errors = self.miss + self.false_alarm
        return {
            "accuracy": ratio(self.correct, self.seconds),
            "balanced_accuracy": balanced,
            "precision": ratio(self.hit, self.hit + self.false_alarm),
            "recall": recall,
            "f1": ratio(2 * self.hit, 2 * self.hit + errors),
            "miss_rate": ratio(self.miss, self.signing),
            "false_alarm_rate": ratio(self.false_alarm, self.not_signing),
            "iou": ratio(self.hit, self.hit + errors),
            "signing_share": ratio(self.signing, self.seconds),
            "majority_baseline": ratio(max(self.signing, self.not_signing), self.seconds),
        }


def auroc(signing: np.ndarray, probabilities: np.ndarray, seconds: np.ndarray) -> float | None:
    """The chance that a signing moment scores above another moment; ties count half.

    scikit-learn's `roc_auc_score` takes four times as long, and twice the memory.
    """
    _, level = np.unique(probabilities, return_inverse=True)
    positive = np.bincount(level, weights=np.where(signing, seconds, 0))
    negative = np.bincount(level, weights=np.where(signing, 0, seconds))
    below = np.cumsum(negative) - negative / 2
    return ratio(float((positive * below).sum()), float(positive.sum() * negative.sum()))
