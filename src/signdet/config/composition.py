"""From overrides to a job's config: Hydra composes it, and it is settled before the job starts.

What the user gave is used or refused. A setting that they left alone may come from what is stored:
a prepared corpus, or an earlier run. Only plain values are taken, so stored files name no code.
"""

import logging
import os
import re
import shlex
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from datetime import datetime
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from signdet.config.overrides import NAMED_GROUPS, PATH_KEYS, adapt, as_typed, keys_of, quote
from signdet.config.schema import (
    Config,
    EvaluateConfig,
    PrepareConfig,
    Settings,
    TrainConfig,
    flatten,
    training_identity,
)
from signdet.core.errors import SigndetError, some
from signdet.features.base import features_part
from signdet.runs.run import BUILTIN, CONFIG, DETECTOR, SPLIT, DetectorSpec, Run, folder_of, runs_in
from signdet.runs.upgrade import former_defaults, former_pose_tcn, upgrade_dataset, upgrade_features
from signdet.runs.writing import earlier_runs, namesakes
from signdet.system.files import File, slug
from signdet.system.parts import targets_in

log = logging.getLogger(__name__)

WithFeatures = TypeVar("WithFeatures", PrepareConfig, TrainConfig)
# The settings that each job accepts. `prepare` accepts those of `train` too, for its presets.
_SCHEMAS: dict[str, list[type[Config]]] = {
    "train": [TrainConfig],
    "prepare": [PrepareConfig, TrainConfig],
    "evaluate": [EvaluateConfig],
}
_PROTOCOL = {"ratios", "shuffle", "points"}
# `evaluate` takes these groups from the run, and reads only a few settings of the trainer.
_FROM_THE_RUN = ("model", "features", "datamodule")
_TRAINER_KEYS = {"trainer.accelerator", "trainer.devices", "trainer.deterministic"}
_UNANNOTATED = {"complete", "partial"}  # they say how to read a corpus, and do not choose one


