import math

import pytest
import torch
from torchvision.ops import sigmoid_focal_loss

from signdet.training.losses import CrossEntropy, Dice, Focal


def test_focal_loss_agrees_with_torchvisions():
    torch.manual_seed(0)
    logits, targets = 5 * torch.randn(99), torch.rand(99).round()

    expected = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=1.5)

    torch.testing.assert_close(Focal(1.5)(logits, targets), expected)


def test_focal_loss_has_a_gradient_where_the_model_is_certain():
    logits = torch.tensor([200.0, -200.0], requires_grad=True)

    Focal(0.5)(logits, torch.tensor([1.0, 0.0])).sum().backward()

    assert logits.grad.tolist() == [0, 0]


def test_dice_loss_is_one_minus_soft_f1():
    found, targets = torch.tensor([0.9, 0.6, 0.2, 0.1]), torch.tensor([1.0, 0, 1, 0])

    loss = Dice(smoothing=1)(found.logit(), targets).mean()

    assert loss.item() == pytest.approx(1 - (2 * 1.1 + 1) / (1.8 + 2 + 1))


def test_a_segments_loss_is_that_of_its_class():
    found, targets = torch.tensor([[0.5, 0.3, 0.2]] * 2), torch.eye(3)[[0, 2]]

    assert CrossEntropy()(found.log(), targets).neg().exp().tolist() == pytest.approx([0.5, 0.2])
    expected = [-(0.5**2) * math.log(0.5), -(0.8**2) * math.log(0.2)]
    assert Focal(2)(found.log(), targets).tolist() == pytest.approx(expected)


def test_an_offset_moves_the_best_logit_down_by_as_much():
    logits = torch.full((2,), -1.2, requires_grad=True)

    CrossEntropy(offset=1.2)(logits, torch.tensor([0.0, 1.0])).sum().backward()

    assert logits.grad.sum() == 0  # half are signing, whose best logit would be 0
