"""Refusing wrong settings at once, and not after hours of computing features."""

import logging
from collections.abc import Collection, Mapping
from typing import Any, get_args

import torch

from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.evaluation.counts import Monitor
from signdet.features.base import describe_features
from signdet.features.flow import Flow
from signdet.features.own import VideoExtractor
from signdet.models.pose_tcn import at_frame_rate
from signdet.models.weights import build_model, check_model, read_checkpoint
from signdet.poses.skeleton import select
from signdet.runs.run import BEST, RECIPE, Recipe, Run
from signdet.system.parts import Part
from signdet.training.fit import checked_device
from signdet.training.loggers import supplied_to
from signdet.training.task import Schedule, check_callback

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
        optimizer = config.optimizer.build(params=[torch.nn.Parameter(torch.zeros(1, 1))])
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
    recipe = Recipe.read(start.folder / RECIPE)
    if recipe.model.target != model.target:
        raise SigndetError(
            f"{start.folder}: holds a {start.result.model} ({recipe.model.target}), whose weights "
            f"do not fit {model.name} ({model.target}). Give model={start.result.model}, or leave "
            "init_from out."
        )
    if not _same_columns(describe_features(features, features.build()), recipe):
        raise other_features(start, recipe)
    weights = read_checkpoint(start.folder / BEST)["state_dict"]
    try:
        build_model(model, recipe.input_size).load_state_dict(weights)
    except RuntimeError as error:
        settings = [
            f"model.{key}={value}"
            for key, value in recipe.model.arguments.items()
            if model.arguments.get(key) != value and key != "fps"
        ]
        remedy = f"Give {' '.join(settings)}" if settings else "Use the model's code as it was then"
        raise SigndetError(
            f"{start.folder}: its weights do not fit this model. {remedy}."
        ) from error


def _same_columns(features: Mapping[str, Any], recipe: Recipe) -> bool:
    """As far as the settings tell. What `points=all` means is known only with the corpus."""
    keys = (features.keys() | recipe.features.keys()) - _SAME_COLUMNS - {"points"}
    if any(features.get(key) != recipe.features.get(key) for key in keys):
        return False
    if features.get("points") == recipe.features.get("points"):
        return True
    try:  # two choices can name the same points
        return select(features["points"], recipe.points, "") == recipe.points
    except SigndetError:
        return False


def other_features(start: Run, recipe: Recipe) -> SigndetError:
    settings = recipe.features.items()
    own = ", ".join(f"{key}={value}" for key, value in settings if key not in _SAME_COLUMNS)
    return SigndetError(
        f"{start.folder}: was trained on other features, {recipe.input_size} values a frame with "
        f"{own}. Give those settings of `features`, or leave init_from out."
    )
