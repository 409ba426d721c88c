"""What a sweep shows at the terminal. Jobs that run at once each write to a log of their own."""

import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from signdet.cli.main import explain
from signdet.config.overrides import as_typed
from signdet.core.errors import SigndetError
from signdet.system.files import write_text
from signdet.system.logs import output_to
from signdet.system.preemption import ending_on_preemption

log = logging.getLogger(__name__)


class SweepFolder(Callback):
    """Hydra hands back nothing from a sweep, so each job leaves a note of its run there."""

    current: ClassVar[list[tuple[Path, bool]]] = []  # the folder, and whether to print a table

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        in_turn = config.hydra.runtime.choices["hydra/launcher"] == "basic"
        self.current[:] = [(Path(config.hydra.sweep.dir), not in_turn or bool(config.search))]


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def typed_overrides() -> list[str]:
    overrides = HydraConfig.get().overrides.task
    return [as_typed(one) for one in overrides if not one.startswith("sweep=")]


def job_name(sweep: str | None) -> str | None:
    """The same for a job of a sweep and its requeued self."""
    return f"{sweep}/{HydraConfig.get().job.num}" if in_sweep() else None


def _job_file(suffix: str) -> Path:
    settings = HydraConfig.get()
    return Path(settings.sweep.dir, f"job-{settings.job.num}{suffix}")


def note_run(folder: Path) -> None:
    if in_sweep():
        write_text(_job_file(".run"), str(folder))


@contextmanager
def as_job_of_sweep() -> Iterator[None]:
    settings = HydraConfig.get()
    title, own_log = f"Job {settings.job.num} ({' '.join(typed_overrides())})", _job_file(".log")
    # A cluster's launcher gives each job a log itself.
    at_once = (
        settings.runtime.choices["hydra/launcher"] == "joblib"
        and settings.job.config_name == "train"
    )
    if not at_once:
        log.info("\n%s", title)
    try:
        with ending_on_preemption(), output_to(own_log) if at_once else nullcontext():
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
    if at_once:
        log.info("%s is done.", title)


def print_table() -> None:
    """For the sweep that has just ended, unless its jobs have each shown their own."""
    folder, wanted = SweepFolder.current.pop() if SweepFolder.current else (Path(), False)
    if wanted and (notes := sorted(folder.glob("job-*.run"))):
        from signdet.report.terminal import describe_sweep
        from signdet.runs.run import Run

        runs = [Run.open(Path(note.read_text(encoding="utf-8"))) for note in notes]
        parent = Path(os.path.commonpath([run.folder.parent for run in runs]))
        print(f"\n{describe_sweep(parent, runs)}Logs: {folder}\n")
