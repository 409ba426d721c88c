"""From a composed config to plain objects. Nothing below the command layer sees Hydra."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from signdet.corpora.prepare import Preparation
from signdet.errors import SigndetError

_GROUPS = ("dataset", "split", "model", "features", "logger")
_STUDIED = ("dataset", "features", "datamodule", "model", "optimizer", "early_stopping", "trainer")
# Where files lie and how the machine is used. What the files hold is in the corpus fingerprint.
_INCIDENTAL = (
    *("dataset.root", "dataset.signers", "dataset.skip_bad", "dataset.exclude", "dataset.protocol"),
    *("features.weights", "features.batch_size", "features.device", "features.keep_points"),
    *("datamodule.num_workers", "trainer.accelerator", "trainer.log_every_n_steps"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.profiler"),
)


def resolve(config: DictConfig, choices: Mapping[str, str]) -> dict[str, Any]:
    """Plain values, with the choice made in each group as its `name`."""
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    for group in _GROUPS:
        if group in plain:
            if not isinstance(plain[group], dict) or "_target_" not in plain[group]:
                raise SigndetError(f"The {group} config has no _target_. Name its class there.")
            plain[group] = {"name": choices[group], **plain[group]}
    return dict(plain)


def arguments_of(node: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in node.items() if key not in ("name", "protocol", "_target_")
    }


def build(node: Mapping[str, Any], partial: bool = False) -> Any:
    target = {"_target_": node["_target_"], **arguments_of(node)}
    return instantiate(target, _convert_="all", _partial_=partial)


def build_preparation(config: Mapping[str, Any], extractor: Any = None) -> Preparation:
    return Preparation(
        config["dataset"]["name"],
        build(config["dataset"]),
        build(config["features"]) if extractor is None else extractor,
        folder_of(config, "data_dir"),
        config["workers"],
    )


def folder_of(config: Mapping[str, Any], key: str) -> Path:
    return Path(str(config[key])).expanduser().absolute()


def corpus_name(config: Mapping[str, Any]) -> str:
    dataset = config["dataset"]
    paths = [dataset[key] for key in ("root", "signers") if dataset.get(key) is not None]
    return (
        ", ".join(str(Path(str(path)).expanduser().resolve()) for path in paths) or dataset["name"]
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


def command_line(*words: str) -> str:
    return shlex.join(["signdet", *words])
