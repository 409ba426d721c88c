"""Import a corpus and compute its features, without training.

  signdet prepare dataset=dgs dataset.root=DIR
  signdet prepare -m dataset=siw dataset.root=DIR shards=8 shard='range(0,8)'

It takes the dataset, model, features and experiment settings of `signdet train`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from signdet.commands.options import hydra_help
from signdet.config.overrides import Overrides, as_words
from signdet.core.text import hours_text
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.config.composition import Composition
    from signdet.preparation.prepared import PreparedCorpus


@restoring_environment()
def prepare(*overrides: Overrides, config_dir: File | None = None) -> "PreparedCorpus | None":
    """Import a corpus and compute its features. The arguments are those of `train`.

    A shard returns None while others are not done.
    """
    from signdet.config.composition import Composition

    with importing_from(config_dir):
        return _prepare(Composition.of("prepare", as_words(overrides), config_dir))


def _prepare(composition: "Composition") -> "PreparedCorpus | None":
    """One job, whether Python or Hydra has composed it."""
    from signdet.config.composition import settle
    from signdet.config.schema import PrepareConfig

    config = settle(composition, PrepareConfig)
    return config.preparation(config.features).run_shard(config.shard, config.shards)


def main(arguments: Sequence[str]) -> int:
    hydra_help("prepare", __doc__, arguments)
    from signdet.commands.hydra_app import run_hydra

    # A preset sweeps over splits, which all share one prepared corpus.
    no_sweep = ["++hydra.sweeper.params=null"] if any("experiment=" in a for a in arguments) else []
    return run_hydra("prepare", _prepare_and_print, [*arguments, *no_sweep])


def _prepare_and_print(composition: "Composition") -> None:
    corpus, values = _prepare(composition), composition.values()
    if corpus is None:
        print(f"Shard {values['shard']} of {values['shards']} is done; others are not yet.")
        return
    recordings, about = corpus.recordings, corpus.provenance
    hours = hours_text(sum(recording.duration for recording in recordings) / 3600)
    signers = len({recording.signer for recording in recordings} - {None})
    kind = "synthetic recordings" if about.synthetic else "recordings"
    table = values["dataset"].get("signers") or corpus.folder / "signers.csv"
    places = f"Prepared corpus: {corpus.folder}\nSigner table: {table}"
    if "corpora" in values["dataset"]:
        places = f"Each corpus has a folder of its own in {values['data_dir']}"
    print(
        f"{len(recordings)} {kind}, {hours} hours, {signers} "
        f"{about.unit}s, {len(corpus.left_out)} left out\n{places}"
    )
