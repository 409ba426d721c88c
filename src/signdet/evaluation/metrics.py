"""The metrics of one partition, computed once over all of its labelled time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from signdet.evaluation.counts import Counts, auroc, ratio
from signdet.evaluation.intervals import BySigner, Sample, accuracy_interval, too_few
from signdet.evaluation.scores import THRESHOLD, Scores
from signdet.recordings import SIGNING, UNLABELLED, Recording
from signdet.splits.base import Excerpt, by_recording
from signdet.timeline import Stretch, frames_in


@dataclass(frozen=True)
class Judged:
    """The decisions about one recording that count: made, labelled and in the partition."""

    recording: Recording
    scores: Scores
    index: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, recording: Recording, scores: Scores, stretches: Iterable[Stretch]) -> "Judged":
        labels = recording.frame_labels(scores.fps, 0, len(scores.probabilities))
        inside = np.zeros(len(labels), dtype=bool)
        for stretch in stretches:
            inside[slice(*frames_in(*stretch, scores.fps))] = True
        index = np.flatnonzero(inside & (labels != UNLABELLED) & ~np.isnan(scores.probabilities))
        return cls(recording, scores, index, labels[index])

    @property
    def signing(self) -> np.ndarray:
        return self.labels == SIGNING

    @property
    def probabilities(self) -> np.ndarray:
        return self.scores.probabilities[self.index]

    @property
    def nobody_seconds(self) -> float:
        """How much of this time shows no person."""
        edges = np.ravel(self.recording.nobody) * self.scores.fps - 0.5
        return float(np.diff(self.index.searchsorted(edges))[::2].sum()) / self.scores.fps

    def counts(self) -> Counts:
        return Counts.of(self.signing, self.probabilities >= THRESHOLD, 1 / self.scores.fps)


def judge(
    excerpts: Iterable[Excerpt], recordings: Mapping[str, Recording], scores: Mapping[str, Scores]
) -> list[Judged]:
    judged = (
        Judged.of(recordings[name], scores[name], stretches)
        for name, stretches in by_recording(excerpts).items()
        if name in scores
    )
    return [one for one in judged if len(one.index)]


def summarise(
    excerpts: Sequence[Excerpt],
    recordings: Mapping[str, Recording],
    scores: Mapping[str, Scores],
    unit: str = "signer",
) -> dict[str, Any]:
    """A partition's entry in `result.json`."""
    judged = judge(excerpts, recordings, scores)
    by_signer: dict[str | None, Counts] = defaultdict(Counts)
    for one in judged:
        by_signer[one.recording.signer] += one.counts()
    counts, sample = sum(by_signer.values(), Counts()), Sample({0: by_signer})
    interval = accuracy_interval(sample)
    labelled = sum(recordings[e.recording].class_seconds(e.start, e.end).sum() for e in excerpts)
    return {
        "empty": not judged,
        **counts.rates(),
        "accuracy_ci": interval,
        "accuracy_ci_note": too_few(sample.signers, unit) if judged and not interval else None,
        "auroc": _auroc(judged),
        "accuracy_three_class": _three_class_accuracy(judged),
        "signers": sample.signers,
        "recordings": len(judged),
        "decisions": sum(len(one.index) for one in judged),
        "hours": counts.seconds / 3600,
        "hours_labelled": float(labelled) / 3600,
        "hours_nobody": sum(one.nobody_seconds for one in judged) / 3600,
        "hours_signer_unknown": by_signer.get(None, Counts()).seconds / 3600,
        "by_signer": [
            {"signer": who, "accuracy": ratio(own.correct, own.seconds), "seconds": asdict(own)}
            for who, own in sorted(by_signer.items(), key=lambda item: item[0] or "")
        ],
    }


def stored_counts(partition: Mapping[str, Any]) -> BySigner:
    """Each signer's counts, back from what `summarise` gave."""
    return {entry["signer"]: Counts(**entry["seconds"]) for entry in partition["by_signer"]}


def _auroc(judged: Sequence[Judged]) -> float | None:
    if not judged:
        return None
    return auroc(
        np.concatenate([one.signing for one in judged]),
        np.concatenate([one.probabilities for one in judged]),
        np.concatenate([np.full(len(one.index), 1 / one.scores.fps) for one in judged]),
    )


def _three_class_accuracy(judged: Sequence[Judged]) -> float | None:
    correct = seconds = 0.0
    for one in judged:
        if one.scores.classes is None:
            return None
        correct += np.count_nonzero(one.scores.classes[one.index] == one.labels) / one.scores.fps
        seconds += len(one.index) / one.scores.fps
    return ratio(correct, seconds)
