"""The metrics that have intervals and gaps. Each is a ratio of times, or the mean of two."""

from typing import Literal

from signdet.evaluation.counts import Counts

Metric = Literal["accuracy", "balanced_accuracy", "f1", "iou"]
METRIC_NAMES: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "iou": "IoU",
}


def ratios_of(counts: Counts, metric: Metric) -> list[tuple[float, float]]:
    """Each ratio as its part and its whole. Both add up over signers."""
    errors = counts.miss + counts.false_alarm
    match metric:
        case "accuracy":
            return [(counts.correct, counts.seconds)]
        case "balanced_accuracy":
            return [(counts.hit, counts.signing), (counts.rejection, counts.not_signing)]
        case "f1":
            return [(2 * counts.hit, 2 * counts.hit + errors)]
        case "iou":
            return [(counts.hit, counts.hit + errors)]
