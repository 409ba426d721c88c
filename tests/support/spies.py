"""Parts that tests name in a config, to see what training does."""

from typing import ClassVar

import torch
from pytorch_lightning import Callback


class FirstStep(Callback):
    """The weights before the first step, their gradient, and the weights after it."""

    seen: ClassVar = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        if trainer.global_step == 0:
            self.seen[:] = [_flat(module.parameters()), _flat(p.grad for p in module.parameters())]

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step == 1:
            self.seen.append(_flat(module.parameters()))


class Shrinking(Callback):
    """Changes the weights by an amount that depends on its own state."""

    epochs = 0

    def on_train_epoch_start(self, trainer, module):
        self.epochs += 1
        for weights in module.parameters():
            weights.data *= 1 - 0.02 * self.epochs

    def state_dict(self):
        return {"epochs": self.epochs}

    def load_state_dict(self, state):
        self.epochs = state["epochs"]


class TargetAsLoss:
    """Its mean is the share of targets that are 1."""

    def __call__(self, logits, targets):
        return targets + 0 * logits


def _flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])
