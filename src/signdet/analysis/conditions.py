"""Pooling runs that differ only in their training seed, their split's seed and their fold.

Such runs form a `Condition`, and one of its partitions over all of them is a `Pool`. Each value of
`split.seed` is called a draw. The folds of one draw and one training seed are a repeat.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product
from statistics import fmean
from typing import Any, Literal, NamedTuple

import pandas as pd

from signdet.analysis.outcomes import COUNTS, RUN, errors_of, outcomes_of, segments_of, sums_of
from signdet.core.errors import SigndetError
from signdet.core.text import percent
from signdet.core.timeline import Stretch, total
from signdet.evaluation.counts import Counts, Metric, ratio
from signdet.evaluation.intervals import BySigner, Interval, Sample, accuracy_interval
from signdet.evaluation.metrics import Decisions, decisions_in
from signdet.evaluation.segments import SegmentScores
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording

log = logging.getLogger(__name__)

SHARE_WORTH_SHOWING = 0.005  # of the time that is unscored, or that shows nobody
_TIME_SHARES = {"unscored": "is not scored", "nobody": "shows nobody"}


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


def by_repeat(keys: Iterable[Replicate]) -> list[list[Replicate]]:
    return [list(folds) for _, folds in groupby(sorted(keys), key=lambda key: key.repeat)]


@dataclass(eq=False)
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

    @property
    def objective(self) -> float:
        """The mean dev score by which a search ranks it."""
        return fmean(run.result.objective or 0 for run in self.runs.values())

    def trained_on(self, what: Literal["signers", "hours"]) -> float:
        """The size of its training sets, as a mean."""
        sizes = (run.result.statistics.partitions.get("train") for run in self.runs.values())
        return fmean(getattr(size, what, 0) or 0 for size in sizes)

    @property
    def split_notes(self) -> list[str]:
        """Those of any of its runs, since one fold may need a note that another does not."""
        notes = (note for _, run in sorted(self.runs.items()) for note in run.result.split_notes)
        return list(dict.fromkeys(notes))

    @property
    def retests(self) -> bool:
        """Whether folds may test the same time, as when `evaluate` takes them to another corpus."""
        return self.result.kind == "evaluate" and len(self.folds) > 1

    def reader(self, key: Replicate) -> Run:
        """A run with this one's split and labels. Seeds share those, so they are read once."""
        wanted = self.runs[key].result.fingerprint
        return next(run for run in self.runs.values() if run.result.fingerprint == wanted)

    def stretches(self, key: Replicate, partition: str = "test") -> dict[str, list[Stretch]]:
        return by_recording(self.reader(key).split.partitions[partition])

    def decisions(self, key: Replicate, only: Collection[str], part: str) -> Iterator[Decisions]:
        reader, scores = self.reader(key), self.runs[key].scores(only)
        return decisions_in(reader.split.partitions[part], reader.recordings, scores)

    @cached_property
    def outcomes(self) -> dict[str, pd.DataFrame]:
        """By partition. This is the one pass over all runs' probabilities."""
        rows = defaultdict(list)
        wanted = self.result.partitions.keys() & ({"dev", "test"} if self.retests else {"test"})
        try:
            for key, name in product(self.runs, wanted):
                trained = self.stretches(key, "train")
                for one in self.decisions(key, self.stretches(key, name), name):
                    sums = sums_of(one, one.recording.id in trained)
                    rows[name].append((key, one.recording, sums))
        except (SigndetError, OSError) as error:
            if self.retests:  # then the pooled scores themselves come from here
                raise
            log.warning("No scores by recording or segment for %s: %s", self.name, error)
            return {}
        return {name: outcomes_of(own) for name, own in rows.items()}

    def counted_once(self, outcomes: pd.DataFrame, partition: str = "test") -> pd.DataFrame:
        """Where several folds test a recording, they share its weight."""
        if not self.retests:
            return outcomes
        tested: dict[tuple, list[Stretch]] = defaultdict(list)
        for (draw, seed, fold), own in outcomes.groupby(RUN):
            stretches = self.stretches(Replicate(draw, seed, fold), partition)
            for name in own.index.get_level_values("recording"):
                tested[draw, seed, name] += stretches[name]
        times = (tested[place] for place in outcomes.index.droplevel(["fold", "signer"]))
        weights = [total(own) / sum(end - start for start, end in own) for own in times]
        return outcomes.mul(weights, axis="index")

    def pool(self, partition: str = "test") -> "Pool":
        found = {key: self.runs[key].result.partitions.get(partition) for key in sorted(self.runs)}
        counts = {key: part.counts for key, part in found.items() if part and not part.empty}
        pool = Pool(self, partition, counts)
        return replace(pool, counts=_counts_of(pool.outcomes)) if self.retests else pool


