"""Gaps between conditions, and what each kind may be called."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from signdet.analysis.conditions import Condition, Replicate, Study
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import Interval, Sample, gap_interval, too_few
from signdet.system.files import fingerprint

# In the order in which they answer "how much is leakage?".
KINDS = {
    "effect": "the effect of overlap",
    "protocols": "a difference between two protocols",
    "groups": "a difference between two groups of people",
}


@dataclass(frozen=True)
class Difference:
    """The first score minus the second."""

    metric: Metric
    first: float
    second: float
    accuracies: list[float]
    points_ci: Interval | None
    signers: int  # on the side that has fewer

    @classmethod
    def between(cls, first: Sample, second: Sample, metric: Metric) -> "Difference":
        interval = gap_interval(first, second, metric)
        return cls(
            metric,
            float(first.values(metric).mean()),
            float(second.values(metric).mean()),
            [float(side.values("accuracy").mean()) for side in (first, second)],
            (100 * interval[0], 100 * interval[1]) if interval else None,
            min(first.signers, second.signers),
        )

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
        }


@dataclass(frozen=True)
class Gap:
    study: Study
    kind: str
    with_overlap: str
    without: str
    difference: Difference | None
    reason: str = ""  # why there is none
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
    gaps = [_gap(study, kind, *sides) for kind, *sides in _pairs(study)]
    return sorted(gaps, key=lambda gap: list(KINDS).index(gap.kind))


Side = tuple[Condition, str]


def _pairs(study: Study) -> Iterator[tuple[str, Side, Side]]:
    for condition in study.conditions:
        if "test_seen" in condition.result.partitions:
            yield "groups", (condition, "test_seen"), (condition, "test_unseen")
    if study.result.kind == "evaluate":  # one model, which none of these splits trained
        return
    for levels in overlap_series(study):
        yield "effect", (levels[-1], "test"), (levels[0], "test")
    for independent in (c for c in study.conditions if c.split == "signer_independent"):
        alike = [c for c in study.conditions if _protocol(c) == _protocol(independent)]
        # `overlap_subset` trains and tests as `original` does, and stands in for it.
        for name in ("original", "overlap_subset"):
            if originals := [c for c in alike if c.split == name]:
                yield from (("protocols", (c, "test"), (independent, "test")) for c in originals)
                break


def _protocol(condition: Condition) -> list[object]:
    return [condition.split_settings.get(key) for key in ("ratios", "folds")]


def overlap_series(study: Study) -> list[list[Condition]]:
    """Matched conditions that differ in nothing but their overlap, from the lowest up."""
    series = defaultdict(list)
    for condition in study.conditions:
        if condition.result.overlap is not None:
            series[fingerprint({**condition.split_settings, "overlap": None})].append(condition)
    ordered = (sorted(own, key=lambda condition: condition.overlap) for own in series.values())
    return [own for own in ordered if own[0].overlap < own[-1].overlap]


def _gap(study: Study, kind: str, first: Side, second: Side) -> Gap:
    one, other = (c.name if part == "test" else f"{c.name}, {part}" for c, part in (first, second))
    shared = first[0].runs.keys() & second[0].runs.keys()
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
        return Gap(study, kind, one, other, None, why)

    def difference(keys: list[Replicate]) -> Difference:
        samples = [condition.sample(partition, keys) for condition, partition in (first, second)]
        return Difference.between(samples[0], samples[1], study.metric)

    by_draw = {
        draw: difference([key for key in usable if key.draw == draw]).points
        for draw in sorted({key.draw for key in usable})
    }
    return Gap(study, kind, one, other, difference(usable), by_draw=by_draw)


def _obstacle(kind: str, side: Side, keys: list[Replicate]) -> str:
    """Why these runs give no gap, if they do not."""
    condition, partition = side
    pooled = condition.pool(partition, keys)
    if pooled is None and kind == "groups":
        state = "unseen" if partition == "test_unseen" else "seen"
        return f"{partition} is empty: no {state} {condition.result.unit} is left in test"
    if pooled is None or pooled.one_class:
        where = partition if kind == "groups" else f"the test set of {condition.name}"
        return f"{where} lacks signing or non-signing time, so it would measure the class mix"
    return ""


def answer(study: Study, gaps: list[Gap]) -> str:
    """How much of a study's score is leakage, and how far that moves with the split's seed."""
    sentence = _sentence(study, gaps)
    points = next((gap.by_draw.values() for gap in gaps if gap.difference), ())
    if len(points) < 2:
        return sentence
    return (
        f"{sentence} That is the mean of {len(points)} draws of the split, which gave "
        f"{min(points):+.1f} to {max(points):+.1f}."
    )


def _sentence(study: Study, gaps: list[Gap]) -> str:
    opening, unit = f"On {study.name}", study.result.unit
    measured = [(gap, gap.difference) for gap in gaps if gap.difference is not None]
    if not measured:
        why = gaps[0].reason if gaps else "no two conditions differ in overlap alone"
        return f"{opening}, the data cannot tell how much of the score is leakage: {why}."
    gap, difference = measured[0]
    rivals = [other for other, _ in measured if other.kind == gap.kind]
    if len(rivals) > 1:
        opening += f" ({gap.with_overlap}, the first of {len(rivals)} such comparisons)"
    size, interval = f"{difference.points:+.1f} points", difference.points_ci
    metric = METRIC_NAMES[study.metric]
    within = "" if study.metric == "accuracy" else f" in {metric}"
    subject = {
        "effect": f"{unit} overlap changes {metric}",
        "protocols": f"the original and the {unit}-independent protocol differ{within}",
        "groups": f"seen and unseen {unit}s score differently{within}",
    }[gap.kind]
    if interval is None:
        return (
            f"{opening}, the data cannot tell whether {subject}: the gap is {size}, but "
            f"{difference.signers} {unit}(s) are too few for an interval."
        )
    size += f" (95 % interval {interval[0]:+.1f} to {interval[1]:+.1f})"
    if interval[0] <= 0 <= interval[1]:
        return f"{opening}, the data cannot tell whether {subject}: the gap is {size}."
    if gap.kind == "effect":
        return f"{opening}, the effect of {unit} overlap on {metric} is {size}."
    return f"{opening}, {subject}, by {size}; this is {gap.meaning}, not the effect of overlap."
