"""The metrics of one partition, computed once over all of its labelled time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from signdet.core.recordings import SIGNING, UNLABELLED, Recording
from signdet.core.timeline import Stretch, frames_in
from signdet.evaluation.counts import Counts, Ranking, ratio
from signdet.evaluation.intervals import BySigner, Interval, Sample, accuracy_interval, too_few
from signdet.evaluation.scores import THRESHOLD, Scores
from signdet.splits.base import Excerpt, by_recording


@dataclass(frozen=True)
class Decisions:
    """The decisions about one recording that are scored: made, labelled and in the partition."""

    recording: Recording
    scores: Scores
    index: np.ndarray  # of these decisions, in `scores`
    labels: np.ndarray  # their true classes

    @classmethod
    def of(cls, recording: Recording, scores: Scores, stretches: Iterable[Stretch]) -> "Decisions":
        labels = recording.frame_labels(scores.fps, 0, len(scores.probabilities))
        inside = np.zeros(len(labels), dtype=bool)
        for stretch in stretches:
            inside[slice(*frames_in(*stretch, scores.fps))] = True
        index = np.flatnonzero(inside & (labels != UNLABELLED) & ~np.isnan(scores.probabilities))
        return cls(recording, scores, index, labels[index])

    @cached_property
    def signing(self) -> np.ndarray:
        return self.labels == SIGNING

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.scores.probabilities[self.index]

    @property
    def nobody_seconds(self) -> float:
        """How much of this time shows no person."""
        edges = np.ravel(self.recording.nobody) * self.scores.fps - 0.5
        return float(np.diff(self.index.searchsorted(edges))[::2].sum()) / self.scores.fps

    @property
    def accuracy(self) -> float:
        return self.counts().rates()["accuracy"] or 0

    def counts(self) -> Counts:
        return Counts.of(self.signing, self.probabilities >= THRESHOLD, 1 / self.scores.fps)


def decisions_in(
    excerpts: Iterable[Excerpt], recordings: Mapping[str, Recording], scores: Mapping[str, Scores]
) -> Iterator[Decisions]:
    decisions = (
        Decisions.of(recordings[name], scores[name], stretches)
        for name, stretches in by_recording(excerpts).items()
        if name in scores
    )
    return (one for one in decisions if len(one.index))


@dataclass(frozen=True)
class SignerScore:
    signer: str | None
    accuracy: float | None
    seconds: Counts


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """The scores and the size of one partition. A metric that is undefined is None."""

    empty: bool
    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    miss_rate: float | None
    false_alarm_rate: float | None
    iou: float | None
    signing_share: float | None
    majority_baseline: float | None
    accuracy_ci: Interval | None
    accuracy_ci_note: str | None
    auroc: float | None
    accuracy_three_class: float | None
    signers: int
    recordings: int
    decisions: int
    hours: float
    hours_labelled: float
    hours_nobody: float | None = None  # format 1 did not record it
    hours_signer_unknown: float
    by_signer: tuple[SignerScore, ...]

    @property
    def counts(self) -> BySigner:
        return {score.signer: score.seconds for score in self.by_signer}

    def numbers(self) -> dict[str, float]:
        """The values that are defined, by name, for a logger or a data frame."""
        values = dict(vars(self))
        if self.accuracy_ci:
            values["accuracy_ci_low"], values["accuracy_ci_high"] = self.accuracy_ci
        if self.hours:
            values["unscored_share"] = max(0, 1 - self.hours / self.hours_labelled)
        return {name: value for name, value in values.items() if type(value) in (int, float)}


def summarise(
    excerpts: Sequence[Excerpt],
    recordings: Mapping[str, Recording],
    scores: Mapping[str, Scores],
    unit: str = "signer",
) -> Metrics:
    by_signer: dict[str | None, Counts] = defaultdict(Counts)
    ranking, sizes, nobody, right_class = Ranking(), [], 0.0, []
    for one in decisions_in(excerpts, recordings, scores):
        by_signer[one.recording.signer] += one.counts()
        ranking.add(one.signing, one.probabilities, np.full(len(one.index), 1 / one.scores.fps))
        sizes.append(len(one.index))
        nobody += one.nobody_seconds
        if (classes := one.scores.classes) is not None:
            right_class.append(np.count_nonzero(classes[one.index] == one.labels) / one.scores.fps)
    counts, sample = sum(by_signer.values(), Counts()), Sample({0: by_signer})
    interval = accuracy_interval(sample)
    labelled = sum(recordings[e.recording].class_seconds(e.start, e.end).sum() for e in excerpts)
    return Metrics(
        empty=not sizes,
        **counts.rates(),
        accuracy_ci=interval,
        accuracy_ci_note=too_few(sample.signers, unit) if sizes and not interval else None,
        auroc=ranking.auroc(),
        accuracy_three_class=ratio(sum(right_class), counts.seconds) if right_class else None,
        signers=sample.signers,
        recordings=len(sizes),
        decisions=sum(sizes),
        hours=counts.seconds / 3600,
        hours_labelled=float(labelled) / 3600,
        hours_nobody=nobody / 3600,
        hours_signer_unknown=by_signer.get(None, Counts()).seconds / 3600,
        by_signer=tuple(
            SignerScore(who, ratio(own.correct, own.seconds), own)
            for who, own in sorted(by_signer.items(), key=lambda item: item[0] or "")
        ),
    )
