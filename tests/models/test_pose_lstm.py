"""Long recordings go through the LSTM in slices, which must change no number."""

from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from signdet.models import pose_lstm
from tests.support.defaults import with_defaults

PoseLSTM = with_defaults(pose_lstm.PoseLSTM, "model=pose_lstm")


@pytest.fixture(autouse=True)
def slices_of_five_frames(monkeypatch):
    monkeypatch.setattr("signdet.models.pose_lstm._SLICE_FRAMES", 15)
    torch.manual_seed(0)


def batch(lengths, frames, width=4):
    return torch.rand(3, frames, width), torch.arange(frames) < torch.tensor(lengths)[:, None]


@pytest.mark.parametrize(
    ("lengths", "frames"),
    [((1, 1, 1), 1), ((20, 20, 20), 20), ((5, 21, 6), 21), ((14, 1, 10), 14), ((3, 7, 2), 16)],
)
@pytest.mark.parametrize("training", [True, False])
def test_logits_and_gradients_are_those_of_one_pass(lengths, frames, training):
    model, (features, mask) = PoseLSTM(4, dropout=0).train(training), batch(lengths, frames)

    sliced, whole = model(features, mask)[mask], model.head(model.lstm(features)[0])[..., 0][mask]

    torch.testing.assert_close(sliced, whole)
    weights, parameters = torch.randn(len(whole)), list(model.parameters())
    torch.testing.assert_close(
        *(torch.autograd.grad(logits @ weights, parameters) for logits in (sliced, whole))
    )


def test_the_backward_pass_drops_the_inputs_that_the_forward_pass_dropped(monkeypatch):
    # As on Apple's MPS, where torch does not restore its random state.
    forgetful = partial(checkpoint, preserve_rng_state=False)
    monkeypatch.setattr("signdet.models.pose_lstm.checkpoint", forgetful)
    model, (features, mask) = PoseLSTM(2, hidden_size=3).double(), batch((6, 12, 3), 12, width=2)

    def logits(values):
        torch.manual_seed(1)
        return model(values, mask)[mask]

    assert torch.autograd.gradcheck(logits, features.double().requires_grad_())


def test_slices_draw_the_dropout_and_leave_the_random_state_of_plain_calls():
    model, (features, mask) = PoseLSTM(4), batch((10, 10, 10), 10)
    torch.manual_seed(1)
    dropped = torch.cat([model.dropout(part) for part in features.split(5, 1)], dim=1)
    expected, after = model.head(model.lstm(dropped)[0])[..., 0], torch.get_rng_state()

    torch.manual_seed(1)
    logits = model(features, mask)
    logits.sum().backward()

    torch.testing.assert_close(logits, expected)
    assert torch.equal(torch.get_rng_state(), after)


def test_no_gates_are_kept_for_the_backward_pass():
    model, (features, mask), kept = PoseLSTM(137), batch((200, 200, 200), 200, width=137), {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        logits = model(features, mask)

    # The gates alone have 256 values a frame, where the features have 137.
    assert logits.requires_grad and sum(kept.values()) < 1.5 * features.nbytes
