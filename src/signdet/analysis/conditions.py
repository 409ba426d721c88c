"""Pooling runs that differ only in their training seed, their split's seed and their fold."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from signdet.core.errors import SigndetError
from signdet.core.text import percent
from signdet.evaluation.counts import Counts, Metric
from signdet.evaluation.intervals import BySigner, Interval, Sample, accuracy_interval
from signdet.evaluation.segments import SegmentCounts, SegmentScores
from signdet.runs.result import Result
from signdet.runs.run import Run

log = logging.getLogger(__name__)


class Replicate(NamedTuple):
    """What tells the runs of a condition apart."""

    draw: int  # the split's seed
    seed: int
    fold: int

    @classmethod
    def of(cls, result: Result) -> "Replicate":
        split = result.split_settings
        return cls(split.get("seed") or 0, result.seed, split.get("fold") or 0)

    @property
    def repeat(self) -> tuple[int, int]:
        """The same for all folds of one cross-validation."""
        return self.draw, self.seed


def sample_of(runs: Mapping[Replicate, BySigner]) -> Sample:
    """Folds add up. With several draws, each counts once, as the mean of its training seeds."""
    folds = defaultdict(list)
    for key, by_signer in sorted(runs.items()):
        folds[key.repeat].append(by_signer)
    draws: dict[int, dict[object, BySigner]] = defaultdict(dict)
    for (draw, seed), own in folds.items():
        summed = _summed(own)
        # Where `split.seed` changes nothing, as with official lists, a second draw is a copy.
        if all(seeds.get(seed) != summed for seeds in draws.values()):
            draws[draw][seed] = summed
    if len(draws) == 1:
        return Sample(*draws.values())
    return Sample({("draw", d): _summed(own.values(), len(own)) for d, own in draws.items()})


def _summed(parts: Iterable[BySigner], divisor: int = 1) -> BySigner:
    summed: dict[str | None, Counts] = defaultdict(Counts)
    for by_signer in parts:
        for signer, counts in by_signer.items():
            summed[signer] += Counts(*(seconds / divisor for seconds in vars(counts).values()))
    return dict(summed)


def one_class(totals: Sequence[Counts]) -> str:
    """What must be said of test sets that lack a class; nothing if all have both."""
    lacking = [counts for counts in totals if not (counts.signing and counts.not_signing)]
    kinds = sorted({"only signing" if counts.signing else "no signing" for counts in lacking})
    if 0 < len(lacking) < len(totals):
        return f"{' or '.join(kinds)} in {len(lacking)} of {len(totals)} draws"
    return " or ".join(kinds)


@dataclass(frozen=True)
class Pooled:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

    sample: Sample
    rates: Mapping[str, float | None]
    hours: float
    unscored: float  # the share of the labelled time that has no decision
    nobody: float  # the share of the scored time in which no person was found

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its accuracy."""
        shares = {"is not scored": self.unscored, "shows nobody": self.nobody}
        return [f"{percent(v)} % of the time {text}" for text, v in shares.items() if v >= 0.005]

    @property
    def one_class(self) -> str:
        return one_class(self.sample.totals)

    def interval(self, metric: Metric) -> Interval | None:
        return accuracy_interval(self.sample, metric)

    def trivial(self, metric: Metric) -> float | None:
        """The score of always giving the same answer, whichever of the two is better."""
        best = []
        for own in self.sample.totals:
            always = Counts(hit=own.signing, false_alarm=own.not_signing)
            never = Counts(miss=own.signing, rejection=own.not_signing)
            scores = (counts.rates()[metric] for counts in (always, never))
            best.append(max((score for score in scores if score is not None), default=None))
        return _mean(best)


