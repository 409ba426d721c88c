"""Running a job function under Hydra, once or as a sweep, with plain error messages."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from signdet.cli.sweep import as_job_of_sweep, in_sweep
from signdet.config.composition import (
    plain_config_errors,
    refuse_shadowed,
    resolve,
    with_sweep_name,
)
from signdet.config.overrides import adapt
from signdet.core.errors import SigndetError
from signdet.system.logs import log_to_stderr
from signdet.system.process import importing_from, restoring_environment

Job = Callable[[dict[str, Any]], float | None]  # from the config's values to its objective


def run_hydra(name: str, job: Job, arguments: Sequence[str]) -> int:
    multirun = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(arguments)
    flags, overrides = _flags_and_overrides([adapt(argument, multirun) for argument in arguments])
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    if config_dir := parser.parse_known_args(flags)[0].config_dir:
        refuse_shadowed(config_dir)
    mistakes: list[SigndetError | OSError] = []

    def task(config: DictConfig) -> float | None:
        log_to_stderr()
        try:
            with (
                as_job_of_sweep() if in_sweep() else nullcontext(),
                plain_config_errors(),
                importing_from(*user_folders()),
            ):
                return job(resolve(name, config, HydraConfig.get().runtime.choices))
        except (SigndetError, OSError) as error:
            if in_sweep():
                raise
            mistakes.append(error)  # past Hydra, which would add a line of its own
            return None

    argv, sys.argv = sys.argv, ["signdet", *with_sweep_name(overrides), *flags]
    try:
        with restoring_environment(), plain_config_errors():
            os.environ["HYDRA_FULL_ERROR"] = "1"
            hydra.main("pkg://signdet.conf", name, version_base="1.3")(task)()
    finally:
        sys.argv = argv
    if mistakes:
        raise mistakes[0]
    return 0


def _flags_and_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra's parser wants the overrides in one stretch, and before --info, which takes a value."""
    flags: list[str] = []
    overrides: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before in ("--config-dir", "-cd", "--config-path", "-cp")
        is_override = argument.startswith("~") or ("=" in argument and argument[0] != "-")
        (overrides if is_override and not is_value else flags).append(argument)
    return flags, overrides


def user_folders() -> list[str]:
    sources = HydraConfig.get().runtime.config_sources
    return [source.path for source in sources if source.provider == "command-line"]
