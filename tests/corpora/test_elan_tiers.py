"""`import-eaf` and the columns `eaf` and `tier` read a file alike."""

from pathlib import Path
from xml.etree import ElementTree

import pympi
import pytest

from signdet import import_eaf
from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.corpora.base import Fault
from signdet.corpora.custom import CustomCorpus
from signdet.formats.elan import read_eaf
from signdet.system.cache import FileCache
from tests.support import files
from tests.support.outputs import write_tiers

TWO_PEOPLE = {"Gloss_A": ("Anna", [(0, 1)]), "Gloss_B": ("Ben", [(2, 3)])}


def annotate(*values):
    """One a second."""
    document = pympi.Eaf()
    document.add_tier("Gloss", part="Anna")
    for second, value in enumerate(values):
        document.add_annotation("Gloss", 1000 * second, 1000 * (second + 1), value)
    document.to_file("a.eaf")


def by_second(labels):
    """Of a recording of six seconds, the first five: Signing, sPeaking, Other or unlabelled."""
    recording = Recording("a", None, 6, labels.fitted(6))
    return "".join("SPO-"[code] for code in recording.frame_labels(1, 0, 5))


def labels_in(corpus, name):
    catalogue = corpus.scan(FileCache(Path(".cache")))
    for item in catalogue.left_out:
        if isinstance(item, Fault):
            raise SigndetError(item.reason)
    return next((by_second(e.labels) for e in catalogue.entries if e.id == name), None)


def from_columns(signer="anna", tier="Gloss*", complete=False, values="", eaf="a.eaf", **more):
    text = f"recording,signer,eaf,tier,tier_values\na,{signer},{eaf},{tier},{values}\n"
    files.write("recordings.csv", text)
    return labels_in(CustomCorpus(root=".", complete=complete, partial=not complete, **more), "a")


def from_import(signer="Anna", tier="Gloss*", complete=False, values=None, **more):
    answer = {"complete": complete, "partial": not complete}
    import_eaf(".", tiers=tier, out="corpus", values=values, force=True, **answer, **more)
    return labels_in(CustomCorpus(root="corpus"), f"a_{signer}".rstrip("_"))


both_ways = pytest.mark.parametrize("read", [from_columns, from_import])


@both_ways
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["not signing", "signing", "speaking"], "OSP--"),
        (["Not_Signing", " SIGNING ", "other", "unlabeled"], "OSO--"),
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
        (["speaking", "", "speaking"], "P-P--"),
        (["", "", "", "not signing"], "---O-"),
        (["signing", "pause"], None),
        (["HOUSE", "not signing"], None),
        (["SIGNING", "OTHER", "SIGNING", "OTHER", "SIGNNG"], None),
        (["sign", "other", "sign", "other"], None),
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
def test_people_stay_apart_and_their_ends_are_unlabelled_unless_complete(read):
    files.write_eaf("a.eaf", TWO_PEOPLE, [("gone.mp4", 1)])

    assert [read("Anna"), read("Ben")] == ["-S---", "---S-"]
    assert read("Anna", complete=True) == "-SOOO"


@both_ways
def test_somebody_with_empty_tiers_listens_only_if_the_user_says_so(read):
    files.write_eaf("a.eaf", {"Gloss_A": ("Anna", [(1, 2), (3, 4)]), "Gloss_B": ("Ben", [])})

    with pytest.raises(SigndetError, match="have no label"):
        read("Ben")
    with pytest.raises(SigndetError, match="have no label"):
        read("Ben", "Gloss_B", complete=True)
    assert read("Ben", complete=True) == "OOOOO"
    assert read("Ben", without_labels="not_signing") == "-OOO-"  # as far as Anna is annotated


@pytest.mark.parametrize(("signer", "tier"), [("", "Gloss*"), ("s1", "Gloss*"), ("ben", "Gloss_A")])
def test_a_row_never_gets_another_persons_labels(signer, tier):
    files.write_eaf("a.eaf", TWO_PEOPLE)

    with pytest.raises(SigndetError, match=r"belong to Anna \(Gloss_A\)"):
        from_columns(signer, tier)
    assert from_columns("s1", "Gloss_A") == "S----"


def test_a_tier_without_a_file_is_refused():
    files.write("labels.csv", "recording,start,end,label\n")

    with pytest.raises(SigndetError, match="a tier but no ELAN file"):
        from_columns(eaf="")


def predict(found=((2, 3),)):
    files.write_eaf("a.eaf", TWO_PEOPLE, [("a.mp4", 1)])
    write_tiers(Path("a.eaf"), {"signing": found}, None, ["a"], force=False)
    return read_eaf(Path("a.eaf")).tiers["signing"].annotator


@both_ways
@pytest.mark.parametrize("found", [[(2, 3)], []])
@pytest.mark.parametrize("name", ["signing", "signing-cp"])
def test_a_predicted_tier_that_nobody_changed_is_no_label_under_any_name(read, found, name):
    predict(found)
    files.edit("a.eaf", 'TIER_ID="signing"', f'TIER_ID="{name}"')

    for answer in (None, "not_signing"):
        with pytest.raises(SigndetError, match=rf"a.eaf \({name}\): signdet predicted.*Annotator"):
            read("", "sign*", complete=True, without_labels=answer)
    assert read("Ben") == "---S-"


@both_ways
def test_a_predicted_tier_does_not_slip_in_among_glosses_or_as_a_copy(read):
    predict()
    with pytest.raises(SigndetError, match="signdet predicted"):
        read(tier="*")

    write_tiers(Path("b.eaf"), {"signing": [(0, 1)], "mine": [(0, 1)]}, None, ["a"], force=False)
    root = ElementTree.parse("b.eaf")
    del root.find("TIER[@TIER_ID='mine']").attrib["ANNOTATOR"]
    root.write("a.eaf")
    Path("b.eaf").unlink()
    with pytest.raises(SigndetError, match=r"\(mine\): signdet predicted"):
        read("", "mine")


@both_ways
def test_a_predicted_tier_is_a_label_once_somebody_puts_their_name_to_it(read):
    signature = predict()
    files.edit("a.eaf", signature, "Anna Lee")

    assert read("", "signing", complete=True) == "-OSOO"


def test_a_corrected_tier_is_complete_and_the_uncorrected_files_beside_it_are_named(signdet):
    for name in "abc":
        files.write_video(f"{name}.mp4", [files.plain(9)] * 30, fps=1)
        write_tiers(Path(f"{name}.eaf"), {"signing": [(2, 3)]}, Path(f"{name}.mp4"), [name], False)
    write_tiers(Path("c.eaf"), {"signing": [(2, 3)], "signing-x": [(4, 5)]}, None, ["c"], True)
    files.edit("b.eaf", 'TIME_VALUE="3000"', 'TIME_VALUE="4000"')
    command = ("import-eaf", ".", "--tiers", "signing*", "--out", "corpus")

    assert "a.eaf (signing), c.eaf (signing, signing-x): signdet" in signdet.fails(*command)
    signdet(*command, "--without-labels", "leave_out")

    assert "Left out, as they have no labels: a, c" in signdet.err
    assert Path("corpus/labels.csv").read_text().split()[1:] == [
        "b,0.0,2.0,other",
        "b,2.0,4.0,signing",
        "b,4.0,30.0,other",
    ]
