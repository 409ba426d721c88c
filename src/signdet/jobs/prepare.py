"""Import a corpus and compute its features."""

from signdet.config.schema import Config, PrepareConfig
from signdet.features.base import Extractor, describe_features
from signdet.preparation.prepare import Preparation
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.upgrade import with_format_1_features
from signdet.system.parts import Part
from signdet.system.process import restoring_environment


@restoring_environment()
def prepare(config: PrepareConfig) -> PreparedCorpus | None:
    """None for a shard, while others are not done."""
    if values := with_format_1_features(config.values):
        earlier = PrepareConfig.of(values)
        if preparation_of(earlier, earlier.features).has_stored_features():
            config = earlier
    return preparation_of(config, config.features).run_shard(config.shard, config.shards)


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