@dataclass(frozen=True)
class Composition:
    """One job's config as Hydra composed it. Its interpolations are not yet resolved."""

    job: str
    config: DictConfig
    hydra: Any  # Hydra's own config, which has the overrides and the choice in each group
    config_dir: File | None

    @classmethod
    def of(cls, job: str, overrides: Sequence[str], config_dir: File | None = None) -> Self:
        """For a single job. The caller may be a Hydra application itself, and stays one."""
        overrides = [adapt(override, multirun=False) for override in overrides]
        overrides = with_sweep_name(with_start(overrides, config_dir))
        if config_dir is not None:
            refuse_shadowed(Path(config_dir))
            overrides.append(f"hydra.searchpath=[{quote(f'file://{Path(config_dir).absolute()}')}]")
        callers = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with (
                plain_config_errors(),
                hydra.initialize_config_module("signdet.conf", version_base="1.3"),
            ):
                for parsed in OverridesParser.create().parse_overrides(overrides):
                    if parsed.is_sweep_override():
                        raise _not_one_job(job, f"{parsed.input_line} asks for a sweep")
                config = hydra.compose(job, overrides, return_hydra_config=True)
        finally:
            GlobalHydra.instance().hydra = callers
        with open_dict(config):
            composition = cls(job, config, config.pop("hydra"), config_dir)
        composition.refuse_sweep()
        return composition

    @property
    def overrides(self) -> list[str]:
        """This job's overrides, as its user would type them."""
        return [as_typed(one) for one in self.hydra.overrides.task if not one.startswith("sweep=")]

    @property
    def in_sweep(self) -> bool:
        return bool(self.hydra.mode == RunMode.MULTIRUN)

    def refuse_sweep(self) -> None:
        """In a single job, Hydra would ignore a sweep or a launcher, and say nothing."""
        if self.in_sweep:
            raise _not_one_job(self.job, "these settings ask for a search or a sweep")
        swept = keys_of(self.hydra.sweeper.get("params") or ()) - keys_of(self.overrides)
        if swept and self.job == "train":  # all jobs of such a sweep share one prepared corpus
            raise _not_one_job(self.job, f"these settings sweep over {some(sorted(swept))}")
        if "hydra/launcher" in keys_of(self.hydra.overrides.hydra):
            raise _not_one_job(self.job, "hydra/launcher only starts the jobs of a sweep")

    def left_alone(self, group: str) -> set[str]:
        """The group's settings that neither an override nor the user's YAML sets."""
        defaults = _preset(group, self.hydra.runtime.choices[group])
        if not defaults or group not in self.config:
            return set()
        defaults = defaults.get(group, defaults)  # a file may set other groups too
        composed: Any = OmegaConf.to_container(self.config[group])
        given = {*keys_of(self.overrides), *self._set_in_user_yaml()}
        return {
            name
            for name, value in composed.items()
            if (name, value) in defaults.items()
            # A default may refer to another key, as `points` does to dataset.protocol.points.
            and given.isdisjoint([f"{group}.{name}", *_referred_keys(str(value))])
        }

    def _set_in_user_yaml(self) -> Iterator[str]:
        """A value that the user's own preset names is given, even if it equals our default."""
        runtime = self.hydra.runtime
        folders = [source.path for source in runtime.config_sources if source.schema == "file"]
        for folder, (group, choice) in product(folders, runtime.choices.items()):
            if (path := Path(folder, group, f"{choice}.yaml")).is_file():
                preset: Any = OmegaConf.to_container(OmegaConf.load(path))
                if isinstance(preset, dict):
                    yield from dict(flatten(preset))

    def values(self, changes: Mapping[str, Settings] = {}) -> Settings:
        """Plain values, with the choice made in each group as its `name`.

        `changes` replaces settings of some groups first, so that all which refer to them follow.
        """
        with plain_config_errors():
            config = OmegaConf.merge(self.config, dict(changes))
            values: Any = OmegaConf.to_container(config, resolve=True)
        if self.job == "evaluate":  # a dataset may bring these, but the run's own are used
            values = {key: value for key, value in values.items() if key not in _FROM_THE_RUN}
        self._refuse_unread(values)
        for group in (group for group in NAMED_GROUPS if isinstance(values.get(group), dict)):
            if "name" in values[group] and group not in ("dataset", "split", "model", "features"):
                raise SigndetError(f"{group}.name would have no effect. Choose with {group}=NAME.")
            choice = self.hydra.runtime.choices.get(group) or group
            values[group] = {"name": choice, **values[group]}
        for key in PATH_KEYS:  # so that a stored config means the same from any folder
            group, _, name = key.rpartition(".")
            node = (values.get(group) or {}) if group else values
            if node.get(name) not in (None, MISSING):
                path = os.path.expanduser(str(node[name]))
                is_builtin = key == "init_from" and path == BUILTIN.name
                node[name] = path if is_builtin else os.path.abspath(path)
        return dict(values)

    def _refuse_unread(self, values: Settings) -> None:
        """A key of the user's own is read if another refers to it, as in optimizer.lr=${lr}."""
        read = {one.name for schema in _SCHEMAS[self.job] for one in fields(schema)} - {"values"}
        protocol = values.get("dataset", {}).get("protocol", {})
        unread = [key for key in values if key not in read]
        unread += [f"dataset.protocol.{key}" for key in protocol if key not in _PROTOCOL]
        referred = [f"{key}." for key in _referred_keys(OmegaConf.to_yaml(self.config))]
        if unread := [key for key in unread if not any(r.startswith(f"{key}.") for r in referred)]:
            raise SigndetError(
                f"Nothing reads the setting {some(unread)}, so it would have no effect. Leave it "
                "out; --cfg job prints the settings that there are."
            )
        split = values.get("split", {})
        if split.get("folds") and split.get("ratios") not in (None, protocol.get("ratios")):
            raise SigndetError("split.ratios has no effect beside split.folds. Leave one out.")


def compose(job: str, overrides: Sequence[str], config_dir: File | None = None) -> Settings:
    return Composition.of(job, overrides, config_dir).values()


