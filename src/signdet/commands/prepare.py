"""Import a corpus and compute its features, without training.

  signdet prepare dataset=dgs dataset.root=DIR
  signdet prepare -m dataset=siw dataset.root=DIR shards=8 shard='range(0,8)'

It takes the dataset, model, features and experiment settings of `signdet train`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from signdet.commands.options import hydra_help
from signdet.core.text import hours_text
from signdet.system.files import File, optional_path
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.preparation.prepared import PreparedCorpus


@restoring_environment()
def prepare(*overrides: str, config_dir: File | None = None) -> "PreparedCorpus | None":
    """Import a corpus and compute its features. A shard gives None while others are not done."""
    from signdet.config.composition import compose
    from signdet.config.schema import PrepareConfig
    from signdet.jobs.prepare import prepare

    with importing_from(config_dir):
        return prepare(PrepareConfig.of(compose("prepare", overrides, optional_path(config_dir))))


def main(arguments: Sequence[str]) -> int:
    hydra_help("prepare", __doc__, arguments)
    from signdet.commands.hydra_app import run_hydra

    # A preset sweeps over splits, which all share one prepared corpus.
    no_sweep = ["++hydra.sweeper.params=null"] if any("experiment=" in a for a in arguments) else []
    return run_hydra("prepare", _prepare, [*arguments, *no_sweep])


def _prepare(values: dict[str, Any]) -> None:
    from signdet.config.schema import PrepareConfig
    from signdet.jobs.prepare import prepare

    config = PrepareConfig.of(values)
    corpus = prepare(config)
    if corpus is None:
        print(f"Shard {config.shard} of {config.shards} is done; others are not yet.")
        return
    recordings, about = corpus.recordings, corpus.provenance
    hours = hours_text(sum(recording.duration for recording in recordings) / 3600)
    signers = len({recording.signer for recording in recordings} - {None})
    kind = "synthetic recordings" if about.synthetic else "recordings"
    table = config.dataset.arguments.get("signers") or corpus.folder / "signers.csv"
    print(
        f"{len(recordings)} {kind}, {hours} hours, {signers} "
        f"{about.unit}s, {len(corpus.left_out)} left out\n"
        f"Prepared corpus: {corpus.folder}\nSigner table: {table}"
    )
