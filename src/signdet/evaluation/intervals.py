"""95 % intervals that resample signers, since one person's frames are not independent.

The variance is a leave-one-signer-out jackknife, plus the variance of the mean over training
seeds. Quantiles are Student's, and an accuracy's interval is taken on the logit scale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtrit

from signdet.evaluation.counts import Counts

MIN_SIGNERS = 5
Interval = tuple[float, float]
BySigner = Mapping[str | None, Counts]  # None holds all unknown signers, as one block


@dataclass(frozen=True)
class Sample:
    """One test set's counts for each training seed."""

    seeds: Mapping[object, BySigner]

    @property
    def groups(self) -> set[str | None]:
        return {who for own in self.seeds.values() for who, c in own.items() if c.seconds > 0}

    @property
    def signers(self) -> int:
        return len(self.groups - {None})

    def accuracies(self) -> np.ndarray:
        totals = [sum(own.values(), Counts()) for own in self.seeds.values()]
        return np.array([counts.correct / counts.seconds for counts in totals])

    def leaving_out(self, groups: Sequence[str | None]) -> np.ndarray:
        """The mean accuracy over seeds without each of `groups` in turn."""
        counts = [[own.get(who, Counts()) for who in groups] for own in self.seeds.values()]
        correct = np.array([[c.correct for c in row] for row in counts])
        seconds = np.array([[c.seconds for c in row] for row in counts])
        kept = seconds.sum(axis=1, keepdims=True) - seconds
        return ((correct.sum(axis=1, keepdims=True) - correct) / kept).mean(axis=0)


def too_few(signers: int, unit: str = "signer") -> str:
    return f"no interval: {signers} {unit}(s), and it takes {MIN_SIGNERS}"


def accuracy_interval(sample: Sample) -> Interval | None:
    if sample.signers < MIN_SIGNERS:
        return None
    accuracies = sample.accuracies()
    accuracy = float(accuracies.mean())
    if not 1e-12 < accuracy < 1 - 1e-12:
        # No spread to go by: bound the share of people who could differ, as Clopper and Pearson do.
        bound = 0.025 ** (1 / sample.signers)
        return (bound, 1.0) if accuracy > 0.5 else (0.0, 1 - bound)
    signers = _jackknife(sample.leaving_out(sorted(sample.groups, key=repr)))
    margin = _margin([(signers, sample.signers - 1), _of_mean(accuracies)])
    margin /= accuracy * (1 - accuracy)
    return float(expit(logit(accuracy) - margin)), float(expit(logit(accuracy) + margin))


def gap_interval(first: Sample, second: Sample) -> Interval | None:
    """For the first accuracy minus the second. A signer in both is left out of both at once."""
    fewest = min(first.signers, second.signers)
    if fewest < MIN_SIGNERS:
        return None
    groups = sorted(first.groups | second.groups, key=repr)
    parts = [(_jackknife(first.leaving_out(groups) - second.leaving_out(groups)), fewest - 1)]
    one, other = first.accuracies(), second.accuracies()
    if list(first.seeds) == list(second.seeds):
        parts.append(_of_mean(one - other))
    else:
        parts += [_of_mean(one), _of_mean(other)]
    gap, margin = float(one.mean() - other.mean()), _margin(parts)
    return max(gap - margin, -1.0), min(gap + margin, 1.0)


def _jackknife(estimates: np.ndarray) -> float:
    return float((len(estimates) - 1) * estimates.var())


def _of_mean(values: np.ndarray) -> tuple[float, int]:
    """The variance of a mean, with its degrees of freedom."""
    if len(values) < 2:
        return 0.0, 1
    return float(values.var(ddof=1) / len(values)), len(values) - 1


def _margin(parts: Sequence[tuple[float, int]]) -> float:
    variance = sum(part for part, _ in parts)
    if variance < 1e-24:
        return 0.0
    # Satterthwaite's degrees of freedom, never above those of the signers.
    freedom = min(variance**2 / sum(part**2 / df for part, df in parts), parts[0][1])
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))