@contextmanager
def plain_config_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if isinstance(error.__cause__, SigndetError):
            raise error.__cause__ from None
        message = str(error).split("Config search path:")[0].strip()
        raise SigndetError(f"The configuration does not work: {message}") from error


def with_sweep_name(overrides: list[str]) -> list[str]:
    if any(override.startswith("sweep=") for override in overrides):
        return overrides
    return [*overrides, f"sweep=sweep-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"]


def with_start(overrides: list[str], config_dir: File | None) -> list[str]:
    """Choose the model and the features of the run in `init_from`, where the user chose none.

    This comes before Hydra composes, so that overrides can name that model's settings.
    """
    with suppress(SigndetError, OSError, HydraException):  # the job meets the same error
        experiment = _preset("experiment", _first_value(overrides, "experiment"), config_dir)
        if start := _first_value(overrides, "init_from") or experiment.get("init_from"):
            run = Run.open_finished(os.path.expanduser(start))
            kind = DetectorSpec.read(run.folder / DETECTOR).features["kind"]
            features = run.result.settings.get("features.name", kind)
            chosen = {*keys_of(overrides), *re.findall(r"/(\w+)", str(experiment.get("defaults")))}
            return overrides + [
                f"{group}={slug(name)}"
                for group, name in (("model", run.result.model), ("features", features))
                if group not in chosen and _preset(group, slug(name), config_dir)
            ]
    return overrides


def _first_value(overrides: list[str], key: str) -> str | None:
    """Of a sweep over this key, the first value that is not null."""
    for one in reversed(OverridesParser.create().parse_overrides(overrides)):  # the last one wins
        if one.key_or_group == key:
            values = one.sweep_iterator() if one.is_sweep_override() else [one.value()]
            return next((str(getattr(own, "text", own)) for own in values if own is not None), None)
    return None


def _preset(group: str, name: object, config_dir: File | None = None) -> Settings:
    """The content of a group's YAML file, ours or the user's. It is empty if there is none."""
    for folder in filter(None, (files("signdet.conf"), config_dir)):
        if (path := Path(str(folder), group, f"{name}.yaml")).is_file():
            with plain_config_errors():
                return cast(Settings, OmegaConf.to_container(OmegaConf.load(path)))
    return {}


def refuse_shadowed(config_dir: Path) -> None:
    """Hydra would take our file of the same name, and say nothing."""
    if not config_dir.is_dir():
        raise SigndetError(f"{config_dir}: no such folder. Check the path.")
    for path in config_dir.glob("*/*.yaml"):
        if (files("signdet.conf") / path.parent.name / path.name).is_file():
            raise SigndetError(f"{path}: signdet has a config of that name itself. Rename yours.")


def _not_one_job(job: str, cause: str) -> SigndetError:
    remedy = "Start each job by itself, with one value for each setting."
    if job != "evaluate":
        remedy = f"Use `signdet {job} -m` on the command line, or start each job by itself."
    return SigndetError(f"The configuration does not work for a single job: {cause}. {remedy}")


def _referred_keys(text: str) -> set[str]:
    """The keys in the interpolations of unresolved YAML."""
    return set(re.findall(r"[\w.]+", " ".join(re.findall(r"\$\{[^}]*", text))))


def settle(composition: Composition, schema: type[WithFeatures]) -> WithFeatures:
    """The config of `train` or `prepare`, with the settings of its features and model decided.

    Those that the user left alone come from stored files. Of the sources below, the later wins.
    """
    composition = _with_former_recipe(composition)
    config, taken = schema.of(composition.values()), defaultdict[str, Settings](dict)
    sources = (
        ("features", "the run in init_from", _features_of_start),
        ("features", "the prepared corpus", _from_corpus),
        ("features", "the run that is resumed", _from_resumed),
        ("model", "the run in init_from", _model_of_start),
    )
    for group, name, source in sources:
        with suppress(SigndetError, OSError):  # the job meets the same error, and records it
            if composition.left_alone(group) and (changes := source(config, composition)):
                taken[group] |= changes
                config = schema.of(composition.values(taken))
                shown = " ".join(f"{group}.{key}={value}" for key, value in changes.items())
                log.info("As in %s: %s", name, shown)
    return config


