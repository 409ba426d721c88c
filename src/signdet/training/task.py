"""The LightningModule: a network with its loss, optimizer, schedule, callbacks and validation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, callbacks
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from signdet.callbacks.best_on_dev import BestOnDev
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError
from signdet.core.recordings import UNLABELLED
from signdet.datamodules.base import Batch
from signdet.evaluation.counts import sign_of
from signdet.models.base import Model
from signdet.models.weights import build_model, seed_generators, serialised
from signdet.system.parts import Part
from signdet.training.loggers import in_run_folder
from signdet.training.scoring import Validation

_NETWORK = "network."  # how the names of the network's weights begin in the task's state_dict
_REFUSED_CALLBACKS = {
    callbacks.StochasticWeightAveraging: "makes its average after the last validation, so that "
    "average would never be chosen. Use WeightAveraging or EMAWeightAveraging",
    callbacks.ModelPruning: "changes the network's layers, so the run could be neither loaded nor "
    "resumed. Leave it out",
    callbacks.LearningRateFinder: "would train with a rate that the run does not record. Use "
    "search=optuna",
    callbacks.BatchSizeFinder: "would train with a size that the run does not record. Set "
    "datamodule.batch_size",
}


class DetectionTask(LightningModule):
    folder: Path  # the run's, which is known only when training begins

    def __init__(
        self, config: TrainConfig, model: Part, input_size: int, class_weights: Tensor | None
    ) -> None:
        """`model` is the config's, with what the corpus decides filled in."""
        super().__init__()
        self.config, self.model, self.input_size = config, model, input_size
        self.validation = Validation(self.new_network(), _watches_auroc(config))
        self.network, self.loss = self.new_network(), config.loss.build()
        self.class_weights = class_weights
        self._schedule = Schedule(config.scheduler, config) if config.scheduler else None
        self._plateau: ReduceLROnPlateau | None = None
        self._plateau_state: dict[str, Any] = {}

    def new_network(self) -> Model:
        """The same seed gives the same network, also in the parts that no checkpoint stores."""
        seed_generators(self.config.seed)
        return build_model(self.model, self.input_size)

    def configure_callbacks(self) -> list[Callback]:
        # Lightning calls this in each process that trains. Callbacks that are made earlier must be
        # pickled to get there, and some cannot be, such as EMAWeightAveraging.
        config = self.config
        seed_generators(config.seed)
        own = [in_run_folder(part, self.folder).build() for part in config.callbacks.values()]
        for callback in own:
            check_callback(type(callback))
        serialised([callback.state_dict() for callback in own])  # refuses what cannot be stored
        stopping, steps = config.early_stopping.build(), limit_of(config.trainer, "max_steps")
        # Ours comes last, so that its checkpoint has the others' states at the end of the epoch.
        return [*own, BestOnDev(self.folder, stopping, steps)]

    def configure_optimizers(self) -> Any:
        optimizer = self.config.optimizer.build(params=self.parameters())
        if self._schedule is None:
            return optimizer
        scheduler = self._schedule.build(optimizer, self.trainer.estimated_stepping_batches)
        if isinstance(scheduler, ReduceLROnPlateau):
            # The task steps it itself. Lightning would do so after the epoch's checkpoint is
            # written, so a resumed run would lose a step.
            self._plateau = scheduler
            scheduler.load_state_dict(self._plateau_state or scheduler.state_dict())
            return optimizer
        return [optimizer], [{"scheduler": scheduler, "interval": self._schedule.interval}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Leave the network alone under `state_dict`, so that it loads without Lightning."""
        weights = checkpoint["state_dict"].items()  # a callback may have put an average there
        checkpoint["state_dict"] = {
            name.removeprefix(_NETWORK): own for name, own in weights if name.startswith(_NETWORK)
        }
        checkpoint["loss"] = {name: own for name, own in weights if not name.startswith(_NETWORK)}
        checkpoint["plateau"] = self._plateau.state_dict() if self._plateau else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        weights = {_NETWORK + name: own for name, own in checkpoint["state_dict"].items()}
        checkpoint["state_dict"] = weights | checkpoint.get("loss", {})
        self._plateau_state = checkpoint.get("plateau", {})

    @property
    def train_loss(self) -> float:
        """The mean over this epoch so far."""
        return self._train_loss / max(self._decisions, 1)

    def on_train_epoch_start(self) -> None:
        self._train_loss, self._decisions = 0.0, 0
        self._rate = self.trainer.optimizers[0].param_groups[0]["lr"]

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss, decisions = summed_loss(self.network, self.loss, self.class_weights, batch)
        self._train_loss += loss.item()
        self._decisions += decisions
        if not math.isfinite(self._train_loss):
            raise SigndetError(
                f"The loss is {loss.item()} in epoch {self.current_epoch + 1}. Lower optimizer.lr."
            )
        return loss / max(decisions, 1)

    def on_train_epoch_end(self) -> None:
        self.log_dict({"fit/train_loss": self.train_loss, "fit/lr": self._rate})

    def on_validation_epoch_start(self) -> None:
        # The callbacks' hooks have run by now, so an average of the weights is swapped in.
        self.validation.start(self.network.state_dict(), self.device, self.dtype)

    def validation_step(self, batch: Batch, index: int) -> None:
        self.validation.add(batch)

    def on_validation_epoch_end(self) -> None:
        # Each process scores all of dev, but only the first one's weights are kept. Batch norm's
        # statistics differ among the processes, so all go by that one's numbers.
        metrics = self.trainer.strategy.broadcast(self.validation.metrics())
        self.log_dict({f"fit/dev_{name}": value for name, value in metrics.items()})
        if self._plateau and self._schedule and not self.trainer.sanity_checking:
            self._plateau.step(metrics[self._schedule.monitor])


def summed_loss(
    network: Model, loss: Callable[..., Tensor], class_weights: Tensor | None, batch: Batch
) -> tuple[Tensor, int]:
    """The sum of the loss over the labelled decisions, and their number."""
    counted = batch["labels"] != UNLABELLED  # padding is unlabelled too
    logits = network.logits(batch["features"], batch["mask"])[counted]
    labels = batch["labels"][counted]
    losses = loss(logits.float(), network.targets(labels))
    if losses.shape == () and class_weights is None:
        return losses * len(labels), len(labels)
    if losses.shape != labels.shape:
        raise SigndetError(
            f"The loss has the shape {tuple(losses.shape)} for {len(labels)} decisions. Return "
            "one for each (reduction=none), or their mean and datamodule.balance_classes=false."
        )
    if class_weights is not None:
        losses = losses * class_weights.to(losses.device)[labels]
    return losses.sum(), len(labels)


def _watches_auroc(config: TrainConfig) -> bool:
    watched = [part.arguments.get("monitor") for part in config.callbacks.values()]
    return config.early_stopping.arguments["monitor"] == "auroc" or "fit/dev_auroc" in watched


def check_callback(kind: type) -> None:
    if not issubclass(kind, Callback):
        raise SigndetError(f"{kind.__name__}: derive it from pytorch_lightning.Callback.")
    for refused, reason in _REFUSED_CALLBACKS.items():
        if issubclass(kind, refused):
            raise SigndetError(f"The callback {kind.__name__} {reason}.")


def limit_of(options: Mapping[str, Any], name: str) -> int | None:
    """The Trainer's `max_epochs` or `max_steps`. Both -1 and null mean that there is no limit."""
    limit: int | None = options.get(name)
    return None if limit == -1 else limit


class Schedule:
    """The learning rate's schedule, from the ordinary YAML of any of torch's schedulers."""

    def __init__(self, part: Part, config: TrainConfig) -> None:
        self._epochs = limit_of(config.trainer, "max_epochs")
        self._steps = limit_of(config.trainer, "max_steps")
        arguments = dict(part.arguments)
        by_step = part.takes("total_steps") or (self._length_argument(part) and not self._epochs)
        self.interval = arguments.pop("interval", "step" if by_step else "epoch")
        if self.interval not in ("epoch", "step"):
            raise SigndetError(f"scheduler.interval is {self.interval!r}. Give epoch or step.")
        self.monitor = config.early_stopping.arguments["monitor"]  # for ReduceLROnPlateau
        if ReduceLROnPlateau in getattr(part.load(), "__mro__", ()):
            # YAML from other projects says `mode: min` for the loss and `max` for the accuracy.
            if arguments.get("mode") == "min" and sign_of(self.monitor) > 0:
                self.monitor = "loss"
            elif arguments.get("mode") == "max" and sign_of(self.monitor) < 0:
                self.monitor = "accuracy"
            arguments["mode"] = "max" if sign_of(self.monitor) > 0 else "min"
        self._part = replace(part, arguments=arguments)

    def build(self, optimizer: Optimizer, steps_in_all_epochs: float) -> LRScheduler:
        """`steps_in_all_epochs` is ignored if there is no limit on the epochs."""

        def built(part: Part) -> LRScheduler:
            arguments = dict(part.arguments)
            supplied: dict[str, Any] = {"optimizer": optimizer}
            if name := self._length_argument(part):
                arguments[name] = self._length(steps_in_all_epochs)
            # SequentialLR and ChainedScheduler hold others, which need the optimizer too.
            if isinstance(arguments.get("schedulers"), list):
                nodes = arguments.pop("schedulers")
                supplied["schedulers"] = [built(Part.of(node, "scheduler")) for node in nodes]
            scheduler: LRScheduler = replace(part, arguments=arguments).build(**supplied)
            return scheduler

        return built(self._part)

    def _length(self, steps_in_all_epochs: float) -> int:
        """How often the scheduler advances until training reaches its first limit."""
        epochs, steps = self._epochs, self._steps
        if epochs is None:
            if steps is None or self.interval == "epoch":
                either = "" if self.interval == "epoch" else " or trainer.max_steps"
                raise SigndetError(
                    "This scheduler must know how long training lasts, and trainer.max_epochs sets "
                    f"no limit. Give trainer.max_epochs{either}, or use scheduler=plateau."
                )
            return steps
        if steps is None or steps >= steps_in_all_epochs:
            return epochs if self.interval == "epoch" else int(steps_in_all_epochs)
        if self.interval == "epoch":
            return math.ceil(epochs * steps / steps_in_all_epochs)
        return steps

    def _length_argument(self, part: Part) -> str | None:
        """The argument by which a scheduler asks to last as long as the training."""
        if part.takes("total_steps") and "total_steps" not in part.arguments:
            return "total_steps"
        # In YAML that is ${trainer.max_epochs}, which may be -1 or null.
        for name in ("T_max", "total_iters"):
            if name in part.arguments and limit_of(part.arguments, name) is None:
                return name
        return "T_max" if self._epochs and part.arguments.get("T_max") == self._epochs else None
