"""From a composed config to plain objects. Nothing below the command layer sees Hydra."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from hydra.utils import instantiate
from omegaconf import MISSING, DictConfig, OmegaConf

from signdet.cli.overrides import PATH_KEYS
from signdet.corpora.prepare import Preparation
from signdet.errors import SigndetError

_GROUPS = ("dataset", "split", "model", "features", "logger")
_STUDIED = ("dataset", "features", "datamodule", "model", "optimizer", "early_stopping", "trainer")
# Where files lie and how the machine is used. What the files hold is in `runs.run.data_of`.
_INCIDENTAL = (
    *("dataset.root", "dataset.signers", "dataset.skip_bad", "dataset.exclude", "dataset.protocol"),
    *("features.weights", "features.batch_size", "features.device", "features.keep_points"),
    *("datamodule.num_workers", "trainer.accelerator", "trainer.log_every_n_steps"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.profiler"),
)


def resolve(config: DictConfig, choices: Mapping[str, str]) -> dict[str, Any]:
    """Plain values, with the choice made in each group as its `name`."""
    plain: Any = OmegaConf.to_container(config, resolve=True)
    for group in _GROUPS:
        if group in plain:
            if not isinstance(plain[group], dict) or "_target_" not in plain[group]:
                raise SigndetError(f"The {group} config has no _target_. Name its class there.")
            plain[group] = {"name": choices[group], **plain[group]}
    for key in PATH_KEYS:  # so that a stored config means the same from any folder
        group, _, name = key.rpartition(".")
        node = (plain.get(group) or {}) if group else plain
        if node.get(name) not in (None, MISSING):
            node[name] = os.path.abspath(os.path.expanduser(str(node[name])))
    return dict(plain)


def refuse_unset(config: Mapping[str, Any]) -> None:
    for key, value in _flatten(config):
        if value == MISSING:
            raise SigndetError(f"{key} is not set. Add {key}=... to the command.")


def arguments_of(node: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in node.items() if key not in ("name", "protocol", "_target_")
    }


def build(node: Mapping[str, Any], partial: bool = False) -> Any:
    """Values reach the class as they are, so none of them can name code to run."""
    make, arguments = (
        instantiate({"_target_": node["_target_"]}, _partial_=True),
        arguments_of(node),
    )
    try:
        signature(make).bind_partial(**arguments)
    except TypeError as error:
        raise SigndetError(f"{node['_target_']} {error}. Leave that setting out.") from error
    return functools.partial(make, **arguments) if partial else make(**arguments)


def build_preparation(config: Mapping[str, Any], extractor: Any = None) -> Preparation:
    return Preparation(
        config["dataset"]["name"],
        build(config["dataset"]),
        build(config["features"]) if extractor is None else extractor,
        Path(config["data_dir"]),
        config["workers"],
    )


def corpus_name(config: Mapping[str, Any]) -> str:
    dataset = config["dataset"]
    return (
        ", ".join(dataset[key] for key in ("root", "signers") if dataset.get(key))
        or dataset["name"]
    )


def settings_of(config: Mapping[str, Any], groups: Sequence[str] = _STUDIED) -> dict[str, Any]:
    flat = _flatten({group: config[group] for group in groups})
    return {key: value for key, value in flat if not key.startswith(_INCIDENTAL)}


def _flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
