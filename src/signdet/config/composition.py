"""From overrides to plain values, through Hydra."""

import os
import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from signdet.config.overrides import PATH_KEYS, adapt, quote
from signdet.config.schema import NAMED_GROUPS, Config, EvaluateConfig, PrepareConfig, TrainConfig
from signdet.core.errors import SigndetError, some

# `prepare` takes the presets of `train`, with all that they set.
_SCHEMAS: dict[str, list[type[Config]]] = {
    "train": [TrainConfig],
    "prepare": [PrepareConfig, TrainConfig],
    "evaluate": [EvaluateConfig],
}
_PROTOCOL = {"ratios", "shuffle", "points"}


@contextmanager
def plain_config_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        if isinstance(error.__cause__, SigndetError):
            raise error.__cause__ from None
        message = str(error).split("Config search path:")[0].strip()
        raise SigndetError(f"The configuration does not work: {message}") from error


def compose(job: str, overrides: Sequence[str], config_dir: Path | None = None) -> dict[str, Any]:
    """The values of one job. The caller may be a Hydra application itself, and stays one."""
    overrides = with_sweep_name([adapt(override, multirun=False) for override in overrides])
    if config_dir is not None:
        refuse_shadowed(config_dir)
        overrides.append(f"hydra.searchpath=[{quote(f'file://{config_dir.absolute()}')}]")
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with (
            plain_config_errors(),
            hydra.initialize_config_module("signdet.conf", version_base="1.3"),
        ):
            config = hydra.compose(job, overrides, return_hydra_config=True)
            with open_dict(config):
                choices = config.pop("hydra").runtime.choices
            return resolve(job, config, choices)
    finally:
        GlobalHydra.instance().hydra = callers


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


def resolve(job: str, config: DictConfig, choices: Mapping[str, str]) -> dict[str, Any]:
    """Plain values, with the choice made in each group as its `name`."""
    values: Any = OmegaConf.to_container(config, resolve=True)
    if job == "evaluate":  # a dataset may bring these, but the run's own count
        values = {k: v for k, v in values.items() if k not in ("model", "features", "datamodule")}
    read = {field.name for schema in _SCHEMAS[job] for field in fields(schema)} - {"values"}
    _refuse_unread(values, read, OmegaConf.to_yaml(config))
    for group in NAMED_GROUPS:
        if isinstance(values.get(group), dict):
            if "name" in values[group] and group not in ("dataset", "split", "model", "features"):
                raise SigndetError(f"{group}.name would have no effect. Choose with {group}=NAME.")
            values[group] = {"name": choices.get(group) or group, **values[group]}
    for key in PATH_KEYS:  # so that a stored config means the same from any folder
        group, _, name = key.rpartition(".")
        node = (values.get(group) or {}) if group else values
        if node.get(name) not in (None, MISSING):
            node[name] = os.path.abspath(os.path.expanduser(str(node[name])))
    return dict(values)


def _refuse_unread(values: Mapping[str, Any], read: Collection[str], unresolved: str) -> None:
    """A key of the user's own is read if another refers to it, as in optimizer.lr=${lr}."""
    protocol = values.get("dataset", {}).get("protocol", {})
    unread = [key for key in values if key not in read]
    unread += [f"dataset.protocol.{key}" for key in protocol if key not in _PROTOCOL]
    referred = set(re.findall(r"[\w.]+", " ".join(re.findall(r"\$\{[^}]*", unresolved))))
    unread = [key for key in unread if not any(f"{r}.".startswith(f"{key}.") for r in referred)]
    if unread:
        raise SigndetError(
            f"Nothing reads the setting {some(unread)}, so it would have no effect. Leave it out; "
            "--cfg job prints the settings that there are."
        )
    split = values.get("split", {})
    if split.get("folds") and split.get("ratios") not in (None, protocol.get("ratios")):
        raise SigndetError("split.ratios has no effect beside split.folds. Leave one of them out.")
