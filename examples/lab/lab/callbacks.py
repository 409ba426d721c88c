import torch
from pytorch_lightning import Callback, LightningModule, Trainer


class WeightNorm(Callback):
    """Logs the size of the network's weights after each epoch."""

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        task.log("lab/weight_norm", torch.nn.utils.get_total_norm(task.network.parameters()))
