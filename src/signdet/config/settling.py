"""Settling a job's config, once, before the job starts.

What the user gave is used or refused. A setting that they left alone may come from what is stored:
a prepared corpus, or an earlier run. Only plain values are taken, so stored files name no code.
"""

import logging
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml

from signdet.config.composition import Composition, compose
from signdet.config.identity import training_identity
from signdet.config.overrides import keys_of
from signdet.config.schema import EvaluateConfig, PrepareConfig, TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.features.base import features_part
from signdet.runs.recipe import Recipe
from signdet.runs.run import CONFIG, RECIPE, SPLIT, Run
from signdet.runs.upgrade import former_defaults, upgrade_dataset, upgrade_features
from signdet.runs.writing import earlier_runs, namesakes
from signdet.system.files import File, slug
from signdet.system.parts import targets_in

log = logging.getLogger(__name__)

WithFeatures = TypeVar("WithFeatures", PrepareConfig, TrainConfig)
Settings = dict[str, Any]


def settle(composition: Composition, schema: type[WithFeatures]) -> WithFeatures:
    """The config of `train` or `prepare`, with its feature settings decided.

    Those that the user left alone come from the run in `init_from`, from a prepared corpus whose
    raw files are gone, and from the run that is resumed. The later of these wins.
    """
    config, taken = schema.of(composition.values()), Settings()
    if not composition.default_features:  # as with the user's own features
        return config
    sources = {
        "the run in init_from": _from_start,
        "the prepared corpus": _from_corpus,
        "the run that is resumed": _from_resumed,
    }
    for name, source in sources.items():
        with suppress(SigndetError, OSError):  # the job meets the same error, and records it
            if changes := source(config, composition):
                taken |= changes
                config = schema.of(composition.values(taken))
                shown = " ".join(f"features.{key}={value}" for key, value in changes.items())
                log.info("As in %s: %s", name, shown)
    return config


def _from_start(config: PrepareConfig | TrainConfig, composition: Composition) -> Settings:
    """The features that its weights were trained on."""
    if not (start := config.values.get("init_from")):
        return {}
    own = config.preparation(config.features).features
    differences = _differences(own, Recipe.read(Path(start, RECIPE)).features)
    return {} if "kind" in differences else _takeable(differences, composition)


def _from_corpus(config: PrepareConfig | TrainConfig, composition: Composition) -> Settings:
    """Without raw files, only prepared features can be had. Of several, the nearest are taken."""
    preparation = config.preparation(config.features)
    stored = (_differences(preparation.features, one) for one in preparation.stored_features())
    return min((one for one in stored if one == _takeable(one, composition)), key=len, default={})


def _from_resumed(config: PrepareConfig | TrainConfig, composition: Composition) -> Settings:
    """A run that the same command began keeps its features, even if a default has changed since.

    A run whose user chose other features is another run, so only defaults are taken.
    """
    if not isinstance(config, TrainConfig) or not config.resume:
        return {}
    identity = training_identity(config)
    if earlier_runs(config.output_dir, identity):
        return {}
    own = _takeable(config.values["features"], composition)
    defaults = composition.values()["features"]
    for run in namesakes(config.output_dir, identity):
        command = shlex.split(run.result.command)
        if _experiment(command) != _experiment(composition.hydra.overrides.task):
            continue
        former = former_defaults(run.result, keys_of(command))
        changes = {
            key: value
            for key, value in (*defaults.items(), *former.items())
            if key in own
            and value != own[key]
            and value == run.result.settings.get(f"features.{key}")
        }
        if changes:
            candidate = TrainConfig.of(composition.values(own | changes))
            if training_identity(candidate).matches(run.result):
                return changes
    return {}


def _experiment(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if override.startswith("experiment=")]


def _differences(own: Mapping[str, Any], stored: Mapping[str, Any]) -> Settings:
    """The stored settings that differ from ours. Both are descriptions of features."""
    ours, theirs = (
        {"kind": part.target, **upgrade_features(part).arguments}
        for part in map(features_part, (own, stored))
    )
    return {key: theirs.get(key) for key in theirs | ours if theirs.get(key) != ours.get(key)}


def _takeable(settings: Settings, composition: Composition) -> Settings:
    """Those that the user left alone. `keep_points` is not one: the augmentation decides it."""
    free = composition.default_features - {"keep_points"}
    return {key: value for key, value in settings.items() if key in free and _is_plain(value)}


def _is_plain(value: object) -> bool:
    """Whether it names no class to build, and no interpolation that could read the environment."""
    return not any(targets_in(value)) and "${" not in str(value)


_FROM_THE_RUN = ("model", "features", "datamodule", "trainer", "dataset.protocol.points")
_TRAINER_KEYS = {"trainer.accelerator", "trainer.devices", "trainer.deterministic"}
_UNANNOTATED = {"complete", "partial"}  # they say how to read a corpus, and do not choose one


def settle_evaluation(
    run: Run, overrides: Sequence[str], config_dir: File | None
) -> EvaluateConfig:
    """The config of `evaluate`. By default it has the run's own corpus and split."""
    typed, implied = keys_of(overrides), []
    if unread := sorted(k for k in typed - _TRAINER_KEYS if k.startswith(_FROM_THE_RUN)):
        raise SigndetError(
            f"{some(unread)} would have no effect: the model, its features and how it is scored "
            "come from the run. Leave that out."
        )
    if "dataset" not in typed:
        implied.append(f"dataset={slug(run.result.dataset)}")
    choices = typed - {f"dataset.{name}" for name in _UNANNOTATED}
    if not any(key.startswith(("dataset", "split")) for key in choices):
        implied += ["split=file", f"split.path={run.folder / SPLIT}"]
    values = compose("evaluate", [*implied, *overrides], config_dir)
    if "dataset" not in typed:
        _take_corpus_of(run, values, typed)
    return EvaluateConfig.of(values)


def _take_corpus_of(run: Run, values: Settings, typed: Collection[str]) -> None:
    stored = yaml.safe_load((run.folder / CONFIG).read_bytes())
    if not isinstance(stored, dict) or not isinstance(stored.get("dataset"), dict):
        raise SigndetError(
            f"{run.folder / CONFIG}: names no dataset. Give one, as in dataset=custom."
        )
    given = {key.split(".")[1] for key in typed if key.startswith("dataset.")}
    if given & _UNANNOTATED:  # the two exclude each other
        given |= _UNANNOTATED
    free = (values["dataset"].keys() | _UNANNOTATED) - given - {"_target_", "name", "protocol"}
    for key, value in upgrade_dataset(stored["dataset"]).items():
        if key in free and not any(targets_in(value)):
            values["dataset"][key] = value
    if "data_dir" not in typed and Path(str(stored.get("data_dir"))).is_dir():
        values["data_dir"] = stored["data_dir"]
