"""The command `evaluate`, which scores a finished run again."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from signdet.commands.options import parse
from signdet.config.overrides import Overrides, as_words, command_line, option_words
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.runs.run import Run


@restoring_environment()
def evaluate(
    run: File,
    *overrides: Overrides,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Run":
    """Score a finished run on another corpus or split, with nothing tuned again.

      signdet evaluate RUN dataset=custom dataset.root=DIR     all of that corpus is the test set
      signdet evaluate RUN dataset=dgs dataset.root=DIR split=original
      signdet evaluate RUN                                     the run's own corpus and split

    Time that the run was trained or tuned on is left out. An id means the same signer or recording
    in both corpora, unless you add same_signers=false. The result is a run folder under output_dir.

    Args:
        run (RUN): the folder that holds a result.json
        *overrides (KEY=VALUE): dataset, split, same_signers, output_dir and data_dir
        trust (MODULE.CLASS): allow importing this class of the run; may be repeated
        config_dir (DIR): a folder with your own YAML files and modules
        weights (DIR): a picture backbone's weights
    """
    from signdet.commands.predict import load

    words, trusted = as_words(overrides), [trust] if isinstance(trust, str) else list(trust)
    detector = load(run, trust=trusted, config_dir=config_dir, weights=weights)
    options = option_words(trust=trusted, config_dir=config_dir, weights=weights)
    command = command_line("evaluate", detector.run.folder, *options, *words)

    from signdet.config.composition import settle_evaluation
    from signdet.jobs import train_and_evaluate as jobs

    with importing_from(config_dir):
        return jobs.evaluate(settle_evaluation(detector.run, words, config_dir), detector, command)


def main(arguments: Sequence[str]) -> int:
    options = parse("evaluate", evaluate, arguments)
    run = evaluate(options.pop("run"), *options.pop("overrides", ()), **options)

    from signdet.report.contents import describe_run

    print(describe_run(run))
    return 0
