"""Each model against a baseline, on the test time that both scored."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from signdet.analysis.conditions import Condition, Pool, Replicate
from signdet.analysis.gaps import Gap
from signdet.analysis.outcomes import outcomes_of
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import stretches_of
from signdet.core.timeline import Stretch, intersect, total
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import Scores
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording
from signdet.splits.file import SAME_TIME

_ROUNDING = 0.002  # the seconds by which a labelled stretch may differ between two runs
_POOLED = ("seed", "split.seed", "split.fold")


def baseline_gaps(
    conditions: Sequence[Condition], selectors: Sequence[str], metric: Metric
) -> list[Gap]:
    """Every condition against the baseline's on the same split. Selectors are `key=value`."""
    wanted = dict(selector.lstrip("+").partition("=")[::2] for selector in selectors)
    if not conditions:
        raise SigndetError("--baseline has nothing to compare. No run here has a test score.")
    if pooled := [key for key in wanted if key in _POOLED]:
        raise SigndetError(
            f"--baseline cannot select by {pooled[0]}, since the report pools the runs that differ "
            "in it. Name another setting, as in model=NAME."
        )
    settings = {condition: _settings(condition.result) for condition in conditions}
    baselines = [
        condition
        for condition, own in settings.items()
        if all(any(_same(v, text) for v in own.get(key, ())) for key, text in wanted.items())
    ]
    candidates = [condition for condition in conditions if condition not in baselines]
    if not baselines or not candidates:
        present = {f"{k}={own[k][0]}" for own in settings.values() for k in wanted if k in own}
        raise SigndetError(
            f"--baseline {' '.join(selectors)} matches {'every' if baselines else 'no'} finished "
            f"run. These runs have {some(sorted(present)) or 'no such setting'}; write it as in "
            "their command, such as model=NAME."
        )
    # A setting of the split is there to change what is trained on, so only test must agree then.
    of_split = any(key.removeprefix("trained.").partition(".")[0] == "split" for key in wanted)
    partitions = ("test",) if of_split else ("test", "train", "dev")
    gaps = [gap for c in candidates for gap in _against_baselines(c, baselines, metric, partitions)]
    if all(gap.reason for gap in gaps):
        raise SigndetError(
            f"{candidates[0].first.folder}: cannot be compared with the baseline: "
            f"{gaps[0].reason}. Give both the same labels and one split, as with split=file "
            "split.path=RUN/split.csv."
        )
    return gaps


def _settings(result: Result) -> dict[str, list[Any]]:
    """For each key, the values that select this run: the stored ones, and the one as typed."""
    typed = (word.lstrip("+").partition("=")[::2] for word in shlex.split(result.command))
    pairs = [
        *((key, getattr(result, key)) for key in ("model", "dataset", "split", "kind")),
        ("split.name", result.split),
        *((f"split.{key}", value) for key, value in result.split_settings.items()),
        *result.settings.items(),
        # A user's class goes by its own name, even if it was typed in the place of one of ours.
        *(pair for pair in typed if pair[0] not in ("model", "features", "dataset", "split")),
    ]
    found: dict[str, list[Any]] = {}
    for key, value in pairs:
        short = key.removeprefix("trained.")
        for name in {key, short, short.removesuffix(".name")}:
            found.setdefault(name, []).append(value)
    return found


def _same(value: Any, text: str) -> bool:
    """Whether the text is a way to write this value, as 1e-3 is for 0.001."""
    with suppress(TypeError, ValueError):
        return float(value) == float(text)
    ours, theirs = (re.sub(r"[\s'\"]", "", one).casefold() for one in (str(value), text))
    return ours == theirs or (value is None and theirs == "null")


