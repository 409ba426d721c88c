"""The metrics by name, and the counts behind them. Counts are added up first, and divided last."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# What a report can take its gaps and intervals in.
Metric = Literal["accuracy", "balanced_accuracy", "f1", "iou"]
METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auroc": "AUROC",
    "miss_rate": "miss rate",
    "false_alarm_rate": "false-alarm rate",
    "iou": "IoU",
}
# What training can choose its best epoch by.
Monitor = Literal[
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "iou",
    "auroc",
    "accuracy_three_class",
    "miss_rate",
    "false_alarm_rate",
    "loss",
]
_MERGED_AT = 2**20  # entries that a `Ranking` gathers before it merges them


def sign_of(monitor: str) -> int:
    """1 if more is better, and -1 if less is."""
    return -1 if monitor in ("loss", "miss_rate", "false_alarm_rate") else 1


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


@dataclass(frozen=True)
class Counts:
    """Confusion counts in seconds, so that a recording weighs by its time at any frame rate."""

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

    @property
    def wrong(self) -> float:
        return self.miss + self.false_alarm

    def rates(self) -> dict[str, float | None]:
        """None where a rate is undefined."""
        recall, specificity = ratio(self.hit, self.signing), ratio(self.rejection, self.not_signing)
        balanced = None if recall is None or specificity is None else (recall + specificity) / 2
        return {
            "accuracy": ratio(self.correct, self.seconds),
            "balanced_accuracy": balanced,
            "precision": ratio(self.hit, self.hit + self.false_alarm),
            "recall": recall,
            "f1": ratio(2 * self.hit, 2 * self.hit + self.wrong),
            "miss_rate": ratio(self.miss, self.signing),
            "false_alarm_rate": ratio(self.false_alarm, self.not_signing),
            "iou": ratio(self.hit, self.hit + self.wrong),
            "signing_share": ratio(self.signing, self.seconds),
            "majority_baseline": ratio(max(self.signing, self.not_signing), self.seconds),
        }


def ratios_of(counts: Counts, metric: Metric) -> list[tuple[float, float]]:
    """The ratios whose mean is the metric, each as numerator and denominator."""
    match metric:
        case "accuracy":
            return [(counts.correct, counts.seconds)]
        case "balanced_accuracy":
            return [(counts.hit, counts.signing), (counts.rejection, counts.not_signing)]
        case "f1":
            return [(2 * counts.hit, 2 * counts.hit + counts.wrong)]
        case "iou":
            return [(counts.hit, counts.hit + counts.wrong)]


class Ranking:
    """For AUROC: the seconds of signing and of other time at each distinct probability."""

    def __init__(self) -> None:
        self._parts = [np.empty((3, 0))]
        self._unmerged = 0

    def add(self, signing: np.ndarray, probabilities: np.ndarray, seconds: np.ndarray) -> None:
        changes = (probabilities[1:] != probabilities[:-1]) | (signing[1:] != signing[:-1])
        starts = np.flatnonzero(np.r_[len(signing) > 0, changes])
        runs, signs = np.add.reduceat(seconds, starts), signing[starts]
        self._parts.append(np.stack([probabilities[starts], runs * signs, runs * ~signs]))
        self._unmerged += len(starts)
        if self._unmerged > max(_MERGED_AT, self._parts[0].shape[1]):
            self._merge()

    def _merge(self) -> None:
        probabilities, *seconds = np.hstack(self._parts)
        levels, level = np.unique(probabilities, return_inverse=True)
        self._parts = [np.stack([levels, *(np.bincount(level, row) for row in seconds)])]
        self._unmerged = 0

    def auroc(self) -> float | None:
        """The chance that a signing moment scores above another moment; ties count half.

        scikit-learn's `roc_auc_score` needs all moments in memory at once.
        """
        self._merge()
        _, positive, negative = self._parts[0]
        below = np.cumsum(negative) - negative / 2
        return ratio(float((positive * below).sum()), float(positive.sum() * negative.sum()))