@dataclass
class Condition:
    """Runs that differ in nothing but their training seed, their draw and their fold."""

    runs: dict[Replicate, Run]
    name: str = ""
    study: str = ""

    @property
    def first(self) -> Run:
        return self.runs[min(self.runs)]

    @property
    def result(self) -> Result:
        return self.first.result

    @property
    def split(self) -> str:
        return self.result.split

    @property
    def split_settings(self) -> dict[str, Any]:
        return split_settings_of(self.result)

    @property
    def draws(self) -> list[int]:
        return sorted({key.draw for key in self.runs})

    @property
    def folds(self) -> list[int]:
        return sorted({key.fold for key in self.runs})

    @property
    def extent(self) -> list[str]:
        """How many folds and draws it pools, in words."""
        words = []
        if folds := self.split_settings.get("folds"):
            present = len(self.folds)
            words.append(f"{folds} folds" if present == folds else f"{present} of {folds} folds")
        if len(self.draws) > 1:
            words.append(f"{len(self.draws)} draws")
        return words

    @property
    def name_of_first(self) -> str:
        """Its name where only its first run is shown."""
        first = min(self.runs)
        which = [f"split.seed={first.draw}"] if len(self.draws) > 1 else []
        which += [f"fold {first.fold}"] if self.split_settings.get("folds") else []
        return f"{self.name} ({', '.join(which)})" if which else self.name

    @property
    def overlap(self) -> float:
        """As it was reached: folds and draws differ in their number of test signers."""
        return fmean(run.result.overlap or 0 for run in self.runs.values())

    def by_draw(self, partition: str) -> dict[int, Pooled]:
        """For each split seed at which the partition is not empty."""
        pools = {d: self.pool(partition, [k for k in self.runs if k.draw == d]) for d in self.draws}
        return {draw: pooled for draw, pooled in pools.items() if pooled}

    def sample(self, partition: str, keys: Collection[Replicate]) -> Sample:
        return sample_of({key: self.runs[key].result.partitions[partition].counts for key in keys})

    def pool(self, partition: str, only: Collection[Replicate] | None = None) -> Pooled | None:
        """None where the partition is empty."""
        chosen = {key: run for key, run in sorted(self.runs.items()) if only is None or key in only}
        found = {key: run.result.partitions.get(partition) for key, run in chosen.items()}
        parts = {key: part for key, part in found.items() if part and not part.empty}
        if not parts:
            return None
        sample = self.sample(partition, parts)
        totals = sample.totals
        rates = {name: _mean([t.rates()[name] for t in totals]) for name in totals[0].rates()}
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            weights = [part.hours for part in parts.values()]
            rates[name] = _mean([getattr(part, name) for part in parts.values()], weights)
        scored = sum(part.hours for part in parts.values())
        labelled = sum(part.hours_labelled for part in found.values() if part)
        nobody = sum(part.hours_nobody or 0 for part in parts.values()) / scored
        unscored = max(0.0, 1 - scored / labelled)
        hours = fmean(counts.seconds for counts in totals) / 3600
        return Pooled(sample, rates, hours, unscored, nobody)

    @cached_property
    def segment_scores(self) -> dict[str, SegmentScores]:
        """For each test partition that is not empty. They are taken from the runs' scores."""
        found = {}
        for partition in (name for name in self.result.partitions if name != "dev"):
            repeats: dict[tuple[int, int], SegmentCounts] = defaultdict(SegmentCounts)
            try:
                for key, run in self.runs.items():
                    for decisions in run.decisions(partition):
                        repeats[key.repeat] += SegmentCounts.of(decisions)
            except (SigndetError, OSError) as error:
                log.warning("No scores by segment for %s: %s", self.name, error)
                return {}
            if repeats:
                found[partition] = SegmentScores.mean_of(list(repeats.values()))
        return found

    def signer_accuracies(self) -> list[tuple[str, float, float]]:
        """Name, hours and accuracy of each test signer, the worst first."""
        pooled = self.pool("test")
        seeds = list(pooled.sample.seeds.values()) if pooled else []
        found = []
        for who in {who for own in seeds for who in own}:
            runs = [own[who] for own in seeds if who in own]
            counts = sum(runs, Counts())
            hours, accuracy = counts.seconds / len(runs) / 3600, counts.rates()["accuracy"] or 0
            found.append(("(unknown)" if who is None else who, hours, accuracy))
        return sorted(found, key=lambda entry: (entry[2], entry[0]))


@dataclass
class Study:
    """Conditions that differ in nothing but the split."""

    conditions: list[Condition]
    metric: Metric = "accuracy"  # what its intervals and gaps are taken in
    name: str = ""

    @property
    def result(self) -> Result:
        return self.conditions[0].result

    @cached_property
    def partitions(self) -> list[tuple[Condition, str, Pooled | None]]:
        return [(c, name, c.pool(name)) for c in self.conditions for name in c.result.partitions]

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its test accuracies."""
        return [
            f"{condition.name}, test: {' and '.join(pooled.caveats)}."
            for condition, name, pooled in self.partitions
            if name == "test" and pooled and pooled.caveats
        ]


def split_settings_of(result: Result) -> dict[str, Any]:
    settings = {k: v for k, v in result.split_settings.items() if k not in ("seed", "fold")}
    if "overlap" in settings:
        settings["overlap"] = float(settings["overlap"])
    if "path" in settings:  # a file is the same split by what it says, not by where it lies
        settings["path"] = result.fingerprint[:6]
    return settings


def _mean(values: Sequence[float | None], weights: Sequence[float] | None = None) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known, weights) if len(known) == len(values) else None
