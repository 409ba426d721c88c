"""Prepare what is missing, train, and score the best checkpoint on dev and test.

signdet train dataset=custom dataset.root=DIR split=signer_independent
signdet train -m split=matched split.overlap=0,0.5,1 seed=0,1,2

dataset     demo, custom, dgs, siw; with dataset.root=DIR and dataset.signers=FILE.csv
split       signer_independent, original, overlap_subset, matched, file; with split.seed
model       pose_lstm, pose_tcn, vgg_rnn
features    flow, kinematics, vgg, precomputed
optimizer   adam, adamw, sgd; with optimizer.lr
scheduler   none, cosine, one_cycle, plateau
loss        cross_entropy, focal, dice
augment     none, pose
logger      csv, wandb, tensorboard
experiment  paper_dgs, paper_siw
search      optuna; with hydra.sweeper.n_trials
debug       fast, overfit, profile
also        seed, output_dir, data_dir, resume=true, init_from=RUN, test=false, trainer.*,
            +callbacks.NAME._target_=CLASS, hydra/launcher
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from signdet.commands.options import hydra_help
from signdet.config.overrides import Overrides, as_words, command_line, option_words
from signdet.core.errors import SigndetError, require_extra
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment, reuse_freed_memory

if TYPE_CHECKING:
    from signdet.config.composition import Composition
    from signdet.runs.run import Run


@restoring_environment()
def train(*overrides: Overrides, config_dir: File | None = None) -> "Run":
    """Train one model, and return its run.

    Each override is text as on the command line, such as "split=matched", or a dict, such as
    {"optimizer": {"lr": 0.01}}. `config_dir` is a folder with your own YAML files and modules.
    """
    from signdet.config.composition import Composition

    words = as_words(overrides)
    command = command_line("train", *option_words(config_dir=config_dir), *words)
    with importing_from(config_dir):
        return _train(Composition.of("train", words, config_dir), command)


def _train(composition: "Composition", command: str, job: str | None = None) -> "Run":
    """One job, whether Python or Hydra has composed it."""
    from signdet.config.schema import TrainConfig
    from signdet.config.settling import settle
    from signdet.jobs import train as jobs

    return jobs.train(settle(composition, TrainConfig), command, job)


def main(arguments: Sequence[str]) -> int:
    hydra_help("train", __doc__, arguments)
    from omegaconf import OmegaConf

    from signdet.commands.hydra_app import print_table, run_hydra

    if "search=optuna" in arguments:
        require_extra("search", "A search", "optuna")
    OmegaConf.register_new_resolver("better", _direction, replace=True)
    try:
        return run_hydra("train", _train_and_print, arguments)
    except ValueError as error:
        if "No trials are completed" in str(error):  # Optuna's, when it looks for the best
            raise SigndetError("Every trial failed. The lines above say why.") from None
        raise
    finally:
        print_table()


def _direction(monitor: str) -> str:
    from signdet.evaluation.counts import sign_of

    return "maximize" if sign_of(monitor) > 0 else "minimize"


def _train_and_print(composition: "Composition") -> float | None:
    """Returns the number by which a search ranks its trials."""
    from signdet.commands import hydra_app
    from signdet.inference.exported import cache_export
    from signdet.report.contents import describe_run

    reuse_freed_memory()
    options = option_words(config_dir=hydra_app.user_folders())
    command = command_line("train", *options, *hydra_app.typed_overrides())
    run = _train(composition, command, hydra_app.job_name(composition.config.sweep))
    if hydra_app.in_sweep():
        hydra_app.note_run(run.folder)
    elif run.finished:
        cache_export(run)
    if not composition.config.search:  # its trials come in one table at the end
        print(describe_run(run), flush=True)
    return run.result.objective
