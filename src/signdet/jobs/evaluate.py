"""Score a finished run on another corpus or split."""

from dataclasses import replace
from typing import Any

from signdet.callbacks.loop import seed_generators
from signdet.config.identity import evaluation_identity
from signdet.config.schema import EvaluateConfig
from signdet.core.errors import SigndetError, some
from signdet.datamodules.base import DataModule
from signdet.datamodules.frames import FrameDataModule
from signdet.datamodules.segments import SegmentDataModule
from signdet.inference.detector import Detector
from signdet.jobs.prepare import preparation_of
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.data import RunData
from signdet.runs.history import Learnt, trainings_of
from signdet.runs.recipe import Recipe
from signdet.runs.run import Run
from signdet.runs.writing import writing_run
from signdet.splits.base import Excerpt, Split
from signdet.system.process import restoring_torch
from signdet.training.fit import checked_device
from signdet.training.scoring import score_partitions


@restoring_torch()
def evaluate(config: EvaluateConfig, detector: Detector, command: str = "") -> Run:
    config.refuse_unset()
    device, device_name = checked_device(config.trainer)
    corpus = preparation_of(config, detector.features, detector.extractor).run()
    split = config.split.build().split(corpus.recordings)
    data = _unseen_data(config, detector.run, corpus, split)
    datamodule = _datamodule_for(detector.recipe, corpus, data.split)
    identity = evaluation_identity(config, detector.run.result, detector.code, command)
    with writing_run(config.output_dir, identity, data, config.values) as writer:
        scored = [name for name in ("dev", "test") if data.split.partitions[name]]
        seed_generators(identity.seed)
        scores = score_partitions(detector.model, datamodule, scored, device)
        writer.finish(data, scores, device=device_name)
    return writer.run


def _unseen_data(config: EvaluateConfig, run: Run, corpus: PreparedCorpus, split: Split) -> RunData:
    """The split's train partition gives way to what the run was really trained on."""
    learnt = Learnt.of(trainings_of(run, corpus), corpus.recordings, config.same_signers)
    trained = tuple(Excerpt(name, *s) for name, own in learnt.time["train"].items() for s in own)
    partitions = {**split.partitions, "train": trained}
    split = learnt.removed_from(
        replace(split, partitions=partitions, by_overlap=learnt.related, overlap=None)
    )
    if not split.partitions["test"]:
        raise SigndetError(
            f"{run.folder}: was trained or tuned on all of this test set, so no score would be "
            "honest. Choose another corpus or split."
        )
    return RunData.of(corpus, split, config.split.name, learnt.signers, run.result.synthetic)


def _datamodule_for(recipe: Recipe, corpus: PreparedCorpus, split: Split) -> DataModule:
    points = corpus.store.any_header.points
    if points != recipe.points:
        lacking = some((name for name in recipe.points if name not in points), 4)
        raise SigndetError(
            f"The run knows a skeleton of {len(recipe.points)} points, and this corpus has "
            f"another of {len(points)}{lacking and ', without ' + lacking}. Train with "
            "features.points=common to cross skeletons."
        )
    if (width := corpus.store.any_header.width) != recipe.input_size:
        raise SigndetError(
            f"The run takes {recipe.input_size} values a frame, and this corpus has {width}. Give "
            "the features that it was trained on."
        )
    # Only training would read these.
    unused: dict[str, Any] = {"seed": 0, "batch_size": 2, "min_steps": 1, "num_workers": 0}
    if recipe.segment_frames is None:
        return FrameDataModule(
            corpus, split, window=None, frame_dropout=0, training_fps=recipe.training_fps, **unused
        )
    return SegmentDataModule(
        corpus, split, segment_frames=recipe.segment_frames, balance_classes=False, **unused
    )
