"""Training one model in a run folder, and scoring its best checkpoint once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pytorch_lightning.loggers import Logger

from signdet.callbacks.loop import Resumable, seed_generators
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError
from signdet.datamodules.base import DataModule
from signdet.evaluation.counts import sign_of
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.segments import choose_segmenter
from signdet.models.base import Model
from signdet.models.weights import build_model, load_weights
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.data import RunData
from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST, RECIPE, Run
from signdet.runs.writing import RunWriter
from signdet.system.files import write_json
from signdet.training.checks import try_before_training
from signdet.training.fine_tuning import start_from
from signdet.training.fit import checked_device, fit, replay
from signdet.training.loggers import in_run_folder
from signdet.training.schedule import Schedule
from signdet.training.scoring import score_partitions
from signdet.training.task import DetectionTask


@dataclass(frozen=True)
class Training:
    config: TrainConfig
    corpus: PreparedCorpus
    data: RunData
    datamodule: DataModule
    start: Run | None  # whose weights to start from

    def _new_model(self) -> Model:
        seed_generators(self.config.seed)
        return build_model(self.config.model, self.corpus.store.any_header.width)

    def _task(self) -> DetectionTask:
        config, model = self.config, self._new_model()
        if self.start is not None:
            start_from(self.start, model, config.model, self.corpus)
        monitor = config.early_stopping.arguments["monitor"]
        schedule = Schedule.of(config.scheduler, monitor) if config.scheduler else None
        weights = self.datamodule.class_weights()
        return DetectionTask(
            model, config.loss.build(), config.optimizer, schedule, weights, monitor
        )

    def run(self, writer: RunWriter, loggers: Sequence[Logger], copied: bool) -> None:
        """If the checkpoints are `copied` from a finished run, only the scoring is left."""
        config, folder, datamodule = self.config, writer.run.folder, self.datamodule
        stopping, task = config.early_stopping.build(), self._task()
        own = [in_run_folder(part, folder).build() for part in config.callbacks.values()]
        try_before_training(task, datamodule, own, stopping.monitor, config.scored)
        callbacks = [Resumable(config.seed), *own]
        if copied:
            progress = replay(folder, stopping, loggers)
        else:
            progress = fit(task, datamodule, folder, config.trainer, stopping, loggers, callbacks)
        if config.debug or config.trainer.get("fast_dev_run"):
            writer.update(status="debug")
            return
        if progress.best is None or math.isinf(progress.best):
            raise SigndetError(
                f"The dev {stopping.monitor} was undefined in every epoch, so none is the best. "
                "Choose another early_stopping.monitor."
            )
        best = load_weights(self._new_model(), folder / BEST)
        device, device_name = checked_device(config.trainer)
        scores = score_partitions(best, datamodule, config.scored, device)
        dev = decisions_in(self.data.split.partitions["dev"], datamodule.recordings, scores)
        header = self.corpus.store.any_header
        recipe = Recipe(
            config.model,
            header.width,
            self.corpus.settings["features"],
            header.points,
            datamodule.segment_frames,
            datamodule.training_fps,
            choose_segmenter(list(dev)),
            self.data.provenance.synthetic,
        )
        write_json(folder / RECIPE, recipe.to_json())
        counted = ("train", *config.scored) if datamodule.segment_frames else ()
        writer.finish(
            self.data,
            scores,
            config.scored,
            device=device_name,
            threads=torch.get_num_threads(),
            epochs=progress.epochs,
            steps=progress.steps,
            objective=sign_of(stopping.monitor) * progress.best,
            best_epoch=progress.best_epoch,
            segments={name: sum(map(len, datamodule.scoring_batches(name))) for name in counted},
        )
