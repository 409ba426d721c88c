"""Parts that tests name in a config, to see what training does."""

import math
from typing import ClassVar

import torch
from pytorch_lightning import Callback
from torch.nn.utils import prune

from signdet.core.errors import SigndetError
from signdet.models import FrameModel, SegmentModel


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


class Rates(Callback):
    """The learning rate of each step, by its number."""

    seen: ClassVar = {}

    def on_train_start(self, trainer, module):
        if trainer.global_step == 0:
            self.seen.clear()

    def on_train_batch_start(self, trainer, module, *_):
        self.seen[trainer.global_step] = trainer.optimizers[0].param_groups[0]["lr"]


class Hooking(Callback):
    """Changes what the network answers, and none of its weights."""

    def on_train_start(self, trainer, module):
        module.network.register_forward_hook(lambda network, inputs, logits: -logits)


class Pruning(Callback):
    def on_train_epoch_start(self, trainer, module):
        prune.l1_unstructured(module.network.head, "weight", 0.5)


class Unrepeatable(Callback):
    """The job dies after validating its second epoch, and that epoch goes badly when repeated."""

    def on_train_start(self, trainer, module):
        self.resumed = trainer.ckpt_path is not None

    def on_validation_start(self, trainer, module):
        if self.resumed:
            module.network.head.weight.data *= -1

    def on_train_epoch_end(self, trainer, module):
        if trainer.current_epoch == 1 and not self.resumed:
            raise SigndetError("killed")


class StoppingOnce(Callback):
    """Asks to stop after the first epoch, and never again."""

    def on_validation_end(self, trainer, module):
        if trainer.current_epoch == 0:
            trainer.should_stop = True


class RefusingInWorkers:
    """An augmentation."""

    def __init__(self, **_):
        pass

    def __call__(self, clip, random):
        if torch.utils.data.get_worker_info():
            raise SigndetError("Not in a worker.")
        return clip


def local_augmentation(**_):
    return lambda clip, random: clip


class AlwaysSigning(FrameModel):
    def __init__(self, input_size, **_):
        super().__init__()
        self.logit = torch.nn.Parameter(torch.tensor(math.log(9)))  # a probability of 0.9

    def forward(self, features, mask):
        return self.logit.expand(mask.shape)


class AlwaysSigningSegments(SegmentModel):
    def __init__(self, input_size, **_):
        super().__init__()
        self.logits_of_all = torch.nn.Parameter(torch.tensor([0.9, 0.03, 0.07]).log())

    def forward(self, features, mask):
        return self.logits_of_all.expand(len(features), 3)


class TargetAsLoss:
    """Its mean is the share of targets that are 1."""

    def __call__(self, logits, targets):
        return targets + 0 * logits


def _flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])
