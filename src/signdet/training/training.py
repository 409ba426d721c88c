"""One training, in three steps: set it up, fit the model, and score its best weights."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import torch
from pytorch_lightning.loggers import Logger

from signdet.callbacks.best_on_dev import Progress
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.evaluation.counts import Monitor, sign_of
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.scores import Scores
from signdet.evaluation.segments import choose_segmenter
from signdet.features.base import Extractor, describe_features
from signdet.features.flow import Flow
from signdet.features.own import VideoExtractor
from signdet.models.pose_tcn import at_frame_rate
from signdet.models.weights import (
    build_model,
    check_model,
    load_weights,
    read_checkpoint,
    serialised,
)
from signdet.poses.skeleton import select
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.run import BEST, DETECTOR, LAST, DetectorSpec, Run
from signdet.splits.base import Split
from signdet.system.parts import Part
from signdet.training.fit import checked_device, fit
from signdet.training.loggers import log_epochs, supplied_to
from signdet.training.muon import with_weight_decay
from signdet.training.scoring import fitted_temperature, score_partitions
from signdet.training.task import DetectionTask, Schedule, check_callback, summed_loss

log = logging.getLogger(__name__)


_LIGHTNING_HOOKS = ("training_step", "validation_step", "configure_optimizers")
_LOGGED = ("fit/train_loss", "fit/lr", *(f"fit/dev_{name}" for name in get_args(Monitor)))
# These settings change how features are cleaned, computed or stored, but not what a column means.
_SAME_COLUMNS = {
    "keep_points",
    "min_visibility",
    "max_jump",
    "estimation_fps",
    "precision",
    "offset",
}


def check_training(config: TrainConfig, start: Run | None) -> None:
    """All checks that need no corpus. `start` is the run that `init_from` names."""
    log.info("Device: %s", checked_device(config.trainer)[1])
    model = at_frame_rate(config.model, 1)  # the corpus's rate is not known yet
    config.datamodule.check("corpus", "split", "seed")
    for part in filter(None, (config.split, config.early_stopping, config.loss, config.augment)):
        part.check()
    _check_model(model, config)
    _check_augmentation(config)
    _check_optimizer(config)
    _check_callbacks(config.callbacks.values())
    for logger in config.logger.values():
        logger.check(*supplied_to(logger))
    if start is not None:
        _check_start(start, model, config.features)


def _check_model(model: Part, config: TrainConfig) -> None:
    check_model(model)
    network, given = model.load(), config.datamodule.load().decides
    if hooks := [name for name in _LIGHTNING_HOOKS if hasattr(network, name)]:
        raise SigndetError(
            f"{model.target} has {some(hooks)}, which nothing would call: a model is only a "
            "network. Use the config groups optimizer, scheduler, loss and callbacks."
        )
    if network.decides != given:
        raise SigndetError(
            f"{network.__name__} decides about each {network.decides}, but the datamodule gives "
            f"{given}s. Add datamodule={network.decides}s."
        )
    if given == "frame" and config.early_stopping.arguments["monitor"] == "accuracy_three_class":
        raise SigndetError("A frame model has two classes. Choose another early_stopping.monitor.")
    if given == "segment" and config.augment:
        raise SigndetError("Augmentation is for models that decide about each frame.")


def _check_augmentation(config: TrainConfig) -> None:
    """It computes the features of each training window again, from the stored points."""
    features = config.features
    if config.datamodule.arguments.get("frame_dropout") and not (
        features.load() is Flow and features.arguments.get("keep_points")
    ):
        raise SigndetError("datamodule.frame_dropout needs features=flow, with keep_points.")
    if config.augment:
        extractor = features.build()
        if isinstance(extractor, VideoExtractor) or not hasattr(extractor, "values"):
            raise SigndetError(
                "Augmentation changes poses, and these features have none. Add augment=none."
            )


def _check_optimizer(config: TrainConfig) -> None:
    try:
        part = with_weight_decay(config.optimizer, 1, False)  # the corpus is not known yet
        optimizer = part.build(params=[torch.nn.Parameter(torch.zeros(1, 1))])
        if config.scheduler:
            Schedule(config.scheduler, config).build(optimizer, 100)
    except (TypeError, ValueError) as error:
        raise SigndetError(f"The optimizer or its scheduler does not work: {error}") from error


def _check_callbacks(parts: Collection[Part]) -> None:
    for part in parts:
        part.check()
        if isinstance(kind := part.load(), type):  # a function is checked by what it returns
            check_callback(kind)
    # A callback of the user's own may log any metric.
    if all(part.load().__module__.startswith("pytorch_lightning.") for part in parts):
        for part in parts:
            monitor = part.arguments.get("monitor")
            if monitor not in (None, "epoch", "step", *_LOGGED) and "lr-" not in str(monitor):
                raise SigndetError(
                    f"{part.group}.monitor is {monitor}, which is never logged. Give one of "
                    f"{some(_LOGGED, len(_LOGGED))}."
                )


def _check_start(start: Run, model: Part, features: Part) -> None:
    """The network is built from the config, so the earlier run cannot make us import any code."""
    spec = DetectorSpec.read(start.folder / DETECTOR)
    if spec.model.target != model.target:
        raise SigndetError(
            f"{start.folder}: holds a {start.result.model} ({spec.model.target}), whose weights "
            f"do not fit {model.name} ({model.target}). Give model={start.result.model}, or leave "
            "init_from out."
        )
    if not _same_columns(describe_features(features, features.build()), spec):
        raise other_features(start, spec)
    weights = read_checkpoint(start.folder / BEST)["state_dict"]
    try:
        build_model(model, spec.input_size).load_state_dict(weights)
    except RuntimeError as error:
        settings = [
            f"model.{key}={value}"
            for key, value in spec.model.arguments.items()
            if model.arguments.get(key) != value and key != "fps"
        ]
        remedy = f"Give {' '.join(settings)}" if settings else "Use the model's code as it was then"
        raise SigndetError(
            f"{start.folder}: its weights do not fit this model. {remedy}."
        ) from error


def _same_columns(features: Mapping[str, Any], spec: DetectorSpec) -> bool:
    """As far as the settings tell. What `points=all` means is known only with the corpus."""
    keys = (features.keys() | spec.features.keys()) - _SAME_COLUMNS - {"points"}
    if any(features.get(key) != spec.features.get(key) for key in keys):
        return False
    if features.get("points") == spec.features.get("points"):
        return True
    try:  # two choices can name the same points
        return select(features["points"], spec.points, "") == spec.points
    except SigndetError:
        return False


def other_features(start: Run, spec: DetectorSpec) -> SigndetError:
    settings = spec.features.items()
    own = ", ".join(f"{key}={value}" for key, value in settings if key not in _SAME_COLUMNS)
    return SigndetError(
        f"{start.folder}: was trained on other features, {spec.input_size} values a frame with "
        f"{own}. Give those settings of `features`, or leave init_from out."
    )


@dataclass(frozen=True)
class Scored:
    """What a training adds to its run."""

    spec: DetectorSpec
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
        seconds = sum(excerpt.end - excerpt.start for excerpt in split.partitions["train"])
        optimizer = with_weight_decay(config.optimizer, seconds, start is not None)
        config = replace(config, optimizer=optimizer)
        data.overfit = config.debug == "overfit"
        if config.augment:
            data.use_augmentation(config.augment.build(), extractor)
        for partition in config.scored:
            data.scoring_batches(partition)  # refuses a partition that cannot be scored

        model, header = at_frame_rate(config.model, data.training_fps), corpus.store.any_header
        task = DetectionTask(config, model, header.width, data.class_weights())
        if start is not None:
            spec = DetectorSpec.read(start.folder / DETECTOR)
            if (spec.points, spec.input_size) != (header.points, header.width):
                raise other_features(start, spec)
            task.network.load_state_dict(read_checkpoint(start.folder / BEST)["state_dict"])

        with torch.no_grad():
            batch = data.load(data.first_pass[0])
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
        dev_decisions = partial(decisions_in, data.split.partitions["dev"], data.recordings)
        if best.calibrated:
            uncalibrated = score_partitions(best, data, ["dev"], device)
            best.temperature = fitted_temperature(dev_decisions(uncalibrated))
        scores = score_partitions(best, data, config.scored, device)
        spec = DetectorSpec(
            model=self.task.model,
            input_size=header.width,
            features=self.corpus.settings["features"],
            points=header.points,
            segment_frames=data.segment_frames,
            training_fps=data.training_fps,
            segmenter=choose_segmenter(list(dev_decisions(scores)), best.calibrated),
            synthetic=synthetic,
            temperature=best.temperature,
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
        return Scored(spec, scores, fields)
