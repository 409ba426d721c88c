"""Model against model: paired differences on the time that both scored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from signdet.analysis.conditions import Condition, Replicate, one_class, sample_of
from signdet.analysis.gaps import Difference
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import stretches_of
from signdet.core.timeline import Stretch, intersect, total
from signdet.evaluation.counts import METRIC_NAMES, Counts, Metric
from signdet.evaluation.intervals import BySigner, Sample
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording
from signdet.splits.file import SAME_TIME

_REMEDY = "Give both the same labels and one split, as with split=file split.path=RUN/split.csv."
Place = tuple[int, int]  # draw, fold


@dataclass(frozen=True)
class BaselineComparison:
    candidate: Condition
    baseline: Condition | None
    difference: Difference | None = None
    hours: float = 0.0
    reason: str = ""  # why the two are not compared
    one_class: str = ""

    def to_json(self) -> dict[str, Any]:
        own = self.candidate
        about = {"study": own.study, "model": own.result.model, "condition": own.name}
        if self.baseline is None or self.difference is None:
            return {**about, "reason": self.reason}
        outcome = self.difference.to_json(own.result.unit)
        outcome["one_class"] = self.one_class or None
        return {**about, "baseline": self.baseline.study, "hours": self.hours, **outcome}


def against_baseline(
    conditions: Sequence[Condition], selectors: Sequence[str], metric: Metric
) -> list[BaselineComparison]:
    """Every condition against the baseline's on the same split. Selectors are `key=value`."""
    baselines = [c for c in conditions if all(_selects(text, c.result) for text in selectors)]
    candidates = [c for c in conditions if all(c is not baseline for baseline in baselines)]
    if not baselines or not candidates:
        models = sorted({condition.result.model for condition in conditions})
        raise SigndetError(
            f"--baseline {' '.join(selectors)} matches {'every' if baselines else 'no'} finished "
            f"run. The models here are {some(models)}; write it as model=NAME."
        )
    comparisons = [own for one in candidates for own in _comparisons(one, baselines, metric)]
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
    found: dict[str, BaselineComparison] = {}
    reasons = []
    for baseline in sorted(baselines, key=lambda baseline: baseline.name != candidate.name):
        if baseline.study in found:
            continue
        ours, reason = _partners(candidate, baseline)
        if not ours:
            reasons.append(reason)
            continue
        first = _sample(candidate, ours)
        second = _sample(baseline, _partners(baseline, candidate)[0])
        seconds = fmean(counts.seconds for counts in first.totals)
        if seconds == 0:
            reasons.append("they scored no time in common")
            continue
        lacking = one_class(first.totals)
        if any(np.isnan(side.values(metric)).any() for side in (first, second)):
            reasons.append(f"their test set has {lacking}, so {METRIC_NAMES[metric]} is undefined")
            continue
        difference = Difference.between(first, second, metric)
        found[baseline.study] = BaselineComparison(
            candidate, baseline, difference, seconds / 3600, one_class=lacking
        )
    return list(found.values()) or [BaselineComparison(candidate, None, reason=reasons[0])]


def _partners(condition: Condition, other: Condition) -> tuple[dict[Place, Run], str]:
    """For each draw and fold, a run of the other on the same split; or why there is none."""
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


def _apart(first: Sequence[Stretch], second: Sequence[Stretch]) -> float:
    """The time that is in one and not in the other."""
    return total(first) + total(second) - 2 * total(intersect(first, second))


def _mismatch(one: Run, other: Run) -> str:
    for partition in ("test", "train", "dev"):
        ours, theirs = (by_recording(run.split.partitions[partition]) for run in (one, other))
        if partition != "test" and not (ours and theirs):  # other software may list only test
            continue
        for name in sorted(ours.keys() | theirs.keys()):
            if (
                name not in ours
                or name not in theirs
                or _apart(ours[name], theirs[name]) > SAME_TIME
            ):
                return f"their splits differ, first in {partition} at recording {name}"
            both = intersect(ours[name], theirs[name])
            for label in ("signing", "unlabelled"):
                spans = [stretches_of(run.recordings[name].spans, label) for run in (one, other)]
                if _apart(*(intersect(own, both) for own in spans)) > 0.002 * (len(spans[0]) + 1):
                    return f"their labels differ, first at recording {name}"
    return ""


def _sample(condition: Condition, partners: Mapping[Place, Run]) -> Sample:
    """A condition's test counts on the time that each run's partner scored too."""
    runs: dict[Replicate, BySigner] = {}
    for key, run in condition.runs.items():
        if (other_run := partners.get((key.draw, key.fold))) is None:
            continue
        test, other_test = (by_recording(one.split.partitions["test"]) for one in (run, other_run))
        ours, theirs = run.scores(test), other_run.scores(test)
        by_signer: dict[str | None, Counts] = defaultdict(Counts)
        for name in sorted(ours.keys() & theirs.keys()):
            # Both are read at the decisions of the finer one, and so against the same labels.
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
    return sample_of(runs)
