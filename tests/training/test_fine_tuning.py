"""What an earlier run was trained on counts in the leak check of every run that starts from it."""

import shutil

import pytest
import torch

from tests.support.arrays import write_array_corpus
from tests.support.files import edit, write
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
    for table in ("recordings", "labels"):  # under the old ids they would count as converted copies
        edit(f"second/{table}.csv", "rec_", "new_")
    known, new = sorted(signers_in(base, "train")), sorted(signers_in(base, "test"))
    parts = dict.fromkeys("abcdefghij", "train") | {known[0]: "test", new[0]: "test", new[1]: "dev"}
    edit("second/recordings.csv", "fps\n", "fps,split\n")
    for signer, partition in parts.items():
        edit("second/recordings.csv", f"{signer}.npy,12.5", f"{signer}.npy,12.5,{partition}")

    tuned = train("second", "tuned", f"init_from={base}", "split=overlap_subset")

    partitions = result_of(tuned)["partitions"]
    assert partitions["test_seen"]["signers"] == partitions["test_unseen"]["signers"] == 1


def test_the_earlier_run_brings_the_settings_that_the_user_left_alone(train):
    base = train("first", "base", "model.hidden_size=8")

    tuned = train("first", "tuned", f"init_from={base}", "model.dropout=0.1")
    message = train("first", "wider", f"init_from={base}", "model.hidden_size=64", fails=True)

    settings = result_of(tuned)["settings"]
    assert (settings["model.hidden_size"], settings["model.dropout"]) == (8, 0.1)
    assert "model.hidden_size=8" in message


def test_a_converted_copy_is_known_by_its_recording_ids(signdet, train):
    base = train("first", "base")
    write_array_corpus("converted", first_seed=50)  # other numbers, under the same ids
    command = ("evaluate", base, "dataset=custom", "dataset.root=converted")

    signdet(*command, "output_dir=same")
    assert "count as converted copies" in signdet.err
    signdet(*command, "output_dir=others", "same_signers=false")

    assert signers_in(only_run("same"), "test") == signers_in(base, "test")
    assert signers_in(only_run("others"), "test") == set("abcdefghij")
    assert "same_signers=false" in signdet.fails(
        *command, "split=signer_independent", "split.seed=1"
    )


def test_a_run_that_was_told_of_other_people_is_scored_as_it_was(signdet, train):
    base = train("first", "base")
    write_array_corpus("second", first_seed=50)
    tuned = train("second", "tuned", f"init_from={base}", "split.seed=1", "same_signers=false")

    signdet("evaluate", tuned, "split=signer_independent", "split.seed=1", "output_dir=own")
    write_array_corpus("third", first_seed=100)
    signdet("evaluate", tuned, "dataset.root=third", "output_dir=third_scored")

    own = result_of(only_run("own"))["partitions"]
    assert own["test"] == own["test_unseen"] == result_of(tuned)["partitions"]["test"]
    # The user said nothing of a third corpus, so there both runs' ids count.
    untouched = signers_in(base, "test") & signers_in(tuned, "test")
    assert untouched and signers_in(only_run("third_scored"), "test") == untouched


FOLDS = ("split.folds=5", "split.fold=0")


def test_the_people_who_chose_a_setting_are_not_tested(signdet, train):
    trial = train("first", "runs", *FOLDS, "test=false", "optimizer.lr=0.0123")
    choosers = signers_in(trial, "dev")

    # Fold 1 is the trial's dev. The winner's value is rounded, as a user might.
    message = train(
        "first", "runs", "split.folds=5", "split.fold=1", "optimizer.lr=0.01", fails=True
    )

    assert (
        f"both have {', '.join(sorted(choosers))}." in message and "another output_dir" in message
    )
    assert train("first", "elsewhere", "split.folds=5", "split.fold=1")


def test_a_winner_remembers_who_chose_it_once_the_trials_are_gone(signdet, train):
    write("searched.csv", "recording,split\nrec_a,train\nrec_b,dev\nrec_c,test\n")
    write("tested.csv", "recording,split\nrec_a,train\nrec_d,dev\nrec_b,test\nrec_c,test\n")
    trial = train("first", "runs", "split=file", "split.path=searched.csv", "test=false")
    corpus = ("dataset=custom", "dataset.root=first")

    signdet("train", *corpus, "features=precomputed", *BRIEF, "split=file", "split.path=tested.csv")
    shutil.rmtree(trial)
    signdet("evaluate", only_run(), *corpus, "output_dir=scored")

    assert signers_in(only_run(), "test") == {"c"}
    assert signers_in(only_run("scored"), "test") == set("cefghij")


def test_a_trial_counts_the_dev_sets_of_the_trials_that_it_beat(signdet, train):
    best = train("first", "runs", *FOLDS, "test=false")
    other = train("first", "other", "split.folds=5", "split.fold=4", "test=false")
    assert signers_in(other, "dev") == signers_in(best, "test")
    shutil.move(other, "runs")

    assert "tuned on all of this test set" in signdet.fails("evaluate", best)


def test_a_stored_winner_counts_the_trials_that_came_before_it(signdet, train):
    before = train("first", "before", "split.folds=5", "split.fold=4", "test=false")
    winner = train("first", "runs", *FOLDS)
    after = train("first", "after", "split.folds=5", "split.fold=4", "test=false", "seed=1")

    shutil.move(after, "runs")
    signdet("evaluate", winner, "output_dir=scored")
    shutil.move(before, "runs")

    assert "tuned on all of this test set" in signdet.fails("evaluate", winner)
