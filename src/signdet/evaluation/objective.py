"""The dev metric that chooses the best epoch, and the best trial of a search."""

from typing import Literal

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


def sign_of(monitor: str) -> int:
    """1 if more is better, and -1 if less is."""
    return -1 if monitor in ("loss", "miss_rate", "false_alarm_rate") else 1