def _with_former_recipe(composition: Composition) -> Composition:
    """A pose-TCN that an earlier release began, and the rest of its sweep, keep their defaults."""
    choices = composition.hydra.runtime.choices
    if choices.get("model") != "pose_tcn" or not composition.config.get("resume"):
        return composition
    with suppress(SigndetError, OSError):  # the job meets the same error, and records it
        runs = runs_in(TrainConfig.of(composition.values()).output_dir, "*-pose_tcn-*")
        if begun := [
            r.result.settings for r in runs if r.result.settings.get("model.context") == 0
        ]:
            given = [*composition.overrides, f"sweep={composition.config.sweep}"]
            words = [*former_pose_tcn(keys_of(given), choices["features"]), *given]
            former = Composition.of("train", words, composition.config_dir)
            if training_identity(TrainConfig.of(former.values())).settings in begun:
                log.info("As in the run that is resumed: %s", " ".join(words[: -len(given)]))
                return former
    return composition


def _model_of_start(config: PrepareConfig | TrainConfig, composition: Composition) -> Settings:
    """The model that its weights belong to, unless a run that began with others is resumed."""
    if not isinstance(config, TrainConfig) or not config.init_from:
        return {}
    if config.resume and earlier_runs(config.output_dir, training_identity(config)):
        return {}
    stored = upgrade_features(DetectorSpec.read(folder_of(config.init_from) / DETECTOR).model)
    own = composition.config.model
    # A setting that refers to the features goes on following them.
    free = {
        key
        for key in composition.left_alone("model")
        if not OmegaConf.is_interpolation(own, key) and own[key] != stored.arguments.get(key)
    }
    return _plain(stored.arguments, free) if stored.target == config.model.target else {}


def _features_of_start(config: PrepareConfig | TrainConfig, composition: Composition) -> Settings:
    """The features that its weights were trained on."""
    if not (start := config.values.get("init_from")):
        return {}
    own = config.preparation(config.features).features
    differences = _differences(own, DetectorSpec.read(folder_of(start) / DETECTOR).features)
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
        if _experiment(command) != _experiment(composition.overrides):
            continue
        former = defaults | former_defaults(run.result, keys_of(command))
        stored = {key: run.result.settings.get(f"features.{key}", own[key]) for key in own}
        changes = {key: value for key, value in stored.items() if value != own[key]}
        if changes and all(changes[key] in (defaults[key], former[key]) for key in changes):
            candidate = TrainConfig.of(composition.values({"features": own | changes}))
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
    """The feature settings that the user left alone. The augmentation decides `keep_points`."""
    return _plain(settings, composition.left_alone("features") - {"_target_", "keep_points"})


def _plain(settings: Mapping[str, Any], free: Collection[str]) -> Settings:
    """The free settings that name neither a class nor an interpolation."""
    return {
        key: value
        for key, value in settings.items()
        if key in free and not any(targets_in(value)) and "${" not in str(value)
    }


def settle_evaluation(
    run: Run, overrides: Sequence[str], config_dir: File | None
) -> EvaluateConfig:
    """The config of `evaluate`. By default it has the run's own corpus and split."""
    typed, implied = keys_of(overrides), []
    fixed = (*_FROM_THE_RUN, "trainer", "dataset.protocol.points")
    if unread := sorted(key for key in typed - _TRAINER_KEYS if key.startswith(fixed)):
        raise SigndetError(
            f"{some(unread)} would have no effect: the model, its features and how it is scored "
            "come from the run. Leave that out."
        )
    if "dataset" not in typed:
        if run.folder == BUILTIN:
            raise SigndetError(
                "builtin comes without a corpus. Add dataset=custom dataset.root=DIR."
            )
        choice = run.result.settings.get("dataset.name", run.result.dataset)
        implied.append(f"dataset={slug(choice)}")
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
