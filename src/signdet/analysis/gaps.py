"""The gaps between a study's conditions, and the sentence that sums them up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from signdet.analysis.conditions import Caveats, Condition, Replicate, Study, caveats_json
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import Interval, Sample, gap_interval, too_few
from signdet.system.files import fingerprint

# The kinds of gap, beginning with the one that says most about leakage.
KINDS = {
    "effect": "the effect of overlap",
    "protocols": "a difference between two protocols",
    "groups": "a difference between two groups of people",
}


class Side(NamedTuple):
    """One of the two scores of a difference."""

    name: str
    sample: Sample
    caveats: Caveats


@dataclass(frozen=True)
class Difference:
    """The first score minus the second, for a gap or for a model against the baseline."""

    metric: Metric
    first: float
    second: float
    accuracies: list[float]
    points_ci: Interval | None
    signers: int  # on the side that has fewer
    first_caveats: Caveats
    second_caveats: Caveats

    @classmethod
    def between(cls, first: Side, second: Side, metric: Metric) -> "Difference":
        interval = gap_interval(first.sample, second.sample, metric)
        return cls(
            metric,
            float(first.sample.values(metric).mean()),
            float(second.sample.values(metric).mean()),
            [float(side.sample.values("accuracy").mean()) for side in (first, second)],
            (100 * interval[0], 100 * interval[1]) if interval else None,
            min(first.sample.signers, second.sample.signers),
            _attributed(first, second),
            _attributed(second, first),
        )

    @property
    def caveats(self) -> Caveats:
        """A difference rests on both scores, and so has the caveats of both."""
        return tuple(dict.fromkeys(self.first_caveats + self.second_caveats))

    @property
    def points(self) -> float:
        return 100 * (self.first - self.second)

    @property
    def relative(self) -> float | None:
        return (self.first - self.second) / self.first if self.first > 0 else None

    def to_json(self, unit: str) -> dict[str, Any]:
        named = {"metric": self.metric, "values": [self.first, self.second]}
        return {
            **({} if self.metric == "accuracy" else named),
            "points": self.points,
            "points_ci": self.points_ci,
            "points_ci_note": None if self.points_ci else too_few(self.signers, unit),
            "relative": self.relative,
            "accuracies": self.accuracies,
            **caveats_json(self.caveats),
        }


def _attributed(side: Side, other: Side) -> Caveats:
    """A side's caveats, with its name before each that the other side does not share."""
    return tuple(text if text in other.caveats else f"{side.name}: {text}" for text in side.caveats)


@dataclass(frozen=True)
class Gap:
    study: Study
    kind: str
    with_overlap: str
    without: str
    difference: Difference | None
    reason: str = ""  # why there is no difference
    by_draw: Mapping[int, float] = field(default_factory=dict)  # in points, by `split.seed`

    @property
    def meaning(self) -> str:
        by_video = self.study.result.unit == "video"
        return KINDS[self.kind].replace("people", "videos") if by_video else KINDS[self.kind]

    def to_json(self) -> dict[str, Any]:
        result = self.study.result
        about = {key: getattr(result, key) for key in ("dataset", "model", "synthetic")}
        about |= {"study": self.study.name, "with": self.with_overlap, "without": self.without}
        outcome: dict[str, Any] = (
            self.difference.to_json(result.unit) if self.difference else {"reason": self.reason}
        )
        if len(self.by_draw) > 1:
            outcome["draws"] = [{"seed": k, "points": v} for k, v in self.by_draw.items()]
        return {**about, "kind": self.kind, "meaning": self.meaning, **outcome}


def gaps_of(study: Study) -> list[Gap]:
    gaps = [_gap(study, kind, first, second) for kind, first, second in _pairs(study)]
    return sorted(gaps, key=lambda gap: list(KINDS).index(gap.kind))


class _TestSet(NamedTuple):
    condition: Condition
    partition: str = "test"

    @property
    def name(self) -> str:
        name = self.condition.name
        return name if self.partition == "test" else f"{name}, {self.partition}"

    def side(self, runs: list[Replicate]) -> Side:
        pooled = self.condition.pool(self.partition, runs)
        assert pooled, "`_obstacle` has turned away empty partitions"
        return Side(self.name, pooled.sample, pooled.caveats)


def _pairs(study: Study) -> Iterator[tuple[str, _TestSet, _TestSet]]:
    """Each gap's kind, its test set with overlap, and its test set without."""
    for condition in study.conditions:
        if "test_seen" in condition.result.partitions:
            yield "groups", _TestSet(condition, "test_seen"), _TestSet(condition, "test_unseen")
    if study.result.kind == "evaluate":  # the model is the same whichever split is tested
        return
    for levels in overlap_series(study):
        yield "effect", _TestSet(levels[-1]), _TestSet(levels[0])
    for independent in (c for c in study.conditions if c.split == "signer_independent"):
        alike = [c for c in study.conditions if _protocol(c) == _protocol(independent)]
        # `overlap_subset` trains and tests as `original` does, and stands in for it.
        originals = [c for c in alike if c.split == "original"]
        for original in originals or [c for c in alike if c.split == "overlap_subset"]:
            yield "protocols", _TestSet(original), _TestSet(independent)


