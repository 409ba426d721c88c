from dataclasses import asdict

import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics import detection
from sklearn import metrics

from signdet.core.recordings import Recording, Span
from signdet.evaluation.counts import Ranking
from signdet.evaluation.metrics import summarise
from signdet.evaluation.scores import Scores
from signdet.splits.base import Excerpt, whole

NAMES = {0: "signing", 1: "speaking", 2: "other", -1: "unlabelled"}


def random_case(seed):
    """By id: frame rate, frame labels, probabilities with ties."""
    random = np.random.default_rng(seed)
    case = {}
    for name in "abcdefg":
        labels = random.choice([0, 0, 1, 2, -1], random.integers(4, 12)).repeat(5)
        probabilities = (random.random(len(labels)) * 0.7 + 0.3 * (labels == 0)).round(1)
        case[name] = float(random.choice([24, 25, 50])), labels, probabilities
    return case


def ours(case):
    recordings = {
        name: Recording(
            name,
            name,
            len(labels) / fps,
            tuple(Span(i / fps, (i + 1) / fps, NAMES[label]) for i, label in enumerate(labels)),
        )
        for name, (fps, labels, _) in case.items()
    }
    scores = {name: Scores(fps, probabilities) for name, (fps, _, probabilities) in case.items()}
    return asdict(summarise([whole(one) for one in recordings.values()], recordings, scores))


@pytest.mark.parametrize("seed", range(15))
def test_metrics_agree_with_scikit_learn(seed):
    case = random_case(seed)
    labels, probabilities = (np.concatenate([own[i] for own in case.values()]) for i in (1, 2))
    seconds = np.concatenate([np.full(len(own), 1 / fps) for fps, own, _ in case.values()])
    kept = labels != -1
    truth, weights = labels[kept] == 0, {"sample_weight": seconds[kept]}
    oracles = {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "iou": metrics.jaccard_score,
    }

    found = ours(case)

    for name, oracle in oracles.items():
        assert found[name] == pytest.approx(oracle(truth, probabilities[kept] >= 0.5, **weights))
    assert found["auroc"] == pytest.approx(
        metrics.roc_auc_score(truth, probabilities[kept], **weights)
    )
    share = np.average(truth, weights=seconds[kept])
    assert found["majority_baseline"] == pytest.approx(max(share, 1 - share))
    for entry, (_, own, scores) in zip(found["by_signer"], case.values(), strict=True):
        assert entry["accuracy"] == pytest.approx(((own == 0) == (scores >= 0.5))[own != -1].mean())


@pytest.mark.parametrize("seed", range(8))
def test_metrics_agree_with_pyannote(seed):
    case = random_case(seed)
    accuracy, cost = detection.DetectionAccuracy(), detection.DetectionCostFunction()
    for fps, labels, probabilities in case.values():

        def timeline(frames, fps=fps):
            return Timeline(
                [Segment(i / fps, (i + 1) / fps) for i in np.flatnonzero(frames)]
            ).support()

        pair = Annotation(), Annotation()
        for annotation, frames in zip(pair, (labels == 0, probabilities >= 0.5), strict=True):
            for segment in timeline(frames):
                annotation[segment] = "signing"
        for metric in (accuracy, cost):
            metric(*pair, uem=timeline(labels != -1))

    found = ours(case)

    assert found["accuracy"] == pytest.approx(abs(accuracy))
    assert found["miss_rate"] == pytest.approx(cost["miss"] / cost["positive class total"])
    assert found["false_alarm_rate"] == pytest.approx(
        cost["false alarm"] / cost["negative class total"]
    )


def test_an_undefined_metric_is_null():
    found = ours({"a": (25, np.full(10, 2), np.zeros(10))})

    assert (found["accuracy"], found["false_alarm_rate"]) == (1, 0)
    for name in (
        "balanced_accuracy",
        "precision",
        "recall",
        "f1",
        "auroc",
        "miss_rate",
        "iou",
        "accuracy_ci",
    ):
        assert found[name] is None
    assert "1 signer(s)" in found["accuracy_ci_note"]
    assert summarise([], {}, {}).accuracy is None


def test_only_the_partitions_own_decided_time_counts_with_two_and_three_classes():
    recording = Recording("a", "x", 5, (Span(0, 2, "signing"), Span(2, 3, "speaking")))
    scores = Scores(1, np.array([0.0, 0.9, 0.1, np.nan, 0.1]), np.array([2, 0, 2, -1, 2]))

    found = asdict(summarise([Excerpt("a", 1, 5)], {"a": recording}, {"a": scores}))

    assert (found["accuracy"], found["accuracy_three_class"]) == (1, pytest.approx(2 / 3))
    assert (found["hours"] * 3600, found["hours_labelled"] * 3600) == pytest.approx((3, 4))


@pytest.mark.parametrize("seed", range(5))
def test_auroc_is_the_same_however_its_parts_are_merged(seed, monkeypatch):
    monkeypatch.setattr("signdet.evaluation.counts._MERGED_AT", 20)
    random, ranking = np.random.default_rng(seed), Ranking()
    signing, seconds = random.random(300).repeat(2) < 0.4, random.uniform(0.01, 0.1, 600)
    probabilities = random.random(200).round(2).repeat(3)

    for part in np.split(np.arange(600), np.sort(random.integers(600, size=30))):
        ranking.add(signing[part], probabilities[part], seconds[part])

    expected = metrics.roc_auc_score(signing, probabilities, sample_weight=seconds)
    assert ranking.auroc() == pytest.approx(expected)
