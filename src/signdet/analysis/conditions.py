"""Pooling runs that differ only in their training seed, their split's seed and their fold.

Such runs form a `Condition`, and conditions that differ only in their split form a `Study`. Each
value of `split.seed` is called a draw. The folds of one draw and one training seed are a repeat.
"""

import logging
from collections import Counter, defaultdict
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

SHARE_WORTH_SHOWING = 0.005  # of the time that is unscored, or that shows nobody
Caveats = tuple[str, ...]


class Replicate(NamedTuple):
    """What tells the runs of a condition apart."""

    draw: int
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


@dataclass(frozen=True)
class Pooled:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

    sample: Sample
    rates: Mapping[str, float | None]
    hours: float
    unscored: float  # the share of the labelled time that has no decision
    nobody: float  # the share of the scored time in which no person was found
    caveats: Caveats  # they stand beside each of its scores, in every medium

    @property
    def time_notes(self) -> list[str]:
        """How much of the time is unscored or shows nobody, where that is worth saying."""
        shares = {"is not scored": self.unscored, "shows nobody": self.nobody}
        return [
            f"{percent(share)} % of the time {text}"
            for text, share in shares.items()
            if share >= SHARE_WORTH_SHOWING
        ]

    @property
    def one_class(self) -> str:
        return one_class(self.sample.totals)

    def interval(self, metric: Metric) -> Interval | None:
        return accuracy_interval(self.sample, metric)

    def constant_score(self, metric: Metric) -> float | None:
        """The score of always giving the same answer, whichever of the two is better."""
        best = []
        for total in self.sample.totals:
            always = Counts(hit=total.signing, false_alarm=total.not_signing)
            never = Counts(miss=total.signing, rejection=total.not_signing)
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
        """Its name for tables and figures that show only its first run."""
        first = min(self.runs)
        which = [f"split.seed={first.draw}"] if len(self.draws) > 1 else []
        which += [f"fold {first.fold}"] if self.split_settings.get("folds") else []
        return f"{self.name} ({', '.join(which)})" if which else self.name

    @property
    def overlap(self) -> float:
        """The overlap that its splits reached, as a mean, since it varies with fold and draw."""
        return fmean(run.result.overlap or 0 for run in self.runs.values())

    def caveats(self, partition: str, only: Collection[Replicate] | None = None) -> Caveats:
        """Every caveat that any of the runs has. One that others lack says how many have it."""
        runs = self._chosen(only).values()
        by_run = [dict.fromkeys(run.result.caveats.get(partition, ())) for run in runs]
        counts = Counter(text for texts in by_run for text in texts)
        return tuple(
            text if count == len(runs) else f"In {count} of {len(runs)} runs: {text}"
            for text, count in counts.items()
        )

    def pool(self, partition: str, only: Collection[Replicate] | None = None) -> Pooled | None:
        """All of its runs, or `only` these. None where the partition is empty."""
        runs = self._chosen(only)
        found = {key: run.result.partitions.get(partition) for key, run in runs.items()}
        parts = {key: part for key, part in found.items() if part and not part.empty}
        if not parts:
            return None
        sample = sample_of({key: part.counts for key, part in parts.items()})
        totals = sample.totals
        rates = {name: _mean([t.rates()[name] for t in totals]) for name in totals[0].rates()}
        hours = [part.hours for part in parts.values()]
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            rates[name] = _mean([getattr(part, name) for part in parts.values()], hours)
        labelled = sum(part.hours_labelled for part in found.values() if part)
        return Pooled(
            sample,
            rates,
            hours=fmean(counts.seconds for counts in totals) / 3600,
            unscored=max(0.0, 1 - sum(hours) / labelled),
            nobody=sum(part.hours_nobody or 0 for part in parts.values()) / sum(hours),
            caveats=self.caveats(partition, parts),
        )

    def by_draw(self, partition: str) -> dict[int, Pooled]:
        """The partition pooled within each draw in which it is not empty."""
        pools = {
            draw: self.pool(partition, [key for key in self.runs if key.draw == draw])
            for draw in self.draws
        }
        return {draw: pooled for draw, pooled in pools.items() if pooled}

    @cached_property
    def segment_scores(self) -> dict[str, SegmentScores]:
        """For each test partition that is not empty. This reads every run's probabilities."""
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
        for signer in {signer for by_signer in seeds for signer in by_signer}:
            tests = [by_signer[signer] for by_signer in seeds if signer in by_signer]
            counts = sum(tests, Counts())
            hours, accuracy = counts.seconds / len(tests) / 3600, counts.rates()["accuracy"] or 0
            found.append(("(unknown)" if signer is None else signer, hours, accuracy))
        return sorted(found, key=lambda entry: (entry[2], entry[0]))

    def _chosen(self, only: Collection[Replicate] | None) -> dict[Replicate, Run]:
        return {key: self.runs[key] for key in sorted(self.runs if only is None else only)}


