"""Import a corpus and compute its features."""

from typing import TypeVar

from signdet.config.schema import Config, PrepareConfig, TrainConfig
from signdet.features.backbone import Backbone
from signdet.features.base import Extractor, describe_features
from signdet.preparation.prepare import Preparation
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.upgrade import with_format_1_features
from signdet.system.parts import Part
from signdet.system.process import restoring_environment

WithFeatures = TypeVar("WithFeatures", PrepareConfig, TrainConfig)


@restoring_environment()
def prepare(config: PrepareConfig) -> PreparedCorpus | None:
    """None for a shard, while others are not done."""
    config = with_precision(config)
    if values := with_format_1_features(config.values):
        earlier = PrepareConfig.of(values)
        if preparation_of(earlier, earlier.features).has_stored_features():
            config = earlier
    return preparation_of(config, config.features).run_shard(config.shard, config.shards)


def with_precision(config: WithFeatures) -> WithFeatures:
    """`auto` keeps the precision that the corpus has features in, on whichever machine."""
    arguments = config.features.arguments
    if arguments.get("precision") != "auto" or not issubclass(config.features.load(), Backbone):
        return config
    for precision in ("float32", "bfloat16"):
        candidate = config.with_features(precision=precision)
        preparation = preparation_of(candidate, candidate.features)
        if preparation.has_stored_features() or any(preparation.folder.glob("features/*.h5")):
            return candidate
    from signdet.features.encoder import quickest_precision

    return config.with_features(precision=quickest_precision(arguments.get("device", "auto")))


def preparation_of(
    config: Config, features: Part, extractor: Extractor | None = None
) -> Preparation:
    """A stored detector brings its extractor ready made."""
    extractor = features.build() if extractor is None else extractor
    return Preparation(
        config.dataset.name,
        config.dataset.build(),
        extractor,
        describe_features(features, extractor),
        config.data_dir,
        config.workers,
    )