def _against_baselines(
    candidate: Condition, baselines: Sequence[Condition], metric: Metric, partitions: Sequence[str]
) -> list[Gap]:
    """One for each study among the baselines, whose most similar condition is tried first."""

    def differences(baseline: Condition) -> int:
        return len(set(baseline.name.split(", ")) ^ set(candidate.name.split(", ")))

    # Within a study only the split differs, and then the candidate's own model is the one to meet.
    own = [baseline for baseline in baselines if baseline.study == candidate.study]
    by_study, failed = {}, []
    for baseline in sorted(own or baselines, key=differences):
        if baseline.study not in by_study:
            gap = _on_shared_time(candidate, baseline, metric, partitions)
            if gap.reason:
                failed.append(gap)
            else:
                by_study[baseline.study] = gap
    return list(by_study.values()) or failed[:1]


def _on_shared_time(
    candidate: Condition, baseline: Condition, metric: Metric, partitions: Sequence[str]
) -> Gap:
    first, mismatch = _paired_pool(candidate, baseline, partitions)
    gap = Gap("baseline", first, _paired_pool(baseline, candidate, partitions)[0], metric)
    if first.empty:
        return replace(gap, reason=mismatch)
    if np.isnan(gap.points):
        why = f"their test set has {first.one_class}, so {METRIC_NAMES[metric]} is undefined"
        return replace(gap, reason=why)
    return gap


def _paired_pool(
    condition: Condition, other: Condition, partitions: Sequence[str]
) -> tuple[Pool, str]:
    """The test counts of the runs whose split the other has too; and why there may be none."""
    ours, theirs = ({(key.draw, key.fold): key for key in c.runs} for c in (condition, other))
    partners, reasons = {}, []
    for (draw, fold), key in sorted(ours.items()):
        # A split that is read from a file has no seed, so the other draws are tried too.
        places = (place for place in theirs if place[1] == fold or len(other.folds) == 1)
        for place in sorted(places, key=lambda place: place[0] != draw):
            if mismatch := _mismatch(
                condition.reader(key), other.reader(theirs[place]), partitions
            ):
                reasons.append(mismatch)
            else:
                partners[draw, fold] = theirs[place]
                break
    outcomes = outcomes_of(
        (key, decisions.recording, vars(decisions.counts()))
        for key in condition.runs
        if (partner := partners.get((key.draw, key.fold)))
        for decisions in _shared_decisions(condition, key, other, partner)
    )
    reason = reasons[0] if reasons else "they have no fold in common"
    pool = Pool(condition, "test", {}).part(condition.counted_once(outcomes))
    return pool, "they scored no time in common" if partners else reason


def _mismatch(one: Run, other: Run, partitions: Sequence[str]) -> str:
    """How the splits or the labels of two runs differ; empty if they agree."""
    if one.result.fingerprint == other.result.fingerprint:
        return ""
    for partition in partitions:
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


def _unshared_seconds(first: Sequence[Stretch], second: Sequence[Stretch]) -> float:
    """The time that is in one and not in the other."""
    return total(first) + total(second) - 2 * total(intersect(first, second))


def _shared_decisions(
    condition: Condition, key: Replicate, other: Condition, partner: Replicate
) -> Iterator[Decisions]:
    """A run's decisions on the test time that its partner scored too."""
    test, partners_test = condition.stretches(key), other.stretches(partner)
    ours, theirs = condition.runs[key].scores(test), other.runs[partner].scores(test)
    corpora = condition.reader(key).recordings, other.reader(partner).recordings
    for name in sorted(ours.keys() & theirs.keys()):
        # Read both at the higher of their rates, so that they meet the same labels.
        pair = ours[name], theirs[name]
        finer = max(pair, key=lambda scores: scores.fps)
        stretches = intersect(test[name], partners_test[name])
        middles = (np.arange(len(finer.probabilities)) + 0.5) / finer.fps
        own, partners = (scores.at(middles) for scores in pair)
        shared = Scores(finer.fps, np.where(np.isnan(partners), np.nan, own))
        signers = {corpus[name].signer for corpus in corpora} - {None}
        recording = replace(corpora[0][name], signer=min(signers, key=str, default=None))
        if len((decisions := Decisions.of(recording, shared, stretches)).index):
            yield decisions
