"""95 % intervals over signers, since one person's frames are not independent.

A bound is that of a Bayesian bootstrap over the signers and one pseudo-signer, who stands for the
people that the test set happened to miss. It is read from a beta distribution with the bootstrap's
mean and variance, so nothing is drawn at random. docs/intervals.md has the formulas.

Sums use `fsum`, whose result does not depend on the order of signers or seeds.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum, hypot, sqrt
from statistics import fmean, stdev

import numpy as np
from scipy.special import betaincinv, stdtrit

from signdet.evaluation.counts import Counts, Metric, ratios_of

MIN_SIGNERS = 5
# The pseudo-signer lies at least this far from the estimate: from a good detector to about chance.
MIN_REACH = 0.35
TAIL = 0.025
Interval = tuple[float, float]
BySigner = Mapping[str | None, Counts]  # None holds all unknown signers, as one block


@dataclass(frozen=True)
class Sample:
    """Each signer's counts, for each training seed. Draws, if several, replace the seeds."""

    seeds: Mapping[object, BySigner]

    @cached_property
    def people(self) -> set[str]:
        """The known signers who have scored time."""
        scored = (who for own in self.seeds.values() for who, c in own.items() if c.seconds > 0)
        return {who for who in scored if who is not None}

    @property
    def signers(self) -> int:
        return len(self.people)

    @property
    def totals(self) -> list[Counts]:
        return [_total(own) for own in self.seeds.values()]

    def values(self, metric: Metric) -> np.ndarray:
        """One for each seed; NaN where the metric is undefined."""
        return np.array([total.rates()[metric] for total in self.totals], dtype=float)


@dataclass(frozen=True)
class _Estimate:
    """A metric or a gap, and how the signers spread around it."""

    value: float
    deviations: Mapping[str | None, float]  # a signer's own value minus the estimate
    influences: Mapping[str | None, float]  # the deviation times the signer's share of the time
    pseudo_share: float  # the pseudo-signer's share of the time
    min_reach: float  # the pseudo-signer's least distance from the estimate


def too_few(signers: int, unit: str = "signer") -> str:
    return f"no interval: {signers} {unit}(s), and it takes {MIN_SIGNERS}"


def accuracy_interval(sample: Sample, metric: Metric = "accuracy") -> Interval | None:
    """For accuracy or another metric. None with too few signers, or if the metric is undefined."""
    if sample.signers < MIN_SIGNERS or np.isnan(values := sample.values(metric)).any():
        return None
    return _interval(_estimate(sample, metric), _seed_margin(values), floor=0.0)


def gap_interval(first: Sample, second: Sample, metric: Metric = "accuracy") -> Interval | None:
    """For the first minus the second. A signer who is in both is paired."""
    if min(first.signers, second.signers) < MIN_SIGNERS:
        return None
    one, other = _estimate(first, metric), _estimate(second, metric)
    gap = _Estimate(
        one.value - other.value,
        _minus(one.deviations, other.deviations),
        _minus(one.influences, other.influences),
        max(one.pseudo_share, other.pseudo_share),
        max(one.min_reach, other.min_reach),
    )
    if first.seeds.keys() == second.seeds.keys():
        aligned = Sample({seed: second.seeds[seed] for seed in first.seeds})
        seed_margin = _seed_margin(first.values(metric) - aligned.values(metric))
    else:
        seed_margin = hypot(*(_seed_margin(side.values(metric)) for side in (first, second)))
    return _interval(gap, seed_margin, floor=-1.0)


def _total(by_signer: BySigner) -> Counts:
    return Counts(*map(fsum, zip(*(vars(own).values() for own in by_signer.values()), strict=True)))


def _estimate(sample: Sample, metric: Metric) -> _Estimate:
    """A signer has one share and one influence, however many seeds and draws tested them."""
    totals = np.array([ratios_of(total, metric) for total in sample.totals])
    parts, wholes = totals[..., 0], totals[..., 1]  # by seed and ratio
    rates = [fmean(column) for column in (parts / wholes).T]
    seed_shares, seed_influences = defaultdict(list), defaultdict(list)
    scales = (wholes * wholes.size).tolist()  # so that sums over seeds and ratios are means
    for by_signer, own_scales in zip(sample.seeds.values(), scales, strict=True):
        for who, counts in by_signer.items():
            ratios = zip(ratios_of(counts, metric), rates, own_scales, strict=True)
            for (part, whole), rate, scale in ratios:
                if whole > 0:
                    seed_shares[who].append(whole / scale)
                    seed_influences[who].append((part - rate * whole) / scale)
    shares = {who: fsum(own) for who, own in seed_shares.items()}
    influences = {who: fsum(own) for who, own in seed_influences.items()}
    value = fmean(rates)
    # The pseudo-signer's weight is the sum of the signers' squared shares.
    size = fsum(share**2 for share in shares.values())
    return _Estimate(
        value,
        {who: influences[who] / share for who, share in shares.items()},
        influences,
        pseudo_share=size / (1 + size),
        # If all decisions are right, or all wrong, nothing shows how far people differ.
        min_reach=1.0 if value in (0, 1) else MIN_REACH,
    )


def _minus(
    first: Mapping[str | None, float], second: Mapping[str | None, float]
) -> dict[str | None, float]:
    return {who: first.get(who, 0) - second.get(who, 0) for who in first.keys() | second.keys()}


def _seed_margin(values: np.ndarray) -> float:
    """Half of Student's interval for the mean over training seeds, or over draws."""
    if len(values) < 2:
        return 0.0
    return float(stdtrit(len(values) - 1, 1 - TAIL) * stdev(values.tolist()) / sqrt(len(values)))


def _interval(estimate: _Estimate, seed_margin: float, floor: float) -> Interval:
    """For an estimate that can lie between `floor` and 1."""
    value, deviations = estimate.value, estimate.deviations.values()
    below = _signer_margin(estimate, -min(deviations), room=value - floor, span=1 - floor)
    above = _signer_margin(estimate, max(deviations), room=1 - value, span=1 - floor)
    return (
        max(value - hypot(below, seed_margin), floor),
        min(value + hypot(above, seed_margin), 1.0),
    )


def _signer_margin(estimate: _Estimate, farthest: float, room: float, span: float) -> float:
    """The distance from the estimate to its bound on one side.

    On that side, the farthest signer is `farthest` away and the end of the range is `room` away.
    `span` is the length of the whole range.
    """
    if room < 1e-12:
        return room
    reach = min(max(farthest, estimate.min_reach), room)
    share = estimate.pseudo_share
    shift = share * reach
    spread = fsum(influence**2 for influence in estimate.influences.values())
    variance = ((1 - share) * spread + shift**2) * (1 - share) / (1 + share)
    return room - span * _beta_bound((room - shift) / span, variance / span**2)


def _beta_bound(mean: float, variance: float) -> float:
    """The lower quantile of the beta distribution with these moments."""
    concentration = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * concentration, (1 - mean) * concentration, TAIL))
