"""`original` and `overlap_subset` share one training."""

import signdet as package
from tests.support.running import TINY, result_of, rows_of, runs_in


def test_a_sweep_trains_one_model_and_gives_what_each_job_would_alone(signdet):
    signdet("train", "-m", *TINY, "split=original,overlap_subset")
    alone = package.train(*TINY, "split=overlap_subset", "output_dir=alone").folder

    original, by_overlap = runs_in("runs")
    assert signdet.err.count("Epoch 1:") == 1
    assert result_of(by_overlap)["partitions"] == result_of(alone)["partitions"]
    assert list(result_of(original)["partitions"]) == ["dev", "test"]
    for run in (original, by_overlap):
        curve = rows_of(next(run.rglob("metrics.csv")))
        assert sum(bool(row["fit/dev_accuracy"]) for row in curve) == 2


def test_any_other_setting_or_the_same_command_trains_anew(signdet):
    signdet("train", *TINY, "split=original")

    for other in ("split=original", "optimizer.lr=0.01", "split.seed=1", "dataset.seed=1"):
        signdet("train", *TINY, *([] if "split=" in other else ["split=overlap_subset"]), other)
        assert "Epoch 1:" in signdet.err
