"""What each job reads, and which of that makes a run's identity.

The YAML files under `conf/` hold the defaults.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from signdet.config.overrides import NAMED_GROUPS
from signdet.core.errors import SigndetError
from signdet.core.text import marked
from signdet.core.validation import Count, Natural, check_arguments
from signdet.features.base import Extractor, describe_features
from signdet.preparation.prepare import Preparation
from signdet.preparation.several import JointPreparation, SeveralCorpora
from signdet.runs.result import Identity, Result
from signdet.runs.run import BEST, folder_of
from signdet.runs.upgrade import corpus_name
from signdet.system.files import content_digest, fingerprint
from signdet.system.parts import Part

Settings = dict[str, Any]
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
        kind = JointPreparation if isinstance(corpus, SeveralCorpora) else Preparation
        return kind(self.dataset.name, corpus, extractor, description, self.data_dir, self.workers)

    def refuse_unset(self) -> None:
        for key, value in flatten(self.values):
            if value == "???":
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


# A run's identity is its whole config except these keys, which cannot change a number: where files
# lie and how the machine is used. What the files hold is in `Result.data`.
_INCIDENTAL = {
    *("data_dir", "output_dir", "workers", "sweep", "resume", "logger", "paths", "search"),
    *("dataset.root", "dataset.signers", "dataset.skip_bad", "dataset.exclude", "dataset.protocol"),
    *("dataset.complete", "dataset.partial", "dataset.without_labels", "dataset.corpora"),
    *("features.weights", "features.batch_size", "features.device", "features.keep_points"),
    *("datamodule.num_workers", "trainer.accelerator", "trainer.log_every_n_steps"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.profiler"),
}


def training_identity(config: TrainConfig, command: str = "", job: str | None = None) -> Identity:
    settings = _settings(config, without=("seed", "split"))
    if config.init_from and (weights := folder_of(config.init_from) / BEST).is_file():
        settings["init_from"] = content_digest(weights)[:8]  # so that run may move
    about = {"kind": "train", "model": config.model.name, "seed": config.seed}
    return _identity(config, settings, **about, command=command, job=job)


def evaluation_identity(
    config: EvaluateConfig, trained: Result, code: list[str | None], command: str
) -> Identity:
    """`code` has the hashes of the user's model and extractor, as they are now."""
    split = {k: v for k, v in trained.split_settings.items() if k != "by_overlap"}
    settings = {
        **dict(flatten({"trained": {**trained.settings, "split": split}})),
        **_settings(config, without=("trainer", "split")),
        "trained_on": f"{marked(trained.dataset, trained.synthetic)} {trained.split}",
        "trained.fingerprint": trained.fingerprint[:6],
        "trained.data": fingerprint([trained.data, code], 6),
    }
    about = {"kind": "evaluate", "model": trained.model, "seed": trained.seed}
    return _identity(config, settings, **about, command=command)


def _identity(config: TrainConfig | EvaluateConfig, settings: Settings, **about: Any) -> Identity:
    dataset, scheme = config.dataset, config.split
    places = [dataset.arguments.get(key) for key in ("root", "signers")]
    code = {} if scheme.is_ours else {"_target_": scheme.target, "code": scheme.code}
    # At null these do what earlier releases did, whose runs lack them.
    off = {key for key in ("train_signers", "pause") if scheme.arguments.get(key) is None}
    split = {key: value for key, value in scheme.arguments.items() if key not in off}
    both = {"settings": settings, "split_settings": {**split, **code}}
    stored = json.loads(json.dumps(both), parse_constant=str)  # JSON has no inf or nan
    corpus = ", ".join(filter(None, places)) or dataset.name
    name = dataset.name
    if name == "custom" and places[0]:
        name = corpus_name(places[0])
    elif name == "several":
        with suppress(SigndetError):  # the job meets the same error, and records it
            members = dataset.build().members()
            name = corpus_name("+".join(member.name for member in members))
            corpus = ", ".join(member.corpus.arguments["root"] for member in members)
    return Identity(**about, **stored, dataset=name, split=scheme.name, corpus=corpus)


def _settings(config: Config, without: tuple[str, ...]) -> Settings:
    """The config as flat keys, with each part's stable name and the hash of its code."""
    flat = dict(flatten(config.values))
    if flat.get("features.offset", 0) is None:  # null gives the same features as 0
        flat["features.offset"] = 0
    for part in config.parts:
        flat[f"{part.group}._target_"] = part.target
        if part.code:
            flat[f"{part.group}.code"] = part.code
    omitted = tuple(f"{key}." for key in (*_INCIDENTAL, *without))
    return {key: value for key, value in flat.items() if not f"{key}.".startswith(omitted)}
