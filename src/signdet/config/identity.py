"""A run's identity: its whole config, except the keys that cannot change a number."""

import json
from pathlib import Path
from typing import Any

from signdet.config.schema import Config, EvaluateConfig, TrainConfig, flatten
from signdet.core.text import marked
from signdet.runs.result import Identity, Result
from signdet.runs.run import BEST
from signdet.system.files import content_digest, fingerprint

# Where files lie and how the machine is used. What the files hold is in `Result.data`.
_INCIDENTAL = {
    *("data_dir", "output_dir", "workers", "sweep", "resume", "logger", "paths", "search"),
    *("dataset.root", "dataset.signers", "dataset.skip_bad", "dataset.exclude", "dataset.protocol"),
    *("dataset.complete", "dataset.partial", "dataset.without_labels"),
    *("features.weights", "features.batch_size", "features.device", "features.keep_points"),
    *("datamodule.num_workers", "trainer.accelerator", "trainer.log_every_n_steps"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.profiler"),
}


def training_identity(config: TrainConfig, command: str = "", job: str | None = None) -> Identity:
    about = {"kind": "train", "model": config.model.name, "seed": config.seed, "job": job}
    settings = _settings(config, ("seed", "split"))
    if config.init_from and (weights := Path(config.init_from, BEST)).is_file():
        settings["init_from"] = content_digest(weights)[:8]  # so that run may move
    return _identity(config, settings, command, about)


def evaluation_identity(
    config: EvaluateConfig, trained: Result, code: list[str | None], command: str
) -> Identity:
    """`code` has the hashes of the user's model and extractor, as they are now."""
    split = {k: v for k, v in trained.split_settings.items() if k != "by_overlap"}
    settings = {
        **dict(flatten({"trained": {**trained.settings, "split": split}})),
        **_settings(config, ("trainer", "split")),
        "trained_on": f"{marked(trained.dataset, trained.synthetic)} {trained.split}",
        "trained.fingerprint": trained.fingerprint[:6],
        "trained.data": fingerprint([trained.data, code], 6),
    }
    about = {"kind": "evaluate", "model": trained.model, "seed": trained.seed}
    return _identity(config, settings, command, about)


def _identity(
    config: TrainConfig | EvaluateConfig,
    settings: dict[str, Any],
    command: str,
    about: dict[str, Any],
) -> Identity:
    dataset, scheme = config.dataset, config.split
    places = [dataset.arguments.get(key) for key in ("root", "signers")]
    code = {} if scheme.is_ours else {"_target_": scheme.target, "code": scheme.code}
    return Identity(
        **about,
        dataset=dataset.name,
        split=scheme.name,
        corpus=", ".join(filter(None, places)) or dataset.name,
        settings=_as_stored(settings),
        split_settings=_as_stored({**scheme.arguments, **code}),
        command=command,
    )


def _settings(config: Config, without: tuple[str, ...]) -> dict[str, Any]:
    """The config as flat keys, with each part's stable name and the hash of its code."""
    values = {name: node for name, node in config.values.items() if name not in without}
    flat = dict(flatten(values))
    if flat.get("features.offset", 0) is None:  # null gives the same features as 0
        flat["features.offset"] = 0
    for part in config.parts:
        if f"{part.group}._target_" in flat:
            flat[f"{part.group}._target_"] = part.target
            if part.code:
                flat[f"{part.group}.code"] = part.code
    return {key: value for key, value in flat.items() if not _is_incidental(key)}


def _is_incidental(key: str) -> bool:
    names = key.split(".")
    return names[0] in _INCIDENTAL or ".".join(names[:2]) in _INCIDENTAL


def _as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    """JSON has no inf or nan, which a setting may be."""
    return dict(json.loads(json.dumps(settings), parse_constant=str))
