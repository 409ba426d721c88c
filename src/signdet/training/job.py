"""One training job: prepare, split, train, score the best checkpoint once, write the run."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from signdet.callbacks.best_on_dev import Stopping
from signdet.callbacks.resumable import Resumable, seed_generators
from signdet.corpora.prepare import Preparation
from signdet.datamodules.base import Batches
from signdet.errors import SigndetError, require_whole
from signdet.evaluation.metrics import judge
from signdet.evaluation.segments import choose_segmenter
from signdet.formats.columns import PARTITIONS
from signdet.models.base import MakeOptimizer, Model
from signdet.models.recipe import Recipe, build_model, load_weights, model_class
from signdet.parts import Part
from signdet.runs.run import BEST, RECIPE, Run
from signdet.runs.writing import Material, RunWriter
from signdet.splits.base import Scheme
from signdet.training.fit import checked_device, fit
from signdet.training.loggers import MakeLogger, log_result, logging_to
from signdet.training.scoring import score_partitions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    preparation: Preparation
    scheme: Scheme
    split_name: str
    make_batches: Callable[..., Batches]
    model: Part
    make_optimizer: MakeOptimizer
    make_logger: MakeLogger
    trainer: Mapping[str, Any]
    stopping: Stopping
    seed: int

    def __post_init__(self) -> None:
        require_whole("seed", self.seed, 0)
        # A wrong setting shows now, not after hours of preparing.
        log.info("Device: %s", checked_device(self.trainer)[1])
        model_class(self.model)
        self.model.check("input_size")
        try:
            self.make_optimizer([torch.nn.Parameter(torch.zeros(1, 1))])
        except (TypeError, ValueError) as error:
            raise SigndetError(f"The optimizer settings do not work: {error}") from error

    def gather(self) -> tuple[Material, Batches]:
        corpus = self.preparation.run()
        split = self.scheme.split(corpus.recordings)
        material = Material.of(corpus, split, self.split_name)
        return material, self.make_batches(corpus, split, self.seed)

    def run(
        self, writer: RunWriter, material: Material, data: Batches, config: Mapping[str, Any]
    ) -> None:
        folder, header = writer.folder, data.store.any_header
        seed_generators(self.seed)
        model = build_model(self.model, header.width)
        _rehearse(model, data)
        model.make_optimizer, model.class_weights = self.make_optimizer, data.class_weights()
        callbacks = [Resumable(self.seed)]
        unit, kind = material.provenance.unit, " (synthetic data)" * material.provenance.synthetic
        log.info("Overlap of %ss%s:\n%s", unit, kind, material.audit.describe(unit))
        with logging_to(self.make_logger, Run(folder, writer.result), config) as logger:
            progress = fit(model, data, folder, self.trainer, self.stopping, logger, callbacks)
            if self.trainer.get("fast_dev_run"):
                writer.update(status="debug")
                return
            seed_generators(self.seed)
            model = load_weights(build_model(self.model, header.width), folder / BEST)
            device, device_name = checked_device(self.trainer)
            scores = score_partitions(model, data, ("dev", "test"), device)
            Recipe(
                self.model,
                header.width,
                self.preparation.features,
                header.points,
                data.segment_frames,
                data.pace,
                choose_segmenter(judge(material.split.partitions["dev"], data.recordings, scores)),
                material.provenance.synthetic,
            ).write(folder / RECIPE)
            counted = PARTITIONS if data.segment_frames else ()
            writer.finish(
                material,
                scores,
                device=device_name,
                threads=torch.get_num_threads(),
                epochs=progress.epochs,
                best_epoch=progress.best_epoch,
                segments={name: sum(map(len, data.scoring_batches(name))) for name in counted},
            )
            log_result(logger, Run(folder, writer.result))


@torch.no_grad()
def _rehearse(model: Model, data: Batches) -> None:
    """Whatever would fail after hours of training fails now."""
    if model.decides != data.decides:
        raise SigndetError(
            f"{type(model).__name__} decides about each {model.decides}, but the datamodule gives "
            f"{data.decides}s. Add datamodule={model.decides}s."
        )
    data.scoring_batches("dev")
    data.scoring_batches("test")
    batch = data.load(data.epoch(0)[0])
    model.eval().logits(batch["features"], batch["mask"])
    model.train()
