"""What each job reads. The YAML files under `conf/` hold the defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from signdet.core.errors import SigndetError
from signdet.core.validation import Count, Natural, check_arguments
from signdet.system.parts import Part

_MISSING = "???"


@dataclass(frozen=True, kw_only=True)
class Config:
    values: Mapping[str, Any]  # all of them, nested, as `config.yaml` and the loggers get them
    dataset: Part
    data_dir: Path
    workers: Count | None
    sweep: str | None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        kinds = {field.name: field.type for field in fields(cls) if field.name != "values"}
        if lacking := kinds.keys() - values.keys():
            raise SigndetError(f"The config lacks {min(lacking)}. Do not remove it.")
        plain = {name: values[name] for name, kind in kinds.items() if kind not in (Part, Path)}
        check_arguments(cls, plain)
        paths: dict[str, Any] = {
            name: Path(str(values[name])) for name, kind in kinds.items() if kind is Path
        }
        parts: dict[str, Any] = {
            name: _part(name, values[name]) for name, kind in kinds.items() if kind is Part
        }
        return cls(values=values, **(plain | paths | parts))

    @property
    def parts(self) -> dict[str, Part]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Part)}

    def refuse_unset(self) -> None:
        for key, value in flatten(self.values):
            if value == _MISSING:
                raise SigndetError(f"{key} is not set. Add {key}=... to the command.")


@dataclass(frozen=True, kw_only=True)
class PrepareConfig(Config):
    features: Part
    shards: Count
    shard: Natural


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Config):
    features: Part
    datamodule: Part
    model: Part
    split: Part
    optimizer: Part
    early_stopping: Part
    logger: Part
    trainer: Mapping[str, Any]
    seed: Natural
    output_dir: Path
    resume: bool


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(Config):
    split: Part
    trainer: Mapping[str, Any]
    output_dir: Path
    same_signers: bool


NAMED_GROUPS = ("dataset", "split", "model", "features", "logger")


def _part(group: str, node: object) -> Part:
    if not isinstance(node, Mapping) or "_target_" not in node:
        raise SigndetError(f"The {group} config has no _target_. Name its class there.")
    arguments = dict(node)
    target = str(arguments.pop("_target_"))
    name = str(arguments.pop("name")) if group in NAMED_GROUPS else ""
    if group == "dataset":
        arguments.pop("protocol", None)  # other groups read it
    return Part.of(target, arguments, group, name)


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
