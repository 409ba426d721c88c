from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import signdet as package
from signdet.core.recordings import Span
from signdet.corpora.custom import CustomCorpus
from signdet.datamodules import frames, segments
from signdet.evaluation.metrics import summarise
from signdet.features.flow import Flow
from signdet.models import pose_lstm
from signdet.models.base import InputDropout
from signdet.preparation.prepare import Preparation
from signdet.splits.base import Excerpt, Split
from signdet.training.losses import CrossEntropy
from signdet.training.scoring import score_partitions
from signdet.training.task import summed_loss
from tests.support.corpora import custom_corpus
from tests.support.defaults import with_defaults

PoseLSTM = with_defaults(pose_lstm.PoseLSTM, "model=pose_lstm")
FrameDataModule = with_defaults(frames.FrameDataModule, "datamodule=frames")
SegmentDataModule = with_defaults(segments.SegmentDataModule, "datamodule=segments")

SPLIT = Split(
    {
        "train": (
            Excerpt("a", 0, 1),
            Excerpt("b", 0, 2),
            Excerpt("c", 1.6, 2),
            Excerpt("d", 0, 0.6),
        ),
        "dev": (Excerpt("a", 1, 2), Excerpt("e", 0, 2)),
        "test": (Excerpt("c", 0, 1.6), Excerpt("f", 0, 2)),
    }
)
TRAINING_FRAMES = {"a": range(25), "b": range(50), "c": range(40, 50), "d": range(15)}


@pytest.fixture
def corpus():
    source = CustomCorpus(root=str(custom_corpus()))
    flow = Flow(keep_points=True)
    return Preparation("custom", source, flow, flow.settings(), Path("data")).run()


@pytest.mark.parametrize("window", [7, 20, 250, None])
def test_training_sees_all_of_its_own_frames_and_none_across_a_partitions_edge(corpus, window):
    data = FrameDataModule(corpus, SPLIT, 0, window, min_steps=30)

    pieces = [piece for batch in data.epoch(0) for piece in batch]

    seen = {(p.recording, frame) for p in pieces for frame in range(p.first, p.stop)}
    assert seen == {(name, frame) for name, own in TRAINING_FRAMES.items() for frame in own}
    assert data.epoch(0) == data.epoch(0) != data.epoch(1)
    assert len(data.epoch(0)) == len(data.epoch(1))


def test_processes_share_an_epoch_evenly(corpus):
    data = FrameDataModule(corpus, SPLIT, 0, 7, min_steps=5)

    first, second = (data.epoch(0, rank, 2) for rank in range(2))

    assert [batch for pair in zip(first, second, strict=True) for batch in pair] == data.epoch(0)


@pytest.mark.parametrize("dropped", [0, 0.3])
def test_labels_stay_with_their_frames_in_joined_windows_and_under_augmentation(corpus, dropped):
    data = FrameDataModule(corpus, SPLIT, 0, 60, frame_dropout=dropped, min_steps=40)

    batches = [data.load(pieces) for pieces in data.epoch(0)]

    speed = torch.cat([batch["features"][batch["mask"]][:, -1] for batch in batches])
    signing = torch.cat([batch["labels"][batch["mask"]] == 0 for batch in batches])
    assert speed[signing].min() > 0
    if dropped:  # fewer frames of the same motion, at about the same speed
        assert 0.6 < len(speed) / (40 * 100) < 0.9
        assert speed[signing].mean() == pytest.approx(2 * np.pi * 0.3, rel=0.2)
    else:
        assert len(speed) == 40 * 100 and speed[~signing].max() == 0
    assert all((batch["labels"][~batch["mask"]] == -1).all() for batch in batches)


@pytest.mark.parametrize(("least", "most", "steps"), [(128, 128, 128), (1, 2, 2), (1, 99, 4)])
def test_an_epoch_ends_at_its_most_steps_within_a_pass(corpus, least, most, steps):
    data = FrameDataModule(corpus, SPLIT, 0, None, batch_size=1, min_steps=least, max_steps=most)

    assert len(data.epoch(0)) == len(data.epoch(1)) == 2 * len(data.epoch(0, 1, 2)) == steps


@pytest.mark.parametrize(
    ("dropout", "quartiles"),
    # Uniform from 0.2 to 1; and 1 - 0.3 z, where |z| has the quartiles 1.150, 0.674 and 0.319.
    [([0, 0.8], [0.4, 0.6, 0.8]), (0.3, [0.655, 0.798, 0.904])],
)
def test_frame_dropout_keeps_the_share_that_its_setting_says(corpus, dropout, quartiles):
    split = Split({**SPLIT.partitions, "train": (Excerpt("b", 0, 2),)})
    data = FrameDataModule(corpus, split, 0, None, frame_dropout=dropout, min_steps=800)

    kept = [data.load(pieces)["mask"].sum().item() / 50 for pieces in data.epoch(0)]

    assert np.quantile(kept, [0.25, 0.5, 0.75]) == pytest.approx(quartiles, abs=0.04)


