"""Whatever would fail after hours of preparing or training fails now."""

import logging
from collections.abc import Iterable, Sequence
from io import BytesIO

import torch
from pytorch_lightning import Callback

from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.models.weights import check_model
from signdet.training.fit import checked_device, refuse_unloadable
from signdet.training.loggers import supplied_to
from signdet.training.schedule import Schedule
from signdet.training.task import DetectionTask

log = logging.getLogger(__name__)

_LIGHTNING_HOOKS = ("training_step", "validation_step", "configure_optimizers")


def check_before_preparing(config: TrainConfig) -> None:
    log.info("Device: %s", checked_device(config.trainer)[1])
    if config.search and config.test:
        raise SigndetError("A search must not see the test set. Leave test=true out.")
    check_model(config.model)
    if hooks := [name for name in _LIGHTNING_HOOKS if hasattr(config.model.load(), name)]:
        raise SigndetError(
            f"{config.model.target} has {some(hooks)}, which nothing would call: a model is only a "
            "network. Use the config groups optimizer, scheduler, loss and callbacks."
        )
    config.datamodule.check("corpus", "split", "seed")
    others = config.split, config.early_stopping, config.loss, config.augment
    for part in filter(None, (*others, *config.callbacks.values())):
        part.check()
    for logger in config.logger.values():
        logger.check(*supplied_to(logger))
    try:
        optimizer = config.optimizer.build(params=[torch.nn.Parameter(torch.zeros(1, 1))])
        if config.scheduler:
            monitor = config.early_stopping.arguments["monitor"]
            Schedule.of(config.scheduler, monitor).build(optimizer, steps=100)
    except (TypeError, ValueError) as error:
        raise SigndetError(f"The optimizer or its scheduler does not work: {error}") from error


@torch.no_grad()
def try_before_training(
    task: DetectionTask,
    data: DataModule,
    callbacks: Sequence[Callback],
    monitor: str,
    scored: Iterable[str],
) -> None:
    model = task.network
    if model.decides != data.decides:
        raise SigndetError(
            f"{type(model).__name__} decides about each {model.decides}, but the datamodule gives "
            f"{data.decides}s. Add datamodule={model.decides}s."
        )
    if monitor == "accuracy_three_class" and model.decides == "frame":
        raise SigndetError("A frame model has two classes. Choose another early_stopping.monitor.")
    if strangers := [type(one).__name__ for one in callbacks if not isinstance(one, Callback)]:
        raise SigndetError(f"{some(strangers)}: derive it from pytorch_lightning.Callback.")
    for partition in scored:
        data.scoring_batches(partition)
    task.eval().summed_loss(data.load(data.epoch(0)[0]))
    task.train()
    content = BytesIO()
    torch.save([task.state_dict(), *(one.state_dict() for one in callbacks)], content)
    refuse_unloadable(content)
