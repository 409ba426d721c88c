"""One score minus another: with overlap against without, or a model against the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from signdet.analysis.conditions import Condition, Pool
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import stretches_of
from signdet.core.timeline import Stretch, intersect, total
from signdet.evaluation.counts import METRIC_NAMES, Counts, Metric, ratio
from signdet.evaluation.difference import Difference, difference_of, gains_of
from signdet.evaluation.intervals import BySigner, Interval, gap_interval
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.runs.result import Result
from signdet.runs.run import Run
from signdet.splits.base import by_recording
from signdet.splits.file import SAME_TIME
from signdet.system.files import fingerprint

_MEANINGS = {
    "effect": "the effect of overlap",
    "protocols": "a difference between two protocols",
    "groups": "a difference between two groups of people",
}
_ROUNDING = 0.002  # the seconds by which a labelled stretch may differ between two runs


@dataclass(frozen=True)
class Gap:
    """The first pool's score minus the second's. If it has a `reason`, it has no numbers."""

    kind: str  # effect, protocols, groups or baseline
    first: Pool
    second: Pool
    metric: Metric
    reason: str = ""  # why the two cannot be compared

    @property
    def unit(self) -> str:
        return self.first.condition.result.unit

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.kind].replace(
            "people", "videos" if self.unit == "video" else "people"
        )

    @property
    def signers(self) -> int:
        """On the side that has fewer."""
        return min(self.first.sample.signers, self.second.sample.signers)

    def scores(self, metric: Metric) -> list[float]:
        return [float(pool.sample.values(metric).mean()) for pool in (self.first, self.second)]

    @property
    def points(self) -> float:
        first, second = self.scores(self.metric)
        return 100 * (first - second)

    @property
    def relative(self) -> float | None:
        first, second = self.scores(self.metric)
        return ratio(first - second, first)

    @cached_property
    def points_ci(self) -> Interval | None:
        interval = gap_interval(self.first.sample, self.second.sample, self.metric)
        return (100 * interval[0], 100 * interval[1]) if interval else None

    @cached_property
    def difference(self) -> Difference | None:
        return difference_of(self.first.sample, self.second.sample, self.metric)

    @property
    def p_value(self) -> float | None:
        return self.difference.p_value if self.difference else None

    @property
    def detectable(self) -> float | None:
        """The smallest gap, in points, that this design would find four times in five."""
        return 100 * self.difference.detectable if self.difference else None

    @cached_property
    def gains(self) -> dict[str, float]:
        """The own gap, in points, of each person who is on both sides."""
        gains = gains_of(self.first.sample, self.second.sample, self.metric)
        return {who: 100 * gain for who, gain in gains.items()}

    @property
    def points_by_draw(self) -> dict[int, float]:
        """Empty unless there are several draws."""
        firsts, seconds = self.first.by_draw(), self.second.by_draw()
        if len(firsts) < 2:
            return {}
        return {k: replace(self, first=firsts[k], second=seconds[k]).points for k in firsts}

    def caveats_of(self, side: Pool) -> list[str]:
        """One side's caveats, with its name before each that the other side does not share."""
        name = side.condition.study if self.kind == "baseline" else side.name
        shared = set(self.first.caveats) & set(self.second.caveats)
        return [text if text in shared else f"{name}: {text}" for text in side.caveats]

    @property
    def caveats(self) -> list[str]:
        """A gap rests on both scores, and so has the caveats of both."""
        return list(dict.fromkeys(self.caveats_of(self.first) + self.caveats_of(self.second)))


def overlap_gaps(conditions: Sequence[Condition], metric: Metric) -> list[Gap]:
    """The gaps within one study, beginning with the kind that says most about leakage."""
    pairs = []
    if conditions[0].result.kind != "evaluate":  # there, every split tests the same model
        pairs += [("effect", s[-1].pool(), s[0].pool()) for s in overlap_series(conditions)]
        pairs += [("protocols", a.pool(), b.pool()) for a, b in _protocol_pairs(conditions)]
    grouped = (c for c in conditions if "test_seen" in c.result.partitions)
    pairs += [("groups", c.pool("test_seen"), c.pool("test_unseen")) for c in grouped]
    return [_on_shared_repeats(Gap(*pair, metric)) for pair in pairs]


def overlap_series(conditions: Sequence[Condition]) -> list[list[Condition]]:
    """Matched conditions that differ in nothing but their overlap, from the lowest up."""
    series = defaultdict(list)
    for condition in conditions:
        if condition.result.overlap is not None:
            series[fingerprint({**condition.split_settings, "overlap": None})].append(condition)
    ordered = (sorted(levels, key=lambda level: level.overlap) for levels in series.values())
    return [levels for levels in ordered if levels[0].overlap < levels[-1].overlap]


