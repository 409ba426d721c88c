"""Published splits whose partitions are True and False, or `.stm` lists."""

import pytest

from signdet import audit_table, split_table
from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.splits.file import FromFile
from tests.support.files import write
from tests.support.running import rows_of

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")
TRAIN = (
    'a 1 P1 0.0 1.79769e+308 SUN\nb 1 P2 0.0 1.79769e+308\nc 1 P3 0.0 1.79769e+308 A, B; "C | D\n'
)
TEST = ";; a remark\n\nd\t1\tP1\t0.0\t1.79769e+308 <o,f0,male> RAIN COLD\n"


def table(columns, cells):
    """Recordings a to d, of which a and d are one signer's."""
    rows = map(",".join, zip("abcd", ("u1", "u2", "u3", "u1"), cells.split(" "), strict=True))
    return write("t.csv", "\n".join([f"recording,signer,{columns}", *rows]))


def sizes(found):
    partitions = found.partitions.items()
    return {name: own.recordings for name, own in partitions if "_" not in name and own.recordings}


def trained_on(path):
    recordings = [Recording(name, "", 10.0, ()) for name in "abcd"]
    partitions = FromFile(path=str(path)).split(recordings).partitions
    return {name: "".join(e.recording for e in own) for name, own in partitions.items() if own}


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("train", "True True True False", {"train": 3, "test": 1}),
        ("isTrain", "1 1 1.0 0", {"train": 3, "test": 1}),
        ("is_test", "FALSE FALSE FALSE TRUE", {"train": 3, "test": 1}),
        ("In training set", "yes yes  no", {"train": 2, "test": 1}),
        ("is_valid", "0 0 0 1", {"train": 3, "dev": 1}),
        ("train,val", "1,0 1,0 0,1 0,0", {"train": 2, "dev": 1, "test": 1}),
        ("test,train,dev", ",y, ,y, ,,y y,,", {"train": 2, "dev": 1, "test": 1}),
        ("train,test", "1,0 1,0 0,0 0,1", {"train": 2, "test": 1}),
        ("test_1,test_2", "0,1 0,1 0,1 1,0", {"train": 3, "test": 1}),
    ],
)
def test_a_columns_name_says_what_true_means(signdet, columns, cells, expected):
    path, column = table(columns, cells), columns.split(",")[0]

    signdet("audit", path, "--split-column", column)

    assert f"True in '{column.lower()}' is " in signdet.err
    assert sizes(audit_table(path, split_column=column)) == expected


@pytest.mark.parametrize("column", ["split", "held_out", "not_train", "train_test"])
def test_where_the_name_does_not_say_it_the_user_must(column):
    path = table(column, "0 0 0 1")

    with pytest.raises(SigndetError, match=r"row 2: .* --test-value"):
        audit_table(path, split_column=column)
    with pytest.raises(SigndetError, match=r"has 0, 1\. --test-value needs"):
        audit_table(path, split_column=column, test_value="True")
    assert sizes(audit_table(path, split_column=column, test_value="0")) == {"train": 1, "test": 3}


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("train,test", "1,0 1,1 1,0 0,1", "row 3: is marked as train and test"),
        ("train", "1 2 1 0", "row 3: 'train' is '2'"),
    ],
)
def test_flags_that_contradict_or_are_no_flags_are_refused(columns, cells, message):
    with pytest.raises(SigndetError, match=message):
        audit_table(table(columns, cells), split_column="train")


def test_the_message_for_a_missing_split_offers_the_column_of_flags():
    with pytest.raises(SigndetError, match="--split-column is_train"):
        audit_table(table("is_train", "1 1 1 0"))


def test_a_repair_leaves_no_old_flags_under_their_name():
    path = table("train,test", "True,False True,False False,True False,True")

    split_table(path, split_column="train", repair=True, out="new.csv")

    header = ["recording", "signer", "original_train", "original_test", "split"]
    assert list(rows_of("new.csv")[0]) == header and not audit_table("new.csv").leaks


@pytest.mark.parametrize("options", [{}, {"signer_column": "3"}])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_stm_lists_audit_as_they_lie(options, encoding):
    train = write("train.stm", TRAIN.replace("\n", "\r\n").encode(encoding))

    found = audit_table(train=train, test=write("test.STM", TEST), **options)

    assert sizes(found) == {"train": 3, "test": 1}
    assert "1 of 1 test signers are in train" in found.describe()


def test_real_times_in_stm_give_hours_and_gaps_are_nobodys():
    train = write("train.stm", "a 1 inter_segment_gap 0 900\na 1 P1 900 2700 x\na 1 P1 2700 4500")

    found = audit_table(train=train, test=write("test.stm", "b 1 P2 0 1800 y"))

    assert [found.partitions[name].hours for name in ("train", "test")] == [1, 0.5]


def test_one_end_in_all_lines_of_stm_is_no_time():
    train = write("train.stm", TRAIN.replace("1.79769e+308", "999.0"))

    found = audit_table(train=train, test=write("test.stm", "d 1 P1 0.0 999.0 RAIN"))

    assert found.partitions["train"].hours is None


def test_a_line_of_stm_that_lacks_a_field_is_named():
    with pytest.raises(SigndetError, match=r"test\.stm, row 3: begins 'd P1 0"):
        audit_table(train=write("train.stm", TRAIN), test=write("test.stm", "\n\nd P1 0 9 RAIN"))


def test_a_split_of_stm_lists_can_be_trained_on():
    lists = {"train": write("train.stm", TRAIN), "test": write("test.stm", TEST)}

    split_table(lists=lists, ratios=(50, 50), out="new.csv")

    assert sorted(trained_on("new.csv").values()) == ["ad", "bc"]
