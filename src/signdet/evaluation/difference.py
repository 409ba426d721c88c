"""The test of no difference between two scores, which allows for signers and for training seeds.

It is a t-test in which every person weighs the same, with a second margin for the seeds.
docs/intervals.md has the formulas, and the simulations by which it was chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, exp, hypot, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from signdet.evaluation.counts import Counts, Metric, ratios_of
from signdet.evaluation.intervals import MIN_SIGNERS, Sample

LEVEL, POWER = 0.05, 0.8
# Chance in single people's scores moves a seed's mean too, and the people's error has it already.
# Three seeds measure it so roughly that taking all of it out gives too many false findings.
_CHANCE_TAKEN_OUT = 0.5
_LEAST_LOG_P = -30.0
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Error:
    """The standard error of a mean over people, or over seeds, and how many there are."""

    size: float
    count: int

    def quantile(self, share: float) -> float:
        return self.size * float(stdtrit(self.count - 1, share))

    @property
    def detectable(self) -> float:
        return self.quantile(1 - LEVEL / 2) + self.quantile(POWER)

    def with_count(self, count: int) -> "Error":
        return Error(self.size * sqrt(self.count / count), count)


@dataclass(frozen=True)
class Difference:
    """The first score minus the second, with every person weighing the same."""

    value: float
    people: int  # on both sides together
    by_people: Error
    by_seeds: Sequence[Error]  # none with one seed, and two if the sides have different seeds

    @property
    def p_value(self) -> float:
        """The level at which the two margins together just reach the value."""

        def beyond_margin(log_p: float) -> float:
            errors = (self.by_people, *self.by_seeds)
            return abs(self.value) - hypot(*(e.quantile(exp(log_p) / 2) for e in errors))

        if abs(self.value) < _ROUNDING:
            return 1.0
        if beyond_margin(_LEAST_LOG_P) > 0:
            return exp(_LEAST_LOG_P)
        return exp(brentq(beyond_margin, _LEAST_LOG_P, 0))

    @property
    def detectable(self) -> float:
        """The smallest difference that this design would find four times in five."""
        return hypot(*(error.detectable for error in (self.by_people, *self.by_seeds)))

    def needed(self, difference: float) -> tuple[int, int]:
        """How many people and seeds it would take to find a smaller difference.

        Seeds are added only while they take up more than half of the room.
        """
        for seeds in count(max((error.count for error in self.by_seeds), default=1)):
            taken = sum(error.with_count(seeds).detectable ** 2 for error in self.by_seeds)
            if taken <= difference**2 / 2:
                break
        times = self.by_people.detectable**2 / (difference**2 - taken)
        return ceil(self.people * max(times, 1)), seeds


def difference_of(first: Sample, second: Sample, metric: Metric = "accuracy") -> Difference | None:
    """None with too few signers, or if the metric is undefined. Unknown signers are left out."""
    if (fewest := min(first.signers, second.signers)) < MIN_SIGNERS:
        return None
    people = sorted(first.people | second.people)
    one, other = (_Side.of(sample, people, metric) for sample in (first, second))
    value = float(one.scores.mean() - other.scores.mean())
    if np.isnan(value):
        return None

    influences = one.influences.mean(axis=1) - other.influences.mean(axis=1)
    # A small group often lacks the few people on whom a detector fails, and so looks too even.
    # Hence the variance is at least what the spread within both groups together would give.
    spread = (one.squares + other.squares) / (first.signers + second.signers - 2)
    variance = max(np.sum(influences**2), spread * np.sum((one.shares - other.shares) ** 2))

    if first.seeds.keys() == second.seeds.keys():
        seeded = [(one.scores - other.scores, one.influences - other.influences)]
    else:
        seeded = [(side.scores, side.influences) for side in (one, other)]
    by_seeds = [_seed_error(*side) for side in seeded if len(side[0]) > 1]
    return Difference(value, len(people), Error(sqrt(variance), fewest), by_seeds)


def gains_of(first: Sample, second: Sample, metric: Metric = "accuracy") -> dict[str, float]:
    """Each person's own score in the first sample minus that in the second, if they have both."""

    def score(sample: Sample, who: str) -> float:
        counts = sum((own[who] for own in sample.seeds.values() if who in own), Counts())
        rates = [part / whole for part, whole in ratios_of(counts, metric) if whole > 0]
        return sum(rates) / len(rates) if rates else np.nan

    both = sorted(first.people & second.people)
    gains = {who: round(score(first, who) - score(second, who), 9) for who in both}
    return {who: gain for who, gain in gains.items() if not np.isnan(gain)}


@dataclass(frozen=True)
class _Side:
    """One sample, with every person's time scaled to one second."""

    scores: np.ndarray  # by seed
    shares: np.ndarray  # by person: their weight in the mean score
    influences: np.ndarray  # by person and seed: their weight times their distance from the score

    @classmethod
    def of(cls, sample: Sample, people: Sequence[str], metric: Metric) -> "_Side":
        seeds, absent = [sample.seeds[seed] for seed in sorted(sample.seeds, key=str)], Counts()
        cells = np.array(
            [[[*vars(own.get(who, absent)).values()] for own in seeds] for who in people]
        )
        seconds = cells.sum(axis=2)
        tested = seconds > 0
        scaled = Counts(*np.moveaxis(cells, 2, 0) / np.where(tested, seconds, 1))
        parts, wholes = np.swapaxes(ratios_of(scaled, metric), 0, 1)  # by ratio, person and seed
        with np.errstate(invalid="ignore"):
            totals = wholes.sum(axis=1, keepdims=True)
            rates = parts.sum(axis=1, keepdims=True) / totals
            influences = ((parts - rates * wholes) / totals).mean(axis=0)
            shares = (tested / tested.sum(axis=0)).mean(axis=1)
        bessel = sqrt(sample.signers / (sample.signers - 1))
        return cls(rates.mean(axis=(0, 1)), shares, influences * bessel)

    @property
    def squares(self) -> float:
        """The sum of the people's squared distances from the score."""
        tested = self.shares > 0
        distances = self.influences.mean(axis=1)[tested] / self.shares[tested]
        return float(np.sum(distances**2) * (1 - 1 / len(distances)))


def _seed_error(scores: np.ndarray, influences: np.ndarray) -> Error:
    """How far training moves all people together."""
    chance = influences.var(axis=1, ddof=1).sum()
    variance = max(scores.var(ddof=1) - _CHANCE_TAKEN_OUT * chance, 0)
    return Error(sqrt(variance / len(scores)), len(scores))
