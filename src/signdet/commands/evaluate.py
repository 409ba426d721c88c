"""The command `evaluate`, which scores a finished run again, or all runs of a study."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.commands.options import parse
from signdet.config.overrides import Overrides, as_words, command_line, option_words
from signdet.core.errors import some
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.runs.run import Run

log = logging.getLogger(__name__)


@restoring_environment()
def evaluate(
    run: File,
    *overrides: Overrides,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Run | list[Run]":
    """Score a finished run on another corpus or split, with nothing tuned again.

      signdet evaluate RUN dataset=custom dataset.root=DIR     all of that corpus is the test set
      signdet evaluate RUN dataset=dgs dataset.root=DIR split=original
      signdet evaluate RUN                                     the run's own corpus and split
      signdet evaluate STUDY dataset=custom dataset.root=DIR   each run below that folder

    Time that the run was trained or tuned on is left out. An id means the same signer or recording
    in both corpora, unless you add same_signers=false. The result is a run folder under output_dir.
    A study gives one for each of its runs, and `signdet report` pools their folds and seeds.

    Args:
        run (RUN): the folder that holds a result.json, or a folder of such runs
        *overrides (KEY=VALUE): dataset, split, same_signers, output_dir and data_dir
        trust (MODULE.CLASS): allow importing this class of the run; may be repeated
        config_dir (DIR): a folder with your own YAML files and modules
        weights (DIR): a picture backbone's weights
    """
    from signdet.runs.run import RESULT, folder_of

    words, trusted = as_words(overrides), [trust] if isinstance(trust, str) else list(trust)
    folder = folder_of(run)
    if (folder / RESULT).is_file() or not (runs := _trained_below(folder)):
        return _evaluate(run, words, trusted, config_dir, weights)
    scored = []
    for number, one in enumerate(runs, 1):
        log.info("Run %d of %d: %s", number, len(runs), one.folder.name)
        scored.append(_evaluate(one, words, trusted, config_dir, weights))
    return scored


def _trained_below(folder: Path) -> "list[Run]":
    """A study's finished trainings, the oldest first, since the report takes the newest of two."""
    from signdet.runs.run import RESULT, Run

    found = (Run.open(path.parent) for path in sorted(folder.rglob(RESULT)))
    trained = [run for run in found if run.result.kind == "train"]
    if unfinished := [run.folder.name for run in trained if not run.finished]:
        log.warning("Left out %d unfinished run(s): %s", len(unfinished), some(unfinished, 3))
    return sorted((run for run in trained if run.finished), key=lambda run: run.result.started)


def _evaluate(
    run: File, words: list[str], trusted: list[str], config_dir: File | None, weights: File | None
) -> "Run":
    from signdet.commands.predict import load

    detector = load(run, trust=trusted, config_dir=config_dir, weights=weights)
    options = option_words(trust=trusted, config_dir=config_dir, weights=weights)
    command = command_line("evaluate", detector.run.name, *options, *words)

    from signdet.config.composition import settle_evaluation
    from signdet.jobs import train_and_evaluate as jobs

    with importing_from(config_dir):
        return jobs.evaluate(settle_evaluation(detector.run, words, config_dir), detector, command)


def main(arguments: Sequence[str]) -> int:
    options = parse("evaluate", evaluate, arguments)
    scored = evaluate(options.pop("run"), *options.pop("overrides", ()), **options)

    from signdet.report.contents import describe_run, describe_sweep

    if isinstance(scored, list):
        print(describe_sweep(scored[0].folder.parent, scored))
    else:
        print(describe_run(scored))
    return 0
