"""Running a job function under Hydra, once or as a sweep, with plain error messages."""

import logging
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from signdet.config.composition import (
    Composition,
    plain_config_errors,
    refuse_shadowed,
    with_sweep_name,
)
from signdet.config.overrides import adapt, as_typed
from signdet.core.errors import SigndetError, explain
from signdet.system.files import write_text
from signdet.system.logs import log_to_stderr, output_to
from signdet.system.process import ending_on_preemption, importing_from, restoring_environment

log = logging.getLogger(__name__)


class SweepFolder(Callback):
    """Hydra returns nothing from a sweep, so each job writes its run's path into this folder."""

    # The folder of the sweep that is running, if it is to end with a table of all its jobs.
    to_summarise: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        # Jobs that run in turn each print their own table, unless they are trials.
        if config.search or config.hydra.runtime.choices["hydra/launcher"] != "basic":
            SweepFolder.to_summarise = Path(config.hydra.sweep.dir)


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def typed_overrides() -> list[str]:
    overrides = HydraConfig.get().overrides.task
    return [as_typed(one) for one in overrides if not one.startswith("sweep=")]


def job_name(sweep: str | None) -> str | None:
    """A name for this job of a sweep, which stays the same if the job is requeued."""
    return f"{sweep}/{HydraConfig.get().job.num}" if in_sweep() else None


def _job_file(suffix: str) -> Path:
    settings = HydraConfig.get()
    return Path(settings.sweep.dir, f"job-{settings.job.num}{suffix}")


def note_run(folder: Path) -> None:
    write_text(_job_file(".run"), str(folder))


@contextmanager
def as_job_of_sweep() -> Iterator[None]:
    """Announce the job and its failure. Jobs that train side by side each log to a file."""
    settings = HydraConfig.get()
    title, own_log = f"Job {settings.job.num} ({' '.join(typed_overrides())})", _job_file(".log")
    # A cluster's launcher gives each job a log itself.
    side_by_side = (
        settings.runtime.choices["hydra/launcher"] == "joblib"
        and settings.job.config_name == "train"
    )
    if not side_by_side:
        log.info("\n%s", title)
    try:
        with ending_on_preemption(), output_to(own_log) if side_by_side else nullcontext():
            yield
    except (SigndetError, OSError) as error:
        # Hydra goes on with the other jobs, and raises this one's error at the end.
        log.error("Job %s failed: %s", settings.job.num, explain(error))
        # On a cluster the line above goes to a file, so this message repeats the cause.
        raise SigndetError(
            f"{title} failed, and later ones may have too: {explain(error)}"
        ) from None
    except Exception:  # Hydra would show only the first job's traceback
        log.error("Job %s failed:\n%s", settings.job.num, traceback.format_exc())
        raise
    if side_by_side:
        log.info("%s is done.", title)


def print_table() -> None:
    """Print one table for the sweep that has just ended, if it needs one."""
    folder, SweepFolder.to_summarise = SweepFolder.to_summarise, None
    if folder and (notes := sorted(folder.glob("job-*.run"))):
        from signdet.report.contents import describe_sweep
        from signdet.runs.run import Run

        runs = [Run.open(Path(note.read_text(encoding="utf-8"))) for note in notes]
        parent = Path(os.path.commonpath([run.folder.parent for run in runs]))
        print(f"\n{describe_sweep(parent, runs)}Logs: {folder}\n")


Job = Callable[[Composition], float | None]  # it returns the objective of a search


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
                composition = Composition(name, config, HydraConfig.get())
                if not in_sweep():
                    composition.refuse_sweep()
                return job(composition)
        except (SigndetError, OSError) as error:
            if in_sweep():
                raise
            mistakes.append(error)  # raised below, since Hydra would add a line of its own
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
