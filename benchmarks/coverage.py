"""How often the 95 % intervals cover a known truth in four simulated worlds, and their widths.

Signers have lognormal amounts of time and accuracies of their own, and gain unevenly from overlap.
Each frame is then right or wrong by chance. The truth is the population's accuracy by time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from benchmarks.measure import verdict
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval

SIGNERS, TRIALS, SEED = (5, 8, 30, 120), 5000, 0
LEAST_COVERAGE = 0.94
MOST_WIDTH = {8: 1.75, 120: 1.25}  # times the jackknife's, for an accuracy in the usual world
GAIN = (0.4, 0.3)  # the mean and spread of what overlap adds to a signer's logit
FAILED = (0.2, 0.6)  # the range of accuracies where the detector fails


@dataclass(frozen=True)
class World:
    size_spread: float = 0.8
    skill: tuple[float, float] = (1.9, 0.7)  # the mean and spread of the signers' logits
    one_has_half: bool = False
    failing: float = 0.0  # the share of signers on whom the detector fails, until overlap

    def people(self, signers, random):
        """Each signer's frames, accuracy without overlap, and accuracy with it."""
        frames = np.ceil(random.lognormal(8, self.size_spread, signers)).astype(int)
        if self.one_has_half:
            frames[0] = frames[1:].sum()
        skills = random.normal(*self.skill, signers)
        fails = random.random(signers) < self.failing
        without = np.where(fails, random.uniform(*FAILED, signers), expit(skills))
        return frames, without, expit(skills + random.normal(*GAIN, signers))

    def truth(self):
        """The accuracy without overlap, and the gap."""
        mean, spread = self.skill
        without = (1 - self.failing) * mean_accuracy(mean, spread) + self.failing * np.mean(FAILED)
        return without, mean_accuracy(mean + GAIN[0], np.hypot(spread, GAIN[1])) - without


WORLDS = {
    "usual": World(),
    "uneven": World(size_spread=1.5),
    "one has half": World(one_has_half=True),
    "fails on some": World(skill=(2.8, 0.5), failing=0.1),
}


def mean_accuracy(mean, spread, power=1):
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    return expit(mean + spread * nodes) ** power @ weights / weights.sum()


class Scored:
    """A simulated test set. Its signers are numbered from `first`."""

    def __init__(self, frames, accuracies, random, first=0):
        right = random.binomial(frames, accuracies)
        pairs = enumerate(zip(right.tolist(), frames.tolist(), strict=True), first)
        self.sample = Sample({0: {str(who): Counts(r, n - r) for who, (r, n) in pairs}})
        self.accuracy = right.sum() / frames.sum()
        self.frame_variance = self.accuracy * (1 - self.accuracy) / frames.sum()
        self.left_out = (right.sum() - right) / (frames.sum() - frames) - self.accuracy


def _jackknife_margin(left_out, signers):
    return stdtrit(signers - 1, 0.975) * np.sqrt((len(left_out) - 1) * left_out.var())


def _around(value, margin):
    return value - margin, value + margin


def accuracy_intervals(test):
    """Ours, a plain jackknife, and one that takes frames to be independent."""
    accuracy = test.accuracy
    margin = _jackknife_margin(test.left_out, len(test.left_out)) / (accuracy * (1 - accuracy))
    return (
        accuracy_interval(test.sample),
        expit(_around(logit(accuracy), margin)),
        _around(accuracy, ndtri(0.975) * np.sqrt(test.frame_variance)),
    )


def gap_intervals(first, second, paired):
    """The same three for a gap."""
    gap = first.accuracy - second.accuracy
    if paired:
        left_out = first.left_out - second.left_out
    else:
        left_out = np.concatenate([first.left_out, -second.left_out])
    return (
        gap_interval(first.sample, second.sample),
        _around(gap, _jackknife_margin(left_out, len(first.left_out))),
        _around(gap, ndtri(0.975) * np.sqrt(first.frame_variance + second.frame_variance)),
    )


@dataclass(frozen=True)
class Outcome:
    coverage: float
    width: float  # the median

    @classmethod
    def of(cls, intervals, truth):
        low, high = np.transpose(intervals)
        return cls(np.mean((low <= truth) & (truth <= high)), np.median(high - low))


def simulate(world, signers, trials, random):
    """By quantity: the outcomes of our interval, of the jackknife and of independent frames."""
    accuracies, same, others = [], [], []
    for _ in range(trials):
        frames, without, with_overlap = world.people(signers, random)
        other_frames, _, other_with_overlap = world.people(signers, random)
        base, seen = Scored(frames, without, random), Scored(frames, with_overlap, random)
        other = Scored(other_frames, other_with_overlap, random, first=signers)
        accuracies.append(accuracy_intervals(base))
        same.append(gap_intervals(seen, base, paired=True))
        others.append(gap_intervals(other, base, paired=False))
    accuracy, gap = world.truth()
    return {
        quantity: [Outcome.of(intervals, truth) for intervals in zip(*found, strict=True)]
        for quantity, found, truth in (
            ("accuracy", accuracies, accuracy),
            ("gap, same signers", same, gap),
            ("gap, other signers", others, gap),
        )
    }


def run(folder):
    random, coverages, widths = np.random.default_rng(SEED), [], {}
    error = np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / TRIALS)
    print(f"{TRIALS:,} simulated studies a row; the standard error at the target is {error:.1%}.")
    print(f"{'':43}{'coverage, %':>30}{'median width, points':>24}")
    row = "{:<14}{:>7}  {:<20}{:>10}{:>10}{:>10}{:>12}{:>12}".format
    print(row("world", "signers", "of", "ours", "jackknife", "by frames", "ours", "jackknife"))
    for name, world in WORLDS.items():
        for signers in SIGNERS:
            outcomes = simulate(world, signers, TRIALS, random)
            for quantity, (ours, jackknife, frames) in outcomes.items():
                cells = ours.coverage, jackknife.coverage, frames.coverage
                cells += ours.width, jackknife.width
                print(row(name, signers, quantity, *(f"{100 * c:.1f}" for c in cells)), flush=True)
                coverages.append(ours.coverage)
                widths[name, signers, quantity] = ours.width / jackknife.width
    lowest = min(coverages)
    target = f"Coverage of at least {LEAST_COVERAGE:.0%} in all {len(coverages)} rows"
    verdict(target, f"the lowest is {lowest:.1%}", lowest >= LEAST_COVERAGE)
    for signers, most in MOST_WIDTH.items():
        times = widths["usual", signers, "accuracy"]
        target = f"An accuracy's width at most {most} times the jackknife's, usual world"
        verdict(f"{target}, {signers} signers", f"{times:.2f}", times <= most)
