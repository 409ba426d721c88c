"""One training, in three steps: set it up, fit the model, and score its best weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.loggers import Logger

from signdet.callbacks.best_on_dev import Progress
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError
from signdet.datamodules.base import DataModule
from signdet.evaluation.counts import sign_of
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.scores import Scores
from signdet.evaluation.segments import choose_segmenter
from signdet.features.base import Extractor
from signdet.models.pose_tcn import at_frame_rate
from signdet.models.weights import load_weights, read_checkpoint, serialised
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.run import BEST, LAST, RECIPE, Recipe, Run
from signdet.splits.base import Split
from signdet.training.checks import other_features
from signdet.training.fit import checked_device, fit
from signdet.training.loggers import log_epochs
from signdet.training.scoring import score_partitions
from signdet.training.task import DetectionTask, summed_loss


@dataclass(frozen=True)
class Scored:
    """What a training adds to its run."""

    recipe: Recipe
    scores: dict[str, Scores]
    fields: dict[str, Any]  # of `Result`


@dataclass(frozen=True)
class Training:
    config: TrainConfig
    corpus: PreparedCorpus
    data: DataModule
    task: DetectionTask

    @classmethod
    def of(
        cls,
        config: TrainConfig,
        corpus: PreparedCorpus,
        split: Split,
        extractor: Extractor,
        start: Run | None,
    ) -> "Training":
        """Build all parts, and try them on one batch. `start` is the run that `init_from` names."""
        data = config.datamodule.build(corpus=corpus, split=split, seed=config.seed)
        data.overfit = config.debug == "overfit"
        if config.augment:
            data.use_augmentation(config.augment.build(), extractor)
        for partition in config.scored:
            data.scoring_batches(partition)  # refuses a partition that cannot be scored

        model, header = at_frame_rate(config.model, data.training_fps), corpus.store.any_header
        task = DetectionTask(config, model, header.width, data.class_weights())
        if start is not None:
            recipe = Recipe.read(start.folder / RECIPE)
            if (recipe.points, recipe.input_size) != (header.points, header.width):
                raise other_features(start, recipe)
            task.network.load_state_dict(read_checkpoint(start.folder / BEST)["state_dict"])

        with torch.no_grad():
            batch = data.load(data.epoch(0)[0])
            summed_loss(task.eval().network, task.loss, task.class_weights, batch)
        serialised(task.state_dict())  # refuses what a checkpoint cannot hold
        return cls(config, corpus, data, task.train())

    def fit(self, folder: Path, loggers: Sequence[Logger]) -> Progress:
        """Train, or go on training, and leave the best and the last checkpoint in the folder."""
        return fit(self.task, self.data, folder, loggers)

    def replay(self, folder: Path, loggers: Sequence[Logger]) -> Progress:
        """In place of `fit`, if the folder has a finished run's checkpoints: log its epochs."""
        checkpoint = read_checkpoint(folder / LAST)
        log_epochs(loggers, checkpoint.get("curve", []))
        return Progress.of(checkpoint)

    def score(self, folder: Path, progress: Progress, synthetic: bool) -> Scored:
        """Score the folder's best checkpoint, and choose the segmenter on dev."""
        config, data, header = self.config, self.data, self.corpus.store.any_header
        monitor = config.early_stopping.arguments["monitor"]
        if progress.best is None or math.isinf(progress.best):
            raise SigndetError(
                f"The dev {monitor} was undefined in every epoch, so none is the best. "
                "Choose another early_stopping.monitor."
            )
        best = load_weights(self.task.new_network(), folder / BEST)
        device, device_name = checked_device(config.trainer)
        scores = score_partitions(best, data, config.scored, device)
        dev = decisions_in(data.split.partitions["dev"], data.recordings, scores)
        recipe = Recipe(
            model=self.task.model,
            input_size=header.width,
            features=self.corpus.settings["features"],
            points=header.points,
            segment_frames=data.segment_frames,
            training_fps=data.training_fps,
            segmenter=choose_segmenter(list(dev)),
            synthetic=synthetic,
        )
        counted = ("train", *config.scored) if data.segment_frames else ()
        fields = {
            "device": device_name,
            "threads": torch.get_num_threads(),
            "epochs": progress.epochs,
            "steps": progress.steps,
            "objective": sign_of(monitor) * progress.best,
            "best_epoch": progress.best_epoch,
            "segments": {name: sum(map(len, data.scoring_batches(name))) for name in counted},
        }
        return Scored(recipe, scores, fields)
