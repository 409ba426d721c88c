"""Prepare what is missing, split, train, and score the best checkpoint."""

import logging

from signdet.config.identity import training_identity
from signdet.config.schema import TrainConfig
from signdet.core.text import marked
from signdet.jobs.prepare import preparation_of
from signdet.report.dashboard import run_media
from signdet.runs.data import RunData
from signdet.runs.run import Run
from signdet.runs.upgrade import with_format_1_features
from signdet.runs.writing import earlier_runs, writing_run
from signdet.system.process import restoring_torch
from signdet.training.loggers import log_result, logging_to
from signdet.training.training import Training, check_training

log = logging.getLogger(__name__)


@restoring_torch()
def train(config: TrainConfig, command: str = "", job: str | None = None) -> Run:
    """`command` is recorded. `job` names a sweep's job, which resumes by itself if requeued."""
    try:
        config.refuse_unset()
        check_training(config)
        config = _with_stored_features(config)
        training = _set_up(config)
    except Exception:  # a failed job of a sweep must show in its report
        identity = training_identity(config, command, job)
        with writing_run(config.output_dir, identity, None, config.values, config.resume):
            raise
    identity, data = training_identity(config, command, job), training.data
    with writing_run(config.output_dir, identity, data, config.values, config.resume) as writer:
        if writer.run.finished:
            log.info("This run is finished already.")
            return writer.run
        unit = data.provenance.unit
        title = marked(f"Overlap of {unit}s", data.provenance.synthetic, "synthetic data")
        log.info("%s:\n%s", title, data.audit.describe(unit))
        with logging_to(config.logger, writer.run, config.values) as logger:
            training.run(writer, logger)
            log_result(logger, writer.run, run_media)
    return writer.run


def _set_up(config: TrainConfig) -> Training:
    corpus = preparation_of(config, config.features).run()
    split = config.split.build().split(corpus.recordings)
    data = RunData.of(corpus, split, config.split.name)
    datamodule = config.datamodule.build(corpus=corpus, split=split, seed=config.seed)
    return Training(config, corpus, data, datamodule)


def _with_stored_features(config: TrainConfig) -> TrainConfig:
    """Format 1's features, if the job resumes a run that has them or has no others to train on."""
    if (values := with_format_1_features(config.values)) is None:
        return config
    earlier = TrainConfig.of(values)
    runs = earlier_runs(config.output_dir, training_identity(earlier)) if config.resume else []
    if any(run.result.first_format == 1 for run in runs) or (
        preparation_of(earlier, earlier.features).has_stored_features()
    ):
        log.info("This keeps the features that an earlier release stored: see CHANGELOG.md.")
        return earlier
    return config
