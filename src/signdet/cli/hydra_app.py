"""Running a job function under Hydra, once or as a sweep, with plain error messages."""

import logging
import os
import sys
import traceback
import uuid
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from signdet.cli.main import explain
from signdet.cli.overrides import adapt, as_typed
from signdet.cli.preemption import dying_with_helpers
from signdet.errors import SigndetError
from signdet.logs import log_to_stderr

log = logging.getLogger(__name__)


@contextmanager
def plain_config_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        if isinstance(error.__cause__, SigndetError):
            raise error.__cause__ from None
        message = str(error).split("Config search path:")[0].strip()
        raise SigndetError(f"The configuration does not work: {message}") from error


def run_hydra(config_name: str, job: Callable[[DictConfig], None], arguments: Sequence[str]) -> int:
    multirun = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(arguments)
    flags, overrides = _flags_and_overrides([adapt(argument, multirun) for argument in arguments])
    _refuse_shadowed(flags)
    if not any(override.startswith("sweep=") for override in overrides):
        overrides.append(f"sweep={_new_sweep_name()}")
    argv, full_error = sys.argv, os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["signdet", *overrides, *flags], "1"

    mistakes: list[SigndetError | OSError] = []

    def task(config: DictConfig) -> None:
        log_to_stderr()
        # A user's model lies beside its YAML.
        sys.path += [folder for folder in user_folders() if folder not in sys.path]
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            _run_in_sweep(job, config)
            return
        try:
            with plain_config_errors():
                job(config)
        except (SigndetError, OSError) as error:  # past Hydra, which would add a line of its own
            mistakes.append(error)

    try:
        with plain_config_errors():
            hydra.main("pkg://signdet.conf", config_name, version_base="1.3")(task)()
    finally:
        sys.argv, os.environ["HYDRA_FULL_ERROR"] = argv, full_error
    if mistakes:
        raise mistakes[0]
    return 0


def _refuse_shadowed(flags: Sequence[str]) -> None:
    """Hydra would take our file of the same name, and say nothing."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    folder = parser.parse_known_args(flags)[0].config_dir
    for path in folder.glob("*/*.yaml") if folder else ():
        if (files("signdet.conf") / path.parent.name / path.name).is_file():
            raise SigndetError(f"{path}: signdet has a config of that name itself. Rename yours.")


def _new_sweep_name() -> str:
    return f"sweep-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def _flags_and_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra's parser wants the overrides in one stretch, and before --info, which takes a value."""
    flags: list[str] = []
    overrides: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before in ("--config-dir", "-cd", "--config-path", "-cp")
        is_override = argument.startswith("~") or ("=" in argument and argument[0] != "-")
        (overrides if is_override and not is_value else flags).append(argument)
    return flags, overrides


def _run_in_sweep(job: Callable[[DictConfig], None], config: DictConfig) -> None:
    settings = HydraConfig.get()
    title = f"Job {settings.job.num} ({' '.join(typed_overrides())})"
    log.info("\n%s", title)
    try:
        with dying_with_helpers(), plain_config_errors():
            job(config)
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


def user_folders() -> list[str]:
    sources = HydraConfig.get().runtime.config_sources
    return [source.path for source in sources if source.provider == "command-line"]


def typed_overrides() -> list[str]:
    overrides = HydraConfig.get().overrides.task
    return [as_typed(one) for one in overrides if not one.startswith("sweep=")]
