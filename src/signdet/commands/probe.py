"""The command `probe`, which asks how much a run's features and network know about who is shown."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from signdet.commands.options import parse
from signdet.config.overrides import Overrides, as_words, keys_of
from signdet.core.errors import SigndetError, some
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.jobs.probe import Probe


@restoring_environment()
def probe(
    run: File,
    *overrides: Overrides,
    layer: str | None = None,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Probe":
    """Say how well the signer can be told from a run's features, and from its hidden state.

      signdet probe RUN                                     on the run's own corpus
      signdet probe RUN dataset=custom dataset.root=DIR     on another

    A linear classifier learns each person from half of their recordings, and is tested on the
    others. People with one recording are left out. No run is written.

    Args:
        run (RUN): the folder that holds a result.json
        *overrides (KEY=VALUE): dataset and data_dir
        layer (NAME): the module whose input is the hidden state; default: head, or else the
            model's last linear or convolutional layer
        trust (MODULE.CLASS): allow importing this class of the run; may be repeated
        config_dir (DIR): a folder with your own YAML files and modules
        weights (DIR): a picture backbone's weights
    """
    from signdet.commands.predict import load

    words = as_words(overrides)
    if unread := [key for key in keys_of(words) if not key.startswith(("data", "workers"))]:
        raise SigndetError(f"{some(sorted(unread))} would have no effect. Leave that out.")
    detector = load(run, trust=trust, config_dir=config_dir, weights=weights)

    from signdet.config.composition import settle_evaluation
    from signdet.jobs.probe import probe_signers

    with importing_from(config_dir):
        return probe_signers(settle_evaluation(detector.run, words, config_dir), detector, layer)


def main(arguments: Sequence[str]) -> int:
    options = parse("probe", probe, arguments)
    print(probe(options.pop("run"), *options.pop("overrides", ()), **options).describe())
    return 0
