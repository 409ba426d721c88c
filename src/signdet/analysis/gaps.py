"""One score minus another: with overlap against without, or a model against the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from signdet.analysis.conditions import Condition, Pool, by_repeat
from signdet.evaluation.counts import Metric, ratio
from signdet.evaluation.difference import Difference, difference_of, gains_of
from signdet.evaluation.intervals import Interval, gap_interval
from signdet.system.files import fingerprint

_MEANINGS = {
    "effect": "the effect of overlap",
    "protocols": "a difference between two protocols",
    "groups": "a difference between two groups of people",
}
_MEANINGS_ON_DEV = {
    "effect": "a control: no dev signer is in training",
    "protocols": "the same on dev, which chose the weights",
}
_ROUNDING = 1e-9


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
        meaning = (_MEANINGS_ON_DEV if self.first.partition == "dev" else _MEANINGS)[self.kind]
        return meaning.replace("people", "videos") if self.unit == "video" else meaning

    @property
    def against(self) -> str:
        """The second side's name, for a place that names the first one's study."""
        study = self.second.condition.study
        return self.second.name if study == self.first.condition.study else study

    @property
    def name(self) -> str:
        return f"({self.first.name}) minus ({self.against})"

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
        """The smallest gap, in points, that this design would find four times in five.

        Scores with no spread at all do not show it.
        """
        share = self.difference.detectable if self.difference else 0
        return 100 * share if share > _ROUNDING else None

    @cached_property
    def gains(self) -> dict[str, float]:
        """The own gap, in points, of each person who is on both sides."""
        gains = gains_of(self.first.sample, self.second.sample, self.metric)
        return {who: 100 * gain for who, gain in gains.items()}

    @property
    def same_video(self) -> str:
        """A sentence, if people are tested on a recording that is partly in training."""
        outcomes, people = self.first.outcomes, self.first.sample.people
        if "also trained" not in outcomes:
            return ""
        shared = outcomes[outcomes["also trained"] > 0].index.unique("signer")
        if not (count := len(people.intersection(shared))):
            return ""
        if self.unit == "video":
            return "Overlap here means another part of the same video."
        who = f"{count} of the {len(people)}" if count < len(people) else f"all {count}"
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
        series = series_of(conditions, "overlap")
        pairs += [("effect", high.pool(), low.pool()) for low, *_, high in series]
        pairs += [("protocols", a.pool(), b.pool()) for a, b in _protocol_pairs(conditions)]
    grouped = (c for c in conditions if "test_seen" in c.result.partitions)
    pairs += [("groups", c.pool("test_seen"), c.pool("test_unseen")) for c in grouped]
    return [on_shared_repeats(Gap(*pair, metric)) for pair in pairs]


def series_of(conditions: Sequence[Condition], setting: str) -> list[dict[Condition, float]]:
    """Conditions that differ only in `overlap` or `train_signers`, by what they reached of it."""
    series: dict[str, dict[Condition, float]] = defaultdict(dict)
    levels = {c: c.overlap if setting == "overlap" else c.trained_on("signers") for c in conditions}
    for condition in sorted(conditions, key=lambda condition: levels[condition]):
        others = [condition.result.split, {**condition.split_settings, setting: None}]
        series[fingerprint(others)][condition] = levels[condition]
    return [one for one in series.values() if len(set(one.values())) > 1]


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


def on_shared_repeats(gap: Gap) -> Gap:
    """The gap over the runs that both conditions have, where it does not measure the class mix."""
    usable, reasons = [], []
    for keys in by_repeat(gap.first.condition.runs.keys() & gap.second.condition.runs.keys()):
        first, second = gap.first.only(keys), gap.second.only(keys)
        # A group of recordings often has one class. Accuracy compares if both sides have the same.
        alike = first.chosen is not None and first.one_class and first.one_class == second.one_class
        reason = "" if alike and gap.metric == "accuracy" else _obstacle(first) or _obstacle(second)
        if reason:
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
