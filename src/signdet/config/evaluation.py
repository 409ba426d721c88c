"""The config of `evaluate`: what is not said is as in the run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from signdet.config.schema import EvaluateConfig
from signdet.core.errors import SigndetError, some
from signdet.runs.run import CONFIG, SPLIT, Run
from signdet.runs.upgrade import upgrade_config
from signdet.system.files import slug
from signdet.system.parts import targets_in

_FROM_THE_RUN = ("model", "features", "datamodule", "trainer")
_TRAINER_KEYS = {"trainer.accelerator", "trainer.devices", "trainer.deterministic"}


def _keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+") for override in overrides}


def with_implied_overrides(run: Run, overrides: Sequence[str]) -> list[str]:
    """The run's corpus, and on that corpus its split."""
    keys, implied = _keys(overrides), []
    if unread := sorted(k for k in keys - _TRAINER_KEYS if k.partition(".")[0] in _FROM_THE_RUN):
        raise SigndetError(
            f"{some(unread)} would have no effect: the model, its features and how it is scored "
            "come from the run. Leave that out."
        )
    if "dataset" not in keys:
        implied.append(f"dataset={slug(run.result.dataset)}")
    if not any(key.startswith(("dataset", "split")) for key in keys):
        implied += ["split=file", f"split.path={run.folder / SPLIT}"]
    return [*implied, *overrides]


def evaluate_config(run: Run, overrides: Sequence[str], values: dict[str, Any]) -> EvaluateConfig:
    """On the run's own corpus it inherits values only, so that a run names no code to run."""
    keys = _keys(overrides)
    if "dataset" not in keys:
        stored = yaml.safe_load((run.folder / CONFIG).read_bytes())
        if not isinstance(stored, dict) or not isinstance(stored.get("dataset"), dict):
            raise SigndetError(
                f"{run.folder / CONFIG}: names no dataset. Give one, as in dataset=custom."
            )
        dataset = upgrade_config(stored)["dataset"]
        for key in (values["dataset"].keys() & dataset.keys()) - {"_target_", "name", "protocol"}:
            if f"dataset.{key}" not in keys and not any(targets_in(dataset[key])):
                values["dataset"][key] = dataset[key]
        if "data_dir" not in keys and Path(str(stored.get("data_dir"))).is_dir():
            values["data_dir"] = stored["data_dir"]
    return EvaluateConfig.of(values)
