"""A bar for the epoch under way. It shows at a terminal only, so that a log has plain lines."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm


class EpochBar(Callback):
    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            title, total = f"Epoch {trainer.current_epoch + 1}", trainer.num_training_batches
            self._bar = tqdm(desc=title, total=total, unit="batch", leave=False, disable=None)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {pl_module.train_loss:.4f}", refresh=False)
            self._bar.update()

    def _close(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    on_validation_end = on_train_epoch_end = on_exception = _close  # type: ignore[assignment]
