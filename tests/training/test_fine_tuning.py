"""What an earlier run was trained on counts in the leak check of every run that starts from it."""

import shutil

import pytest
import torch

from tests.support.arrays import write_array_corpus
from tests.support.files import edit
from tests.support.running import BRIEF, only_run, result_of, rows_of


@pytest.fixture
def train(signdet):
    def run(corpus, folder, *overrides, fails=False):
        command = ("train", "dataset=custom", f"dataset.root={corpus}", "features=precomputed")
        command += (*BRIEF, "workers=1", f"output_dir={folder}", *overrides)
        if fails:
            return signdet.fails(*command)
        signdet(*command)
        return only_run(folder)

    write_array_corpus("first")
    return run


def weights(run):
    return torch.load(run / "checkpoints/best.ckpt")["state_dict"]


def signers_in(run, partition):
    return {row["signer"] for row in rows_of(run / "split.csv") if row["split"] == partition}


def test_training_starts_from_the_earlier_runs_weights(train):
    base = train("first", "base", "optimizer.lr=0.03")
    write_array_corpus("second", signers="klmnopqrst", first_seed=50)

    tuned = train("second", "tuned", f"init_from={base}", "optimizer.lr=0")

    torch.testing.assert_close(weights(tuned), weights(base))
    assert result_of(tuned)["partitions"]["test"]["accuracy"] > 0.9


def test_a_run_that_saw_a_test_signer_is_refused(train):
    base, other = train("first", "base"), train("first", "other", "split.seed=1")
    leaked = signers_in(other, "test") & signers_in(base, "train")

    message = train("first", "tuned", f"init_from={base}", "split.seed=1", fails=True)

    assert leaked and all(signer in message.partition(". ")[0] for signer in leaked)
    assert "signer_independent" in message and "trained and tuned on" in message
    assert train("first", "same", f"init_from={base}")


def test_new_footage_of_the_same_signers_is_refused_unless_they_are_other_people(train):
    base = train("first", "base")
    write_array_corpus("second", first_seed=50)
    tuning = ("second", "tuned", f"init_from={base}", "split.seed=1")

    assert "same_signers=false" in train(*tuning, fails=True)
    assert train(*tuning[:1], "others", *tuning[2:], "same_signers=false")


def test_the_same_footage_is_known_under_other_names(train):
    base = train("first", "base")
    write_array_corpus("renamed", signers="qrstklmnop")

    message = train("renamed", "tuned", f"init_from={base}", "same_signers=false", fails=True)

    assert "trained and tuned on" in message


def test_a_chain_remembers_its_first_link_after_that_is_gone(signdet, train):
    base = train("first", "base")
    unseen = signers_in(base, "test")
    write_array_corpus("second", signers="klmnopqrst", first_seed=50)
    tuned = train("second", "tuned", f"init_from={base}")
    shutil.rmtree("base")

    message = train("first", "third", f"init_from={tuned}", "split.seed=1", fails=True)
    signdet("evaluate", tuned, "dataset=custom", "dataset.root=first", "output_dir=scored")

    assert "trained and tuned on" in message
    assert signers_in(only_run("scored"), "test") == unseen


def test_under_a_split_that_shares_signers_the_earlier_runs_count_as_seen(train):
    base = train("first", "base")
    write_array_corpus("second", signers="abcdefghij", first_seed=50)
    known, new = sorted(signers_in(base, "train")), sorted(signers_in(base, "test"))
    parts = dict.fromkeys("abcdefghij", "train") | {known[0]: "test", new[0]: "test", new[1]: "dev"}
    edit("second/recordings.csv", "fps\n", "fps,split\n")
    for signer, partition in parts.items():
        edit("second/recordings.csv", f"{signer}.npy,12.5", f"{signer}.npy,12.5,{partition}")

    tuned = train("second", "tuned", f"init_from={base}", "split=overlap_subset")

    partitions = result_of(tuned)["partitions"]
    assert partitions["test_seen"]["signers"] == partitions["test_unseen"]["signers"] == 1


def test_weights_that_do_not_fit_name_the_setting(train):
    base = train("first", "base", "model.hidden_size=8")

    assert "model.hidden_size=8" in train("first", "tuned", f"init_from={base}", fails=True)
