"""How often the 95 % intervals cover a known truth, against resampling frames.

Signers have lognormal amounts of time and accuracies of their own, and gain unevenly from overlap.
Each frame is then right or wrong by chance.
"""

import numpy as np
from scipy.special import expit

from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval

SKILL, SKILL_SPREAD, GAIN, GAIN_SPREAD, SIZE_SPREAD = 1.9, 0.7, 0.4, 0.3, 0.8


def _population(mean, spread):
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    return expit(mean + spread * nodes) @ weights / weights.sum()


def coverage(signers, trials, seed=0):
    """By quantity: the coverage of our interval, and of a percentile bootstrap over frames."""
    random = np.random.default_rng(seed)
    without = _population(SKILL, SKILL_SPREAD)
    gap = _population(SKILL + GAIN, np.hypot(SKILL_SPREAD, GAIN_SPREAD)) - without

    def people():
        frames = np.ceil(random.lognormal(8, SIZE_SPREAD, signers)).astype(int)
        return frames, random.normal(SKILL, SKILL_SPREAD, signers)

    def measure(prefix, frames, skills):
        right = random.binomial(frames, expit(skills))
        counts = {
            f"{prefix}{i}": Counts(r, n - r)
            for i, (r, n) in enumerate(zip(right, frames, strict=True))
        }
        resampled = random.binomial(frames.sum(), right.sum() / frames.sum(), 500) / frames.sum()
        return Sample({0: counts}), resampled

    hits = []
    for _ in range(trials):
        (frames, skills), (other_frames, other_skills) = people(), people()
        gains = random.normal(GAIN, GAIN_SPREAD, signers)
        base, base_draws = measure("a", frames, skills)
        paired, paired_draws = measure("a", frames, skills + gains)
        other, other_draws = measure("b", other_frames, other_skills + gains)
        cases = [
            (without, accuracy_interval(base), base_draws),
            (gap, gap_interval(paired, base), paired_draws - base_draws),
            (gap, gap_interval(other, base), other_draws - base_draws),
        ]
        hits.append(
            [
                [low <= truth <= high for low, high in (ours, np.quantile(draws, [0.025, 0.975]))]
                for truth, ours, draws in cases
            ]
        )
    names = ("accuracy", "gap, same signers", "gap, other signers")
    return dict(zip(names, np.mean(hits, axis=0).tolist(), strict=True))


def run(folder):
    for signers in (8, 30):
        for name, (ours, frames) in coverage(signers, 4000).items():
            print(
                f"{signers} simulated signers, {name}: {ours:.1%}; resampling frames {frames:.1%}"
            )