@pytest.mark.parametrize("dropout", [[0.5], [0, 2], "much"], ids=str)
def test_an_impossible_frame_dropout_is_refused(signdet, dropout):
    assert "datamodule.frame_dropout" in signdet.fails(
        "train", f"datamodule.frame_dropout={dropout}"
    )


def test_padding_and_unlabelled_frames_count_in_no_loss():
    torch.manual_seed(0)
    model, features = PoseLSTM(3).eval(), torch.rand(2, 6, 3)
    labels = torch.tensor([[0, 2, -1, 0, 1, 2], [0, 0, -1, -1, -1, -1]])
    batch = {"features": features, "mask": labels > -2, "labels": labels}

    loss, count = summed_loss(model, CrossEntropy(), None, batch)

    p = model(features, None).sigmoid()
    right = torch.stack([p[0, 0], 1 - p[0, 1], p[0, 3], 1 - p[0, 4], 1 - p[0, 5], p[1, 0], p[1, 1]])
    assert (loss.item(), count) == (pytest.approx(-right.log().sum().item()), 7)


@pytest.mark.parametrize("training_fps", [25, 50])
def test_metrics_do_not_depend_on_the_batch_size(corpus, monkeypatch, training_fps):
    torch.manual_seed(0)
    model, data, found = (
        PoseLSTM(48),
        FrameDataModule(corpus, SPLIT, 0, training_fps=training_fps),
        [],
    )
    for values, batches in ((2**24, 1), (1, 2)):
        monkeypatch.setattr("signdet.datamodules.frames._SCORING_VALUES", values)
        assert len(data.scoring_batches("test")) == batches
        scores = score_partitions(model, data, ["test"], torch.device("cpu"))
        found.append(summarise(SPLIT.partitions["test"], data.recordings, scores))

    assert found[0].by_signer == found[1].by_signer
    assert found[0].decisions == 40 + 50


def test_segments_are_unmixed_inside_their_partition_and_weighted_by_train_alone(corpus):
    speaking = [
        replace(r, spans=(Span(0, 2, "speaking"),)) if r.id in "ef" else r
        for r in corpus.recordings
    ]
    data = SegmentDataModule(
        replace(corpus, recordings=tuple(speaking)), SPLIT, 0, segment_frames=10
    )

    segments = [piece[:2] for batch in data.scoring_batches("train") for piece in batch]

    assert segments == [
        ("a", 0),
        ("a", 10),
        *(("b", n) for n in range(0, 50, 10)),
        ("c", 40),
        ("d", 0),
    ]
    weights = data.class_weights()  # 3 signing and 6 other
    assert (weights[0], weights[2]) == (9 / (2 * 3), 9 / (2 * 6))
    assert {
        len(batch) for batch in SegmentDataModule(corpus, SPLIT, 0, 10, batch_size=2).epoch(0)
    } == {2, 3}


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)

    kept = InputDropout(rate)(torch.ones(100_001, 4))

    assert kept.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    np.testing.assert_allclose((kept == 0).float().mean(dim=0), rate, atol=0.006)
    np.testing.assert_allclose(np.corrcoef(kept.T), np.eye(4), atol=0.015)


@pytest.mark.parametrize("window", [20, None])
def test_worker_processes_load_the_same_batches_and_padding_is_zero(corpus, window):
    alone, helped = (
        FrameDataModule(corpus, SPLIT, 0, window, min_steps=4, num_workers=n) for n in (0, 2)
    )

    for one, other in zip(alone.train_dataloader(), helped.train_dataloader(), strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=0)
        assert window or not one["mask"].all()
        assert not one["features"][~one["mask"]].any()


@pytest.mark.parametrize(("seconds", "size", "steps"), [(8, 8, 100), (32, 16, 64), (64, 24, 44)])
def test_a_larger_corpus_gets_larger_batches_and_no_longer_epochs(seconds, size, steps):
    sizes = "dataset.regulars=1", "dataset.takes=1", "dataset.visitors=0"
    corpus = package.prepare(*sizes, f"dataset.seconds={seconds}", "dataset.fps=40")
    split = Split({"train": (Excerpt(corpus.recordings[0].id, 0, seconds),)})

    epoch = FrameDataModule(corpus, split, 0, window=5).epoch(0)

    # 8 windows a second; whole passes over them, until there have been about 800.
    assert (max(map(len, epoch)), len(epoch)) == (size, pytest.approx(steps, abs=4))
