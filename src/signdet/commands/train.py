"""Prepare what is missing, train, and score the best checkpoint on dev and test.

signdet train dataset=custom dataset.root=DIR split=signer_independent
signdet train -m experiment=overlap dataset=custom dataset.root=DIR output_dir=OUT

dataset     demo, custom, dgs, siw, several; with dataset.root=DIR and dataset.signers=FILE.csv
split       signer_independent, original, overlap_subset, matched, by_time, file;
            with split.seed, split.folds, split.fold and split.train_signers
model       pose_lstm, pose_tcn, vgg_rnn
features    flow, kinematics, vgg, precomputed
optimizer   adam, adamw, muon, sgd; with optimizer.lr
scheduler   none, cosine, one_cycle, plateau
loss        cross_entropy, focal, dice
augment     none, pose, camera
logger      csv, wandb, tensorboard
experiment  overlap (the whole study, with its report), paper_dgs, paper_siw
search      optuna; with hydra.sweeper.n_trials
debug       fast, overfit, profile
also        seed, output_dir, data_dir, resume=true, init_from=RUN|builtin, test=false,
            trainer.*, +callbacks.NAME._target_=CLASS, hydra/launcher
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from signdet.commands.options import hydra_help
from signdet.config.overrides import Overrides, as_words, command_line, keys_of, option_words
from signdet.core.errors import SigndetError, require_extra
from signdet.system.files import File
from signdet.system.memory import reuse_freed_memory
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.config.composition import Composition
    from signdet.runs.run import Run

log = logging.getLogger(__name__)

_STUDY = "experiment=overlap"


@restoring_environment()
def train(*overrides: Overrides, config_dir: File | None = None) -> "Run":
    """Train one model, and return its run.

    Each override is text as on the command line, such as "split=matched", or a dict, such as
    {"optimizer": {"lr": 0.01}}. `config_dir` is a folder with your own YAML files and modules.
    """
    from signdet.config.composition import Composition

    words = as_words(overrides)
    if _STUDY in words and "split.fold" not in keys_of(words):
        raise SigndetError(f"{_STUDY} has many jobs. Call signdet.run_study in place of train.")
    with importing_from(config_dir):
        return _train(Composition.of("train", words, config_dir))


@restoring_environment()
def run_study(*overrides: Overrides, config_dir: File | None = None) -> Path:
    """Run `experiment=overlap`, print its verdict, and return the path of its report.

    The arguments are those of `train`. Text may also sweep, as in "model=pose_lstm,pose_tcn".
    """
    from signdet.commands.hydra_app import run_hydra
    from signdet.commands.study import plan, run_here, without_joblib

    words = without_joblib(list(dict.fromkeys([_STUDY, *as_words(overrides)])))
    settings = [word for word in words if not word.lstrip("+~").startswith("hydra")]
    with importing_from(config_dir):
        jobs = plan(settings, config_dir, runs_here=settings == words)
    folder = os.path.commonpath([job.config.output_dir for job in jobs])
    try:
        if settings == words:
            run_here(jobs)
        else:
            folds = [] if "split.folds" in keys_of(words) else [f"split.folds={jobs[0].folds}"]
            options = option_words(config_dir=config_dir)
            run_hydra("train", _train_and_print, ["-m", *options, *words, *folds])
    except SigndetError:
        with suppress(SigndetError):  # no job may have finished
            _report(folder)
        raise
    return _report(folder)


def _report(folder: str) -> Path:
    from signdet.commands.report import write_report

    page = write_report(folder, verbose=True)
    print(f"\nReport: {page}")
    return page


def _train(composition: "Composition") -> "Run":
    """One job, whether Python or Hydra has composed it."""
    from signdet.config.composition import settle
    from signdet.config.schema import TrainConfig
    from signdet.jobs import train_and_evaluate as jobs

    if _began_without_cuts(composition):
        log.info("As in the runs that are resumed: split.pause=null")
        composition.config.split.pause = None
    config = settle(composition, TrainConfig)
    options = option_words(config_dir=composition.config_dir)
    job = f"{config.sweep}/{composition.hydra.job.num}" if composition.in_sweep else None
    return jobs.train(config, command_line("train", *options, *composition.overrides), job)


def _began_without_cuts(composition: "Composition") -> bool:
    """Whether it resumes a matched sweep of a release that did not cut recordings.

    Its remaining jobs must have the same test set as those that are finished.
    """
    from signdet.config.schema import TrainConfig, training_identity
    from signdet.runs.run import runs_in

    if composition.hydra.runtime.choices["split"] != "matched" or not composition.config.resume:
        return False
    if "split.pause" in keys_of(composition.overrides) or _STUDY in composition.overrides:
        return False
    config = TrainConfig.of(composition.values())
    corpus = training_identity(config).corpus
    results = [run.result for run in runs_in(config.output_dir, "*-matched-*")]
    by_default = [
        one for one in results if one.corpus == corpus and "split.pause" not in one.command
    ]
    newest = max(by_default, key=lambda result: result.started, default=None)
    return newest is not None and newest.split_settings.get("pause") is None


def main(arguments: Sequence[str]) -> int:
    hydra_help("train", __doc__, arguments)
    from omegaconf import OmegaConf

    from signdet.commands.hydra_app import run_hydra, sort_arguments

    config_dir, overrides, flags = sort_arguments("train", arguments)
    if _STUDY in overrides and flags in (["-m"], ["--multirun"]):
        reuse_freed_memory()
        run_study(*overrides, config_dir=config_dir)
        return 0
    if "search=optuna" in arguments:
        require_extra("search", "A search", "optuna")
    OmegaConf.register_new_resolver("better", _direction, replace=True)
    try:
        return run_hydra("train", _train_and_print, arguments)
    except ValueError as error:
        if "No trials are completed" in str(error):  # Optuna's, when it looks for the best
            raise SigndetError("Every trial failed. The lines above say why.") from None
        raise


def _direction(monitor: str) -> str:
    from signdet.evaluation.counts import sign_of

    return "maximize" if sign_of(monitor) > 0 else "minimize"


def _train_and_print(composition: "Composition") -> float | None:
    """Returns the number by which a search ranks its trials."""
    from signdet.commands.hydra_app import note_run
    from signdet.inference.network import cache_export
    from signdet.report.contents import describe_run

    reuse_freed_memory()
    run = _train(composition)
    if composition.in_sweep:
        note_run(composition, run.folder)
    elif run.finished:
        cache_export(run)
    if not composition.config.search:  # its trials come in one table at the end
        print(describe_run(run), flush=True)
    return run.result.objective
