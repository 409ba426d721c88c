"""Prepare what is missing, train, and score the best checkpoint on dev and test.

signdet train dataset=custom dataset.root=DIR split=signer_independent
signdet train -m split=matched split.overlap=0,0.5,1 seed=0,1,2

dataset     demo, custom, dgs, siw; with dataset.root=DIR and dataset.signers=FILE.csv
split       signer_independent, original, overlap_subset, matched, file; with split.seed
model       pose_lstm, vgg_rnn
logger      csv, wandb
experiment  paper_dgs, paper_siw
also        seed, output_dir, data_dir, resume=true, trainer.*, optimizer.lr, hydra/launcher
"""

from collections.abc import Sequence
from typing import Any

from signdet.cli.main import hydra_help
from signdet.config.overrides import command_line


def main(arguments: Sequence[str]) -> int:
    hydra_help("train", __doc__, arguments)
    from signdet.cli.hydra_app import run_hydra

    return run_hydra("train", _train, arguments)


def _train(values: dict[str, Any]) -> None:
    from signdet.cli.hydra_app import job_name, typed_overrides, user_folders
    from signdet.config.schema import TrainConfig
    from signdet.jobs.train import train
    from signdet.report.terminal import describe_run
    from signdet.system.process import reuse_freed_memory

    reuse_freed_memory()
    config = TrainConfig.of(values)
    folders = [word for folder in user_folders() for word in ("--config-dir", folder)]
    command = command_line("train", *folders, *typed_overrides())
    print(describe_run(train(config, command, job_name(config.sweep))), flush=True)
