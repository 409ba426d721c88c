"""The loggers of a run: CSV in its folder, or one wandb run."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from signdet.core.errors import SigndetError, wandb_refusal
from signdet.runs.run import Run
from signdet.system.parts import Part


def csv_logger(run: Run) -> Logger:
    return CSVLogger(run.folder, name="logs")


def wandb_logger(run: Run, **options: Any) -> Logger:
    """The wandb run has the id that `result.json` keeps, so a resumed job goes on in it."""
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


@contextmanager
def logging_to(part: Part, run: Run, config: Mapping[str, Any]) -> Iterator[Logger]:
    logger, exit_code = part.build(run=run), 1
    try:
        about = {key: getattr(run.result, key) for key in ("synthetic", "unit", "fingerprint")}
        logger.log_hyperparams({**config, **about})
        yield logger
        exit_code = 0
    finally:
        if isinstance(logger, WandbLogger):  # or the sweep's next job would write into this run
            logger.experiment.finish(exit_code)


def log_earlier_epochs(logger: Logger, curve: Iterable[Mapping[str, float]]) -> None:
    """Offline, wandb cannot resume: syncing a later attempt replaces what an earlier one logged."""
    if isinstance(logger, WandbLogger) and logger.experiment.offline:
        for epoch in curve:
            metrics = dict(epoch)
            logger.log_metrics(metrics, int(metrics.pop("step")))


def log_result(logger: Logger, run: Run, media: Callable[[Run], Mapping[str, Any]]) -> None:
    """Beside the CSV logger's file lies `result.json`, which says all this already."""
    if isinstance(logger, WandbLogger) and run.finished:
        partitions = run.result.partitions.items()
        numbers = {f"{p}/{name}": n for p, own in partitions for name, n in own.numbers().items()}
        logger.experiment.log({**numbers, **media(run)})
