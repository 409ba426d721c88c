"""Prepare what is missing, split, train, and score the best checkpoint."""

import logging
from contextlib import nullcontext
from pathlib import Path

from signdet.config.identity import training_identity
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError
from signdet.core.text import marked
from signdet.jobs.prepare import preparation_of, with_precision
from signdet.preparation.prepared import PreparedCorpus
from signdet.report.dashboard import run_media
from signdet.runs.data import RunData
from signdet.runs.history import EarlierTraining, Learnt, trainings_of, write_inherited
from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST, RECIPE, Run
from signdet.runs.twins import trained_once
from signdet.runs.upgrade import with_format_1_features
from signdet.runs.writing import earlier_runs, writing_run
from signdet.splits.base import Split
from signdet.splits.leak_check import check_split
from signdet.system.process import restoring_torch
from signdet.training.checks import check_before_preparing
from signdet.training.loggers import log_result, logging_to
from signdet.training.training import Training

log = logging.getLogger(__name__)


@restoring_torch()
def train(config: TrainConfig, command: str = "", job: str | None = None) -> Run:
    """`command` is recorded. `job` names a sweep's job, which resumes by itself if requeued."""
    try:
        config.refuse_unset()
        config = with_precision(config)
        check_before_preparing(config)
        config = _with_stored_features(_with_points_of_start(config))
        training, earlier = _set_up(config)
    except Exception:  # a failed job of a sweep must show in its report
        identity = training_identity(config, command, job)
        with writing_run(config.output_dir, identity, None, config.values, config.resume):
            raise
    identity, data = training_identity(config, command, job), training.data
    with writing_run(config.output_dir, identity, data, config.values, config.resume) as writer:
        if writer.run.finished:
            log.info("This run is finished already.")
            return writer.run
        write_inherited(writer.run.folder, earlier)
        writer.update(inherited=len(earlier))
        unit = data.provenance.unit
        title = marked(f"Overlap of {unit}s", data.provenance.synthetic, "synthetic data")
        log.info("%s:\n%s", title, data.audit.describe(unit))
        with (
            trained_once(writer.run)
            if config.split.target == "Original"
            else nullcontext() as twin,
            logging_to(config.logger.values(), writer.run, config.values) as loggers,
        ):
            if twin:
                log.info("%s has the same train and dev, so its model is used.", twin.folder.name)
            training.run(writer, loggers, copied=twin is not None)
            log_result(loggers, writer.run, run_media)
    return writer.run


def _set_up(config: TrainConfig) -> tuple[Training, list[EarlierTraining]]:
    start = Run.open_finished(Path(config.init_from)) if config.init_from else None
    if start and not (start.folder / BEST).is_file():
        raise SigndetError(f"{start.folder}: has no model. Name a run that `signdet train` made.")
    preparation = preparation_of(config, config.features)
    corpus = preparation.run()
    split = config.split.build().split(corpus.recordings)
    earlier = trainings_of(start, corpus) if start else []
    data = RunData.of(corpus, split, config.split.name)
    if start:
        data = _without_what_was_learnt(config, start, earlier, corpus, split)
    datamodule = config.datamodule.build(corpus=corpus, split=data.split, seed=config.seed)
    datamodule.overfit = config.debug == "overfit"
    if config.augment:
        datamodule.use_augmentation(config.augment.build(), preparation.extractor)
    return Training(config, corpus, data, datamodule, start), earlier


def _without_what_was_learnt(
    config: TrainConfig,
    start: Run,
    earlier: list[EarlierTraining],
    corpus: PreparedCorpus,
    split: Split,
) -> RunData:
    learnt = Learnt.of(earlier, corpus.recordings, config.same_signers)
    name, synthetic = config.split.name, start.result.synthetic
    try:
        # With the whole test set: a signer whom the model knows must not just vanish from it.
        check_split(split, name, corpus.recordings, corpus.provenance.unit, learnt.signers)
    except SigndetError as error:
        raise SigndetError(
            f"{error} Train and dev include what {start.folder} was trained and tuned on. If the "
            "same ids name other people in its corpus, add same_signers=false."
        ) from error
    return RunData.of(corpus, learnt.removed_from(split), name, learnt.signers, synthetic)


def _with_points_of_start(config: TrainConfig) -> TrainConfig:
    """Weights fit only the points that they were trained on, so a corpus's default gives way."""
    features, recipe = config.values["features"], Path(config.init_from or "", RECIPE)
    if not config.init_from or not recipe.is_file():
        return config
    stored, changes = Recipe.read(recipe).features, {}
    default = config.values["dataset"].get("protocol", {}).get("points", "")
    if features.get("points") == default and stored.get("points", [default]) != [default]:
        changes["points"] = stored["points"]
    if features.get("estimation_fps", 0) is None:
        changes["estimation_fps"] = stored.get("estimation_fps")
    return config.with_features(**changes)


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
