import pytest
import torch

from signdet.models import pose_tcn
from tests.support.defaults import with_defaults


def network(**settings):
    torch.manual_seed(0)
    return with_defaults(pose_tcn.PoseTCN, "model=pose_tcn")(12, **settings).eval()


@pytest.mark.parametrize(("seconds", "frames"), [(0, 0), (0.1, 2), (0.32, 8), (1, 25)])
def test_it_looks_ahead_as_far_as_it_says(seconds, frames):
    model = network(look_ahead=seconds, dilations=[1, 2, 4, 8])
    features = torch.randn(1, 100, 12, requires_grad=True)

    model(features, None)[0, 50].backward()

    seen = features.grad[0].any(dim=1).nonzero()[:, 0].tolist()
    assert model.delay == frames and seen == list(range(50 + frames - 30, 51 + frames))


def test_padding_and_slices_change_nothing(monkeypatch):
    model, features = network(), torch.randn(2, 60, 12)
    features[1, 20:] = 0
    alone = model(features[:1], None)[0], model(features[1:, :20], None)[0]

    monkeypatch.setattr(pose_tcn, "_SLICE_FRAMES", 6)
    together = model(features, None)

    torch.testing.assert_close((together[0], together[1, :20]), alone)


def test_an_empty_picture_is_not_signing_whatever_was_learnt():
    model, features = network(), torch.zeros(100, 12)
    torch.nn.init.constant_(model.head.bias, 50)
    features[50] = -1

    found = model.probabilities(features) >= 0.5

    assert found.nonzero()[:, 0].tolist() == list(range(50 - 8, 51 + 8))
