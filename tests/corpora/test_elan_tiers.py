"""`import-eaf` and the columns `eaf` and `tier` read a file alike."""

from math import inf
from pathlib import Path

import pympi
import pytest

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording, fit_spans
from signdet.corpora.custom import read_rows
from signdet.corpora.elan_import import ElanImport
from signdet.corpora.elan_labels import labels_of
from signdet.formats.elan_writing import write_tiers
from signdet.system.cache import FileCache
from tests.support import files

TWO_PEOPLE = {"Gloss_A": ("Anna", [(0, 1)]), "Gloss_B": ("Ben", [(2, 3)])}


def annotate(*values):
    """One a second."""
    document = pympi.Eaf()
    document.add_tier("Gloss", part="Anna")
    for second, value in enumerate(values):
        document.add_annotation("Gloss", 1000 * second, 1000 * (second + 1), value)
    document.to_file("a.eaf")


def by_second(spans):
    """The first five seconds: Signing, sPeaking, Other or unlabelled."""
    recording = Recording("a", None, 5, fit_spans(spans, inf, ""))
    return "".join("SPO-"[code] for code in recording.frame_labels(1, 0, 5))


def from_columns(signer="anna", tier="Gloss*", complete=False, values="", eaf="a.eaf"):
    text = f"recording,signer,eaf,tier,tier_values\na,{signer},{eaf},{tier},{values}\n"
    row = read_rows(files.write("recordings.csv", text))["a"]
    labels = labels_of(row, None, complete, FileCache(Path(".cache")))
    return labels and by_second(labels.spans)


def from_import(signer="Anna", complete=False, values=""):
    imported = ElanImport(Path(), ["Gloss*"], complete, values=values).read()
    return by_second(next(one.spans for one in imported if one.signer == signer))


both_ways = pytest.mark.parametrize("read", [from_columns, from_import])


@both_ways
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["not signing", "signing", "speaking"], "OSP--"),
        (["Not_Signing", " SIGNING ", "other", "unlabeled"], "OSO--"),
        (["speaking", "", "speaking"], "P-P--"),
        (["non-signing"], "O----"),
        (["signing", ""], "SS---"),
        (["HOUSE", "OTHER", "SPEAKING", "SIGNING"], "SSSS-"),
        (["house", "other", ""], "SSS--"),
    ],
)
def test_labels_are_labels_and_glosses_are_signing(read, values, expected):
    annotate(*values)

    assert read() == expected


@both_ways
@pytest.mark.parametrize(
    ("values", "as_labels"),
    [
        (["OTHER"], "O----"),
        (["SIGNING", "SPEAKING"], "SP---"),
        (["signing", "pause"], None),
        (["HOUSE", "not signing"], None),
    ],
)
def test_values_that_may_be_either_are_asked_about(read, values, as_labels):
    annotate(*values)

    with pytest.raises(SigndetError, match=r"Say which with .*values"):
        read()
    assert read(values="glosses") == ("S" * len(values)).ljust(5, "-")
    if as_labels:
        assert read(values="labels") == as_labels
    else:
        with pytest.raises(SigndetError, match="values that are no labels"):
            read(values="labels")


@both_ways
def test_people_stay_apart_and_the_end_is_unlabelled_unless_complete(read):
    files.write_eaf("a.eaf", TWO_PEOPLE, [("gone.mp4", 1)])

    assert [read("Anna"), read("Ben")] == ["-SOO-", "-OOS-"]
    assert read("Anna", complete=True) == "-SOOO"


@both_ways
def test_in_a_complete_file_somebody_with_empty_tiers_listens(read):
    files.write_eaf("a.eaf", {**TWO_PEOPLE, "Gloss_B": ("Ben", [])})

    assert read("Ben", complete=True) == "OOOOO"
    assert from_columns("Ben") is None
    assert from_columns("Ben", "Gloss_B", complete=True) is None


@pytest.mark.parametrize(("signer", "tier"), [("", "Gloss*"), ("s1", "Gloss*"), ("ben", "Gloss_A")])
def test_a_row_never_gets_another_persons_labels(signer, tier):
    files.write_eaf("a.eaf", TWO_PEOPLE)

    with pytest.raises(SigndetError, match=r"belong to Anna \(Gloss_A\)"):
        from_columns(signer, tier)
    assert from_columns("s1", "Gloss_A") == "S----"


def test_a_tier_without_a_file_is_refused():
    with pytest.raises(SigndetError, match="a tier but no ELAN file"):
        from_columns(eaf="")


@pytest.mark.parametrize(("found", "expected"), [([(2, 3)], "-OSOO"), ([], "-OOOO")])
def test_a_predicted_tier_reads_back_to_the_end_of_the_video(found, expected):
    files.write_eaf("a.eaf", TWO_PEOPLE, [("a.mp4", 1)])

    write_tiers(Path("a.eaf"), {"signing": found}, None, ["a"], force=False)

    assert from_columns(tier="signing") == expected
    assert from_columns("ben") == "-OOS-"
