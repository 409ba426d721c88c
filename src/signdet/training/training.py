"""Training one model in a run folder, and scoring its best checkpoint once."""

import logging
from dataclasses import dataclass

import torch
from pytorch_lightning.loggers import Logger

from signdet.callbacks.resumable import Resumable, seed_generators
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.segments import choose_segmenter
from signdet.formats.columns import PARTITIONS
from signdet.models.base import Model
from signdet.models.recipe import Recipe, build_model, check_model, load_weights
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.data import RunData
from signdet.runs.run import BEST, RECIPE
from signdet.runs.writing import RunWriter
from signdet.system.files import write_json
from signdet.training.fit import checked_device, fit
from signdet.training.scoring import score_partitions
from signdet.training.task import DetectionTask

log = logging.getLogger(__name__)

_LIGHTNING_HOOKS = ("training_step", "validation_step", "configure_optimizers")


def check_training(config: TrainConfig) -> None:
    """A wrong setting shows now, not after hours of preparing."""
    log.info("Device: %s", checked_device(config.trainer)[1])
    check_model(config.model)
    if hooks := [name for name in _LIGHTNING_HOOKS if hasattr(config.model.load(), name)]:
        raise SigndetError(
            f"{config.model.target} has {some(hooks)}, which nothing would call: a model is only a "
            "network, and signdet trains it. Remove that."
        )
    config.datamodule.check("corpus", "split", "seed")
    config.split.check()
    config.early_stopping.check()
    config.logger.check("run")
    try:
        config.optimizer.build(params=[torch.nn.Parameter(torch.zeros(1, 1))])
    except (TypeError, ValueError) as error:
        raise SigndetError(f"The optimizer settings do not work: {error}") from error


@dataclass(frozen=True)
class Training:
    config: TrainConfig
    corpus: PreparedCorpus
    data: RunData
    datamodule: DataModule

    def _new_model(self) -> Model:
        seed_generators(self.config.seed)
        return build_model(self.config.model, self.corpus.store.any_header.width)

    def run(self, writer: RunWriter, logger: Logger) -> None:
        config, folder, datamodule = self.config, writer.run.folder, self.datamodule
        model = self._new_model()
        _try_one_batch(model, datamodule)
        task = DetectionTask(model, config.optimizer, datamodule.class_weights())
        stopping, callbacks = config.early_stopping.build(), [Resumable(config.seed)]
        progress = fit(task, datamodule, folder, config.trainer, stopping, logger, callbacks)
        if config.trainer.get("fast_dev_run"):
            writer.update(status="debug")
            return
        best = load_weights(self._new_model(), folder / BEST)
        device, device_name = checked_device(config.trainer)
        scores = score_partitions(best, datamodule, ("dev", "test"), device)
        dev = decisions_in(self.data.split.partitions["dev"], datamodule.recordings, scores)
        header = self.corpus.store.any_header
        recipe = Recipe(
            config.model,
            header.width,
            self.corpus.settings["features"],
            header.points,
            datamodule.segment_frames,
            datamodule.training_fps,
            choose_segmenter(dev),
            self.data.provenance.synthetic,
        )
        write_json(folder / RECIPE, recipe.to_json())
        counted = PARTITIONS if datamodule.segment_frames else ()
        writer.finish(
            self.data,
            scores,
            device=device_name,
            threads=torch.get_num_threads(),
            epochs=progress.epochs,
            best_epoch=progress.best_epoch,
            segments={name: sum(map(len, datamodule.scoring_batches(name))) for name in counted},
        )


@torch.no_grad()
def _try_one_batch(model: Model, data: DataModule) -> None:
    """Whatever would fail after hours of training fails now."""
    if model.decides != data.decides:
        raise SigndetError(
            f"{type(model).__name__} decides about each {model.decides}, but the datamodule gives "
            f"{data.decides}s. Add datamodule={model.decides}s."
        )
    data.scoring_batches("dev")
    data.scoring_batches("test")
    batch = data.load(data.epoch(0)[0])
    model.eval().logits(batch["features"], batch["mask"])
    model.train()