def _protocol_pairs(conditions: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
    """Each signer-independent condition, after each original one of the same ratios and folds."""

    def sizes(condition: Condition) -> list[object]:
        return [condition.split_settings.get(key) for key in ("ratios", "folds", "train_signers")]

    for independent in (c for c in conditions if c.result.split == "signer_independent"):
        alike = [c for c in conditions if sizes(c) == sizes(independent)]
        # `overlap_subset` trains and tests as `original` does, and stands in for it.
        originals = [c for c in alike if c.result.split == "original"]
        for original in originals or [c for c in alike if c.result.split == "overlap_subset"]:
            yield original, independent


def _on_shared_repeats(gap: Gap) -> Gap:
    """The gap over the repeats that both conditions have, and in which both have both classes."""
    repeats = defaultdict(list)
    for key in sorted(gap.first.condition.runs.keys() & gap.second.condition.runs.keys()):
        repeats[key.repeat].append(key)
    usable, reasons = [], []
    for keys in repeats.values():
        if reason := _obstacle(gap.first.only(keys)) or _obstacle(gap.second.only(keys)):
            reasons.append(reason)
        else:
            usable += keys
    if not usable:
        why = reasons[0] if reasons else "they have no training seed, split seed and fold in common"
        return replace(gap, reason=why)
    return replace(gap, first=gap.first.only(usable), second=gap.second.only(usable))


def _obstacle(pool: Pool) -> str:
    """Why this test set gives no gap; empty if it gives one."""
    group = pool.partition.partition("_")[2]  # seen or unseen, for a part of the test set
    if pool.empty and group:
        return f"{pool.partition} is empty: no {group} {pool.condition.result.unit} is left in test"
    if pool.empty or pool.one_class:
        where = pool.partition if group else f"the test set of {pool.name}"
        return f"{where} lacks signing or non-signing time, so it would measure the class mix"
    return ""


def baseline_gaps(
    conditions: Sequence[Condition], selectors: Sequence[str], metric: Metric
) -> list[Gap]:
    """Every condition against the baseline's on the same split. Selectors are `key=value`."""
    baselines = [c for c in conditions if all(_selects(text, c.result) for text in selectors)]
    candidates = [c for c in conditions if c not in baselines]
    if not baselines or not candidates:
        models = some(sorted({condition.result.model for condition in conditions}))
        remedy = f"The models here are {models}; write it as model=NAME."
        raise SigndetError(
            f"--baseline {' '.join(selectors)} matches {'every' if baselines else 'no'} finished "
            f"run. {remedy if models else 'No run here has a test score.'}"
        )
    gaps = [gap for c in candidates for gap in _against_baselines(c, baselines, metric)]
    if all(gap.reason for gap in gaps):
        raise SigndetError(
            f"{candidates[0].first.folder}: cannot be compared with the baseline: "
            f"{gaps[0].reason}. Give both the same labels and one split, as with split=file "
            "split.path=RUN/split.csv."
        )
    return gaps


def _selects(selector: str, result: Result) -> bool:
    key, _, wanted = selector.partition("=")
    found = result.settings.get(key, getattr(result, key, None))
    return found is not None and str(found).casefold() == wanted.casefold()


def _against_baselines(
    candidate: Condition, baselines: Sequence[Condition], metric: Metric
) -> list[Gap]:
    """One for each study among the baselines, whose condition of the same name is tried first."""
    by_study, failed = {}, []
    for baseline in sorted(baselines, key=lambda baseline: baseline.name != candidate.name):
        if baseline.study not in by_study:
            gap = _on_shared_time(candidate, baseline, metric)
            if gap.reason:
                failed.append(gap)
            else:
                by_study[baseline.study] = gap
    return list(by_study.values()) or failed[:1]


def _on_shared_time(candidate: Condition, baseline: Condition, metric: Metric) -> Gap:
    first, mismatch = _paired_pool(candidate, baseline)
    gap = Gap("baseline", first, _paired_pool(baseline, candidate)[0], metric)
    if first.empty:
        return replace(gap, reason=mismatch)
    if first.hours == 0:
        return replace(gap, reason="they scored no time in common")
    if np.isnan(gap.points):
        why = f"their test set has {first.one_class}, so {METRIC_NAMES[metric]} is undefined"
        return replace(gap, reason=why)
    return gap


def _paired_pool(condition: Condition, other: Condition) -> tuple[Pool, str]:
    """The test counts of the runs whose split the other has too; and why a run has no partner."""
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
    counts = {
        key: _counts_on_shared_time(run, partners[key.draw, key.fold])
        for key, run in sorted(condition.runs.items())
        if (key.draw, key.fold) in partners
    }
    reason = next(filter(None, reasons), "they have no fold in common")
    return Pool(condition, "test", counts), reason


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


def _unshared_seconds(first: Sequence[Stretch], second: Sequence[Stretch]) -> float:
    """The time that is in one and not in the other."""
    return total(first) + total(second) - 2 * total(intersect(first, second))


def _counts_on_shared_time(run: Run, partner: Run) -> BySigner:
    """A run's test counts on the time that its partner scored too."""
    test, partners_test = (by_recording(one.split.partitions["test"]) for one in (run, partner))
    ours, theirs = run.scores(test), partner.scores(test)
    by_signer: dict[str | None, Counts] = defaultdict(Counts)
    for name in sorted(ours.keys() & theirs.keys()):
        # Read both at the higher of their rates, so that they meet the same labels.
        pair = ours[name], theirs[name]
        finer = max(pair, key=lambda scores: scores.fps)
        stretches = intersect(test[name], partners_test[name])
        decided = Decisions.of(run.recordings[name], finer, stretches)
        own, other = (scores.at((decided.index + 0.5) / finer.fps) for scores in pair)
        both = ~np.isnan(own + other)
        counts = Counts.of(decided.signing[both], own[both] >= THRESHOLD, 1 / finer.fps)
        signers = {one.recordings[name].signer for one in (run, partner)} - {None}
        by_signer[min(signers, key=str, default=None)] += counts
    return by_signer
