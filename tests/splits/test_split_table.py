from collections import Counter, defaultdict
from pathlib import Path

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


@pytest.mark.parametrize("source", [("--signers", "who.csv"), ("--signer-pattern", "(.+)_")])
@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ("signer", ["original_signer"]),
        ("Signer_ID", ["original_Signer_ID"]),
        ("signer,signer_id", ["original_signer", "original_signer_id"]),
        ("signer,original_signer", ["original_signer", "original_signer_2"]),
        ("note", ["note"]),
    ],
)
def test_the_output_has_the_signers_that_it_was_split_by(signdet, source, columns, kept):
    new = {f"new{n % 6}_{n}": f"new{n % 6}" for n in range(30)}
    old = {name: f"old{n % 5}" for n, name in enumerate(new)}
    lines = (name + f",{who}" * len(columns.split(",")) for name, who in old.items())
    write("in.csv", "\n".join([f"recording,{columns}", *lines]))
    write("who.csv", "\n".join(["recording,signer", *map(",".join, new.items())]))

    signdet("split", "in.csv", *source, "--out", "out.csv")
    signdet("split", "out.csv", *source, "--out", "again.csv")

    rows = rows_of("out.csv")
    assert {row["recording"]: row["signer"] for row in rows} == new
    for column in kept:
        assert {row["recording"]: row[column] for row in rows} == old
    assert "are independent" in signdet("audit", "out.csv", "--strict")
    assert rows_of("again.csv") == rows


def test_a_recording_that_the_signers_table_lacks_does_not_keep_its_old_signer():
    write("in.csv", "clip,who\n1,a\n2,a\n3,a\n")
    write("who.csv", "clip,who\n1,x\n2,y\n")
    columns = {"recording_column": "clip", "signer_column": "who"}

    package.split_table("in.csv", signers="who.csv", ratios=[1, 1], out="out.csv", **columns)

    rows = rows_of("out.csv")
    assert [(row["who"], row["original_who"]) for row in rows] == [
        ("x", "a"),
        ("y", "a"),
        ("", "a"),
    ]
    assert rows[2]["split"] == ""


def test_an_id_that_only_a_list_has_goes_into_the_tables_own_column():
    write("in.csv", "clip,signer\n1,a\n2,b\n")
    lists = {"train": write("train.txt", "1\n3\n"), "test": write("test.txt", "2\n")}

    split = package.split_table("in.csv", lists=lists, recording_column="clip", repair=True)

    assert split.header == ["clip", "signer", "split"]
    assert split.rows == [["1", "a", "train"], ["3", "", ""], ["2", "b", "test"]]


def test_folds_and_ratios_exclude_each_other():
    with pytest.raises(package.SigndetError, match="Leave out --ratios"):
        package.split_table("in.csv", folds=5, ratios=[80, 10, 10])


@pytest.mark.parametrize("command", [("split", "--out", "o.csv"), ("audit", "--plot", "o.svg")])
def test_the_output_of_another_table_is_replaced_only_by_force(signdet, command):
    name, option, out = command
    write("one.csv", "signer,split\na,train\nb,dev\nc,test\n")
    write("other.csv", "signer,split\nd,train\ne,dev\nf,test\nd,test\n")
    signdet(name, "one.csv", option, out)
    before = Path(out).read_bytes()

    assert "another input" in signdet.fails(name, "other.csv", option, out)
    assert Path(out).read_bytes() == before
    signdet(name, "other.csv", option, out, "--force")
    assert Path(out).read_bytes() != before


@pytest.mark.parametrize("command", [("split", "--out", "o.csv"), ("audit", "--plot", "o.svg")])
def test_an_edited_table_is_the_same_input_so_its_output_is_renewed(signdet, command):
    name, option, out = command
    write("one.csv", "signer,split\na,train\nb,dev\nc,test\n")
    signdet(name, "one.csv", option, out)
    before = Path(out).read_bytes()
    write("one.csv", "signer,split\na,train\nb,dev\nc,test\nd,test\n")

    signdet(name, "one.csv", option, out)

    assert Path(out).read_bytes() != before


def test_a_misspelt_option_is_not_passed_over():
    with pytest.raises(TypeError, match="'togehter'"):
        package.split_table("in.csv", togehter=["talk"])
