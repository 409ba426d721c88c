"""The loggers of a run: ours, which write into its folder, or any of Lightning's."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from signdet.core.errors import SigndetError, require_extra, wandb_refusal
from signdet.runs.run import LOGS, Run
from signdet.system.parts import Part


def csv_logger(run: Run) -> Logger:
    return CSVLogger(run.folder, name=LOGS)


def wandb_logger(run: Run, **options: Any) -> Logger:
    """The wandb run gets the id in `result.json`, so that a resumed job continues it."""
    from wandb.errors import Error

    result = run.result
    tags = [*options.pop("tags", ()), *(["synthetic"] if result.synthetic else [])]
    options = {"name": run.folder.name, "job_type": result.split, "resume": "allow", **options}
    logger = WandbLogger(save_dir=run.folder, id=result.id, tags=tags, **options)
    try:
        logger.experiment  # noqa: B018 - starts the run
    except Error as error:
        raise wandb_refusal(error) from error
    except TypeError as error:
        raise SigndetError(f"The logger's settings do not work: wandb's {error}.") from error
    return logger


def tensorboard_logger(run: Run) -> Logger:
    require_extra("tensorboard", "Logging to TensorBoard", "tensorboard")
    return TensorBoardLogger(run.folder, name=LOGS, version="", default_hp_metric=False)


def in_run_folder(part: Part, folder: Path) -> Part:
    """Fill in the `{run}` of `${paths.output_dir}`, which is known only once the job has begun."""

    def filled(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: filled(own) for key, own in value.items()}
        if isinstance(value, list):
            return list(map(filled, value))
        return value.replace("{run}", str(folder)) if isinstance(value, str) else value

    return replace(part, arguments=filled(part.arguments))


def supplied_to(logger: Part) -> list[str]:
    """The arguments that signdet gives a logger: `run` to ours, and `save_dir` to Lightning's."""
    if logger.takes("run"):
        return ["run"]
    return ["save_dir"] if logger.takes("save_dir") and "save_dir" not in logger.arguments else []


@contextmanager
def logging_to(
    parts: Iterable[Part], run: Run, config: Mapping[str, Any]
) -> Iterator[list[Logger]]:
    """Start the run's loggers with its config, and finish them when the block ends."""
    given = {"run": run, "save_dir": str(run.folder / LOGS)}
    about = {key: getattr(run.result, key) for key in ("synthetic", "unit", "fingerprint")}
    loggers: list[Logger] = []
    exit_code = 1
    try:
        for part in parts:
            supplied = {name: given[name] for name in supplied_to(part)}
            loggers.append(in_run_folder(part, run.folder).build(**supplied))
            loggers[-1].log_hyperparams({**config, **about})
        yield loggers
        exit_code = 0
    finally:
        for logger in loggers:
            logger.finalize("failed" if exit_code else "success")
            if isinstance(logger, WandbLogger):  # or the sweep's next job would write into this run
                logger.experiment.finish(exit_code)


def log_earlier_epochs(loggers: Iterable[Logger], curve: Iterable[Mapping[str, float]]) -> None:
    """Log them again to an offline wandb, where syncing an attempt replaces the earlier ones."""
    offline = (one for one in loggers if isinstance(one, WandbLogger) and one.experiment.offline)
    log_epochs(offline, curve)


def log_epochs(loggers: Iterable[Logger], curve: Iterable[Mapping[str, float]]) -> None:
    for logger, epoch in product(loggers, curve):
        metrics = dict(epoch)
        logger.log_metrics(metrics, int(metrics.pop("step")))


def log_result(
    loggers: Iterable[Logger], run: Run, media: Callable[[Run], Mapping[str, Any]]
) -> None:
    """Log a finished run's metrics, and to wandb also the tables and figures of `media`."""
    if not run.finished:
        return
    numbers = {
        f"{partition}/{name}": value
        for partition, metrics in run.result.partitions.items()
        for name, value in metrics.numbers().items()
    }
    if run.result.objective is not None:
        numbers["dev/objective"] = run.result.objective
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            logger.experiment.log({**numbers, **media(run)})
        else:
            if isinstance(logger, CSVLogger):
                _learn_columns(logger)
            logger.log_metrics(numbers, run.result.steps)


def _learn_columns(logger: CSVLogger) -> None:
    """Read the file's header. With several devices, another process has written the epochs."""
    if (path := Path(logger.experiment.metrics_file_path)).exists():
        with path.open(newline="") as file:
            logger.experiment.metrics_keys = next(csv.reader(file), [])
