"""Running a job function under Hydra, once or as a sweep, with plain error messages."""

import logging
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from signdet.cli.main import explain
from signdet.config.composition import (
    plain_config_errors,
    refuse_shadowed,
    resolve,
    with_sweep_name,
)
from signdet.config.overrides import adapt, as_typed
from signdet.core.errors import SigndetError
from signdet.system.logs import log_to_stderr
from signdet.system.preemption import ending_on_preemption
from signdet.system.process import importing_from, restoring_environment

log = logging.getLogger(__name__)


Job = Callable[[dict[str, Any]], None]  # takes the config's values


def run_hydra(name: str, job: Job, arguments: Sequence[str]) -> int:
    multirun = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(arguments)
    flags, overrides = _flags_and_overrides([adapt(argument, multirun) for argument in arguments])
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    if config_dir := parser.parse_known_args(flags)[0].config_dir:
        refuse_shadowed(config_dir)
    mistakes: list[SigndetError | OSError] = []

    def task(config: DictConfig) -> None:
        log_to_stderr()
        settings = HydraConfig.get()
        in_sweep = settings.mode == RunMode.MULTIRUN
        try:
            with (
                _as_job_of_sweep() if in_sweep else nullcontext(),
                plain_config_errors(),
                importing_from(*user_folders()),
            ):
                job(resolve(name, config, settings.runtime.choices))
        except (SigndetError, OSError) as error:
            if in_sweep:
                raise
            mistakes.append(error)  # past Hydra, which would add a line of its own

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


@contextmanager
def _as_job_of_sweep() -> Iterator[None]:
    settings = HydraConfig.get()
    title = f"Job {settings.job.num} ({' '.join(typed_overrides())})"
    log.info("\n%s", title)
    try:
        with ending_on_preemption():
            yield
    except (SigndetError, OSError) as error:
        # Hydra goes on with the other jobs, and raises this one's error at the end.
        log.error("Job %s failed: %s", settings.job.num, explain(error))
        # On a cluster the line above goes to a file, so this one must stand alone.
        raise SigndetError(
            f"{title} failed, and later ones may have too: {explain(error)}"
        ) from None
    except Exception:  # Hydra would show only the first job's traceback
        log.error("Job %s failed:\n%s", settings.job.num, traceback.format_exc())
        raise


def job_name(sweep: str | None) -> str | None:
    """The same for a job of a sweep and its requeued self."""
    settings = HydraConfig.get()
    return f"{sweep}/{settings.job.num}" if settings.mode == RunMode.MULTIRUN else None


def user_folders() -> list[str]:
    sources = HydraConfig.get().runtime.config_sources
    return [source.path for source in sources if source.provider == "command-line"]


def typed_overrides() -> list[str]:
    overrides = HydraConfig.get().overrides.task
    return [as_typed(one) for one in overrides if not one.startswith("sweep=")]
