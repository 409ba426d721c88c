"""From overrides to a job's plain values, through Hydra."""

import os
import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from signdet.config.overrides import NAMED_GROUPS, PATH_KEYS, adapt, keys_of, quote
from signdet.config.schema import Config, EvaluateConfig, PrepareConfig, TrainConfig
from signdet.core.errors import SigndetError, some
from signdet.system.files import File

# The settings that each job accepts. `prepare` accepts those of `train` too, for its presets.
_SCHEMAS: dict[str, list[type[Config]]] = {
    "train": [TrainConfig],
    "prepare": [PrepareConfig, TrainConfig],
    "evaluate": [EvaluateConfig],
}
_PROTOCOL = {"ratios", "shuffle", "points"}


@dataclass(frozen=True)
class Composition:
    """One job's config as Hydra composed it. Its interpolations are not yet resolved."""

    job: str
    config: DictConfig
    hydra: Any  # Hydra's own config, which has the overrides and the choice in each group

    @classmethod
    def of(
        cls, job: str, overrides: Sequence[str], config_dir: File | None = None
    ) -> "Composition":
        """For a single job. The caller may be a Hydra application itself, and stays one."""
        overrides = with_sweep_name([adapt(override, multirun=False) for override in overrides])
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
            composition = cls(job, config, config.pop("hydra"))
        composition.refuse_sweep()
        return composition

    @property
    def typed(self) -> set[str]:
        """The keys that the user's overrides set."""
        return keys_of(self.hydra.overrides.task)

    def refuse_sweep(self) -> None:
        """In a single job, Hydra would ignore a sweep or a launcher, and say nothing."""
        if self.hydra.mode == RunMode.MULTIRUN:
            raise _not_one_job(self.job, "these settings ask for a search or a sweep")
        swept = keys_of(self.hydra.sweeper.get("params") or ()) - self.typed
        if swept and self.job == "train":  # all jobs of such a sweep share one prepared corpus
            raise _not_one_job(self.job, f"these settings sweep over {some(sorted(swept))}")
        if "hydra/launcher" in keys_of(self.hydra.overrides.hydra):
            raise _not_one_job(self.job, "hydra/launcher only starts the jobs of a sweep")

    @cached_property
    def default_features(self) -> set[str]:
        """The feature settings that neither an override nor the user's YAML sets."""
        ours = files("signdet.conf") / "features" / f"{self.hydra.runtime.choices['features']}.yaml"
        if not ours.is_file() or "features" not in self.config:
            return set()
        defaults: Any = OmegaConf.to_container(OmegaConf.create(ours.read_text(encoding="utf-8")))
        composed: Any = OmegaConf.to_container(self.config.features)
        given = self.typed | {f"features.{name}" for name in self._features_in_user_yaml()}
        return {
            name
            for name, value in composed.items()
            if (name, value) in defaults.items()
            # A default may refer to another key, as `points` does to dataset.protocol.points.
            and given.isdisjoint([f"features.{name}", *_referred_keys(str(value))])
        }

    def _features_in_user_yaml(self) -> Iterator[str]:
        """A value that the user's own preset names is given, even if it equals our default."""
        runtime = self.hydra.runtime
        folders = [source.path for source in runtime.config_sources if source.schema == "file"]
        for folder, (group, choice) in product(folders, runtime.choices.items()):
            if (path := Path(folder, group, f"{choice}.yaml")).is_file():
                preset: Any = OmegaConf.to_container(OmegaConf.load(path))
                if isinstance(preset, dict) and isinstance(preset.get("features"), dict):
                    yield from preset["features"]

    def values(self, features: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Plain values, with the choice made in each group as its `name`.

        `features` replaces feature settings first, so that all which refer to them follow.
        """
        with plain_config_errors():
            config = OmegaConf.merge(self.config, {"features": features} if features else {})
            values: Any = OmegaConf.to_container(config, resolve=True)
        if self.job == "evaluate":  # a dataset may bring these, but the run's own are used
            values = {
                k: v for k, v in values.items() if k not in ("model", "features", "datamodule")
            }
        read = {field.name for schema in _SCHEMAS[self.job] for field in fields(schema)} - {
            "values"
        }
        _refuse_unread(values, read, OmegaConf.to_yaml(self.config))
        for group in (group for group in NAMED_GROUPS if isinstance(values.get(group), dict)):
            if "name" in values[group] and group not in ("dataset", "split", "model", "features"):
                raise SigndetError(f"{group}.name would have no effect. Choose with {group}=NAME.")
            values[group] = {
                "name": self.hydra.runtime.choices.get(group) or group,
                **values[group],
            }
        for key in PATH_KEYS:  # so that a stored config means the same from any folder
            group, _, name = key.rpartition(".")
            node = (values.get(group) or {}) if group else values
            if node.get(name) not in (None, MISSING):
                node[name] = os.path.abspath(os.path.expanduser(str(node[name])))
        return dict(values)


def compose(job: str, overrides: Sequence[str], config_dir: File | None = None) -> dict[str, Any]:
    return Composition.of(job, overrides, config_dir).values()


@contextmanager
def plain_config_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        if isinstance(error.__cause__, SigndetError):
            raise error.__cause__ from None
        message = str(error).split("Config search path:")[0].strip()
        raise SigndetError(f"The configuration does not work: {message}") from error


def with_sweep_name(overrides: list[str]) -> list[str]:
    if any(override.startswith("sweep=") for override in overrides):
        return overrides
    return [*overrides, f"sweep=sweep-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"]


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


def _refuse_unread(values: Mapping[str, Any], read: Collection[str], unresolved: str) -> None:
    """A key of the user's own counts as read if another refers to it, as in optimizer.lr=${lr}."""
    protocol = values.get("dataset", {}).get("protocol", {})
    unread = [key for key in values if key not in read]
    unread += [f"dataset.protocol.{key}" for key in protocol if key not in _PROTOCOL]
    referred = _referred_keys(unresolved)
    unread = [key for key in unread if not any(f"{r}.".startswith(f"{key}.") for r in referred)]
    if unread:
        raise SigndetError(
            f"Nothing reads the setting {some(unread)}, so it would have no effect. Leave it out; "
            "--cfg job prints the settings that there are."
        )
    split = values.get("split", {})
    if split.get("folds") and split.get("ratios") not in (None, protocol.get("ratios")):
        raise SigndetError("split.ratios has no effect beside split.folds. Leave one of them out.")
