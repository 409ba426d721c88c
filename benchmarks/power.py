"""How often the test of no difference finds an effect that is not there, and one that is.

The worlds are those of `coverage`. Every study has three training seeds, and a trained model may
shift all its signers together. Effects are in the population's accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import brentq
from scipy.special import expit, logit

from benchmarks.coverage import FAILED, GAIN, WORLDS, World, mean_accuracy
from benchmarks.measure import verdict
from signdet.evaluation.counts import Counts
from signdet.evaluation.difference import LEVEL, difference_of
from signdet.evaluation.intervals import Sample, gap_interval

TRIALS, SEEDS, SEED = 4000, 3, 0
SEED_NOISE = 0.05  # the spread, on the logit, by which a trained model shifts all its signers
MOST_FALSE = 0.06
PAPER = (0.8900, 0.8529)  # seen and unseen signers of DGS


def skill_for(accuracy, spread):
    return brentq(lambda mean: mean_accuracy(mean, spread) - accuracy, -5, 9), spread


def skill_differing_by(accuracy, deviation):
    """The logits of people whose accuracies have this mean and standard deviation."""

    def excess(spread):
        squares = mean_accuracy(*skill_for(accuracy, spread), power=2)
        return np.sqrt(squares - accuracy**2) - deviation

    return skill_for(accuracy, brentq(excess, 0.05, 2))


@dataclass(frozen=True)
class Design:
    """Two test sets. The first `shared` people of each are the same."""

    world: World
    sizes: tuple[int, int]
    shared: int = 0
    one_model: bool = False  # as for seen against unseen signers
    noise: float = 0.0
    own_noise: float = 0.0  # the spread by which a model shifts each signer on their own
    skills: tuple | None = None  # of each side, if they differ

    def with_effect(self, points):
        """The same people gain unevenly, and this much on average."""
        mean, spread = self.world.skill
        first = skill_for(mean_accuracy(mean, spread) + points / 100, np.hypot(spread, GAIN[1]))
        return replace(self, skills=(first, self.world.skill))

    def draw(self, random):
        world, everybody = self.world, sum(self.sizes) - self.shared
        frames = np.ceil(random.lognormal(8, world.size_spread, everybody)).astype(int)
        talent, fails = random.normal(size=everybody), random.random(everybody) < world.failing
        sides = np.arange(self.sizes[0]), np.r_[: self.shared, self.sizes[0] : everybody]
        if world.one_has_half:
            for people in sides:
                frames[people[0]] = frames[people[1:]].sum()
        skills = self.skills or (world.skill, world.skill)
        shifts = random.normal(0, self.noise, (2, SEEDS, 1))
        samples = []
        for side, (people, (mean, spread)) in enumerate(zip(sides, skills, strict=True)):
            # Somebody who is on both sides brings the same talent to both.
            common = min(spread, skills[1][1]) if self.shared else spread
            logits = talent[people] * common
            logits += random.normal(mean, np.sqrt(spread**2 - common**2), len(people))
            logits = np.where(fails[people], logit(random.uniform(*FAILED, len(people))), logits)
            logits = random.normal(logits, self.own_noise, (SEEDS, len(people)))
            accuracies = expit(logits + shifts[0 if self.one_model else side])
            samples.append(_sample(people, frames[people], accuracies, random))
        return samples


def _sample(people, frames, accuracies, random):
    names, frames = people.astype(str).tolist(), frames.tolist()
    return Sample(
        {
            seed: {who: Counts(r, n - r) for who, r, n in zip(names, right, frames, strict=True)}
            for seed, right in enumerate(random.binomial(frames, accuracies).tolist())
        }
    )


def matched(world, signers, points=0.0, **more):
    return Design(world, (signers, signers), shared=signers, **more).with_effect(points)


def simulate(design, trials, seed, intervals=False):
    """The shares of studies in which the test and the interval find a gap, and `detectable`."""
    random, found, excluded, detectable = np.random.default_rng([SEED, seed]), [], [], []
    for _ in range(trials):
        first, second = design.draw(random)
        difference = difference_of(first, second)
        found.append(difference.p_value < LEVEL)
        detectable.append(100 * difference.detectable)
        if intervals:
            low, high = gap_interval(first, second)
            excluded.append(not low <= 0 <= high)
    return np.mean(found), np.mean(excluded) if intervals else None, np.median(detectable)


def designs_without_effect(world, noise):
    return {
        "matched, 8": matched(world, 8, noise=noise),
        "matched, 30": matched(world, 30, noise=noise),
        "matched, 120": matched(world, 120, noise=noise),
        "groups, 30+8": Design(world, (30, 8), one_model=True, noise=noise),
        "groups, 89+32": Design(world, (89, 32), one_model=True, noise=noise),
        "protocols, 30": Design(world, (30, 30), shared=10, noise=noise).with_effect(0),
    }


def designs_with_effect(noise):
    """Each with the least power that it should have, if it has a target."""

    def paper(world, skills):
        return Design(WORLDS[world], (89, 32), one_model=True, noise=noise, skills=tuple(skills))

    usual = WORLDS["usual"]
    return {
        "the paper's, usual world": (paper("usual", (skill_for(a, 0.7) for a in PAPER)), 0.5),
        "the paper's, signers differ by 6 points": (
            paper("usual", (skill_differing_by(a, 0.06) for a in PAPER)),
            0.8,
        ),
        "matched, 3 points, 10 signers": (matched(usual, 10, 3, noise=noise), None),
        "matched, 3 points, 30 signers": (matched(usual, 30, 3, noise=noise), 0.7),
        "matched, 3 points, 120 signers": (matched(usual, 120, 3, noise=noise), None),
        "matched, 3 points, 30, each moved by seeds": (
            matched(usual, 30, 3, noise=noise, own_noise=0.5),
            None,
        ),
    }


def _simulate_all(designs, **options):
    jobs = (delayed(simulate)(d, TRIALS, seed, **options) for seed, d in enumerate(designs))
    return Parallel(n_jobs=-1)(jobs)


def run(folder):
    print(f"{TRIALS:,} simulated studies a figure, each with {SEEDS} training seeds.")
    rows = {
        f"{name}, noise {noise:g}": designs_without_effect(world, noise)
        for name, world in WORLDS.items()
        for noise in (0, SEED_NOISE)
    }
    outcomes = _simulate_all(design for row in rows.values() for design in row.values())
    false = np.reshape([found for found, _, _ in outcomes], (len(rows), -1))
    print(f"{'no effect: found, %':26}", *(f"{name:>14}" for name in next(iter(rows.values()))))
    for name, shares in zip(rows, false, strict=True):
        print(f"{name:26}", *(f"{100 * share:14.1f}" for share in shares))
    most = false.max()
    verdict(
        f"False findings in at most {MOST_FALSE:.0%}", f"the most is {most:.1%}", most <= MOST_FALSE
    )

    effects = {
        f"{name}, noise {noise:g}": entry
        for noise in (0, SEED_NOISE)
        for name, entry in designs_with_effect(noise).items()
    }
    outcomes = _simulate_all((design for design, _ in effects.values()), intervals=True)
    print(f"\n{'an effect: found, %':56}{'test':>8}{'interval':>10}{'detectable':>12}")
    for name, (found, excluded, detectable) in zip(effects, outcomes, strict=True):
        print(f"{name:56}{100 * found:8.1f}{100 * excluded:10.1f}{detectable:12.1f}")
    for (name, (_, least)), (found, _, _) in zip(effects.items(), outcomes, strict=True):
        if least:
            verdict(f"At least {least:.0%} for {name}", f"{found:.1%}", found >= least)
