from collections import Counter, defaultdict

import numpy as np
import pytest

import signdet as package
from tests.support.files import write
from tests.support.running import rows_of


def partitions_by(rows, column, part="split"):
    found = defaultdict(set)
    for row in rows:
        found[row[column]].add(row[part])
    return found


def test_the_dgs_table_splits_within_a_tenth_of_a_point_for_every_seed(data):
    seen = set()
    for seed in range(20):
        package.split_table(data / "dgs/videos.csv", seed=seed).write("out.csv")

        rows = rows_of("out.csv")
        hours, people = (
            Counter(),
            Counter(own.pop() for own in partitions_by(rows, "signer").values()),
        )
        for row in rows:
            hours[row["split"]] += float(row["seconds"])
        for name, wanted in (("train", 60), ("dev", 20), ("test", 20)):
            assert 100 * hours[name] / hours.total() == pytest.approx(wanted, abs=0.1)
            assert 100 * people[name] / people.total() == pytest.approx(wanted, abs=3)
        seen.add(tuple(row["split"] for row in rows))
    assert len(seen) == 20


@pytest.mark.parametrize("seed", range(25))
def test_no_shared_signer_no_lost_row_no_empty_partition_and_no_say_for_row_order(seed):
    random = np.random.default_rng(seed)
    people = int(random.integers(8, 60))
    owners = [*range(people), *random.integers(0, people, 40)]
    lines = [
        f"{n:03},s{who},{random.pareto(1) + 0.01:.3f},t{who // 2},note {n}"
        for n, who in enumerate(owners)
    ]
    outcomes = []
    for order in (lines, random.permutation(lines)):
        write("in.csv", "\n".join(["recording,signer,seconds,talk,note", *order]))
        package.split_table("in.csv", seed=seed, together=["talk"] * (seed % 2)).write("out.csv")
        rows = rows_of("out.csv")
        assert [",".join(list(row.values())[:5]) for row in rows] == list(order)
        outcomes.append(partitions_by(rows, "recording"))

    assert outcomes[0] == outcomes[1]
    assert {row["split"] for row in rows} == {"train", "dev", "test"}
    assert all(
        len(own) == 1 for own in partitions_by(rows, "talk" if seed % 2 else "signer").values()
    )


def test_chains_of_conversations_stay_together_and_unknown_signers_stay_out(signdet):
    write("in.csv", "recording,signer,talk\n1,a,x\n2,b,x\n3,b,y\n4,c,y\n5,d,\n6,e,\n7,,z\n")

    signdet("split", "in.csv", "--together", "talk", "--out", "out.csv")

    parts = [row["split"] for row in rows_of("out.csv")]
    assert (parts[:4], sorted(parts[4:6]), parts[6]) == (["train"] * 4, ["dev", "test"], "")
    assert "1 row(s) have no known signer" in signdet.err


def test_stratified_folds_get_equal_parts_of_a_rare_value(signdet):
    lines = [f"{n},s{n},{'rare' if n < 10 else 'usual'}" for n in range(100)]
    write("in.csv", "\n".join(["recording,signer,language", *lines]))

    signdet("split", "in.csv", "--folds", 5, "--stratify", "language", "--out", "out.csv")

    counts = Counter((row["language"], row["fold"]) for row in rows_of("out.csv"))
    assert sorted(counts.values()) == [2] * 5 + [18] * 5


def test_where_one_signer_holds_most_hours_the_shares_reached_are_reported(signdet):
    write("in.csv", "recording,signer,seconds\n1,a,900\n2,b,50\n3,c,50\n")

    output = signdet("split", "in.csv", "--out", "out.csv")

    assert "90.00" in output and output.count("5.00") == 2
    assert "no nearer" in signdet.err


def test_an_edited_table_and_the_input_are_not_overwritten(signdet):
    write("in.csv", "recording,signer\n" + "".join(f"{n},s{n}\n" for n in range(10)))
    command = ("split", "in.csv", "--ratios", 70, 30, "--out")
    signdet(*command, "out.csv")
    signdet(*command, "out.csv", "--seed", 1)
    assert Counter(row["split"] for row in rows_of("out.csv")) == {"train": 7, "test": 3}

    write("out.csv", "corrected")

    for path in ("out.csv", "in.csv"):
        assert "--force" in signdet.fails(*command, path)
    assert "split" not in rows_of("in.csv")[0]