@dataclass
class Study:
    """Conditions that differ in nothing but the split."""

    conditions: list[Condition]
    metric: Metric = "accuracy"  # what its intervals and gaps are taken in
    name: str = ""

    @property
    def result(self) -> Result:
        return self.conditions[0].result

    @property
    def is_trial(self) -> bool:
        """Whether it is a trial of a search, which is scored on dev alone."""
        return "test" not in self.result.partitions

    @cached_property
    def partitions(self) -> list[tuple[Condition, str, Pooled | None]]:
        return [(c, name, c.pool(name)) for c in self.conditions for name in c.result.partitions]

    @property
    def time_notes(self) -> list[str]:
        """A sentence for each test set with much time that is unscored or shows nobody."""
        return [
            f"{condition.name}, test: {' and '.join(pooled.time_notes)}."
            for condition, name, pooled in self.partitions
            if name == "test" and pooled and pooled.time_notes
        ]


def sample_of(runs: Mapping[Replicate, BySigner]) -> Sample:
    """Folds add up. With several draws, each counts once, as the mean of its training seeds."""
    folds = defaultdict(list)
    for key, by_signer in sorted(runs.items()):
        folds[key.repeat].append(by_signer)
    draws: dict[int, dict[object, BySigner]] = defaultdict(dict)
    for (draw, seed), parts in folds.items():
        summed = _summed(parts)
        # Where `split.seed` changes nothing, as with official lists, a second draw is a copy.
        if all(seeds.get(seed) != summed for seeds in draws.values()):
            draws[draw][seed] = summed
    if len(draws) == 1:
        return Sample(*draws.values())
    return Sample(
        {("draw", draw): _summed(seeds.values(), len(seeds)) for draw, seeds in draws.items()}
    )


def one_class(totals: Sequence[Counts]) -> str:
    """Which class these test sets lack, as in "no signing"; empty if all have both."""
    lacking = [counts for counts in totals if not (counts.signing and counts.not_signing)]
    kinds = sorted({"only signing" if counts.signing else "no signing" for counts in lacking})
    if 0 < len(lacking) < len(totals):
        return f"{' or '.join(kinds)} in {len(lacking)} of {len(totals)} draws"
    return " or ".join(kinds)


def caveats_json(caveats: Sequence[str]) -> dict[str, list[str]]:
    """The entry for `report.json`, which has the key only beside a score that has caveats."""
    return {"caveats": list(caveats)} if caveats else {}


def split_settings_of(result: Result) -> dict[str, Any]:
    """The split's settings that all runs of a condition share."""
    settings = {k: v for k, v in result.split_settings.items() if k not in ("seed", "fold")}
    if "overlap" in settings:
        settings["overlap"] = float(settings["overlap"])
    if "path" in settings:  # two files with the same content are the same split
        settings["path"] = result.fingerprint[:6]
    return settings


def _summed(parts: Iterable[BySigner], divisor: int = 1) -> BySigner:
    summed: dict[str | None, Counts] = defaultdict(Counts)
    for by_signer in parts:
        for signer, counts in by_signer.items():
            summed[signer] += Counts(*(seconds / divisor for seconds in vars(counts).values()))
    return dict(summed)


def _mean(values: Sequence[float | None], weights: Sequence[float] | None = None) -> float | None:
    """None if any value is undefined."""
    known = [value for value in values if value is not None]
    return fmean(known, weights) if len(known) == len(values) else None
