"""Score a finished run on another corpus or split, with nothing tuned again.

  signdet evaluate RUN dataset=custom dataset.root=DIR     all of that corpus is the test set
  signdet evaluate RUN dataset=dgs dataset.root=DIR split=original
  signdet evaluate RUN                                     the run's own corpus and split

Time that the run was trained or tuned on is left out. Add same_signers=true if a signer id means
the same person in both corpora. The result is a run folder under output_dir.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from signdet.commands.older_options import add_run_options, load_detector
from signdet.commands.options import command_parser
from signdet.commands.predict import load
from signdet.config.overrides import command_line, option_words
from signdet.runs.run import Run
from signdet.system.files import File, optional_path
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    pass


@restoring_environment()
def evaluate(
    run: File,
    *overrides: str,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> Run:
    """Score a finished run on another corpus or split. `trust` and `weights` are as in `load`."""
    from signdet.config.composition import compose
    from signdet.config.evaluation import evaluate_config, with_implied_overrides
    from signdet.jobs.evaluate import evaluate

    trusted = [trust] if isinstance(trust, str) else list(trust)
    options = option_words(trust=trusted, config_dir=config_dir, weights=weights)
    with importing_from(config_dir):
        detector = load(run, trust=trusted, weights=weights)
        implied = with_implied_overrides(detector.run, overrides)
        values = compose("evaluate", implied, optional_path(config_dir))
        command = command_line("evaluate", detector.run.folder, *options, *overrides)
        return evaluate(evaluate_config(detector.run, overrides, values), detector, command)


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("evaluate", __doc__)
    add_run_options(parser)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    options = parser.parse_intermixed_args(arguments)

    from signdet.commands.hydra_app import run_hydra
    from signdet.config.evaluation import evaluate_config, with_implied_overrides
    from signdet.runs.run import Run

    run, overrides = Run.open_finished(options.run), options.overrides

    def job(values: dict[str, Any]) -> None:
        from signdet.jobs.evaluate import evaluate
        from signdet.report.terminal import describe_run

        config, detector = evaluate_config(run, overrides, values), load_detector(run, options)
        print(describe_run(evaluate(config, detector, command_line("evaluate", *arguments))))

    folder = ["--config-dir", str(options.config_dir)] if options.config_dir else []
    return run_hydra("evaluate", job, [*folder, *with_implied_overrides(run, overrides)])
