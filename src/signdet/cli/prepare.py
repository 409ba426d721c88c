"""Import a corpus and compute its features, without training.

  signdet prepare dataset=dgs dataset.root=DIR
  signdet prepare -m dataset=siw dataset.root=DIR shards=8 shard='range(0,8)'

It takes the dataset, model, features and experiment settings of `signdet train`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from signdet.cli.main import hydra_help
from signdet.text import hours_text

if TYPE_CHECKING:
    from omegaconf import DictConfig


def main(arguments: Sequence[str]) -> int:
    hydra_help("prepare", __doc__, arguments)
    from signdet.cli.hydra_app import run_hydra

    # A preset sweeps over splits, which all share one prepared corpus.
    no_sweep = ["++hydra.sweeper.params=null"] if any("experiment=" in a for a in arguments) else []
    return run_hydra("prepare", _prepare, [*arguments, *no_sweep])


def _prepare(composed: "DictConfig") -> None:
    from hydra.core.hydra_config import HydraConfig

    from signdet.cli.building import build_preparation, resolve
    from signdet.runs.upgrade import with_format_1_features

    config = resolve(composed, HydraConfig.get().runtime.choices, "prepare")
    if (earlier := with_format_1_features(config)) and (
        build_preparation(earlier).has_stored_features()
    ):
        config = earlier
    corpus = build_preparation(config).run_shard(config["shard"], config["shards"])
    if corpus is None:
        print(f"Shard {config['shard']} of {config['shards']} is done; others are not yet.")
        return
    recordings, about = corpus.recordings, corpus.provenance
    hours = hours_text(sum(recording.duration for recording in recordings) / 3600)
    signers = len({recording.signer for recording in recordings} - {None})
    table = config["dataset"].get("signers") or corpus.folder / "signers.csv"
    print(
        f"{len(recordings)} {'synthetic ' * about.synthetic}recordings, {hours} hours, {signers} "
        f"{about.unit}s, {len(corpus.left_out)} left out\n"
        f"Prepared corpus: {corpus.folder}\nSigner table: {table}"
    )
