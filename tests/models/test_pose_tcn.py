from pathlib import Path

import pytest
import torch

import signdet as package
from signdet.models import pose_tcn
from tests.support.defaults import with_defaults

BRIEF_TCN = ("model=pose_tcn", "trainer.max_epochs=1", "datamodule.min_steps=2", "workers=1")
BRIEF_TCN += ("dataset.regulars=0", "dataset.visitors=5", "dataset.seconds=4")


def network(**settings):
    torch.manual_seed(0)
    return with_defaults(pose_tcn.PoseTCN, "model=pose_tcn")(
        12, **{"fps": 25, "dilations": [1, 2, 4, 1], **settings}
    ).eval()


@pytest.mark.parametrize(("seconds", "frames"), [(0, 0), (0.1, 2), (0.32, 8), (1, 25)])
def test_it_looks_ahead_as_far_as_it_says(seconds, frames):
    model = network(look_ahead=seconds, dilations=[1, 2, 4, 8], context=0)
    features = torch.randn(1, 100, 12, requires_grad=True)

    model(features, None)[0, 50].backward()

    seen = features.grad[0].any(dim=1).nonzero()[:, 0].tolist()
    assert model.delay == frames and seen == list(range(50 + frames - 30, 51 + frames))


def test_the_context_looks_both_ways_in_a_file_and_only_back_in_a_stream():
    whole = network(look_ahead=0.08, dilations=[1, 2], context=0.4)

    def seen(model):
        features = torch.randn(1, 100, 12, requires_grad=True)
        model(features, None)[0, 50].backward()
        return features.grad[0].any(dim=1).nonzero()[:, 0].tolist()

    # The layers see 4 frames back and 2 ahead. The mean adds 9 frames back, and 10 ahead.
    assert seen(whole.for_streams()) == list(range(50 - 13, 51 + 2))
    assert seen(whole) == list(range(50 - 13, 51 + 12))
    assert (whole.delay, whole.for_streams().delay) == (12, 2)


def test_padding_and_slices_change_nothing(monkeypatch):
    model, features = network(), torch.randn(2, 60, 12)
    features[1, 20:] = 0
    alone = model(features[:1], None)[0], model(features[1:, :20], None)[0]

    monkeypatch.setattr(pose_tcn, "_SLICE_FRAMES", 6)
    together = model(features, None)

    torch.testing.assert_close((together[0], together[1, :20]), alone)


@pytest.mark.parametrize("context", [0, 1])
def test_an_empty_picture_is_not_signing_whatever_was_learnt(context):
    model, features = network(context=context), torch.zeros(100, 12)
    torch.nn.init.constant_(model.head.bias, 50)
    features[50] = -1

    found = model.probabilities(features) >= 0.5

    assert found.nonzero()[:, 0].tolist() == list(range(50 - 8, 51 + 8))


@pytest.mark.parametrize(
    ("features", "fps", "frames"), [("flow", 50, 16), ("flow", 12.5, 4), ("kinematics", 50, 4)]
)
def test_a_trained_one_looks_ahead_as_many_seconds_at_any_rate(features, fps, frames):
    run = package.train(*BRIEF_TCN, f"features={features}", f"dataset.fps={fps}")

    detector = package.load(run)

    assert (detector.stream_network.delay, detector.stream().look_ahead) == (frames, 0.32)


def test_a_rate_at_which_it_cannot_look_that_far_is_refused(signdet):
    message = signdet.fails(
        "train", *BRIEF_TCN, "features=flow", "dataset.fps=60", "model.dilations=[1,2,4,1]"
    )

    assert "19 frames at 60 fps" in message and "model.dilations" in message


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    return package.train(*BRIEF_TCN, f"data_dir={folder}", f"output_dir={folder}").folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model=pose_lstm", "Give model=pose_tcn"),
        ("features=flow", "was trained on other features"),
        ("features.fps=10", "fps=12.5"),
        ("features.points=common", "was trained on other features"),
        ("model.channels=8", "Give model.channels=48"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_before_anything_is_prepared(
    signdet, earlier, change, message
):
    assert message in signdet.fails("train", *BRIEF_TCN, change, f"init_from={earlier}")
    assert not Path("data").exists()
