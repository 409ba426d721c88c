"""The job of `signdet evaluate`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from signdet.cli import building
from signdet.cli.main import command_line
from signdet.cli.run_options import load_detector
from signdet.errors import SigndetError, some
from signdet.files import fingerprint, slug
from signdet.report.terminal import describe_run
from signdet.runs.identity import Identity, settings_of, split_settings_of
from signdet.runs.run import CONFIG, SPLIT, Run, data_of
from signdet.runs.upgrade import upgrade_config
from signdet.runs.writing import writing_run

_TRAINER_KEYS = {"trainer.accelerator", "trainer.devices", "trainer.deterministic"}


def _keys(options: Namespace) -> set[str]:
    return {override.partition("=")[0].lstrip("+") for override in options.overrides}


def implied_overrides(run: Run, options: Namespace) -> list[str]:
    """What is not said is as in the run: its corpus, and on that corpus its split."""
    keys, implied = _keys(options), []
    fixed = ("model", "features", "datamodule", "trainer")
    if unread := sorted(key for key in keys - _TRAINER_KEYS if key.partition(".")[0] in fixed):
        raise SigndetError(
            f"{some(unread)} would have no effect: the model, its features and how it is scored "
            "come from the run. Leave that out."
        )
    if "dataset" not in keys:
        implied.append(f"dataset={slug(run.result['dataset'])}")
    if not any(key.startswith(("dataset", "split")) for key in keys):
        implied += ["split=file", f"split.path={run.folder / SPLIT}"]
    return implied


def evaluate(run: Run, options: Namespace, typed: Sequence[str], composed: DictConfig) -> None:
    detector = load_detector(run, options)
    from signdet.callbacks.resumable import seed_generators
    from signdet.inference.transfer import batches_for, transfer
    from signdet.training.fit import checked_device
    from signdet.training.scoring import score_partitions

    config, keys = (
        building.resolve(composed, HydraConfig.get().runtime.choices, "evaluate"),
        _keys(options),
    )
    for unused in ("model", "features", "datamodule"):
        config.pop(unused, None)
    building.refuse_unset(config)
    device, device_name = checked_device(config["trainer"])
    if "dataset" not in keys:
        stored = _stored_config(run.folder / CONFIG)
        own = building.arguments_of(config, "dataset")  # values only: a run names no code to run
        inherited = [
            key for key in own if f"dataset.{key}" not in keys and key in stored["dataset"]
        ]
        config["dataset"] |= {key: stored["dataset"][key] for key in inherited}
        if "data_dir" not in keys and Path(str(stored.get("data_dir"))).is_dir():
            config["data_dir"] = stored["data_dir"]
    corpus = building.build_preparation(config, (detector.features, detector.extractor)).run()
    parts = building.parts_of(config)
    split = building.build(parts["split"]).split(corpus.recordings)
    material = transfer(run, corpus, split, config["split"]["name"], config["same_signers"])
    data = batches_for(detector.recipe, corpus, material.split)

    result = run.result
    trained_split = {k: v for k, v in result["split_settings"].items() if k != "by_overlap"}
    trained_on = result["dataset"] + " (synthetic)" * result["synthetic"]
    identity = Identity(
        kind="evaluate",
        dataset=config["dataset"]["name"],
        model=result["model"],
        split=config["split"]["name"],
        seed=result["seed"],
        corpus=building.corpus_name(config),
        settings={
            **{f"trained.{key}": value for key, value in result["settings"].items()},
            **{f"trained.split.{key}": value for key, value in trained_split.items()},
            **settings_of({key: config[key] for key in config if key != "trainer"}, parts),
            "trained_on": f"{trained_on} {result['split']}",
            "trained.fingerprint": result["fingerprint"][:6],
            "trained.data": fingerprint([data_of(result), detector.code], 6),
        },
        split_settings=split_settings_of(parts["split"]),
        command=command_line("evaluate", *typed),
    )
    output, text = Path(config["output_dir"]), OmegaConf.to_yaml(config)
    with writing_run(output, identity, material, text) as writer:
        scored = [name for name in ("dev", "test") if material.split.partitions[name]]
        seed_generators(result["seed"])
        writer.finish(
            material, score_partitions(detector.model, data, scored, device), device=device_name
        )
    print(describe_run(writer.folder))


def _stored_config(path: Path) -> dict[str, Any]:
    stored = yaml.safe_load(path.read_bytes())
    if not isinstance(stored, dict) or not isinstance(stored.get("dataset"), dict):
        raise SigndetError(f"{path}: names no dataset. Give one, as in dataset=custom.")
    return upgrade_config(stored)
