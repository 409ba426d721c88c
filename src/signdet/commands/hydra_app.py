"""Running a job function under Hydra, once or as a sweep, with plain error messages."""

import logging
import os
import re
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from signdet.config.composition import (
    Composition,
    plain_config_errors,
    refuse_shadowed,
    with_start,
    with_sweep_name,
)
from signdet.config.overrides import adapt, option_words
from signdet.core.errors import SigndetError, explain
from signdet.runs.run import Run
from signdet.system.files import write_text
from signdet.system.logs import log_to_stderr, output_to
from signdet.system.process import ending_on_preemption, importing_from, restoring_environment

log = logging.getLogger(__name__)

_OVERRIDE = re.compile(r"~|[^-].*=")
Job = Callable[[Composition], float | None]  # it returns the objective of a search


def sort_arguments(name: str, arguments: Sequence[str]) -> tuple[str | None, list[str], list[str]]:
    """The folder of --config-dir, the overrides, and Hydra's own options."""
    parser = ArgumentParser(prog=f"signdet {name}", add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", type=os.path.abspath)
    # If the parser knew Hydra's short form -cd, it would take Hydra's -c for it too.
    words = [re.sub(r"^-cd\b", "--config-dir", argument) for argument in arguments]
    options, rest = parser.parse_known_args(words)
    overrides = [word for word in rest if _OVERRIDE.match(word)]
    return options.config_dir, overrides, [word for word in rest if word not in overrides]


def run_hydra(name: str, job: Job, arguments: Sequence[str]) -> int:
    config_dir, overrides, flags = sort_arguments(name, arguments)
    if config_dir:
        refuse_shadowed(Path(config_dir))
    multirun = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(arguments)
    overrides = with_start([adapt(word, multirun) for word in overrides], config_dir)
    flags = [*option_words(config_dir=config_dir), *flags]
    mistakes: list[SigndetError | OSError] = []

    def task(config: DictConfig) -> float | None:
        log_to_stderr()
        composition = Composition(name, config, HydraConfig.get(), config_dir)
        with importing_from(config_dir):
            if composition.in_sweep:
                return _run_in_sweep(job, composition)
            try:
                composition.refuse_sweep()
                return job(composition)
            except (SigndetError, OSError) as error:
                mistakes.append(error)  # raised below, since Hydra would add a line of its own
                return None

    # Hydra's parser wants the overrides in one stretch, and before --info, which takes a value.
    argv, sys.argv = sys.argv, ["signdet", *with_sweep_name(overrides), *flags]
    try:
        with restoring_environment(), plain_config_errors():
            os.environ["HYDRA_FULL_ERROR"] = "1"
            hydra.main("pkg://signdet.conf", name, version_base="1.3")(task)()
    finally:
        sys.argv = argv
        _print_table()
    if mistakes:
        raise mistakes[0]
    return 0


def _run_in_sweep(job: Job, composition: Composition) -> float | None:
    """Announce the job and its failure. Jobs that train side by side each log to a file."""
    number = composition.hydra.job.num
    launcher = composition.hydra.runtime.choices["hydra/launcher"]
    title, own_log = f"Job {number} ({' '.join(composition.overrides)})", _file(composition, "log")
    # A cluster's launcher gives each job a log itself.
    side_by_side = launcher == "joblib" and composition.job == "train"
    if not side_by_side:
        log.info("\n%s", title)
    try:
        with (
            ending_on_preemption(),
            output_to(own_log) if side_by_side else nullcontext(),
            plain_config_errors(),
        ):
            objective = job(composition)
    except (SigndetError, OSError) as error:
        # Hydra goes on with the other jobs, and raises this one's error at the end.
        cause = explain(error)
        log.error("Job %s failed: %s", number, cause)
        # On a cluster the line above goes to a file, so this message repeats the cause.
        raise SigndetError(f"{title} failed, and later ones may have too: {cause}") from None
    except Exception:  # Hydra would show only the first job's traceback
        log.error("Job %s failed:\n%s", number, traceback.format_exc())
        raise
    if side_by_side:
        log.info("%s is done.", title)
    return objective


def _file(composition: Composition, suffix: str) -> Path:
    return Path(composition.hydra.sweep.dir, f"job-{composition.hydra.job.num}.{suffix}")


def note_run(composition: Composition, folder: Path) -> None:
    """Hydra returns nothing from a sweep, so each job notes its run in the sweep's folder."""
    write_text(_file(composition, "run"), str(folder))


class SweepFolder(Callback):
    """Remembers the folder of a sweep that is to end with a table of all its jobs."""

    to_summarise: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        # Jobs that run in turn each print their own table, unless they are trials.
        if config.search or config.hydra.runtime.choices["hydra/launcher"] != "basic":
            SweepFolder.to_summarise = Path(config.hydra.sweep.dir)


def _print_table() -> None:
    folder, SweepFolder.to_summarise = SweepFolder.to_summarise, None
    if folder and (notes := sorted(folder.glob("job-*.run"))):
        from signdet.report.contents import describe_sweep

        runs = [Run.open(Path(note.read_text(encoding="utf-8"))) for note in notes]
        parent = Path(os.path.commonpath([run.folder.parent for run in runs]))
        print(f"\n{describe_sweep(parent, runs)}Logs: {folder}\n")
