"""Score a finished run on another corpus or split."""

from signdet.callbacks.resumable import seed_generators
from signdet.config.identity import evaluation_identity
from signdet.config.schema import EvaluateConfig
from signdet.inference.detector import Detector
from signdet.jobs.prepare import preparation_of
from signdet.jobs.transfer import datamodule_for, transfer
from signdet.runs.run import Run
from signdet.runs.writing import writing_run
from signdet.system.process import restoring_torch
from signdet.training.fit import checked_device
from signdet.training.scoring import score_partitions


@restoring_torch()
def evaluate(config: EvaluateConfig, detector: Detector, command: str = "") -> Run:
    config.refuse_unset()
    device, device_name = checked_device(config.trainer)
    corpus = preparation_of(config, detector.features, detector.extractor).run()
    split = config.split.build().split(corpus.recordings)
    data = transfer(detector.run, corpus, split, config.split.name, config.same_signers)
    datamodule = datamodule_for(detector.recipe, corpus, data.split)
    identity = evaluation_identity(config, detector.run.result, detector.code, command)
    with writing_run(config.output_dir, identity, data, config.values) as writer:
        scored = [name for name in ("dev", "test") if data.split.partitions[name]]
        seed_generators(identity.seed)
        scores = score_partitions(detector.model, datamodule, scored, device)
        writer.finish(data, scores, device=device_name)
    return writer.run