def _protocol(condition: Condition) -> list[object]:
    return [condition.split_settings.get(key) for key in ("ratios", "folds")]


def overlap_series(study: Study) -> list[list[Condition]]:
    """Matched conditions that differ in nothing but their overlap, from the lowest up."""
    series = defaultdict(list)
    for condition in study.conditions:
        if condition.result.overlap is not None:
            series[fingerprint({**condition.split_settings, "overlap": None})].append(condition)
    ordered = (sorted(levels, key=lambda level: level.overlap) for levels in series.values())
    return [levels for levels in ordered if levels[0].overlap < levels[-1].overlap]


def _gap(study: Study, kind: str, first: _TestSet, second: _TestSet) -> Gap:
    """The gap over the repeats that both conditions have, and in which both have both classes."""
    shared = first.condition.runs.keys() & second.condition.runs.keys()
    repeats: dict[tuple[int, int], list[Replicate]] = defaultdict(list)
    for key in sorted(shared):
        repeats[key.repeat].append(key)
    usable, reasons = [], []
    for keys in repeats.values():
        if reason := _obstacle(kind, first, keys) or _obstacle(kind, second, keys):
            reasons.append(reason)
        else:
            usable += keys
    if not usable:
        why = reasons[0] if reasons else "they have no training seed, split seed and fold in common"
        return Gap(study, kind, first.name, second.name, None, why)

    def difference(keys: list[Replicate]) -> Difference:
        return Difference.between(first.side(keys), second.side(keys), study.metric)

    by_draw = {
        draw: difference([key for key in usable if key.draw == draw]).points
        for draw in sorted({key.draw for key in usable})
    }
    return Gap(study, kind, first.name, second.name, difference(usable), by_draw=by_draw)


def _obstacle(kind: str, test_set: _TestSet, keys: list[Replicate]) -> str:
    """Why these runs give no gap; empty if they give one."""
    condition, partition = test_set
    pooled = condition.pool(partition, keys)
    if pooled is None and kind == "groups":
        state = "unseen" if partition == "test_unseen" else "seen"
        return f"{partition} is empty: no {state} {condition.result.unit} is left in test"
    if pooled is None or pooled.one_class:
        where = partition if kind == "groups" else f"the test set of {condition.name}"
        return f"{where} lacks signing or non-signing time, so it would measure the class mix"
    return ""


def answer(study: Study, gaps: list[Gap]) -> str:
    """The report's opening: how much of a study's score is leakage, by its first gap."""
    measured = [(gap, gap.difference) for gap in gaps if gap.difference]
    if not measured:
        why = gaps[0].reason if gaps else "no two conditions differ in overlap alone"
        return f"On {study.name}, the data cannot tell how much of the score is leakage: {why}."
    gap, difference = measured[0]
    opening = f"On {study.name}"
    if (rivals := sum(other.kind == gap.kind for other, _ in measured)) > 1:
        opening += f" ({gap.with_overlap}, the first of {rivals} such comparisons)"
    sentences = [f"{opening}, {_verdict(gap, difference)}."]
    if len(points := gap.by_draw.values()) > 1:
        sentences.append(
            f"That is the mean of {len(points)} draws of the split, which gave "
            f"{min(points):+.1f} to {max(points):+.1f}."
        )
    sentences += study.time_notes
    sentences += [f"* {caveat}" for caveat in difference.caveats]
    return " ".join(sentences)


def _verdict(gap: Gap, difference: Difference) -> str:
    """What the gap shows. A star at its size points to its caveats."""
    unit, metric = gap.study.result.unit, METRIC_NAMES[difference.metric]
    in_metric = "" if difference.metric == "accuracy" else f" in {metric}"
    claim = {
        "effect": f"{unit} overlap changes {metric}",
        "protocols": f"the original and the {unit}-independent protocol differ{in_metric}",
        "groups": f"seen and unseen {unit}s score differently{in_metric}",
    }[gap.kind]
    size = f"{difference.points:+.1f} points{'*' if difference.caveats else ''}"
    if difference.points_ci is None:
        return (
            f"the data cannot tell whether {claim}: the gap is {size}, but "
            f"{difference.signers} {unit}(s) are too few for an interval"
        )
    low, high = difference.points_ci
    size += f" (95 % interval {low:+.1f} to {high:+.1f})"
    if low <= 0 <= high:
        return f"the data cannot tell whether {claim}: the gap is {size}"
    if gap.kind == "effect":
        return f"the effect of {unit} overlap on {metric} is {size}"
    return f"{claim}, by {size}; this is {gap.meaning}, not the effect of overlap"
