"""The two jobs that run a model on a split. Both count what earlier runs taught it as training."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pytorch_lightning.loggers import Logger

from signdet.config.schema import (
    EvaluateConfig,
    TrainConfig,
    evaluation_identity,
    training_identity,
)
from signdet.core.errors import SigndetError
from signdet.core.text import marked
from signdet.inference.detector import Detector
from signdet.preparation.prepared import PreparedCorpus
from signdet.report.dashboard import run_media
from signdet.runs.history import Learnt, trainings_of, trials_in, tuning_of
from signdet.runs.result import Identity
from signdet.runs.run import BEST, DETECTOR, Run
from signdet.runs.writing import RunData, RunWriter, earlier_runs, writing_run
from signdet.splits.base import Excerpt, Split
from signdet.splits.train_only import split_of
from signdet.system.files import write_json
from signdet.system.process import restoring_torch
from signdet.training.fit import checked_device
from signdet.training.loggers import log_result, logging_to
from signdet.training.rehearsal import write_statistics
from signdet.training.scoring import score_detector
from signdet.training.training import Training, check_training

log = logging.getLogger(__name__)


@restoring_torch()
def train(
    config: TrainConfig, command: str, job: str | None, corpus: PreparedCorpus | None = None
) -> Run:
    """Prepare what is missing, split, train, and score the best checkpoint.

    `command` is recorded. `job` names a sweep's job, which resumes by itself if requeued. A study
    prepares the `corpus` once for all of its jobs.
    """
    identity = training_identity(config, command, job)
    try:
        start = check(config)
        preparation = config.preparation(config.features)
        corpus = corpus or preparation.run()
        split = _split(config, corpus)

        trials = _trials_before(config, identity)
        earlier = [*(trainings_of(start, corpus) if start else ()), *tuning_of(trials)]
        learnt = Learnt(earlier, corpus.recordings, config.same_signers) if earlier else None
        remedy, synthetic = _remedy(config, trials), bool(start and start.result.synthetic)
        data = RunData.of(corpus, split, config.split.name, learnt, remedy, synthetic)
        training = Training.of(config, corpus, data.split, preparation.extractor, start)
    except Exception:  # a failed job of a sweep must show in its report
        with writing_run(config.output_dir, identity, None, config.values, config.resume):
            raise

    with writing_run(config.output_dir, identity, data, config.values, config.resume) as writer:
        if writer.run.finished:
            log.info("This run is finished already.")
            return writer.run
        writer.inherit(earlier)
        unit = data.provenance.unit
        title = marked(f"Overlap of {unit}s", data.provenance.synthetic, "synthetic data")
        log.info("%s:\n%s", title, "\n".join([data.audit.describe(unit), *data.unchecked]))
        with logging_to(config.logger.values(), writer.run, config.values) as loggers:
            _fit_and_score(training, data, writer, loggers)
            log_result(loggers, writer.run, run_media)
    return writer.run


def check(config: TrainConfig) -> Run | None:
    """All checks that need no corpus. Returns the run that `init_from` names."""
    config.refuse_unset()
    if config.search and config.test:
        raise SigndetError("A search must not see the test set. Leave test=true out.")
    if "train_signers" in config.split.arguments and not config.split.takes("train_signers"):
        raise SigndetError(
            f"split={config.split.name} does not choose who is in train, so it has no "
            "split.train_signers. Use split=signer_independent."
        )
    start = Run.open_finished(config.init_from) if config.init_from else None
    if start and not (start.folder / BEST).is_file():
        raise SigndetError(f"{start.folder}: has no model. Name a run of `signdet train`.")
    check_training(config, start)
    config.split.build()  # refuses settings that exclude each other
    return start


def _split(config: TrainConfig, corpus: PreparedCorpus) -> Split:
    scheme = config.split.build()
    try:
        split, by_id = split_of(scheme, corpus.recordings), {r.id: r for r in corpus.recordings}
        if config.init_from and (train := split.partitions["train"]):
            seconds = [by_id[e.recording].class_seconds(e.start, e.end) for e in train]
            if not (any(own[0] for own in seconds) and any(own[1:].any() for own in seconds)):
                raise SigndetError("Train has only one class, so the model would forget the other.")
    except SigndetError as error:
        if not config.init_from:
            raise
        raise SigndetError(
            f"{error} To teach a detector with a few checked minutes, run "
            "`signdet teach RUN CORPUS --out FOLDER`."
        ) from error
    return split


def _trials_before(config: TrainConfig, identity: Identity) -> list[Run]:
    """The trials that may have chosen this run's settings.

    We cannot tell whether they did: a user may round the winner's values, or copy them to a file.
    """
    if not config.test or config.debug:
        return []
    trials = trials_in(config.output_dir, identity.model)
    if trials and config.resume:  # those that came after its start have chosen nothing
        resumed = [run.result for run in earlier_runs(config.output_dir, identity)]
        if starts := [result.started for result in resumed if result.fingerprint]:
            trials = [trial for trial in trials if trial.result.started < max(starts)]
    return trials


def _remedy(config: TrainConfig, trials: Sequence[Run]) -> str:
    """What to do if the model knows too much of this split."""
    sentences = []
    if config.init_from:
        sentences.append(
            f"Train and dev include what {config.init_from} was trained and tuned on. On its own "
            "corpus, use its split."
        )
    if trials:
        sentences.append(
            f"Dev includes the dev sets of the search in {config.output_dir}, such as that of "
            f"{trials[0].folder.name}. Test on the split that you searched on; or, if the search "
            "chose none of these settings, use another output_dir."
        )
    return " ".join(sentences)


def _fit_and_score(
    training: Training, data: RunData, writer: RunWriter, loggers: Sequence[Logger]
) -> None:
    config, folder = training.config, writer.run.folder
    if config.split.target == "Original" and (twin := writer.copy_twin()):
        log.info("%s has the same train and dev, so its model is used.", twin.folder.name)
        progress = training.replay(folder, loggers)
    else:
        progress = training.fit(folder, loggers)
    if config.debug or config.trainer.get("fast_dev_run"):
        writer.update(status="debug")
        return
    if not training.data.segment_frames:  # for `signdet teach`
        write_statistics(folder, training.data, training.data.first_pass)
    scored = training.score(folder, progress, data.provenance.synthetic)
    write_json(folder / DETECTOR, scored.spec.to_json())
    writer.finish(data, scored.scores, config.scored, **scored.fields)


@restoring_torch()
def evaluate(config: EvaluateConfig, detector: Detector, command: str) -> Run:
    """Score a finished run on another corpus or split."""
    config.refuse_unset()
    device, device_name = checked_device(config.trainer)
    corpus = config.preparation(detector.features, detector.extractor).run()
    split, run = config.split.build().split(corpus.recordings), detector.run
    if not split.partitions["test"]:
        raise SigndetError(f"The split {config.split.name} has no test set. Choose another.")

    # What the run was really trained on replaces the split's train partition.
    learnt = Learnt(trainings_of(run, corpus), corpus.recordings, config.same_signers)
    trained = (Excerpt(name, *one) for name, own in learnt.time["train"].items() for one in own)
    partitions = {**split.partitions, "train": tuple(trained)}
    split = replace(split, partitions=partitions, by_overlap=learnt.is_related, overlap=None)
    remedy = (
        f"Train and dev include what {run.name} was trained and tuned on. Choose another corpus "
        "or split; split=all scores all that is new to it."
    )
    data = RunData.of(corpus, split, config.split.name, learnt, remedy, run.result.synthetic)

    identity = evaluation_identity(config, run.result, detector.code, command)
    scored = [name for name in ("dev", "test") if data.split.partitions[name]]
    scores = score_detector(
        detector.model, detector.spec, corpus, data.split, scored, device, identity.seed
    )
    with writing_run(config.output_dir, identity, data, config.values) as writer:
        writer.finish(data, scores, device=device_name)
    return writer.run
