"""What each job reads. The YAML files under `conf/` hold the defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from signdet.config.overrides import NAMED_GROUPS
from signdet.core.errors import SigndetError
from signdet.core.validation import Count, Natural, check_arguments
from signdet.features.base import Extractor, describe_features
from signdet.preparation.prepare import Preparation
from signdet.system.parts import Part

_MISSING = "???"
_SEVERAL = ("callbacks", "logger")  # each holds one part, or several by name


@dataclass(frozen=True, kw_only=True)
class Config:
    values: Mapping[str, Any]  # the whole config, nested, as `config.yaml` and the loggers get them
    dataset: Part
    data_dir: Path
    workers: Count | None
    sweep: str | None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        kinds = {field.name: field.type for field in fields(cls) if field.name != "values"}
        if lacking := kinds.keys() - values.keys():
            raise SigndetError(f"The config lacks {min(lacking)}. Do not remove it.")
        converted = {name: _converted(name, kind, values[name]) for name, kind in kinds.items()}
        plain = {name: own for name, own in converted.items() if own is values[name]}
        check_arguments(cls, plain)  # a part's arguments are checked when it is built
        return cls(values=values, **converted)

    @property
    def parts(self) -> list[Part]:
        groups = (own.values() if name in _SEVERAL else [own] for name, own in vars(self).items())
        return [part for group in groups for part in group if isinstance(part, Part)]

    def preparation(self, features: Part, extractor: Extractor | None = None) -> Preparation:
        """Of this corpus with these features. A stored detector brings its own extractor."""
        extractor = features.build() if extractor is None else extractor
        description, corpus = describe_features(features, extractor), self.dataset.build()
        return Preparation(
            self.dataset.name, corpus, extractor, description, self.data_dir, self.workers
        )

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
    scheduler: Part | None
    loss: Part
    augment: Part | None
    callbacks: Mapping[str, Part]
    logger: Mapping[str, Part]
    trainer: Mapping[str, Any]
    seed: Natural
    output_dir: Path
    resume: bool
    init_from: str | None
    same_signers: bool
    test: bool
    search: str | None
    debug: str | None
    paths: Mapping[str, str]

    @property
    def scored(self) -> tuple[str, ...]:
        return ("dev", "test") if self.test else ("dev",)


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(Config):
    split: Part
    trainer: Mapping[str, Any]
    output_dir: Path
    same_signers: bool


def _converted(key: str, kind: object, value: Any) -> Any:
    """A config's value as the type of its field: a path, a part, several parts, or itself."""
    if kind is Path:
        return Path(str(value))
    if key in _SEVERAL:
        nodes = {"": value} if "_target_" in (value or {}) else dict(value or {})
        named = {name: f"{key}.{name}".rstrip(".") for name, node in nodes.items() if node}
        return {name: Part.of(nodes[name], group) for name, group in named.items()}
    if kind is not Part and kind != Part | None:
        return value
    node = dict(value) if isinstance(value, Mapping) else {}
    name = str(node.pop("name", "")) if key in NAMED_GROUPS else ""
    if key == "dataset":
        node.pop("protocol", None)  # other groups read it
    return None if not node and kind is not Part else Part.of(node, key, name)


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
