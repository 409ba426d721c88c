"""Score a finished run on another corpus or split."""

from dataclasses import replace

from signdet.config.identity import evaluation_identity
from signdet.config.schema import EvaluateConfig
from signdet.core.errors import SigndetError
from signdet.inference.detector import Detector
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.data import RunData
from signdet.runs.history import Learnt, trainings_of
from signdet.runs.run import Run
from signdet.runs.writing import writing_run
from signdet.splits.base import Excerpt, Split
from signdet.system.process import restoring_torch
from signdet.training.fit import checked_device
from signdet.training.scoring import score_detector


@restoring_torch()
def evaluate(config: EvaluateConfig, detector: Detector, command: str = "") -> Run:
    config.refuse_unset()
    device, device_name = checked_device(config.trainer)
    corpus = config.preparation(detector.features, detector.extractor).run()
    split = config.split.build().split(corpus.recordings)
    data = _unseen_data(config, detector.run, corpus, split)
    identity = evaluation_identity(config, detector.run.result, detector.code, command)
    scored = [name for name in ("dev", "test") if data.split.partitions[name]]
    scores = score_detector(
        detector.model, detector.recipe, corpus, data.split, scored, device, identity.seed
    )
    with writing_run(config.output_dir, identity, data, config.values) as writer:
        writer.finish(data, scores, device=device_name)
    return writer.run


def _unseen_data(config: EvaluateConfig, run: Run, corpus: PreparedCorpus, split: Split) -> RunData:
    """The split, with what the run was really trained on in place of its train partition."""
    if not split.partitions["test"]:
        raise SigndetError(f"The split {config.split.name} has no test set. Choose another.")
    learnt = Learnt.of(trainings_of(run, corpus), corpus.recordings, config.same_signers)
    trained = tuple(
        Excerpt(name, *stretch) for name, own in learnt.time["train"].items() for stretch in own
    )
    split = replace(
        split,
        partitions={**split.partitions, "train": trained},
        by_overlap=learnt.is_related,
        overlap=None,
    )
    remedy = (
        f"Train and dev include what {run.folder} was trained and tuned on. Choose another corpus "
        "or split; split=all scores all that is new to it."
    )
    if config.same_signers:
        remedy += " If the same ids name other people there, add same_signers=false."
    return RunData.of(corpus, split, config.split.name, learnt, remedy, run.result.synthetic)
