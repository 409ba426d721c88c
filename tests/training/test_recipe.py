from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit

from signdet.system.parts import Part
from signdet.training.muon import Muon, with_weight_decay
from signdet.training.scoring import fitted_temperature


def decisions(logits, signing):
    probabilities = expit(np.array(logits)).astype(np.float32)
    scores = SimpleNamespace(fps=10)
    return [SimpleNamespace(probabilities=probabilities, signing=np.array(signing), scores=scores)]


def test_the_temperature_brings_the_confidence_down_to_the_share_that_is_right():
    # Three in four are right, which is a logit of log 3. Frames of nobody do not count.
    logits = [2.5 * np.log(3)] * 4 + [-2.5 * np.log(3)] * 4 + [-np.inf]
    signing = [True, True, True, False, False, False, False, True, True]

    assert fitted_temperature(decisions(logits, signing)) == pytest.approx(2.5)


def test_a_dev_set_without_errors_does_not_make_it_certain():
    assert fitted_temperature(decisions([1, -1], [True, False])) == 1


def test_muon_moves_every_weight_and_resumes_exactly():
    def trained(steps, state=None):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Linear(3, 1))
        optimizer, inputs = Muon(model.parameters(), 0.01, 0), torch.randn(8, 4)
        if state:
            model.load_state_dict(state[0])
            optimizer.load_state_dict(state[1])
        for _ in range(steps):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        return model.state_dict(), optimizer.state_dict()

    first, whole, resumed = trained(0)[0], trained(6)[0], trained(3, trained(3))[0]

    assert all((whole[name] != first[name]).all() for name in first)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("given", "seconds", "is_fine_tuning", "decay"),
    [(None, 2000, False, 0.5), (None, 90, False, 2), (None, 90, True, 0), (0.2, 90, True, 0.2)],
)
def test_the_weight_decay_follows_the_corpus_unless_given(given, seconds, is_fine_tuning, decay):
    part = with_weight_decay(Part("Muon", {"weight_decay": given}), seconds, is_fine_tuning)

    assert part.arguments["weight_decay"] == decay
