"""One job of `signdet train`."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from signdet.cli import building
from signdet.cli.hydra_app import plain_config_errors, typed_overrides, user_folders
from signdet.cli.main import command_line
from signdet.runs.writing import Identity, writing_run

if TYPE_CHECKING:
    from signdet.training.job import Training

log = logging.getLogger(__name__)


def train(composed: DictConfig) -> None:
    from signdet.report.terminal import describe_run

    hydra = HydraConfig.get()
    config = building.resolve(composed, hydra.runtime.choices)
    folders = [word for folder in user_folders() for word in ("--config-dir", folder)]
    identity = Identity(
        kind="train",
        dataset=config["dataset"]["name"],
        model=config["model"]["name"],
        split=config["split"]["name"],
        seed=config["seed"],
        corpus=building.corpus_name(config),
        settings=building.settings_of(config),
        split_settings=building.arguments_of(config["split"]),
        command=command_line("train", *folders, *typed_overrides()),
        job=f"{config['sweep']}/{hydra.job.num}" if hydra.mode == RunMode.MULTIRUN else None,
    )
    output, text = Path(config["output_dir"]), OmegaConf.to_yaml(config)
    try:
        building.refuse_unset(config)
        with plain_config_errors():
            training = _training(config)
        material, data = training.gather()
    except Exception:
        with writing_run(output, identity, None, text, config["resume"]):
            raise
    with writing_run(output, identity, material, text, config["resume"]) as run:
        if run.finished:
            log.info("This run is finished already.")
        else:
            training.run(run, material, data, config)
    print(describe_run(run.folder), flush=True)


def _training(config: Mapping[str, Any]) -> "Training":
    from signdet.models.recipe import ModelSpec
    from signdet.training.job import Training

    return Training(
        building.build_preparation(config),
        building.build(config["split"]),
        building.build(config["datamodule"], partial=True),
        ModelSpec(config["model"]["_target_"], building.arguments_of(config["model"])),
        building.build(config["optimizer"], partial=True),
        building.build(config["logger"], partial=True),
        config["trainer"],
        building.build(config["early_stopping"]),
        config["seed"],
    )
