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
from typing import TYPE_CHECKING, Any

from signdet.commands.options import hydra_help
from signdet.config.overrides import command_line, option_words
from signdet.core.errors import SigndetError, require_extra
from signdet.evaluation.counts import sign_of
from signdet.runs.run import Run
from signdet.system.files import File, optional_path
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    pass


@restoring_environment()
def train(*overrides: str, config_dir: File | None = None) -> Run:
    """Train one model, with overrides as on the command line, such as "split=matched".

    `config_dir` is a folder with your own YAML files and modules.
    """
    from signdet.config.composition import compose
    from signdet.config.schema import TrainConfig
    from signdet.jobs.train import train

    with importing_from(config_dir):
        config = TrainConfig.of(compose("train", overrides, optional_path(config_dir)))
        return train(
            config, command_line("train", *option_words(config_dir=config_dir), *overrides)
        )


def main(arguments: Sequence[str]) -> int:
    hydra_help("train", __doc__, arguments)
    from omegaconf import OmegaConf

    from signdet.commands.hydra_app import print_table, run_hydra

    if "search=optuna" in arguments:
        require_extra("search", "A search", "optuna")
    OmegaConf.register_new_resolver("better", _direction, replace=True)
    try:
        return run_hydra("train", _train, arguments)
    except ValueError as error:
        if "No trials are completed" in str(error):  # Optuna's, when it looks for the best
            raise SigndetError("Every trial failed. The lines above say why.") from None
        raise
    finally:
        print_table()


def _direction(monitor: str) -> str:
    return "maximize" if sign_of(monitor) > 0 else "minimize"


def _train(values: dict[str, Any]) -> float | None:
    from signdet.commands.hydra_app import (
        in_sweep,
        job_name,
        note_run,
        typed_overrides,
        user_folders,
    )
    from signdet.config.schema import TrainConfig
    from signdet.inference.exported import cache_export
    from signdet.jobs.train import train
    from signdet.report.terminal import describe_run
    from signdet.system.process import reuse_freed_memory

    reuse_freed_memory()
    config = TrainConfig.of(values)
    folders = [word for folder in user_folders() for word in ("--config-dir", folder)]
    run = train(config, command_line("train", *folders, *typed_overrides()), job_name(config.sweep))
    note_run(run.folder)
    if run.finished and not in_sweep():
        cache_export(run)
    if not config.search:  # its trials come in one table at the end
        print(describe_run(run), flush=True)
    return run.result.objective
