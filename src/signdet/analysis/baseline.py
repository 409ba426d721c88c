"""Model against model: paired differences on the time that both scored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signdet.analysis.conditions import Condition
from signdet.analysis.gaps import Difference
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import stretches_of
from signdet.core.timeline import Stretch, intersect, total
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording
from signdet.splits.file import SAME_TIME

_REMEDY = "Give both the same labels and one split, as with split=file split.path=RUN/split.csv."


@dataclass(frozen=True)
class BaselineComparison:
    candidate: Condition
    baseline: Condition | None
    difference: Difference | None = None
    hours: float = 0.0
    reason: str = ""  # why the two are not compared

    def to_json(self) -> dict[str, Any]:
        own = self.candidate
        about = {"study": own.study, "model": own.result.model, "condition": own.name}
        if self.baseline is None or self.difference is None:
            return {**about, "reason": self.reason}
        outcome = self.difference.to_json(own.result.unit)
        return {**about, "baseline": self.baseline.study, "hours": self.hours, **outcome}


def against_baseline(
    conditions: Sequence[Condition], selectors: Sequence[str]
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
    comparisons = [comparison for one in candidates for comparison in _comparisons(one, baselines)]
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


def _comparisons(candidate: Condition, baselines: Sequence[Condition]) -> list[BaselineComparison]:
    found: dict[str, BaselineComparison] = {}
    reasons = []
    for baseline in sorted(baselines, key=lambda baseline: baseline.name != candidate.name):
        if baseline.study in found:
            continue
        theirs, ours = _by_fold(baseline), _by_fold(candidate)
        folds = sorted(ours.keys() & theirs.keys())
        mismatches = (_mismatch(ours[fold], theirs[fold]) for fold in folds)
        reason = next(filter(None, mismatches), "") if folds else "they have no fold in common"
        if reason:
            reasons.append(reason)
            continue
        first = _sample(candidate, {fold: theirs[fold] for fold in folds})
        second = _sample(baseline, {fold: ours[fold] for fold in folds})
        seconds = sum(next(iter(first.seeds.values())).values(), Counts()).seconds
        if seconds == 0:
            reasons.append("they scored no time in common")
            continue
        difference = Difference.between(first, second)
        found[baseline.study] = BaselineComparison(candidate, baseline, difference, seconds / 3600)
    return list(found.values()) or [BaselineComparison(candidate, None, reason=reasons[0])]


def _by_fold(condition: Condition) -> dict[int, Run]:
    return {fold: run for (_, fold), run in condition.runs.items()}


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


def _sample(condition: Condition, other_runs: Mapping[int, Run]) -> Sample:
    """A condition's test counts on the time that the other_run of each fold scored too."""
    seeds: dict[object, dict[str | None, Counts]] = defaultdict(lambda: defaultdict(Counts))
    for (seed, fold), run in sorted(condition.runs.items()):
        if fold not in other_runs:
            continue
        other_run = other_runs[fold]
        test, other_test = (by_recording(one.split.partitions["test"]) for one in (run, other_run))
        ours, theirs = run.scores(test), other_run.scores(test)
        by_signer = seeds[seed]
        for name in sorted(ours.keys() & theirs.keys()):
            # Both are read at the decisions of the finer one, and so against the same labels.
            finer = max(ours[name], theirs[name], key=lambda scores: scores.fps)
            decided = Decisions.of(
                run.recordings[name], finer, intersect(test[name], other_test[name])
            )
            times = (decided.index + 0.5) / finer.fps
            own = ours[name].at(times)
            both = ~np.isnan(own + theirs[name].at(times))
            counts = Counts.of(decided.signing[both], own[both] >= THRESHOLD, 1 / finer.fps)
            signers = {one.recordings[name].signer for one in (run, other_run)} - {None}
            by_signer[min(signers, key=str, default=None)] += counts
    return Sample(seeds)
