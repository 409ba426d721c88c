"""Pooling runs that differ only in their training seed and their fold."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from signdet.core.text import percent
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Interval, Sample, accuracy_interval
from signdet.runs.result import Result
from signdet.runs.run import Run

Replicate = tuple[int, int]  # training seed, fold


@dataclass(frozen=True)
class Pooled:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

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
    """Runs that differ in nothing but their training seed and their fold."""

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

    def pool(self, partition: str, only: Collection[Replicate] | None = None) -> Pooled | None:
        """None where the partition is empty."""
        chosen = {key: run for key, run in sorted(self.runs.items()) if only is None or key in only}
        found = {key: run.result.partitions.get(partition) for key, run in chosen.items()}
        parts = {key: part for key, part in found.items() if part and not part.empty}
        if not parts:
            return None
        seeds: dict[object, dict[str | None, Counts]] = defaultdict(lambda: defaultdict(Counts))
        for (seed, _), part in parts.items():
            for signer, counts in part.counts.items():
                seeds[seed][signer] += counts
        totals = [sum(own.values(), Counts()) for own in seeds.values()]
        rates = {name: _mean([t.rates()[name] for t in totals]) for name in totals[0].rates()}
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            weights = [part.hours for part in parts.values()]
            rates[name] = _mean([getattr(part, name) for part in parts.values()], weights)
        sample = Sample(seeds)
        scored = sum(part.hours for part in parts.values())
        labelled = sum(part.hours_labelled for part in found.values() if part)
        nobody = sum(part.hours_nobody or 0 for part in parts.values()) / scored
        unscored = max(0.0, 1 - scored / labelled)
        interval = accuracy_interval(sample)
        return Pooled(sample, rates, interval, scored / len(seeds), unscored, nobody)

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
    settings = {key: value for key, value in result.split_settings.items() if key != "fold"}
    if "overlap" in settings:
        settings["overlap"] = float(settings["overlap"])
    if "path" in settings:  # a file is the same split by what it says, not by where it lies
        settings["path"] = result.fingerprint[:6]
    return settings


def _mean(values: Sequence[float | None], weights: Sequence[float] | None = None) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known, weights) if len(known) == len(values) else None
