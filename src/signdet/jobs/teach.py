"""The work of `signdet teach`: fine-tune on most of what was checked, and test on the rest."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from signdet.config.schema import TrainConfig, training_identity
from signdet.core.recordings import Recording
from signdet.core.timeline import subtract
from signdet.evaluation.scores import Scores
from signdet.evaluation.teaching import TEACHING, write_changes
from signdet.jobs.train_and_evaluate import check
from signdet.models.weights import load_weights, read_checkpoint, write_checkpoint
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.history import Learnt, trainings_of
from signdet.runs.run import BEST, DETECTOR, DetectorSpec, Run
from signdet.runs.writing import RunData, writing_run
from signdet.splits.base import Excerpt, Split, by_recording, gather
from signdet.splits.file import AllForTest
from signdet.system.files import write_json
from signdet.system.process import restoring_torch
from signdet.training.fit import checked_device
from signdet.training.rehearsal import FEATURE_STATISTICS, write_statistics
from signdet.training.scoring import score_detector
from signdet.training.training import Training

log = logging.getLogger(__name__)


@restoring_torch()
def teach(config: TrainConfig, start: Run, out: Path, command: str) -> Run:
    """The held-back time is only scored. It chooses neither the weights nor the thresholds."""
    check(config)
    preparation = config.preparation(config.features)
    corpus = preparation.run()
    earlier = trainings_of(start, corpus)
    learnt = Learnt(earlier, corpus.recordings, config.same_signers)
    split = _split(config, corpus, learnt)
    data = RunData.of(corpus, split, config.split.name, learnt, "", start.result.synthetic)
    # Training skips unlabelled frames. It needs a dev set, so that is the training time too.
    rest = _without(corpus.recordings, split.partitions["test"], labelled_only=False)
    for_training = Split(dict.fromkeys(split.partitions, rest))
    training = Training.of(config, corpus, for_training, preparation.extractor, start)

    identity = training_identity(config, command)
    with writing_run(out.parent, identity, data, config.values, True, out.name) as writer:
        folder = writer.run.folder
        writer.inherit(earlier)
        if (start.folder / FEATURE_STATISTICS).is_file():
            write_checkpoint(
                folder / FEATURE_STATISTICS, read_checkpoint(start.folder / FEATURE_STATISTICS)
            )
        else:
            log.warning(
                "%s has no statistics of its training data, so teaching makes it forget more. Use "
                "the result only on videos like these, or teach builtin.",
                start.name,
            )
            write_statistics(folder, training.data, training.data.scoring_batches("train"), True)
        log.info("Teaching. Below, dev is the time that it learns from.")
        progress = training.fit(folder, [])
        spec = replace(
            DetectorSpec.read(start.folder / DETECTOR),
            model=training.task.model,
            features=corpus.settings["features"],
            training_fps=training.data.training_fps,
        )
        write_json(folder / DETECTOR, spec.to_json())

        device, device_name = checked_device(config.trainer)
        before, after = (_scores(one, training, device) for one in (start.folder, folder))
        write_changes(folder / TEACHING, corpus.recordings, split, before, after)
        writer.finish(data, after, ["test"], device=device_name, steps=progress.steps)
    return writer.run


def _scores(run: Path, training: Training, device: torch.device) -> dict[str, Scores]:
    """Score whole recordings, as `predict` does."""
    corpus, spec = training.corpus, DetectorSpec.read(run / DETECTOR)
    network = load_weights(training.task.new_network(), run / BEST)
    network.temperature = spec.temperature
    everything = AllForTest().split(corpus.recordings)
    return score_detector(network, spec, corpus, everything, ["test"], device, training.config.seed)


def _split(config: TrainConfig, corpus: PreparedCorpus, learnt: Learnt) -> Split:
    """Hold back the scheme's dev and test time, except what the detector was trained on."""
    drawn = config.split.build().split(corpus.recordings).partitions
    held_back = Split(gather((excerpt, "test") for excerpt in (*drawn["dev"], *drawn["test"])))
    test = learnt.removed_from(held_back).partitions["test"]
    train = _without(corpus.recordings, test, labelled_only=True)
    return Split({"train": train, "dev": (), "test": test})


def _without(
    recordings: Sequence[Recording], test: Sequence[Excerpt], labelled_only: bool
) -> tuple[Excerpt, ...]:
    tested, excerpts = by_recording(test), []
    for one in recordings:
        time = one.labelled() if labelled_only else [(0.0, one.duration)]
        excerpts += [Excerpt(one.id, *own) for own in subtract(time, tested.get(one.id, ()))]
    return tuple(excerpts)
