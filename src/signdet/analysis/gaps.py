"""One score minus another: with overlap against without, or a model against the baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from signdet.analysis.conditions import Condition, Pool
from signdet.evaluation.counts import Metric, ratio
from signdet.evaluation.difference import Difference, difference_of, gains_of
from signdet.evaluation.intervals import Interval, gap_interval
from signdet.system.files import fingerprint

_MEANINGS = {
    "effect": "the effect of overlap",
    "protocols": "a difference between two protocols",
    "groups": "a difference between two groups of people",
}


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
    def name(self) -> str:
        """What is taken from what, for a place that names the first one's study."""
        other = self.second.condition.study
        same_study = other == self.first.condition.study
        return f"({self.first.name}) minus ({self.second.name if same_study else other})"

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
    def same_video(self) -> str:
        """A sentence, if people are tested on a recording that is partly in training."""
        by_repeat: Counter[object] = Counter()
        for key in self.first.counts:
            result = self.first.condition.runs[key].result
            by_repeat[key.repeat] += result.signers_in_same_video or 0
        tested = self.first.sample.signers
        count = min(max(by_repeat.values(), default=0), tested)
        if not count or self.kind == "baseline":
            return ""
        if self.unit == "video":
            return "Overlap here means another part of the same video."
        who = f"{count} of the {tested}" if count < tested else f"all {tested}"
        return f"For {who} people, overlap means the same video, and not only the same person."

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


def comparable(gap: Gap, first: Pool, second: Pool) -> list[Gap]:
    """The gap on other time, such as dev or one group's, over the repeats that both sides have.

    Empty if it would measure the class mix. Accuracy on one class does not, if both sides have it.
    """
    shared = {key.repeat for key in first.counts} & {key.repeat for key in second.counts}
    first, second = (p.only([k for k in p.counts if k.repeat in shared]) for p in (first, second))
    if not shared or first.one_class != second.one_class:
        return []
    if first.one_class and gap.metric != "accuracy":
        return []
    return [replace(gap, first=first, second=second)]
