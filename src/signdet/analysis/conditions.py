"""Pooling runs that differ only in their training seed, their split's seed and their fold.

Such runs form a `Condition`, and one of its partitions over all of them is a `Pool`. Each value of
`split.seed` is called a draw. The folds of one draw and one training seed are a repeat.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

from signdet.analysis.outcomes import Errors, Outcome
from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.core.text import percent
from signdet.core.timeline import total
from signdet.evaluation.counts import Counts, Metric, ratio
from signdet.evaluation.intervals import BySigner, Interval, Sample, accuracy_interval
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.segments import SegmentCounts, SegmentScores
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


Outcomes = Mapping[Replicate, Sequence[Outcome]]
Weights = Mapping[tuple[tuple[int, int], str | None], float]  # by repeat and signer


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

    @cached_property
    def outcomes(self) -> dict[Replicate, list[Outcome]]:
        """Of each test recording. This is the one pass over all runs' probabilities."""
        # Seeds share their split and their labels, so those are read once.
        readers = {run.result.fingerprint: run for run in self.runs.values()}
        outcomes = {}
        try:
            for key, run in sorted(self.runs.items()):
                reader = readers[run.result.fingerprint]
                test = reader.split.partitions["test"]
                scores = run.scores({excerpt.recording for excerpt in test})
                outcomes[key] = list(map(Outcome.of, decisions_in(test, reader.recordings, scores)))
        except (SigndetError, OSError) as error:
            log.warning("No scores by recording or segment for %s: %s", self.name, error)
            return {}
        return outcomes

    def pool(self, partition: str = "test") -> "Pool":
        found = {key: self.runs[key].result.partitions.get(partition) for key in sorted(self.runs)}
        counts = {key: part.counts for key, part in found.items() if part and not part.empty}
        pool = Pool(self, partition, counts)
        if self.result.kind != "evaluate" or len(self.folds) == 1:
            return pool
        weights = _weights(pool)
        weighted = {
            key: {who: own * weights[key.repeat, who] for who, own in by_signer.items()}
            for key, by_signer in counts.items()
        }
        return Pool(self, partition, weighted, weights)


@dataclass(frozen=True)
class Pool:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

    condition: Condition
    partition: str
    counts: Mapping[Replicate, BySigner]  # of the runs that scored anything in this partition
    weights: Weights = field(default_factory=dict)  # which those counts have already
    chosen: Outcomes | None = None  # if it has only a part of the partition's time

    def part(self, chosen: Outcomes) -> "Pool":
        """The pool of these outcomes, such as those of one group of recordings."""
        counts = {
            key: _summed({one.recording.signer: one.counts} for one in own)
            for key, own in chosen.items()
        }
        return replace(self, counts=counts, chosen=chosen)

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
        return sample_of(self.counts)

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
    def time_notes(self) -> list[str]:
        return [
            f"{percent(share)} % of the time {_TIME_SHARES[name]}"
            for name, share in self.time_shares.items()
            if share >= SHARE_WORTH_SHOWING
        ]

    @cached_property
    def outcomes(self) -> Outcomes:
        """Only test sets have them."""
        if self.chosen is not None:
            return {key: self.chosen[key] for key in self.counts}
        everyone = {} if self.empty or self.partition == "dev" else self.condition.outcomes
        return self.weighted(
            {
                key: [one for one in everyone[key] if one.recording.signer in by_signer]
                for key, by_signer in self.counts.items()
                if key in everyone
            }
        )

    def weighted(self, outcomes: Outcomes) -> Outcomes:
        if not self.weights:
            return outcomes
        return {
            key: [one * self.weights.get((key.repeat, one.recording.signer), 1) for one in own]
            for key, own in outcomes.items()
        }

    @cached_property
    def _by_repeat(self) -> list[list[Outcome]]:
        repeats: dict[tuple[int, int], list[Outcome]] = defaultdict(list)
        for key, outcomes in self.outcomes.items():
            repeats[key.repeat] += outcomes
        return list(repeats.values())

    @cached_property
    def segment_scores(self) -> SegmentScores | None:
        repeats = [sum((one.segments for one in own), SegmentCounts()) for own in self._by_repeat]
        return SegmentScores.mean_of(repeats) if repeats else None

    @cached_property
    def errors(self) -> Errors | None:
        return Errors.mean_of(self._by_repeat) if self._by_repeat else None

    def recording_scores(self) -> Iterator["RecordingScore"]:
        tests = defaultdict(list)
        for key, outcomes in self.outcomes.items():
            for one in outcomes:
                tests[one.recording.id].append((key, one))
        for own in tests.values():
            counts = sum((one.counts for _, one in own), Counts())
            seconds = counts.seconds / len({key.repeat for key, _ in own})
            own.sort(key=lambda test: test[1].counts.correct / test[1].counts.seconds)
            key, median = own[len(own) // 2]
            accuracy = counts.correct / counts.seconds
            yield RecordingScore(
                median.recording, accuracy, seconds, self, self.condition.runs[key]
            )

    def signer_accuracies(self) -> list[tuple[str, float, float]]:
        """Name, hours and accuracy of each signer, the worst first."""
        seeds, found = self.sample.seeds.values(), []
        for signer in {signer for by_signer in seeds for signer in by_signer}:
            tests = [by_signer[signer] for by_signer in seeds if signer in by_signer]
            counts = sum(tests, Counts())
            hours, accuracy = counts.seconds / len(tests) / 3600, counts.rates()["accuracy"] or 0
            found.append(("(unknown)" if signer is None else signer, hours, accuracy))
        return sorted(found, key=lambda entry: (entry[2], entry[0]))


class RecordingScore(NamedTuple):
    """One test recording, over all seeds."""

    recording: Recording
    accuracy: float
    seconds: float
    pool: Pool
    median_run: Run


def _weights(pool: Pool) -> Weights:
    """`evaluate` may test the same time with the model of each fold. That time counts once."""
    tested = defaultdict(list)
    for key, by_signer in pool.counts.items():
        run = pool.condition.runs[key]
        for excerpt in run.split.partitions[pool.partition.partition("_")[0]]:
            if (signer := run.recordings[excerpt.recording].signer) in by_signer:
                tested[key.repeat, signer].append(excerpt)
    return {
        who: sum(map(total, by_recording(own).values())) / sum(e.end - e.start for e in own)
        for who, own in tested.items()
    }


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
