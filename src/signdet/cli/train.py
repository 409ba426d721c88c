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

from signdet.cli.main import hydra_help


def main(arguments: Sequence[str]) -> int:
    hydra_help("train", __doc__, arguments)
    from signdet.cli.hydra_app import run_hydra
    from signdet.cli.train_job import train

    return run_hydra("train", train, arguments)
