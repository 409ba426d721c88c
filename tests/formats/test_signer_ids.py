import pytest

from signdet.formats.signer_ids import signer_key
from tests.support.files import write


def audit(signdet, train, test):
    rows = [(who, "train") for who in train] + [(who, "test") for who in test]
    lines = (f"r{number}\t{who}\t{part}" for number, (who, part) in enumerate(rows))
    signdet.run("audit", write("t.tsv", "\n".join(["recording\tsigner\tsplit", *lines])))
    return signdet.out + signdet.err


@pytest.mark.parametrize(
    "pair",
    [
        *(("7", other) for other in ("7.0", "07", "7,0", "+7", "7e0", "\uff17", "7.00 ")),
        ("Anna", "\uff21\uff4e\uff4e\uff41"),
        ("Anna B", "anna\u00a0 b"),
        ("P1", "p001"),
        ("100000", "1e+05"),
    ],
    ids=ascii,
)
def test_forms_of_one_id_are_one_person(signdet, pair):
    assert "The partitions overlap" in audit(signdet, pair[:1], pair[1:])


@pytest.mark.parametrize(
    "pair",
    [
        ("7", "70"),
        ("1", "10.0"),
        ("P10", "P100"),
        ("0", "a"),
        ("Nat", "Nana"),
        ("12345678901234567890123456789012", "12345678901234567890123456789013"),
        ("Smith, John", "Doe, Jane"),
        ("site/1", "site/2"),
    ],
)
def test_other_ids_are_other_people(signdet, pair):
    assert "are independent" in audit(signdet, pair[:1], pair[1:])


@pytest.mark.parametrize(
    "marker",
    ["NA", "N/A", "#N/A", "nan", "NaN", "<NA>", "None", "NULL", "\\N", "-", "-1.0", "??", "#REF!"],
)
def test_a_marker_for_a_missing_value_is_nobody_known(signdet, marker):
    assert "Cannot tell" in audit(signdet, ["anna"], [marker])


@pytest.mark.parametrize(
    "cell",
    ["anna+ben", "Anna, Ben", "ben;anna", "anna & carl", "anna/ben", "anna ben", "['anna', 'x']"],
)
def test_two_signers_in_one_cell_are_not_a_third(signdet, cell):
    assert "looks like several people" in audit(signdet, ["anna", "ben"], [cell])


def test_a_full_stop_after_a_name_makes_no_second_person():
    assert signer_key("Anna B.") == signer_key("anna b") != signer_key("anna")
