import json
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

from signdet import split_table
from signdet.commands.audit import audit_table
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Sample, accuracy_interval, gap_interval
from tests.support.files import write
from tests.support.running import rows_of

PARTS = ("train", "dev", "test")
LABELLED = ("--label-column", "gloss", "--out", "out.csv")


def table(header, rows):
    return write("t.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def records(split):
    return [dict(zip(split.header, cells, strict=True)) for cells in split.rows]


def check(rows, shares, within, signer="signer"):
    """Independent, with every gloss in train, and near the shares."""
    homes = defaultdict(set)
    for row in rows:
        homes[row[signer]].add(row["split"])
    sizes = Counter(row["split"] for row in rows)
    assert all(len(own) == 1 for own in homes.values())
    assert {r["gloss"] for r in rows if r["split"] == "train"} == {r["gloss"] for r in rows}
    assert [sizes[name] / len(rows) for name in PARTS] == pytest.approx(shares, abs=within)


def test_wlasl_splits_with_every_gloss_in_train_and_its_repair_moves_fewest(data):
    path = data / "splits/wlasl/asl1000.json"
    before = [i["split"] for gloss in json.loads(path.read_text()) for i in gloss["instances"]]
    before = [name.replace("val", "dev") for name in before]
    options = {"columns": {"signer": "signer_id"}, "label_column": "gloss"}

    def moved(split, shares):
        rows = records(split)
        check(rows, shares, 0.01, "signer_id")
        return sum(row["split"] != old for row, old in zip(rows, before, strict=True))

    fresh = [moved(split_table(path, seed=n, **options), (0.6, 0.2, 0.2)) for n in range(5)]
    repaired = split_table(path, repair=True, **options)

    own_shares = [before.count(name) / len(before) for name in PARTS]
    assert repaired.moved == moved(repaired, own_shares) < min(fresh)


def test_thousands_of_rare_labels_stay_in_train_whatever_the_order_of_rows():
    random = np.random.default_rng(0)
    weights = np.arange(1, 101) ** -1.0
    rows = [
        (f"s{who}", f"g{gloss}")
        for gloss in range(3000)
        for who in random.choice(100, 5, replace=False, p=weights / weights.sum())
    ]

    plain = records(split_table(table("signer,gloss", rows)))
    kept = records(split_table("t.csv", label_column="gloss"))
    backwards = records(split_table(table("signer,gloss", rows[::-1]), label_column="gloss"))

    assert len({row["gloss"] for row in plain if row["split"] == "train"}) < 3000
    check(kept, (0.6, 0.2, 0.2), 0.01)
    assert backwards[::-1] == kept


def test_labels_that_nearly_fill_train_still_leave_the_ratios_within_reach():
    random = np.random.default_rng(0)
    rows = [(who, gloss) for gloss in range(3000) for who in random.choice(100, 5, replace=False)]

    split = split_table(table("signer,gloss", rows), label_column="gloss")

    check(records(split), (0.6, 0.2, 0.2), 0.01)


def test_labels_come_before_ratios_and_what_is_impossible_is_named(signdet):
    rows = [(f"s{n}", f"own{n}") for n in range(8)] + [("s8", "own0"), ("s9", "own0")]

    signdet("split", table("signer,gloss", [*rows, ("", "lost")]), *LABELLED)

    assert Counter(row["split"] for row in rows_of("out.csv"))["train"] == 8
    assert "7 label(s) have only 1 signer(s): 'own1' (s1)" in signdet.err
    assert "have no known signer or no partition: lost" in signdet.err
    message = signdet.fails("split", table("signer,gloss", rows[:8]), *LABELLED)
    assert "no signer would be left" in message and "'own7' (s7)" in message


@pytest.mark.parametrize("seed", range(3))
def test_each_turn_of_the_folds_has_every_label_that_it_can_have(signdet, seed):
    rows = [(f"s{n}", f"g{n // 2}") for n in range(20)] + [("s0", "rare")]

    signdet("split", table("signer,gloss", rows), "--folds", 5, "--seed", seed, *LABELLED)

    for turn in range(5):
        train = {r["gloss"] for r in rows_of("out.csv") if (int(r["fold"]) - turn) % 5 > 1}
        assert len(train - {"rare"}) == 10
        assert ("rare" in train) != (f"When fold {turn} is tested" in signdet.err)
    assert "When fold 0" not in signdet.err


@pytest.mark.parametrize("seed", range(15))
def test_a_repair_moves_no_more_rows_than_any_split_with_such_shares(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, (7, 3)) + 6 * np.eye(3, dtype=int)[[0, 0, 0, 1, 1, 2, 2]]
    rows = [(who, PARTS[p]) for (who, p), count in np.ndenumerate(counts) for _ in range(count)]
    shares = counts.sum(axis=0) / counts.sum()
    every = np.array(list(product(range(3), repeat=7)))
    loads = np.stack([(every == p) @ counts.sum(axis=1) for p in range(3)], axis=1) / counts.sum()
    allowed = every[(np.abs(loads - shares) <= np.minimum(1 / 7, shares / 2) + 1e-9).all(axis=1)]

    split = split_table(table("signer,split", rows), repair=True)

    changed = sum(new[1] != old[1] for new, old in zip(split.rows, rows, strict=True))
    assert split.moved == changed == len(rows) - counts[np.arange(7), allowed].sum(axis=1).max()
    assert len(set(map(tuple, split.rows))) == 7


@pytest.mark.parametrize("seed", range(6))
def test_a_repair_that_labels_keep_from_its_ratios_comes_as_near_as_they_allow(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 12, 7)
    rows = [(who, PARTS[n % 3], "common") for who in range(7) for n in range(sizes[who])]
    rows += [(who, "train", f"own{who}") for who in range(4)]
    sizes[:4] += 1
    every = np.array([(0, 0, 0, 0, *rest) for rest in product(range(3), repeat=3)])
    loads = np.stack([(every == p) @ sizes for p in range(3)], axis=1) / sizes.sum()
    least = np.abs(loads[(loads > 0).all(axis=1)] - [0.4, 0.3, 0.3]).max(axis=1).min()

    path = table("signer,split,gloss", rows)
    split = split_table(path, repair=True, ratios=[40, 30, 30], label_column="gloss")

    check(records(split), (0.4, 0.3, 0.3), max(least, 0.01) + 1e-9)


@pytest.mark.parametrize("seconds", [(730, 77, 162, 213, 164), (540, 837, 571, 461, 208)])
def test_a_repair_whose_ratios_are_out_of_reach_gives_the_nearest_split(seconds):
    """With these times, HiGHS fails on a program that has a continuous unknown."""
    rows = [(who, PARTS[who % 3], own) for who, own in enumerate(seconds)]
    every = np.array(list(product(range(3), repeat=5)))
    loads = np.stack([(every == p) @ seconds for p in range(3)], axis=1) / sum(seconds)
    least = np.abs(loads - [0.6, 0.2, 0.2]).max(axis=1).min()

    split = split_table(table("signer,split,seconds", rows), repair=True, ratios=[60, 20, 20])

    miss = max(abs(size.reached - size.wanted) for size in split.shares.values())
    assert miss == pytest.approx(least)


def test_of_equally_good_repairs_every_version_of_the_solver_picks_the_same():
    """Any four of ten equal signers could leave train. SciPy 1.11 and 1.17 both pick these."""
    rows = [(who, name) for who in range(10) for name in ("train", "train", *PARTS)]

    split = split_table(table("signer,split", rows), repair=True, ratios=[60, 20, 20])

    left = {who: name for who, name in split.rows if name != "train"}
    assert left == {"1": "dev", "4": "test", "7": "dev", "9": "test"}


def test_a_repair_of_thousands_of_signers_is_within_a_thousandth_of_the_fewest_rows():
    # Each signer has three rows in one partition, and one in the next.
    rows = ((f"{n}-{k}", f"s{n}", PARTS[(n + k // 3) % 3]) for n in range(3000) for k in range(4))

    repaired = split_table(table("recording,signer,split", rows), repair=True)

    assert 3000 <= repaired.moved <= 3003
    assert len({tuple(row[1:3]) for row in repaired.rows}) == 3000


def test_a_repair_moves_the_stray_row_and_then_nothing(signdet):
    rows = [("a", "train")] * 9 + [("b", "test")] * 4 + [("a", "test"), ("c", ""), ("?", "test")]

    first = signdet("split", table("signer,split", rows), "--repair", "--out", "out.csv")
    second = signdet("split", "out.csv", "--repair", "--out", "again.csv")

    assert "Moved 1 of 14 rows" in first and "Moved 0 of 14 rows" in second
    assert [row["split"] for row in rows_of("out.csv")[-3:]] == ["train", "", ""]


def test_a_repair_reaches_other_ratios_with_what_belongs_together():
    rows = [(n, n // 2, "test" if n < 3 else "train") for n in range(20)]

    split = split_table(
        table("signer,talk,split", rows), repair=True, ratios=[80, 20], together=["talk"]
    )

    assert [row[2] for row in split.rows] == ["test"] * 4 + ["train"] * 16 and split.moved == 1


def test_the_audit_names_the_labels_that_train_lacks(signdet):
    rows = [
        ("a", "train", "BOOK"),
        ("a", "train", "7"),
        ("b", "dev", "book"),
        ("b", "dev", "7E+00"),
    ]
    table("signer,split,gloss", [*rows, ("c", "test", "pen"), ("c", "test", "")])

    assert audit_table("t.csv", label_column="gloss").missing_labels == {"dev": [], "test": ["pen"]}
    assert "Train lacks 1 label(s) of test: pen" in signdet("audit", "t.csv", *LABELLED[:2])


def test_accuracy_on_seen_and_unseen_signers_has_intervals_over_signers(signdet):
    right = {f"seen{n}": 10 - n % 3 for n in range(6)} | {f"new{n}": 4 + n for n in range(5)}
    write("train.csv", "signer,gloss\n" + "".join(f"seen{n},{n}\n" for n in range(6)))
    tested = [
        (who, 1, "1.0" if n < hits else "2") for who, hits in right.items() for n in range(10)
    ]
    table("signer,gloss,guess", [*tested, ("new0", 1, ""), ("new0", "", 1), ("", 1, 1)])
    command = ("audit", "--train", "train.csv", "--test", "t.csv", *LABELLED[:2])
    command += ("--prediction-column", "guess")

    found = json.loads(signdet(*command, "--json"))["recognition"]

    seen, unseen = (
        Sample({0: {who: Counts(n, 10 - n) for who, n in right.items() if who.startswith(kind)}})
        for kind in ("seen", "new")
    )
    parts = found["partitions"]
    assert [part["accuracy"] for part in parts.values()] == [85 / 111, 54 / 60, 30 / 50]
    assert [part["unscored"] for part in parts.values()] == [2, 0, 2]
    assert parts["test_unseen"]["interval"] == pytest.approx(accuracy_interval(unseen))
    assert found["gap"] == pytest.approx(0.3)
    assert found["gap_interval"] == pytest.approx(gap_interval(seen, unseen))
    assert "90.0" in signdet(*command)


@pytest.mark.parametrize("answer", ["<unk>", "unknown", "UNK", "NA", "None", "null", "-1", "?"])
def test_a_recogniser_that_gives_up_is_wrong(answer):
    seen = [("a", "test", "HAUS", "HAUS")] * 4
    unseen = [("b", "test", "HAUS", guess) for guess in ("HAUS", "HAUS", answer, answer)]
    table("signer,split,gloss,guess", [("a", "train", "HAUS", ""), *seen, *unseen])

    found = audit_table("t.csv", label_column="gloss", prediction_column="guess").recognition

    test = found.partitions["test"]
    assert (test.rows, test.unscored, test.accuracy, found.gap) == (8, 0, 6 / 8, 1 - 2 / 4)


@pytest.mark.parametrize(
    ("label", "other_label", "answer", "accuracy"),
    [
        ("NONE", "x", "none", 1),
        ("NONE", "NULL", "NULL", 0),
        ("7", "x", "7.0", 1),
        ("7", "x", "7.000000000000000000e+00", 1),
        ("007", "x", "7", 1),
        ("07", "7", "7", 0),
        ("1.10", "1.1", "1.1", 0),
        ("2E1", "20", "20", 0),
    ],
)
def test_labels_are_text_and_not_signer_ids(label, other_label, answer, accuracy):
    rows = [("a", "train", other_label, ""), ("b", "test", label, answer)]
    table("signer,split,gloss,guess", rows)

    audit = audit_table("t.csv", label_column="gloss", prediction_column="guess")

    assert audit.missing_labels == {"test": [label]}
    assert audit.recognition.partitions["test"].accuracy == accuracy


@pytest.mark.parametrize("seed", range(4))
def test_train_gets_labels_that_look_like_one_number_or_like_missing_values(seed):
    rows = [*enumerate(["7", "07", "1.1", "1.10", "NONE", "NULL"])]
    rows += [(who, "7") for who in range(6, 10)]

    split = split_table(table("signer,gloss", rows), label_column="gloss", seed=seed)

    check(records(split), (0.6, 0.2, 0.2), 0.01)


def test_predictions_that_cannot_be_compared_are_refused(signdet):
    table("signer,split,gloss,guess", [("a", "train", "book", ""), ("a", "test", "book", 0)])
    command = ("audit", "t.csv", "--prediction-column", "guess")

    assert "Add --label-column" in signdet.fails(*command)
    assert "both as names, or both as numbers" in signdet.fails(*command, *LABELLED[:2])
