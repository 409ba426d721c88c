"""Pooling runs that differ only in their training seed, their split's seed and their fold."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from signdet.core.text import percent
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import BySigner, Interval, Sample, accuracy_interval
from signdet.runs.result import Result
from signdet.runs.run import Run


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
    """Folds add up to one repeat of the experiment."""
    summed: dict[tuple[int, int], dict[str | None, Counts]]
    summed = defaultdict(lambda: defaultdict(Counts))
    for key, by_signer in sorted(runs.items()):
        for signer, counts in by_signer.items():
            summed[key.repeat][signer] += counts
    repeats: dict[tuple[int, int], BySigner] = {}
    for (draw, seed), own in summed.items():
        # Where `split.seed` changes nothing, as with official lists, a second draw is a copy.
        if not any(seed == other and own == kept for (_, other), kept in repeats.items()):
            repeats[draw, seed] = own
    return Sample(repeats)


@dataclass(frozen=True)
class Pooled:
    """One partition of a condition: counts summed over folds, rates averaged over repeats."""

    sample: Sample
    rates: Mapping[str, float | None]
    interval: Interval | None
    hours: float
    unscored: float  # the share of the labelled time that has no decision
    nobody: float  # the share of the scored time in which no person was found

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its accuracy."""
        shares = {"is not scored": self.unscored, "shows nobody": self.nobody}
        return [f"{percent(v)} % of the time {text}" for text, v in shares.items() if v >= 0.005]

    @property
    def has_both_classes(self) -> bool:
        totals = [sum(own.values(), Counts()) for own in self.sample.seeds.values()]
        return all(counts.signing > 0 and counts.not_signing > 0 for counts in totals)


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
        totals = [sum(own.values(), Counts()) for own in sample.seeds.values()]
        rates = {name: _mean([t.rates()[name] for t in totals]) for name in totals[0].rates()}
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            weights = [part.hours for part in parts.values()]
            rates[name] = _mean([getattr(part, name) for part in parts.values()], weights)
        scored = sum(part.hours for part in parts.values())
        labelled = sum(part.hours_labelled for part in found.values() if part)
        nobody = sum(part.hours_nobody or 0 for part in parts.values()) / scored
        unscored = max(0.0, 1 - scored / labelled)
        interval = accuracy_interval(sample)
        hours = fmean(counts.seconds for counts in totals) / 3600
        return Pooled(sample, rates, interval, hours, unscored, nobody)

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