@dataclass(frozen=True, eq=False)
class Pool:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

    condition: Condition
    partition: str
    counts: Mapping[Replicate, BySigner]  # of the runs that scored anything in this partition
    chosen: pd.DataFrame | None = None  # its outcomes, if it has only a part of the partition

    def part(self, outcomes: pd.DataFrame) -> "Pool":
        """The pool of these outcomes, such as those of one group of recordings."""
        return replace(self, counts=_counts_of(outcomes), chosen=outcomes)

    @property
    def name(self) -> str:
        name = self.condition.name
        return name if self.partition == "test" else f"{name}, {self.partition}"

    @property
    def empty(self) -> bool:
        return not self.counts

    def only(self, keys: Collection[Replicate]) -> "Pool":
        return replace(self, counts={key: own for key, own in self.counts.items() if key in keys})

    def by_draw(self) -> dict[int, "Pool"]:
        draws = sorted({key.draw for key in self.counts})
        return {draw: self.only([key for key in self.counts if key.draw == draw]) for draw in draws}

    @cached_property
    def sample(self) -> Sample:
        """Where `split.seed` changes nothing, as with official lists, a second draw is a copy."""
        runs, seen, kept = self.condition.runs, [], []
        for keys in by_repeat(self.counts):
            tests = [(key.seed, runs[key].result.fingerprint, self.counts[key]) for key in keys]
            if tests not in seen:
                seen.append(tests)
                kept += keys
        return sample_of(self.only(kept).counts)

    @property
    def hours(self) -> float:
        return 0 if self.empty else fmean(own.seconds for own in self.sample.totals) / 3600

    @cached_property
    def rates(self) -> dict[str, float | None]:
        if self.empty:
            return {}
        by_seed = [counts.rates() for counts in self.sample.totals]
        rates = {name: _mean([own[name] for own in by_seed]) for name in by_seed[0]}
        if self.chosen is not None:
            found = [ratio(t.hit + t.false_alarm, t.seconds) for t in self.sample.totals]
            return rates | {"found_as_signing": _mean(found)}
        parts = [self.condition.runs[key].result.partitions[self.partition] for key in self.counts]
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            rates[name] = _mean([getattr(p, name) for p in parts], [p.hours for p in parts])
        return rates

    def interval(self, metric: Metric) -> Interval | None:
        return accuracy_interval(self.sample, metric)

    def constant_score(self, metric: Metric) -> float | None:
        """The score of always giving the same answer, whichever of the two is better."""
        best = []
        for own in self.sample.totals:
            always = Counts(hit=own.signing, false_alarm=own.not_signing)
            never = Counts(miss=own.signing, rejection=own.not_signing)
            scores = (counts.rates()[metric] for counts in (always, never))
            best.append(max((score for score in scores if score is not None), default=None))
        return _mean(best)

    @cached_property
    def one_class(self) -> str:
        """Which class it lacks, as in "no signing"; empty if it has both."""
        totals = self.sample.totals
        lacking = [counts for counts in totals if not (counts.signing and counts.not_signing)]
        kinds = sorted({"only signing" if counts.signing else "no signing" for counts in lacking})
        if 0 < len(lacking) < len(totals):
            return f"{' or '.join(kinds)} in {len(lacking)} of {len(totals)} draws"
        return " or ".join(kinds)

    @property
    def caveats(self) -> list[str]:
        """Every caveat that any of the runs has. One that others lack says how many have it."""
        results = [self.condition.runs[key].result for key in self.counts]
        by_run = [dict.fromkeys(result.caveats.get(self.partition, ())) for result in results]
        counts = Counter(text for texts in by_run for text in texts)
        return [
            text if count == len(results) else f"In {count} of {len(results)} runs: {text}"
            for text, count in counts.items()
        ]

    @property
    def time_shares(self) -> dict[str, float]:
        """The share of the labelled time with no decision, and of the scored time with nobody."""
        if self.empty:
            return {}
        results = (run.result for _, run in sorted(self.condition.runs.items()))
        parts = [part for result in results if (part := result.partitions.get(self.partition))]
        hours = sum(part.hours for part in parts)
        return {
            "unscored": max(0.0, 1 - hours / sum(part.hours_labelled for part in parts)),
            "nobody": sum(part.hours_nobody or 0 for part in parts) / hours,
        }

    @property
    def time_note(self) -> str:
        return " and ".join(
            f"{percent(share)} % of the time {_TIME_SHARES[name]}"
            for name, share in self.time_shares.items()
            if share >= SHARE_WORTH_SHOWING
        )

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """Only test sets have them, unless folds may test the same time."""
        whole = self.partition.partition("_")[0]  # test, also for test_seen and test_unseen
        rows = self.condition.outcomes.get(whole) if self.chosen is None else self.chosen
        if rows is None:
            return outcomes_of([])
        people = [(*key, who or "") for key, own in self.counts.items() for who in own]
        rows = rows[rows.index.droplevel("recording").isin(people)]
        return self.condition.counted_once(rows, whole) if self.chosen is None else rows

    @cached_property
    def segment_scores(self) -> SegmentScores | None:
        return None if self.outcomes.empty else segments_of(self.outcomes)

    @cached_property
    def errors(self) -> dict[str, Any] | None:
        return None if self.outcomes.empty else errors_of(self.outcomes)

    def signer_accuracies(self) -> list[tuple[str, float, float]]:
        """Name, hours and accuracy of each signer, the worst first."""
        seeds, found = self.sample.seeds.values(), []
        for signer in {signer for by_signer in seeds for signer in by_signer}:
            tests = [by_signer[signer] for by_signer in seeds if signer in by_signer]
            counts = sum(tests, Counts())
            hours, accuracy = counts.seconds / len(tests) / 3600, counts.rates()["accuracy"] or 0
            found.append(("(unknown)" if signer is None else signer, hours, accuracy))
        return sorted(found, key=lambda entry: (entry[2], entry[0]))


def sample_of(runs: Mapping[Replicate, BySigner]) -> Sample:
    """Folds add up. With several draws, each counts once, as the mean of its training seeds."""
    draws: dict[int, dict[object, BySigner]] = defaultdict(dict)
    for keys in by_repeat(runs):
        draws[keys[0].draw][keys[0].seed] = _summed(runs[key] for key in keys)
    if len(draws) == 1:
        return Sample(*draws.values())
    return Sample(
        {("draw", draw): _summed(seeds.values(), len(seeds)) for draw, seeds in draws.items()}
    )


def _counts_of(outcomes: pd.DataFrame) -> dict[Replicate, BySigner]:
    counts: dict[Replicate, dict[str | None, Counts]] = defaultdict(dict)
    sums = outcomes.reindex(columns=COUNTS).groupby([*RUN, "signer"]).sum()
    for (*key, signer), *seconds in sums.itertuples():
        counts[Replicate(*key)][signer or None] = Counts(*seconds)
    return dict(counts)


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
