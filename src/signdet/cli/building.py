"""From a composed config to plain objects. Nothing below the command layer sees Hydra."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from omegaconf import MISSING, DictConfig, OmegaConf

from signdet.cli.overrides import PATH_KEYS
from signdet.corpora.prepare import Preparation
from signdet.errors import SigndetError, some
from signdet.features.base import Extractor, describe_features
from signdet.parts import Part
from signdet.runs.identity import flatten

_NAMED = ("dataset", "split", "model", "features", "logger")
_PARTS = (*_NAMED, "datamodule", "optimizer", "early_stopping")
_COMMON = ("data_dir", "workers", "sweep", "dataset", "features", "datamodule", "model")
_TRAINING = ("seed", "output_dir", "resume", "split", "logger", "optimizer", "early_stopping")
_READ = {
    "train": {*_COMMON, *_TRAINING, "trainer"},
    "prepare": {*_COMMON, "shards", "shard", *_TRAINING, "trainer"},  # a preset has the latter
    "evaluate": {*_COMMON, "split", "output_dir", "same_signers", "trainer"},
}
_PROTOCOL = {"ratios", "shuffle", "points"}


def resolve(config: DictConfig, choices: Mapping[str, str], job: str) -> dict[str, Any]:
    """Plain values, with the choice made in each group as its `name`."""
    plain: Any = OmegaConf.to_container(config, resolve=True)
    _refuse_unread(plain, _READ[job], OmegaConf.to_yaml(config))
    for group in _PARTS if job == "train" else _NAMED:
        if group in plain and not (isinstance(plain[group], dict) and "_target_" in plain[group]):
            raise SigndetError(f"The {group} config has no _target_. Name its class there.")
    for group in _NAMED:
        if group in plain:
            plain[group] = {"name": choices[group], **plain[group]}
    for key in PATH_KEYS:  # so that a stored config means the same from any folder
        group, _, name = key.rpartition(".")
        node = (plain.get(group) or {}) if group else plain
        if node.get(name) not in (None, MISSING):
            node[name] = os.path.abspath(os.path.expanduser(str(node[name])))
    return dict(plain)


def _refuse_unread(config: Mapping[str, Any], read: Collection[str], unresolved: str) -> None:
    """A key of the user's own is read if another refers to it, as in optimizer.lr=${lr}."""
    protocol = config["dataset"].get("protocol", {})
    unread = [key for key in config if key not in read]
    unread += [f"dataset.protocol.{key}" for key in protocol if key not in _PROTOCOL]
    referred = set(re.findall(r"[\w.]+", " ".join(re.findall(r"\$\{[^}]*", unresolved))))
    unread = [key for key in unread if not any(f"{r}.".startswith(f"{key}.") for r in referred)]
    if unread:
        raise SigndetError(
            f"Nothing reads the setting {some(unread)}, so it would have no effect. Leave it out; "
            "--cfg job prints the settings that there are."
        )
    split = config.get("split", {})
    if split.get("folds") and split.get("ratios") not in (None, protocol.get("ratios")):
        raise SigndetError("split.ratios has no effect beside split.folds. Leave one of them out.")


def refuse_unset(config: Mapping[str, Any]) -> None:
    for key, value in flatten(config):
        if value == MISSING:
            raise SigndetError(f"{key} is not set. Add {key}=... to the command.")


def arguments_of(config: Mapping[str, Any], group: str) -> dict[str, Any]:
    ours = {"_target_", *(["name"] if group in _NAMED else [])}
    ours |= {"protocol"} if group == "dataset" else set()
    return {key: value for key, value in config[group].items() if key not in ours}


def part_of(config: Mapping[str, Any], group: str) -> Part:
    return Part.of(config[group]["_target_"], arguments_of(config, group))


def parts_of(config: Mapping[str, Any]) -> dict[str, Part]:
    return {group: part_of(config, group) for group in _PARTS if group in config}


def build(part: Part) -> Any:
    part.check()
    return part.build()


def build_preparation(
    config: Mapping[str, Any], features: tuple[Part, Extractor] | None = None
) -> Preparation:
    """With the config's features, or with those of a stored detector."""
    if features is None:
        part = part_of(config, "features")
        features = part, build(part)
    return Preparation(
        config["dataset"]["name"],
        build(part_of(config, "dataset")),
        features[1],
        describe_features(*features),
        Path(config["data_dir"]),
        config["workers"],
    )


def corpus_name(config: Mapping[str, Any]) -> str:
    dataset = config["dataset"]
    return (
        ", ".join(dataset[key] for key in ("root", "signers") if dataset.get(key))
        or dataset["name"]
    )
