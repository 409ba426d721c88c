"""One job of `signdet train`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from signdet.cli import building
from signdet.cli.hydra_app import plain_config_errors, typed_overrides, user_folders
from signdet.cli.main import command_line
from signdet.parts import Part
from signdet.runs.identity import Identity, settings_of, split_settings_of
from signdet.runs.upgrade import with_format_1_features
from signdet.runs.writing import earlier_runs, writing_run

if TYPE_CHECKING:
    from signdet.training.job import Training

log = logging.getLogger(__name__)


def train(composed: DictConfig) -> None:
    from signdet.report.terminal import describe_run

    hydra = HydraConfig.get()
    config = building.resolve(composed, hydra.runtime.choices, "train")
    folders = [word for folder in user_folders() for word in ("--config-dir", folder)]
    command = command_line("train", *folders, *typed_overrides())
    job = f"{config['sweep']}/{hydra.job.num}" if hydra.mode == RunMode.MULTIRUN else None
    output, parts = Path(config["output_dir"]), building.parts_of(config)
    identity = _identity(config, parts, command, job)
    try:
        building.refuse_unset(config)
        if (earlier := with_format_1_features(config)) and _continues_format_1(earlier, identity):
            log.info("This keeps the features that an earlier release stored: see CHANGELOG.md.")
            config, parts = earlier, building.parts_of(earlier)
            identity = _identity(config, parts, command, job)
        with plain_config_errors():
            training = _training(config, parts)
        material, data = training.gather()
    except Exception:
        with writing_run(output, identity, None, OmegaConf.to_yaml(config), config["resume"]):
            raise
    with writing_run(
        output, identity, material, OmegaConf.to_yaml(config), config["resume"]
    ) as run:
        if run.finished:
            log.info("This run is finished already.")
        else:
            training.run(run, material, data, config)
    print(describe_run(run.folder), flush=True)


def _identity(
    config: Mapping[str, Any], parts: Mapping[str, Part], command: str, job: str | None
) -> Identity:
    return Identity(
        kind="train",
        dataset=config["dataset"]["name"],
        model=config["model"]["name"],
        split=config["split"]["name"],
        seed=config["seed"],
        corpus=building.corpus_name(config),
        settings=settings_of(config, parts),
        split_settings=split_settings_of(parts["split"]),
        command=command,
        job=job,
    )


def _continues_format_1(earlier: Mapping[str, Any], identity: Identity) -> bool:
    """Whether the job resumes a run with those features, or has no others to train from."""
    as_it_was = replace(identity, settings=settings_of(earlier, building.parts_of(earlier)))
    runs = earlier_runs(Path(earlier["output_dir"]), as_it_was) if earlier["resume"] else []
    return any(run.result.get("first_format", run.result["format"]) == 1 for run in runs) or (
        building.build_preparation(earlier).has_stored_features()
    )


def _training(config: Mapping[str, Any], parts: Mapping[str, Part]) -> "Training":
    from signdet.training.job import Training

    parts["datamodule"].check("corpus", "split", "seed")
    parts["optimizer"].check("params")
    parts["logger"].check("run")
    return Training(
        building.build_preparation(config),
        building.build(parts["split"]),
        config["split"]["name"],
        parts["datamodule"].build,
        parts["model"],
        parts["optimizer"].build,
        parts["logger"].build,
        config["trainer"],
        building.build(parts["early_stopping"]),
        config["seed"],
    )
