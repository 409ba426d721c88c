"""Model against model: paired differences on the time that both scored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from signdet.analysis.conditions import Condition, Replicate, one_class, sample_of
from signdet.analysis.gaps import Difference, Side
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import stretches_of
from signdet.core.timeline import Stretch, intersect, total
from signdet.evaluation.counts import METRIC_NAMES, Counts, Metric
from signdet.evaluation.intervals import BySigner
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording
from signdet.splits.file import SAME_TIME

_REMEDY = "Give both the same labels and one split, as with split=file split.path=RUN/split.csv."
_ROUNDING = 0.002  # the seconds by which a labelled stretch may differ between two runs
Partners = Mapping[tuple[int, int], Run]  # by draw and fold, the other condition's run


@dataclass(frozen=True)
class BaselineComparison:
    candidate: Condition
    baseline: Condition | None
    difference: Difference | None = None
    hours: float = 0.0
    reason: str = ""  # why the two are not compared
    one_class: str = ""

    def to_json(self) -> dict[str, Any]:
        candidate, result = self.candidate, self.candidate.result
        about = {"study": candidate.study, "model": result.model, "condition": candidate.name}
        if self.baseline is None or self.difference is None:
            return {**about, "reason": self.reason}
        outcome = self.difference.to_json(result.unit)
        outcome["one_class"] = self.one_class or None
        return {**about, "baseline": self.baseline.study, "hours": self.hours, **outcome}


def against_baseline(
    conditions: Sequence[Condition], selectors: Sequence[str], metric: Metric
) -> list[BaselineComparison]:
    """Every condition against the baseline's on the same split. Selectors are `key=value`."""
    baselines = [c for c in conditions if all(_selects(text, c.result) for text in selectors)]
    candidates = [c for c in conditions if all(c is not baseline for baseline in baselines)]
    if not baselines or not candidates:
        models = some(sorted({condition.result.model for condition in conditions}))
        remedy = f"The models here are {models}; write it as model=NAME."
        raise SigndetError(
            f"--baseline {' '.join(selectors)} matches {'every' if baselines else 'no'} finished "
            f"run. {remedy if models else 'No run here has a test score.'}"
        )
    comparisons = [one for c in candidates for one in _comparisons(c, baselines, metric)]
    if not any(comparison.difference for comparison in comparisons):
        first = comparisons[0]
        raise SigndetError(
            f"{first.candidate.first.folder}: cannot be compared with the baseline: "
            f"{first.reason}. {_REMEDY}"
        )
    return comparisons


def _selects(selector: str, result: Result) -> bool:
    key, _, wanted = selector.partition("=")
    found = result.settings.get(key, getattr(result, key, None))
    return found is not None and str(found).casefold() == wanted.casefold()


def _comparisons(
    candidate: Condition, baselines: Sequence[Condition], metric: Metric
) -> list[BaselineComparison]:
    """One for each study among the baselines, whose condition of the same name is tried first."""
    found: dict[str, BaselineComparison] = {}
    reasons = []
    for baseline in sorted(baselines, key=lambda baseline: baseline.name != candidate.name):
        if baseline.study in found:
            continue
        partners, reason = _partners(candidate, baseline)
        if not partners:
            reasons.append(reason)
            continue
        first = _side(candidate, partners)
        second = _side(baseline, _partners(baseline, candidate)[0])
        seconds = fmean(counts.seconds for counts in first.sample.totals)
        if seconds == 0:
            reasons.append("they scored no time in common")
            continue
        lacking = one_class(first.sample.totals)
        if any(np.isnan(side.sample.values(metric)).any() for side in (first, second)):
            reasons.append(f"their test set has {lacking}, so {METRIC_NAMES[metric]} is undefined")
            continue
        difference = Difference.between(first, second, metric)
        found[baseline.study] = BaselineComparison(
            candidate, baseline, difference, seconds / 3600, one_class=lacking
        )
    return list(found.values()) or [BaselineComparison(candidate, None, reason=reasons[0])]


def _partners(condition: Condition, other: Condition) -> tuple[Partners, str]:
    """For each draw and fold, a run of the other on the same split; and why one is missing."""
    ours, theirs = (
        {(k.draw, k.fold): run for k, run in c.runs.items()} for c in (condition, other)
    )
    partners, reasons = {}, []
    for (draw, fold), run in sorted(ours.items()):
        # A split that is read from a file has no seed, so the other draws are tried too.
        for place in sorted((p for p in theirs if p[1] == fold), key=lambda p: p[0] != draw):
            reasons.append(_mismatch(run, theirs[place]))
            if not reasons[-1]:
                partners[draw, fold] = theirs[place]
                break
    return partners, next(filter(None, reasons), "they have no fold in common")


def _unshared_seconds(first: Sequence[Stretch], second: Sequence[Stretch]) -> float:
    """The time that is in one and not in the other."""
    return total(first) + total(second) - 2 * total(intersect(first, second))


def _mismatch(one: Run, other: Run) -> str:
    """How the splits or the labels of two runs differ; empty if they agree."""
    for partition in ("test", "train", "dev"):
        ours, theirs = (by_recording(run.split.partitions[partition]) for run in (one, other))
        if partition != "test" and not (ours and theirs):  # other software may list only test
            continue
        for name in sorted(ours.keys() | theirs.keys()):
            if (
                name not in ours
                or name not in theirs
                or _unshared_seconds(ours[name], theirs[name]) > SAME_TIME
            ):
                return f"their splits differ, first in {partition} at recording {name}"
            both = intersect(ours[name], theirs[name])
            for label in ("signing", "unlabelled"):
                spans = [stretches_of(run.recordings[name].spans, label) for run in (one, other)]
                unshared = _unshared_seconds(intersect(spans[0], both), intersect(spans[1], both))
                if unshared > _ROUNDING * (len(spans[0]) + 1):
                    return f"their labels differ, first at recording {name}"
    return ""


def _side(condition: Condition, partners: Partners) -> Side:
    """A condition's test counts on the time that each run's partner scored too."""
    runs: dict[Replicate, BySigner] = {}
    for key, run in condition.runs.items():
        if (other_run := partners.get((key.draw, key.fold))) is None:
            continue
        test, other_test = (by_recording(one.split.partitions["test"]) for one in (run, other_run))
        ours, theirs = run.scores(test), other_run.scores(test)
        by_signer: dict[str | None, Counts] = defaultdict(Counts)
        for name in sorted(ours.keys() & theirs.keys()):
            # Read both at the higher of their rates, so that they meet the same labels.
            pair = ours[name], theirs[name]
            finer = max(pair, key=lambda scores: scores.fps)
            decided = Decisions.of(
                run.recordings[name], finer, intersect(test[name], other_test[name])
            )
            times = (decided.index + 0.5) / finer.fps
            own, other = (scores.at(times) for scores in pair)
            both = ~np.isnan(own + other)
            counts = Counts.of(decided.signing[both], own[both] >= THRESHOLD, 1 / finer.fps)
            signers = {one.recordings[name].signer for one in (run, other_run)} - {None}
            by_signer[min(signers, key=str, default=None)] += counts
        runs[key] = by_signer
    return Side(condition.study, sample_of(runs), condition.caveats("test", runs))
